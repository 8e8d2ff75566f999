use gerbang_core::json::Object;
use gerbang_core::outcome::{Refusal, Status};
use gerbang_core::registry::Tool;
use serde_json::{Value, json};

use crate::{raw, server};

pub fn tool(schema: &Value, settings: &str) -> Tool {
    let config = server(&format!("[servers.s.tools.t]\n{settings}"));
    let (name, server) = config.servers.first().unwrap();
    Tool::new(
        name,
        server,
        None,
        "t".parse().unwrap(),
        Object::new().with("name", "t").with("inputSchema", schema),
        &config,
    )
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

/// `leaf` inside `depth` applications of `wrap`.
fn nest(depth: usize, leaf: Value, wrap: impl Fn(Value) -> Value) -> Value {
    (0..depth).fold(leaf, |inner, _| wrap(inner))
}

/// Definitions `d0` to `dN`, each made by `link` from a reference to the next, and `last` at the end.
fn chain(links: usize, link: impl Fn(Value) -> Value, last: Value) -> Value {
    let links = (0..links).map(|n| link(json!({"$ref": format!("#/$defs/d{}", n + 1)})));
    let definitions: serde_json::Map<_, _> =
        links.chain([last]).enumerate().map(|(n, d)| (format!("d{n}"), d)).collect();
    json!({"$ref": "#/$defs/d0", "$defs": definitions})
}

#[test]
fn a_deep_fault_in_a_recursive_union_is_named_or_repaired() {
    let operation = |tag: Value| object(json!({"op": tag, "left": {"$ref": "#"}}));
    let number = object(json!({"op": {"const": "number"}, "value": {"type": "integer"}}));
    let inline = ["add", "sub", "mul"].map(|op| operation(json!({"const": op})));
    let referred = ["add", "sub", "mul"].map(|op| json!({"$ref": format!("#/$defs/{op}")}));
    let definitions = json!({
        "add": operation(json!({"enum": ["add", "plus"]})),
        "sub": {"allOf": [operation(json!({"enum": ["sub"]}))]},
        "mul": operation(json!({"$ref": "#/$defs/times"})), "times": {"const": "mul"},
    });
    let requiring =
        |key: &str| json!({"properties": {"op": {}, key: {}, "left": {"$ref": "#"}}, "required": [key, "left"]});
    for schema in [
        json!({"anyOf": [inline[0], inline[1], inline[2], number]}),
        json!({"oneOf": [referred[0], referred[1], referred[2], number], "$defs": definitions}),
        json!({"anyOf": [requiring("x"), requiring("y"), requiring("op"), number]}),
    ] {
        let tree = |value| {
            nest(30, json!({"op": "number", "value": value}), |left| json!({"op": "mul", "left": left})).to_string()
        };
        expect(
            &tool(&schema, ""),
            &[
                (&tree(json!(1)), "="),
                (&tree(json!("1")), &tree(json!(1))),
                (&tree(json!("one")), &format!("{}value type", "left.".repeat(30))),
            ],
        );
    }
}

#[test]
fn an_honest_recursive_schema_works_at_the_deepest_nesting() {
    let node = object(json!({"n": {"type": "integer"}, "a": {"anyOf": [{"$ref": "#/$defs/node"}, {"type": "null"}]}}));
    let tree = |n| nest(127, json!({"n": n}), |inner| json!({"a": inner})).to_string();
    expect(
        &tool(&json!({"$ref": "#/$defs/node", "$defs": {"node": node}}), ""),
        &[(&tree(json!(1)), "="), (&tree(json!("1")), &tree(json!(1)))],
    );
}

#[test]
fn large_honest_arguments_are_checked_and_their_first_fault_is_named() {
    let rows = |id: Value| json!({"ids": vec![id; 150_000]}).to_string();
    let tool = tool(&object(json!({"ids": {"items": {"type": "integer"}}})), "");
    expect(&tool, &[(&rows(json!(1)), "="), (&rows(json!(true)), "ids[0] type")]);
}

#[test]
fn a_check_that_would_take_too_much_is_stopped_and_blames_the_schema() {
    let deep = |depth, leaf| nest(depth, leaf, |inner| json!({"a": inner})).to_string();
    let recursive = json!({"type": "object", "properties": {"a": {"$ref": "#"}}});
    let unevaluated = |inner| json!({"allOf": [inner], "unevaluatedProperties": false});
    for (schema, arguments) in [
        (json!({"anyOf": [recursive, recursive]}), deep(40, json!(1))),
        (nest(26, object(json!({"a": {}})), unevaluated), deep(1, json!(1))),
        (chain(120, |next| json!({"allOf": [next, {}]}), recursive.clone()), deep(120, json!({}))),
        (chain(200, |next| next, recursive.clone()), deep(120, json!(1))),
        (chain(60, |next| json!({"anyOf": [next, next]}), json!(false)), deep(1, json!(1))),
    ] {
        let tool = tool(&schema, "");
        assert_eq!(tool.wall.problem(), None);
        assert!(!tool.wall.is_quick(&raw(&arguments)));
        expect(&tool, &[(&arguments, "arguments too_costly")]);
    }
}

#[test]
fn a_stopped_check_leaves_the_tool_usable() {
    let recursive = json!({"type": "object", "properties": {"a": {"$ref": "#"}}});
    let deep = nest(40, json!(1), |inner| json!({"a": inner})).to_string();
    expect(
        &tool(&json!({"anyOf": [recursive, recursive]}), ""),
        &[(&deep, "arguments too_costly"), (r#"{"a":{}}"#, "="), (r#"{"a":1}"#, "a type")],
    );
}

#[test]
fn a_schema_that_is_too_costly_for_any_call_is_a_problem_of_its_tool() {
    let many = |count: usize, each: &dyn Fn(usize) -> Value| {
        object(Value::Object((0..count).map(|n| (format!("k{n}"), each(n))).collect()))
    };
    for (schema, cause) in [
        (chain(300, |next| next, json!({})), "links"),
        (chain(300, |next| next, json!({"$ref": "#"})), "links"),
        (json!({"allOf": [{"$ref": "#"}], "unevaluatedProperties": false}), "circle"),
        (chain(5_000, |next| json!({"items": next}), json!({})), "different `$ref`s"),
        (many(2_000, &|_| json!({"unevaluatedProperties": false})), "`unevaluated…` keywords"),
        (many(30, &|n| json!({"$dynamicAnchor": format!("a{n}")})), "dynamic anchors"),
        (object(json!({"k".repeat(100_000): many(2_000, &|_| json!({}))})), "paths"),
    ] {
        let refused = refusal(&tool(&schema, ""), "{}");
        let advice = refused.advice.unwrap();
        assert_eq!(refused.status, Status::Denied);
        assert!(advice.contains("too costly") && advice.contains(cause), "{advice}");
    }
}

#[test]
fn long_and_deep_schemas_compile_and_drop_without_overflow() {
    let field = |inner| json!({"properties": {"a": inner}});
    for schema in [
        chain(4_000, field, json!({})),
        chain(20, |next| nest(120, next, field), json!({})),
        chain(20, |next| field(nest(240, next, |inner| json!({"items": inner}))), json!({})),
    ] {
        expect(&tool(&schema, ""), &[(r#"{"a":{}}"#, "="), (r#"{"b":1}"#, "b invented")]);
    }
}

#[test]
fn a_union_admits_only_the_names_of_the_branch_that_its_tag_picks() {
    let direct = |tag: Value, name: &str| object(json!({"kind": tag, name: {}}));
    let composed = |tag: Value, name: &str| json!({"allOf": [object(json!({"kind": tag})), object(json!({name: {}}))]});
    let nested = |tag: Value, name: &str| json!({"anyOf": [direct(tag, name), {"type": "null"}]});
    let indirect = |tag: Value, name: &str| direct(json!({"allOf": [tag]}), name);
    type Branch<'a> = &'a dyn Fn(Value, &str) -> Value;
    let branches: [Branch<'_>; 4] = [&direct, &composed, &nested, &indirect];
    for branch in branches {
        for (first, second, sent) in [
            (json!({"const": "x"}), json!({"const": "y"}), "\"x\""),
            (json!({"const": 1}), json!({"const": 2}), "1.0"),
            (json!({"enum": [true]}), json!({"enum": [false]}), "true"),
            (json!({"type": "null"}), json!({"type": "string"}), "null"),
            (json!({"type": "number"}), json!({"type": "integer"}), "1.5"),
        ] {
            expect(
                &tool(&json!({"anyOf": [branch(first, "a"), branch(second, "b")]}), ""),
                &[
                    (&format!(r#"{{"kind":{sent},"a":1}}"#), "="),
                    (&format!(r#"{{"kind":{sent},"b":1}}"#), "b invented"),
                ],
            );
        }
    }
}

#[test]
fn invented_arguments_are_found_however_a_reference_leads_to_the_names() {
    let page = object(json!({"size": {}}));
    let resource = |id: &str, page: &Value| json!({"$id": id, "$ref": "#/$defs/page", "$defs": {"page": page}});
    let mut long = chain(100, |next| next, page.clone());
    long["$id"] = json!("https://tools.example/long");
    for properties in [
        json!({"page": long}),
        json!({"page": resource("https://tools.example/page", &page)}),
        json!({
            "page": {"$ref": "https://tools.example/v1/page"},
            "old": resource("https://tools.example/v1/page", &page),
            "new": resource("https://tools.example/v2/page", &json!({})),
        }),
    ] {
        expect(
            &tool(&object(properties), ""),
            &[(r#"{"page":{"size":1}}"#, "="), (r#"{"page":{"sise":1}}"#, "page.sise invented size")],
        );
    }
    expect(&tool(&chain(100, |next| next, page.clone()), ""), &[(r#"{"sise":1}"#, "sise invented size")]);
    let family = json!({"oneOf": [{"$ref": "#/$defs/child"}], "$defs": {"child": {"allOf": [{"$ref": "#"}, page]}}});
    expect(&tool(&family, ""), &[(r#"{"size":1}"#, "="), (r#"{"sise":1}"#, "sise invented size")]);
    let tree = json!({"$id": "tree", "$dynamicAnchor": "node", "properties": {"child": {"$dynamicRef": "#node"}}});
    let named_tree = json!({
        "$id": "https://tools.example/named", "$dynamicAnchor": "node", "$ref": "tree",
        "properties": {"name": {}}, "$defs": {"a tree": tree},
    });
    expect(
        &tool(&named_tree, ""),
        &[(r#"{"child":{"child":{"name":1}}}"#, "="), (r#"{"child":{"nmae":1}}"#, "child.nmae invented name")],
    );
    let takes_a_schema = object(json!({"schema": {"$ref": "https://json-schema.org/draft/2020-12/schema"}}));
    expect(&tool(&takes_a_schema, ""), &[(r#"{"schema":{"x-mine":1}}"#, "=")]);
}

#[test]
fn a_name_that_its_pattern_cannot_decide_is_not_admitted() {
    let name = format!("{}!", "a".repeat(60));
    let tool = tool(&json!({"patternProperties": {"^(?=a)(a+)+\\1$": {}}}), "");
    expect(&tool, &[(r#"{"aa":1}"#, "="), (&json!({&name: 1}).to_string(), &format!("{name} invented"))]);
}

#[test]
fn limits_on_a_list_count_every_address() {
    expect(
        &tool(&json!({}), "args.to = { domains = ['ok.example'], maxItems = 2 }"),
        &[
            (r#"{"to":"a@ok.example, b@ok.example,"}"#, "="),
            (r#"{"to":"a@ok.example, b@ok.example; c@ok.example"}"#, "to maxItems"),
            (r#"{"to":["a@ok.example","b@ok.example,c@ok.example"]}"#, "to maxItems"),
            (r#"{"to":[["a@ok.example","b@ok.example","c@ok.example"]]}"#, "to maxItems"),
        ],
    );
}

#[test]
fn limits_hold_in_json_that_is_sent_as_a_string() {
    let tool = tool(&json!({}), "args.'a.b.c'.maximum = 5\nargs.tags.maxItems = 2");
    let quoted = |text: &str| Value::from(text).to_string();
    for (a, expected) in [
        (r#"{"b":{"c":5}}"#, "="),
        ("[draft] plain words", "="),
        (r#" {"b":{"c":9}}"#, "a.b.c maximum"),
        (r#"[{"b":"{\"c\":9}"}]"#, "a[0].b.c maximum"),
        (&quoted(r#"{"b":{"c":9}}"#), "a.b.c maximum"),
        (r#"{"b":{"c":1,"c":9}}"#, "a type"),
        (r#"{"b":{"c":9},"x":NaN}"#, "a type"),
    ] {
        expect(&tool, &[(&json!({"a": a}).to_string(), expected)]);
    }
    expect(
        &tool,
        &[
            (r#"{"a.b":{"c":9}}"#, "a.b.c maximum"),
            (r#"{"tags":"[1,2,3]"}"#, "tags maxItems"),
            (r#"{"tags":"[1]"}"#, "="),
        ],
    );
}
