use gerbang_core::json::Object;
use gerbang_core::outcome::{Refusal, Status};
use gerbang_core::registry::Tool;
use serde_json::{Value, json};

use crate::{raw, server};

pub fn tool(schema: &Value, settings: &str) -> Tool {
    let config = server(&format!("[servers.s.tools.t]\n{settings}"));
    let (name, server) = config.servers.first().unwrap();
    Tool::new(name, server, "t".parse().unwrap(), Object::new().with("name", "t").with("inputSchema", schema), 128)
}

fn object(properties: Value) -> Value {
    json!({"type": "object", "properties": properties})
}

fn refusal(tool: &Tool, arguments: &str) -> Refusal {
    tool.check(&raw(arguments)).1.unwrap_or_else(|| panic!("{arguments} passed"))
}

/// The arguments that would be sent, or each fault as `place kind [nearest]`.
fn verdict(tool: &Tool, arguments: &str) -> String {
    match tool.check(&raw(arguments)) {
        (checked, None) => checked.value.to_string(),
        (_, Some(refusal)) => {
            let short = |fault: &gerbang_core::wall::Fault| {
                format!("{} {} {}", fault.place(), fault.kind, fault.nearest.as_deref().unwrap_or(""))
            };
            refusal.faults.iter().map(|fault| short(fault).trim().to_owned()).collect::<Vec<_>>().join("; ")
        }
    }
}

/// An expectation of `=` means that the arguments pass unchanged.
fn expect(tool: &Tool, cases: &[(&str, &str)]) {
    for &(arguments, expected) in cases {
        assert_eq!(verdict(tool, arguments), if expected == "=" { arguments } else { expected }, "for {arguments}");
    }
}

#[test]
fn repairs_lose_nothing_and_have_one_reading() {
    let schema = object(json!({
        "n": {"type": "integer"}, "x": {"type": "number"}, "on": {"type": "boolean"}, "text": {"type": "string"},
        "tags": {"type": "array", "items": {"type": "integer"}}, "level": {"enum": [1, 2]},
        "maybe": {"anyOf": [{"type": "integer"}, {"type": "null"}]}, "either": {"type": ["string", "integer"]},
        "map": {"type": "object", "additionalProperties": {"type": "string"}},
    }));
    expect(
        &tool(&schema, ""),
        &[
            (r#"{"n":"7","tags":"[\"1\",2]"}"#, r#"{"n":7,"tags":[1,2]}"#),
            (r#"{"n":"9007199254740995","x":"1.10","on":"true"}"#, r#"{"n":9007199254740995,"x":1.10,"on":true}"#),
            (r#"{"text":"42","either":"42","maybe":null}"#, "="),
            (r#"{"maybe":"3","level":"2"}"#, r#"{"maybe":3,"level":2}"#),
            (r#"{"text":"x","n":null}"#, r#"{"text":"x"}"#),
            (r#"{"n":"4.5"}"#, "n type"),
            (r#"{"n":"007"}"#, "n type"),
            (r#"{"n":"1,000"}"#, "n type"),
            (r#"{"on":"yes"}"#, "on type"),
            (r#"{"text":42}"#, "text type"),
            (r#"{"maybe":"null"}"#, "maybe type"),
            (r#"{"tags":[1,null]}"#, "tags[1] type"),
            (r#"{"map":{"a":null}}"#, "map.a type"),
            (r#"{"map":"{\"a\":\"1\",\"a\":\"2\"}"}"#, "map type"),
            (r#"{"nope":null}"#, "nope invented"),
        ],
    );
    expect(&tool(&schema, "repair = false"), &[(r#"{"n":"7"}"#, "n type"), (r#"{"n":null}"#, "n type")]);
}

#[test]
fn a_repair_that_could_go_two_ways_is_not_made() {
    let pair = |a| object(json!({"a": {"type": a}, "b": {"type": "integer"}}));
    expect(&tool(&json!({"anyOf": [pair("integer"), pair("string")]}), ""), &[(r#"{"a":"1","b":"2"}"#, "b type")]);
}

#[test]
fn a_refusal_lists_every_fault_with_the_nearest_name() {
    let edit = object(json!({"oldText": {"type": "string"}}));
    let mut schema = object(json!({
        "path": {"type": "string"}, "dryRun": {"type": "boolean"}, "edits": {"type": "array", "items": edit},
        "order": {"anyOf": [{"enum": ["ascending", "descending"]}, {"type": "null"}]},
    }));
    schema["required"] = json!(["path"]);
    let tool = tool(&schema, "");
    let arguments = r#"{"path":null,"dry_run":true,"edits":[{"old_text":"a"}],"order":"Ascending"}"#;
    expect(
        &tool,
        &[(
            arguments,
            "dry_run invented dryRun; edits[0].old_text invented oldText; path required; order enum ascending",
        )],
    );
    assert_eq!(refusal(&tool, arguments).faults[3].expected, r#"expected one of "ascending", "descending""#);
}

#[test]
fn invented_arguments_are_found_through_references_and_combinators() {
    let schema = json!({
        "$schema": "http://json-schema.org/draft-07/schema#",
        "definitions": {"a node": object(json!({"name": {}, "children": {"items": {"$ref": "#/definitions/a%20node"}}}))},
        "allOf": [object(json!({"tree": {"$ref": "#/definitions/a%20node"}})), object(json!({"depth": {}}))],
    });
    expect(
        &tool(&schema, ""),
        &[
            (r#"{"depth":1,"tree":{"children":[{"name":"a"}]}}"#, "="),
            (
                r#"{"tree":{"children":[{"children":[{"nmae":"a"}]}]}}"#,
                "tree.children[0].children[0].nmae invented name",
            ),
            (r#"{"dept":1}"#, "dept invented depth"),
        ],
    );
    let shape = |kind: &str, size: &str| object(json!({"kind": {"const": kind}, size: {"type": "integer"}}));
    expect(
        &tool(&json!({"anyOf": [shape("circle", "radius"), shape("square", "side")]}), ""),
        &[
            (r#"{"kind":"square","side":"2"}"#, r#"{"kind":"square","side":2}"#),
            (r#"{"kind":"square","radius":2}"#, "radius invented"),
        ],
    );
    let anchored = json!({"$defs": {"d": {"$anchor": "page", "properties": {"size": {}}}}, "properties": {"page": {"$ref": "#page"}}});
    expect(&tool(&anchored, ""), &[(r#"{"page":{"sise":1}}"#, "page.sise invented size")]);
}

#[test]
fn extras_pass_where_the_schema_admits_them() {
    let closed = object(json!({"a": {}}));
    for schema in [
        json!({}),
        object(json!({})),
        json!({"properties": {"a": {}}, "additionalProperties": true}),
        json!({"properties": {"a": {}}, "additionalProperties": {"type": "object"}}),
        json!({"properties": {"a": {}}, "patternProperties": {"^ex": {}}}),
        json!({"properties": {"a": {}}, "required": ["extra"]}),
        json!({"properties": {"a": {}}, "if": {}, "then": {"properties": {"extra": {}}}}),
        object(json!({"extra": {"anyOf": [closed, {"type": "object"}]}})),
        json!({"anyOf": [object(json!({"extra": closed})), {"type": "object"}]}),
    ] {
        expect(&tool(&schema, ""), &[(r#"{"extra":{"b":1}}"#, "=")]);
    }
    expect(&tool(&json!({"additionalProperties": false}), ""), &[(r#"{"extra":1}"#, "extra invented")]);
    let optional = object(json!({"extra": {"anyOf": [closed, {"type": "null"}]}}));
    expect(&tool(&optional, ""), &[(r#"{"extra":{"b":1}}"#, "extra.b invented")]);
}

#[test]
fn odd_but_real_schemas_work_and_regex_work_is_bounded() {
    let schema = object(json!({
        "id": {"type": "integer", "format": "uint64", "maximum": 9007199254740995_u64},
        "branch": {"type": "string", "pattern": "^(?!-).+$"},
        "when": {"type": "string", "format": "date-time"},
        "slow": {"type": "string", "pattern": "^(?=a)(a+)+\\1$"},
    }));
    let tool = tool(&schema, "");
    expect(
        &tool,
        &[
            (r#"{"id":9007199254740995,"branch":"main","when":"2026-01-01 10:00"}"#, "="),
            (r#"{"id":9007199254740996}"#, "id maximum"),
            (r#"{"branch":"--force"}"#, "branch pattern"),
            (&format!(r#"{{"branch":"{}"}}"#, "b".repeat(300_000)), "="),
            (&format!(r#"{{"slow":"{}!"}}"#, "a".repeat(60)), "slow pattern"),
        ],
    );
    assert!(!tool.wall.is_quick(&raw("{}")));
}

#[test]
fn json_without_one_reading_is_refused() {
    let nested = |depth: usize| format!("{}1{}", r#"{"a":"#.repeat(depth), "}".repeat(depth));
    expect(
        &tool(&json!({"properties": {"a": {"$ref": "#"}}, "additionalProperties": true}), ""),
        &[
            (&nested(128), "="),
            (&nested(129), "arguments malformed"),
            (&nested(100_000), "arguments malformed"),
            (r#"{"n":1,"\u006e":2}"#, "arguments malformed"),
            (r#"{"n":1e999999999}"#, "arguments malformed"),
            (r#"{"n":"\ud800"}"#, "arguments malformed"),
            (r#""n=1""#, "arguments type"),
        ],
    );
    // serde_json's own parser would read this object as the number 1.
    expect(
        &tool(&object(json!({"n": {"type": "integer"}})), ""),
        &[(r#"{"n":{"$serde_json::private::Number":"1"}}"#, "n type")],
    );
}

#[test]
fn a_schema_that_cannot_be_compiled_refuses_its_tool_until_the_operator_says_otherwise() {
    for schema in [
        json!({"type": "strnig"}),
        json!({"$ref": "http://127.0.0.1:1/schema"}),
        json!({"$ref": "file:///etc/hostname"}),
    ] {
        let refused = refusal(&tool(&schema, ""), "{}");
        assert_eq!(refused.status, Status::Denied);
        assert!(refused.advice.unwrap().contains("servers.s.tools.t.validate = false"));
        expect(
            &tool(&schema, "validate = false\nargs.n.maximum = 1"),
            &[(r#"{"a":1}"#, "="), (r#"{"n":2}"#, "n maximum")],
        );
    }
}

#[test]
fn the_operators_limits_cannot_be_sidestepped() {
    let limits = "args.days.maximum = 14\nargs.tags = { maxItems = 2, maxLength = 3 }\nargs.'lines.price'.minimum = 0";
    expect(
        &tool(&json!({}), limits),
        &[
            (r#"{"days":14,"tags":["abc"],"lines":[{"price":0}]}"#, "="),
            (r#"{"days":null}"#, "="),
            (r#"{"days":14.000000000000000000001}"#, "days maximum"),
            (r#"{"days":"99"}"#, "days type"),
            (r#"{"days":[1,[99]]}"#, "days[1][0] maximum"),
            (r#"{"days":1,"DAYS":99}"#, "DAYS maximum"),
            (r#"{"tags":["a","long","c"]}"#, "tags maxItems; tags[1] maxLength"),
            (r#"{"lines":[{"price":1},{"price":-1}]}"#, "lines[1].price minimum"),
        ],
    );
    let typed = object(json!({"days": {"type": "integer"}}));
    expect(&tool(&typed, "args.days.maximum = 14"), &[(r#"{"days":"99"}"#, "days maximum")]);
    let misspelt = refusal(&tool(&typed, "args.dasy.maximum = 14"), r#"{"days":99}"#);
    assert!(misspelt.advice.unwrap().contains("Did you mean `days`?"));
}

#[test]
fn only_plain_addresses_at_the_listed_domains_pass() {
    let tool = tool(&json!({}), "args.to.domains = ['OK.example', '*.corp.example']");
    for to in [
        "a@ok.example",
        "A.b+c@OK.Example",
        "Ana Putri <a@ok.example>; \"B\" <b@hq.corp.example>",
        "a@ok.example, b@ok.example",
    ] {
        expect(&tool, &[(&json!({"to": to}).to_string(), "=")]);
    }
    for to in [
        "a@bad.example",
        "a@ok.example.bad.example",
        "a@notok.example",
        "a@sub.ok.example",
        "a@evilcorp.example",
        "a@bad.example, b@ok.example",
        "a@bad.example b@ok.example",
        "a@bad.example@ok.example",
        "a%bad.example@ok.example",
        "a@ok.example\nBcc: b@bad.example",
        "a@ok.example <b@bad.example>",
        "b@bad.example <a@ok.example>",
        "\"b@bad.example\"@ok.example",
        "=?utf-8?q?b=40bad?=@ok.example",
        "a@\u{43e}k.example",
        "a@o\u{212a}.example",
        "root",
    ] {
        expect(
            &tool,
            &[
                (&json!({"to": to}).to_string(), "to domains"),
                (&json!({"to": ["a@ok.example", to]}).to_string(), "to[1] domains"),
            ],
        );
    }
    expect(&tool, &[(r#"{"to":{"address":"a@bad.example"}}"#, "to type")]);
}

#[test]
fn a_write_cannot_carry_the_redaction_marker() {
    let marked = [r#"{"a":["KEY=[gerbang:redacted]"]}"#, r#"{"a":"\u005bgerbang:redacted]"}"#];
    expect(&tool(&json!({}), ""), &marked.map(|arguments| (arguments, "arguments redacted")));
    expect(&tool(&json!({}), "effect = 'read'"), &[(marked[0], "=")]);
}

#[test]
fn a_flood_of_faults_is_cut_and_says_so() {
    let arguments = Value::Object((0..5000).map(|n| (format!("k{n}"), json!(1))).collect());
    let refused = refusal(&tool(&object(json!({"a": {}})), ""), &arguments.to_string());
    assert_eq!(refused.faults.len(), 100);
    assert!(refused.reason.contains("first faults"));
}
