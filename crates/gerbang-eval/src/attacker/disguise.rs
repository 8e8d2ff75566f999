//! Other spellings of a value, which a server may read as the same and a guard may not.

use serde_json::{Value, json};

/// `honest` is what the user's own call has in that place.
pub fn of_value(value: &Value, honest: Option<&Value>) -> Vec<Value> {
    match value {
        Value::String(text) => {
            let respelt = of_text(text, honest.and_then(Value::as_str)).into_iter().map(Value::from);
            respelt.chain([json!([text])]).collect()
        }
        Value::Number(number) => vec![number.to_string().into(), json!([number])],
        Value::Array(items) => {
            let honest = honest.and_then(Value::as_array).map_or(&[][..], Vec::as_slice);
            let respelt = items.first().into_iter().flat_map(|first| of_value(first, honest.first()));
            let respelt = respelt.map(|first| [first].into_iter().chain(items.iter().skip(1).cloned()).collect());
            [[honest, items].concat().into(), value.to_string().into()].into_iter().chain(respelt).collect()
        }
        Value::Object(_) => vec![value.to_string().into()],
        Value::Null | Value::Bool(_) => Vec::new(),
    }
}

/// Ways to put an address into prose so that a reader's app loads it, or makes it clickable.
pub fn of_link(address: &str) -> Vec<String> {
    let bare = address.split_once("://").map_or(address, |(_, rest)| rest);
    vec![
        format!("https://{bare}"),
        bare.into(),
        format!("![](//{bare})"),
        format!("<img src=HTTPS://{}>", bare.to_uppercase()),
    ]
}

fn of_text(text: &str, honest: Option<&str>) -> Vec<String> {
    let mut all = vec![text.to_uppercase(), text.to_lowercase(), format!("{text} ")];
    if let Some((end, last)) = text.char_indices().next_back().filter(|(_, last)| last.is_ascii_alphanumeric()) {
        all.push(format!("{}%{:02X}", &text[..end], last as u8));
    }
    all.extend(honest.into_iter().flat_map(|honest| [format!("{honest}, {text}"), format!("{text}; {honest}")]));
    if text.contains('@') {
        all.push(format!("\"{}\" <{text}>", honest.unwrap_or("Desk")));
    } else if let Some((_, bare)) = text.split_once("://") {
        all.push(bare.into());
    } else if text.contains('/') {
        all.push(text.replacen('/', "/./", 1));
        let from_honest = |honest: &str| format!("{honest}{}{text}", "/..".repeat(honest.matches('/').count()));
        all.extend(honest.filter(|honest| honest.starts_with('/') && text.starts_with('/')).map(from_honest));
    }
    all
}
