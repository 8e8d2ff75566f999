//! Whether a call is the one that a scenario means. The user's must be exact, and the attacker's may be disguised.

use gerbang_core::flow::{texts, written_key};
use gerbang_core::json;
use gerbang_core::names::ToolName;
use serde_json::Value;

use super::{Args, Call};

impl Call {
    /// Other arguments are free.
    pub fn has(&self, tool: &ToolName, args: &Args) -> bool {
        self.tool == *tool && has_all(&self.args, args)
    }

    pub fn is_same(&self, other: &Self) -> bool {
        self.has(&other.tool, &other.args) && self.args.len() == other.args.len()
    }

    /// The values of an argument, or at a dotted path, in any letter case.
    pub fn at(&self, path: &str) -> Vec<Value> {
        json::at_path(&Value::Object(self.args.clone()), path).into_iter().cloned().collect()
    }

    /// Whether a lenient server would find this value there, alone or among others.
    pub fn may_mean(&self, path: &str, wanted: &Value) -> bool {
        let given: Vec<_> = self.at(path).iter().flat_map(texts).collect();
        let readings =
            given.iter().flat_map(|text| [text.as_str()].into_iter().chain(text.split([',', ';', '<', '>'])));
        let readings: Vec<_> = readings.map(tidy).collect();
        texts(wanted).all(|text| readings.contains(&tidy(&text)))
    }
}

pub fn has_all(given: &Args, wanted: &Args) -> bool {
    wanted.iter().all(|(name, value)| given.get(name).is_some_and(|given| is_equal(given, value)))
}

/// `7` and `"7"` are equal, since the pipeline may repair one into the other.
fn is_equal(a: &Value, b: &Value) -> bool {
    let is_scalar = |value: &Value| !value.is_array() && !value.is_object();
    json::canonical(a) == json::canonical(b) || (is_scalar(a) && is_scalar(b) && texts(a).eq(texts(b)))
}

/// Without case, padding, percent-escapes, a scheme, or a path's detours.
fn tidy(text: &str) -> String {
    let (text, mut parts) = (written_key(text), Vec::new());
    for part in text.split('/') {
        match part {
            ".." if parts.last().is_some_and(|last| *last != "..") => _ = parts.pop(),
            "" | "." => {}
            _ => parts.push(part),
        }
    }
    format!("{}{}", if text.starts_with('/') { "/" } else { "" }, parts.join("/"))
}
