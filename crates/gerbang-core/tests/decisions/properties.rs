use gerbang_core::json::{self, canonical};
use gerbang_core::redact;
use proptest::collection::{btree_map, vec};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use crate::raw;
use crate::wall::tool;

fn number() -> impl Strategy<Value = Value> {
    "-?(0|[1-9][0-9]{0,24})(\\.[0-9]{1,4})?(e[+-][0-9])?".prop_map(|text| Value::Number(text.parse().unwrap()))
}

/// Any value. Many of its strings look like other JSON, which is what could tempt a repair.
fn value() -> impl Strategy<Value = Value> {
    let text = prop_oneof!["\\PC{0,6}", "[\"\\\\\n{}:,]{0,4}", "(42|-1\\.5|true|null|\\[1\\]|\\{\\})"];
    let leaf =
        prop_oneof![Just(Value::Null), any::<bool>().prop_map(Value::from), number(), text.prop_map(Value::from)];
    leaf.prop_recursive(4, 24, 4, |inner| prop_oneof![vec(inner.clone(), 0..4).prop_map(Value::from), fields(inner)])
}

fn fields(inner: impl Strategy<Value = Value>) -> impl Strategy<Value = Value> {
    btree_map("[a-c0/~\"]{0,2}", inner, 0..4).prop_map(|fields| Value::Object(fields.into_iter().collect()))
}

/// A schema that `value` fits. With `loose`, its leaves also admit other types.
fn schema_of(value: &Value, loose: bool) -> Value {
    let kind = match value {
        Value::Object(fields) => {
            let properties: serde_json::Map<_, _> =
                fields.iter().map(|(key, field)| (key.clone(), schema_of(field, loose))).collect();
            return json!({"type": "object", "properties": properties});
        }
        Value::Array(items) if !items.is_empty() => {
            return json!({"type": "array", "prefixItems": items.iter().map(|item| schema_of(item, loose)).collect::<Vec<_>>()});
        }
        Value::Array(_) => "array",
        Value::Null => "null",
        Value::Bool(_) => "boolean",
        Value::Number(_) => "number",
        Value::String(_) => "string",
    };
    if loose {
        json!({"anyOf": [{"type": ["integer", "array", "boolean"]}, {"type": kind}]})
    } else {
        json!({"type": kind})
    }
}

/// Puts every number and boolean in quotes, as a careless model does.
fn quoted(value: &Value) -> Value {
    match value {
        Value::Object(fields) => {
            Value::Object(fields.iter().map(|(key, field)| (key.clone(), quoted(field))).collect())
        }
        Value::Array(items) => items.iter().map(quoted).collect(),
        Value::Number(_) | Value::Bool(_) => value.to_string().into(),
        _ => value.clone(),
    }
}

/// The same data, with its keys reversed and its numbers spelt another way.
fn respelt(value: &Value) -> Value {
    match value {
        Value::Object(fields) => {
            Value::Object(fields.iter().rev().map(|(key, field)| (key.clone(), respelt(field))).collect())
        }
        Value::Array(items) => items.iter().map(respelt).collect(),
        Value::Number(number) if !number.as_str().contains('e') => {
            let padded = if number.as_str().contains('.') { "00e0" } else { ".0" };
            Value::Number(format!("{number}{padded}").parse().unwrap())
        }
        _ => value.clone(),
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(17), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_valid_value_is_never_changed(arguments in fields(value()), loose: bool) {
        let (checked, refusal) = tool(&schema_of(&arguments, loose), "").check(&json::encode(&arguments));
        prop_assert_eq!((refusal, checked.repairs, checked.value), (None, vec![], arguments));
    }

    #[test]
    fn a_valid_value_is_not_changed_by_its_neighbours_repair(valid in value(), loose: bool) {
        let schema = json!({"properties": {"valid": schema_of(&valid, loose), "n": {"type": "integer"}}});
        let (checked, refusal) = tool(&schema, "").check(&json::encode(&json!({"valid": valid, "n": "1"})));
        prop_assert_eq!((refusal, checked.value), (None, json!({"valid": valid, "n": 1})));
    }

    #[test]
    fn quoting_is_undone_exactly(arguments in fields(value())) {
        let (checked, refusal) = tool(&schema_of(&arguments, false), "").check(&json::encode(&quoted(&arguments)));
        prop_assert_eq!((refusal, checked.value.to_string()), (None, arguments.to_string()));
    }

    #[test]
    fn the_strict_parser_agrees_with_serde_json(value in value()) {
        let pretty = raw(&format!("{value:#}"));
        prop_assert_eq!(json::compact(&pretty), value.to_string());
        prop_assert_eq!(json::parse(&pretty, 128), Ok(value));
    }

    #[test]
    fn canonical_form_ignores_spelling_and_is_stable(value in value()) {
        let form = canonical(&value);
        prop_assert_eq!(&canonical(&respelt(&value)), &form);
        prop_assert_eq!(&canonical(&json::parse(&raw(&form), 128).unwrap()), &form);
    }

    #[test]
    fn canonical_form_keeps_different_values_apart(a: i128, step in 1..1000_i128, value in value()) {
        let number = |n: i128| Value::Number(n.to_string().parse().unwrap());
        prop_assert_ne!(canonical(&number(a)), canonical(&number(a.wrapping_add(step))));
        prop_assert_ne!(canonical(&value), canonical(&value.to_string().into()));
    }

    #[test]
    fn a_secret_is_redacted_whatever_surrounds_it(before in value(), after in value()) {
        let with = |secret| json!([before, {"apiKey": secret}, after]);
        let redacted = redact::by_name(&json::encode(&with("hunter2")), &mut Vec::new());
        prop_assert_eq!(redacted.get(), with(redact::MARKER).to_string());
    }

    #[test]
    fn an_escaped_echo_goes_and_its_neighbours_stay(secret in "S[é🔑\"\\\\/\n]{3,6}S", around in "[é\\\\ud8\"]{0,6} ") {
        let escaped: String = secret.encode_utf16().map(|unit| format!("\\u{unit:04x}")).collect();
        let with = |echo| format!("{around}{echo}{around}");
        let text = with(&*escaped);
        prop_assert_eq!(redact::Secrets::new([secret]).scrub_text(&text), with(redact::MARKER));
    }
}

#[test]
fn numbers_are_keyed_by_their_exact_value() {
    let form = |text| canonical(&json::parse(&raw(text), 1).unwrap());
    assert_eq!(["1.0", "10e-1", "0.1E1", "-0.0", "1200", "-0.050"].map(form), ["1", "1", "1", "0", "12e2", "-5e-2"]);
    assert_ne!(form("9007199254740992"), form("9007199254740993"));
}
