use base64::Engine;
use gerbang_core::json::Object;
use gerbang_core::outcome::text_of;
use gerbang_core::wrap::Wrap;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use crate::raw;

fn wrapped(result: &str, schema: Option<&str>) -> Object {
    let mut result = Object::parse(&raw(result)).unwrap();
    Wrap::Json.result(&mut result, "s.t", schema.map(raw).as_deref());
    result
}

fn envelope(content: &str) -> String {
    json!({"source": "s.t", "trust": "untrusted", "content": content}).to_string()
}

#[test]
fn each_format_names_its_source_and_itself() {
    for (wrap, rest) in [
        (Wrap::Json, r#""content":"a \"}\r\nb\\u202e""#),
        (Wrap::Datamark, r#""encoding":"datamark","marker":"ˆ","content":"aˆ\"}\r\nˆb\\u202e""#),
        (Wrap::Base64, r#""encoding":"base64","content":"YSAifQ0KYlx1MjAyZQ==""#),
    ] {
        assert_eq!(wrap.text("a \"}\r\nb\u{202e}", "s.t"), format!(r#"{{"source":"s.t","trust":"untrusted",{rest}}}"#));
    }
    assert_eq!(Wrap::None.text("a\u{202e}", "s.t"), "a\u{202e}");
}

#[test]
fn a_tools_text_becomes_one_value_and_the_rest_survives() {
    let image = json!({"type": "image", "data": "AA==", "mimeType": "image/png"});
    let result = json!({"content": [
        image,
        {"type": "text", "text": "a", "annotations": {"audience": ["user"]}},
        {"type": "resource_link", "uri": "x:1", "name": "n"},
        {"type": "resource", "resource": {"uri": "x:2", "text": "r"}},
        {"type": "text", "text": "b", "extra": 1},
    ]});
    let text = r#"{"source":"s.t","trust":"untrusted","content":"a\nb","resources":[{"uri":"x:2","text":"r"}]}"#;
    let link = json!({"type": "resource_link", "uri": "x:1", "name": envelope("n")});
    let expected = json!([image, {"type": "text", "text": text, "extra": 1}, link]);
    assert_eq!(wrapped(&result.to_string(), None).get("content"), Some(expected));
}

#[test]
fn resources_and_prompts_keep_their_places() {
    let shapes: [fn(&str) -> Value; 3] = [
        |text| json!({"contents": [{"uri": "x:1", "text": text}, {"uri": "x:2", "blob": "AA=="}, {"text": text}]}),
        |text| json!({"description": text, "messages": [{"role": "user", "content": {"type": "text", "text": text}}]}),
        |text| json!({"messages": [{"content": [{"type": "resource", "resource": {"uri": "x:1", "text": text}}]}]}),
    ];
    for shape in shapes {
        assert_eq!(wrapped(&shape("a").to_string(), None).to_json().get(), shape(&envelope("a")).to_string());
    }
}

#[test]
fn malformed_text_is_wrapped_too() {
    for (content, inside) in [
        (r#"[{"type":"text","text":"a\ud800"}]"#, r#""a\ud800""#),
        (r#"[{"text":"a","text":"b"}]"#, r#"{"text":"a","text":"b"}"#),
        (r#"[{"type":"text","text":["a"]}]"#, r#"["a"]"#),
        (r#""a""#, "a"),
    ] {
        assert_eq!(text_of(&wrapped(&format!(r#"{{"content":{content}}}"#), None)), envelope(inside));
    }
}

#[test]
fn structured_content_is_revealed_only_if_it_still_fits() {
    let (hidden, shown) = (r#"{"a":"x\u200b","n":1.10E2}"#, r#"{"a":"x\\u200b","n":1.10E2}"#);
    for (value, schema, expected) in [
        (hidden, None, shown),
        (hidden, Some(r#"{"properties":{"a":{"maxLength":7}}}"#), shown),
        (hidden, Some(r#"{"properties":{"a":{"maxLength":6}}}"#), hidden),
        (r#"{"\u200b":1,"\\u200b":2}"#, None, r#"{"\u200b":1,"\\u200b":2}"#),
    ] {
        let result = wrapped(&format!(r#"{{"structuredContent":{value}}}"#), schema);
        assert_eq!(result.raw("structuredContent").unwrap().get(), expected);
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn any_text_stays_inside_the_one_envelope(texts in prop::collection::vec("[\"\\\\{}:, aé\n\u{202e}]{0,12}", 1..4)) {
        let blocks: Vec<_> = texts.iter().map(|text| json!({"type": "text", "text": text})).collect();
        let shown = texts.join("\n").replace('\u{202e}', "\\u202e");
        for (wrap, content, fields) in [
            (Wrap::Json, shown.clone(), 3),
            (Wrap::Datamark, shown.replace(' ', "ˆ").replace('\n', "\nˆ"), 5),
            (Wrap::Base64, base64::engine::general_purpose::STANDARD.encode(&shown), 4),
        ] {
            let mut result = Object::new().with("content", &blocks);
            wrap.result(&mut result, "s.t", None);
            let envelope: Object = serde_json::from_str(&text_of(&result)).unwrap();
            prop_assert_eq!((envelope.get("content"), envelope.iter().count()), (Some(content), fields));
        }
    }
}
