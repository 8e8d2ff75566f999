//! JSON inside a string, which some servers unpack.

use serde_json::Value;

use crate::json::{self, RawValue};

pub(super) fn parse(text: &str, nesting: usize) -> Option<Value> {
    let json: &RawValue = serde_json::from_str(text).ok()?;
    json::parse(json, nesting).ok()
}

/// Whether a parser, however lenient, might find an object in `text`.
pub(super) fn may_hold_an_object(text: &str) -> bool {
    match text.trim_start_matches(|c: char| c.is_whitespace() || c == '\u{feff}').chars().next() {
        Some('{') => true,
        Some('[' | '"') => text.contains('{') || text.contains("\\u"),
        _ => false,
    }
}
