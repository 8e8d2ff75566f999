use gerbang_core::json::Object;
use gerbang_core::plan::Plan;
use gerbang_core::registry::{Listing, Registry};

use crate::{raw, server};

fn plan(steps: &str) -> Plan {
    Plan::parse(&raw(steps), true).unwrap()
}

fn matching(steps: &str, arguments: &str) -> Vec<usize> {
    let listing = Listing { name: None, tools: [Object::new().with("name", "lend")].into() };
    let registry = Registry::build(&server("rename.lend = 't'"), &[Some(listing)]);
    let (plan, arguments) = (plan(steps), serde_json::from_str(arguments).unwrap());
    plan.matching(registry.find("t").unwrap(), &arguments).into_iter().map(|(index, _)| index).collect()
}

#[test]
fn what_a_step_fixes_must_match_exactly_and_the_rest_is_free() {
    for (fixed, given, matches) in [
        (r#"{"n": 7}"#, r#"{"n": 7.0, "more": 1}"#, true),
        (r#"{"n": 7}"#, r#"{"n": "7"}"#, false),
        (r#"{"n": 7}"#, r#"{"N": 7}"#, false),
        (r#"{"n": 7}"#, r#"{"n": 7, "N": 90}"#, false),
        (r#"{"n": 9007199254740992}"#, r#"{"n": 9007199254740993}"#, false),
        (r#"{"o": {"a": 1, "b": 2}}"#, r#"{"o": {"b": 2, "a": 1}}"#, true),
        (r#"{"o": {"a": 1}}"#, r#"{"o": {"a": 1, "b": 2}}"#, false),
        (r#"{"to": ["a"]}"#, r#"{"to": ["a", "b"]}"#, false),
        (r#"{"cc": null}"#, "{}", true),
        (r#"{"cc": null}"#, r#"{"CC": "b"}"#, false),
        ("null", r#"{"n": 1}"#, true),
    ] {
        let steps = format!(r#"[{{"tool": "t", "args": {fixed}}}]"#);
        assert_eq!(!matching(&steps, given).is_empty(), matches, "{fixed} and {given}");
    }
}

#[test]
fn a_step_names_the_offered_tool_and_the_narrowest_comes_first() {
    let steps = r#"[{"tool": "t"}, {"tool": "lend"}, {"tool": "*"}, {"tool": "t", "args": {"n": 1}}, {"tool": "t"}]"#;
    assert_eq!(matching(steps, r#"{"n": 1}"#), [3, 0, 4]);
}

#[test]
fn the_same_plan_may_be_spelled_otherwise() {
    let first = plan(r#"[{"tool": "t", "args": {"a": 1, "b": 2}}]"#);
    assert!(first.is_same(&plan(r#"[{"args": {"b": 2.0, "a": 1}, "tool": "t", "times": null}]"#)));
    assert!(!first.is_same(&plan(r#"[{"tool": "t", "args": {"a": 1, "b": 2}, "times": 1}]"#)));
}

#[test]
fn a_bad_plan_is_refused_with_its_cause() {
    for (steps, cause) in [
        (r#"[{"tool": "t", "arguments": {}}]"#.to_owned(), "unknown field `arguments`"),
        (r#"[{"tool": "t", "args": {"n": 1, "n": 2}}]"#.to_owned(), "`n`"),
        (format!("[{}]", [r#"{"tool": "t"}"#; 1001].join(",")), "more than 1000 steps"),
        (format!(r#"[{{"tool": "t", "args": {{"s": "{}"}}}}]"#, "x".repeat(1 << 20)), "larger than 1 MiB"),
        (format!("{}{}", "[".repeat(101), "]".repeat(101)), "100"),
    ] {
        let reason = Plan::parse(&raw(&steps), true).unwrap_err().reason;
        assert!(reason.contains(cause), "{reason}");
    }
}
