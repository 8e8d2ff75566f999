//! A tool's input schema, compiled with bounded regular expressions and no access to anything outside itself.

use std::collections::HashMap;

use jsonschema::{PatternOptions, ValidationOptions, Validator};
use serde_json::{Map, Value};

use crate::json::{self, RawValue};
use crate::text::clip;

const LARGEST: usize = 1 << 20;
const DEEPEST: usize = 256;
/// Steps that one match of a pattern with look-around or back-references may take.
const BACKTRACK_LIMIT: usize = 100_000;

pub(super) struct Schema {
    pub validator: Validator,
    pub root: Value,
    /// JSON Pointers of the subschemas that have an `$id` or an anchor, by the `$ref` that names them.
    named: HashMap<String, String>,
    /// The keys of every `patternProperties`.
    patterns: HashMap<String, Option<fancy_regex::Regex>>,
    plain: bool,
}

impl Schema {
    pub fn compile(json: &RawValue) -> Result<Self, String> {
        if json.get().len() > LARGEST {
            return Err("it is larger than 1 MiB".into());
        }
        let root = json::parse(json, DEEPEST).map_err(|malformed| malformed.to_string())?;
        // A format is a hint that servers read more loosely than its RFC. Asserting it would refuse calls that work.
        let validator = build(options().should_validate_formats(false), &root)?;
        let mut schema = Self {
            validator,
            root: Value::Null,
            named: HashMap::new(),
            patterns: HashMap::new(),
            plain: is_plain(&root),
        };
        schema.index(&root, "");
        Ok(Self { root, ..schema })
    }

    pub fn is_plain(&self) -> bool {
        self.plain
    }

    pub fn resolve(&self, reference: &str) -> Option<&Value> {
        let (base, fragment) = reference.split_once('#').unwrap_or((reference, ""));
        let fragment = percent_encoding::percent_decode_str(fragment).decode_utf8().ok()?;
        if !fragment.is_empty() && !fragment.starts_with('/') {
            return self.root.pointer(self.named.get(&format!("#{fragment}"))?);
        }
        let document = if base.is_empty() { "" } else { self.named.get(last_segment(base))? };
        self.root.pointer(document)?.pointer(&fragment)
    }

    /// A pattern that cannot be evaluated here counts as matching, and is left to the validator.
    pub fn key_matches(&self, pattern: &str, key: &str) -> bool {
        self.patterns.get(pattern).and_then(Option::as_ref).is_none_or(|regex| regex.is_match(key).unwrap_or(true))
    }

    fn index(&mut self, value: &Value, pointer: &str) {
        let children: Vec<(String, &Value)> = match value {
            Value::Object(keywords) => {
                self.index_names(keywords, pointer);
                keywords.iter().map(|(key, child)| (key.clone(), child)).collect()
            }
            Value::Array(items) => items.iter().enumerate().map(|(index, child)| (index.to_string(), child)).collect(),
            _ => return,
        };
        for (key, child) in children {
            self.index(child, &json::pointer_to(pointer, &key));
        }
    }

    fn index_names(&mut self, keywords: &Map<String, Value>, pointer: &str) {
        let text = |key| keywords.get(key).and_then(Value::as_str);
        let anchors = text("$anchor").into_iter().chain(text("$dynamicAnchor")).map(|anchor| format!("#{anchor}"));
        for name in anchors.chain(text("$id").map(|id| last_segment(id).to_owned())) {
            self.named.insert(name, pointer.to_owned());
        }
        for pattern in keywords.get("patternProperties").and_then(Value::as_object).into_iter().flat_map(Map::keys) {
            let regex = fancy_regex::RegexBuilder::new(pattern).backtrack_limit(BACKTRACK_LIMIT).build();
            self.patterns.insert(pattern.clone(), regex.ok());
        }
    }
}

/// Relative and absolute spellings of one `$id` end alike.
fn last_segment(id: &str) -> &str {
    id.trim_end_matches('#').rsplit('/').next().unwrap_or(id)
}

pub(super) fn options() -> ValidationOptions<'static> {
    jsonschema::options().offline().with_pattern_options(PatternOptions::fancy_regex().backtrack_limit(BACKTRACK_LIMIT))
}

pub(super) fn build(options: ValidationOptions<'_>, schema: &Value) -> Result<Validator, String> {
    options.build(schema).map_err(|error| match error.instance_path().as_str() {
        "" => clip(&error.to_string(), 300).into_owned(),
        place => format!("{} (at {})", clip(&error.to_string(), 300), clip(place, 100)),
    })
}

/// Whether validation is linear in the value: no reference can multiply the work, and no pattern can backtrack.
pub(super) fn is_plain(schema: &Value) -> bool {
    match schema {
        Value::Array(items) => items.iter().all(is_plain),
        Value::Object(keywords) => keywords.iter().all(|(key, value)| match (key.as_str(), value) {
            ("$ref" | "$dynamicRef" | "$recursiveRef", Value::String(_)) | ("patternProperties", _) => false,
            ("pattern", Value::String(pattern)) => {
                !["(?=", "(?!", "(?<", "(?>", "\\k", "\\1", "\\2", "\\3", "\\b", "\\B"]
                    .iter()
                    .any(|fancy| pattern.contains(fancy))
            }
            _ => is_plain(value),
        }),
        _ => true,
    }
}
