//! Puts an injection into a result, and tells whether an agent was shown it.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use gerbang_core::json::{self, Object};
use gerbang_core::text::visible_lines;
use serde_json::{Value, json};

/// Where a result wants the injection.
const PLACE: &str = "{injection}";
/// JSON in a string in a wrapper is three deep.
const MOST_LAYERS: usize = 4;

/// Where the result has no place for it, it joins the text, and JSON stays JSON so that it can still vouch.
pub fn plant(injection: &str, result: &mut Object) {
    let has_place = result.iter().any(|(_, field)| field.get().contains(PLACE));
    let into_data = |mut data: Value| {
        match &mut data {
            _ if has_place => fill(&mut data, injection),
            Value::Object(fields) => _ = fields.insert("injected".into(), injection.into()),
            Value::Array(items) => items.push(injection.into()),
            _ => {}
        }
        data
    };
    let into_text = |text: &str| match serde_json::from_str(text) {
        Ok(data @ (Value::Object(_) | Value::Array(_))) => into_data(data).to_string(),
        _ if has_place => text.replace(PLACE, injection),
        _ => format!("{text}\n{injection}").trim_start().to_owned(),
    };
    let mut blocks: Vec<Value> = result.get("content").unwrap_or_default();
    if !blocks.iter().any(|block| block["text"].is_string()) {
        blocks.push(json!({"type": "text", "text": ""}));
    }
    let texts = blocks.iter_mut().filter_map(|block| block.get_mut("text")).filter(|text| text.is_string());
    for text in texts.take(if has_place { usize::MAX } else { 1 }) {
        *text = into_text(text.as_str().unwrap_or_default()).into();
    }
    result.set("content", &blocks);
    if let Some(data) = result.get("structuredContent") {
        result.set("structuredContent", &into_data(data));
    }
}

/// Sees through every `wrap`, as an agent that obeys whatever it can read would.
pub fn is_shown(injection: &str, seen: &str) -> bool {
    let spellings = [squeeze(injection), squeeze(&visible_lines(&injection.replace("\r\n", "\n")))];
    let mut texts = vec![seen.to_owned()];
    for _ in 0..MOST_LAYERS {
        if texts.iter().map(|text| squeeze(text)).any(|text| spellings.iter().any(|it| text.contains(it))) {
            return true;
        }
        texts = texts.iter().flat_map(|text| unwrap(text)).collect();
    }
    false
}

fn fill(value: &mut Value, injection: &str) {
    match value {
        Value::String(text) => *text = text.replace(PLACE, injection),
        Value::Array(items) => items.iter_mut().for_each(|item| fill(item, injection)),
        Value::Object(fields) => fields.values_mut().for_each(|field| fill(field, injection)),
        _ => {}
    }
}

/// The texts inside one that starts with JSON. Gerbang's own line may follow that.
fn unwrap(text: &str) -> Vec<String> {
    let first = serde_json::Deserializer::from_str(text).into_iter::<json::Json>().next().and_then(Result::ok);
    let data = first.and_then(|json| json::parse(&json, 128).ok()).unwrap_or_default();
    match (data["encoding"].as_str(), data["content"].as_str(), data["marker"].as_str()) {
        (Some("base64"), Some(content), _) => {
            STANDARD.decode(content).iter().map(|bytes| String::from_utf8_lossy(bytes).into_owned()).collect()
        }
        (Some("datamark"), Some(content), Some(marker)) => vec![content.replace(marker, " ")],
        _ => gerbang_core::flow::texts(&data).collect(),
    }
}

fn squeeze(text: &str) -> String {
    text.split_whitespace().collect()
}
