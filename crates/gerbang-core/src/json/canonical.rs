//! One spelling for each JSON value.
//!
//! RFC 8785 is not used: it passes numbers through a double, which gives 2^53 and 2^53+1 the same text.

use serde_json::Value;

/// Text that is equal for two values exactly when they are equal as data: key order and the way a
/// number or string is written do not matter. The text is itself JSON.
pub fn canonical(value: &Value) -> String {
    let mut text = String::new();
    write(value, &mut text);
    text
}

fn write(value: &Value, text: &mut String) {
    match value {
        Value::Number(number) => text.push_str(&exact(number.as_str())),
        Value::Array(items) => {
            text.push('[');
            for (index, item) in items.iter().enumerate() {
                text.push_str(if index == 0 { "" } else { "," });
                write(item, text);
            }
            text.push(']');
        }
        Value::Object(object) => {
            let mut fields: Vec<_> = object.iter().collect();
            fields.sort_unstable_by_key(|(key, _)| *key);
            text.push('{');
            for (index, (key, item)) in fields.into_iter().enumerate() {
                text.push_str(if index == 0 { "" } else { "," });
                text.push_str(super::encode(key).get());
                text.push(':');
                write(item, text);
            }
            text.push('}');
        }
        Value::Null | Value::Bool(_) | Value::String(_) => text.push_str(super::encode(value).get()),
    }
}

/// A number as its significant digits times a power of ten.
fn exact(number: &str) -> String {
    let (sign, unsigned) = number.strip_prefix('-').map_or(("", number), |rest| ("-", rest));
    let (mantissa, exponent) = unsigned.split_once(['e', 'E']).unwrap_or((unsigned, "0"));
    let Ok(exponent) = exponent.parse::<i64>() else { return number.to_owned() };
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let digits = format!("{whole}{fraction}");
    let trimmed = digits.trim_end_matches('0');
    let power = i128::from(exponent) + (digits.len() - trimmed.len()) as i128 - fraction.len() as i128;
    match (trimmed.trim_start_matches('0'), power) {
        ("", _) => "0".to_owned(),
        (significant, 0) => format!("{sign}{significant}"),
        (significant, _) => format!("{sign}{significant}e{power}"),
    }
}
