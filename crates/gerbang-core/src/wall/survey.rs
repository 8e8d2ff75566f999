//! What a schema will cost, judged from its text. Compiling cannot be metered, so it must be known to be affordable.

use std::collections::HashSet;

use serde_json::Value;

use super::meter;
use super::metered::Prices;

const MOST_COMPILED_BYTES: usize = 128 << 20;
const MOST_REFERENCES: usize = 4096;
/// About what one value of a schema takes when it is compiled, or copied for an `unevaluated…` keyword.
const BYTES_PER_VALUE: usize = 64;
/// The meter cannot see into a match that backtracks, and so charges a flat price.
const BACKTRACK_PRICE: usize = 500;

#[derive(Default)]
pub(super) struct Survey<'a> {
    pub prices: Prices,
    pub patterns: HashSet<&'a str>,
    references: HashSet<&'a str>,
    values: usize,
    /// The lengths of the pointers to all values.
    pointer_bytes: usize,
    unevaluated: usize,
    dynamic_anchors: u32,
}

impl<'a> Survey<'a> {
    pub fn of(schema: &'a Value) -> Result<Self, String> {
        let mut survey = Self::default();
        survey.add(schema, 0);
        match survey.excess() {
            Some(excess) => Err(too_costly(&excess)),
            None => Ok(survey),
        }
    }

    /// Whether no keyword can multiply the work, and no pattern can backtrack.
    pub fn is_plain(&self) -> bool {
        self.references.is_empty() && self.unevaluated + self.prices.steps_per_key + self.prices.steps_per_string == 0
    }

    pub fn has_unevaluated(&self) -> bool {
        self.unevaluated > 0
    }

    fn excess(&self) -> Option<String> {
        let once = self.values * BYTES_PER_VALUE;
        let with_copies = once.saturating_mul(1 + self.unevaluated).saturating_add(self.pointer_bytes);
        // A subschema is compiled anew for each set of dynamic anchors under which it is reached.
        let in_all_scopes = with_copies.saturating_mul(2_usize.saturating_pow(self.dynamic_anchors));
        Some(match () {
            () if self.references.len() > MOST_REFERENCES => {
                format!("it has more than {MOST_REFERENCES} different `$ref`s")
            }
            () if once.saturating_add(self.pointer_bytes) > MOST_COMPILED_BYTES => "its paths are too long".into(),
            () if with_copies > MOST_COMPILED_BYTES => "it has too many `unevaluated…` keywords for its size".into(),
            () if in_all_scopes > MOST_COMPILED_BYTES => "it has too many dynamic anchors for its size".into(),
            () => return None,
        })
    }

    fn add(&mut self, value: &'a Value, pointer: usize) {
        self.values += 1;
        self.pointer_bytes = self.pointer_bytes.saturating_add(pointer);
        value.as_array().into_iter().flatten().for_each(|item| self.add(item, pointer + 2));
        for (keyword, inner) in value.as_object().into_iter().flatten() {
            match (keyword.as_str(), inner) {
                ("$ref" | "$dynamicRef" | "$recursiveRef", Value::String(to)) => _ = self.references.insert(to),
                ("$dynamicAnchor" | "$recursiveAnchor", _) => self.dynamic_anchors += 1,
                ("unevaluatedProperties" | "unevaluatedItems", _) => self.unevaluated += 1,
                ("patternProperties", Value::Object(each)) => {
                    let price = each.keys().map(|pattern| 1 + backtrack_price(pattern)).sum();
                    self.prices.steps_per_key = self.prices.steps_per_key.max(price);
                    self.patterns.extend(each.keys().map(String::as_str));
                }
                ("pattern", Value::String(pattern)) => {
                    self.prices.steps_per_string = self.prices.steps_per_string.max(backtrack_price(pattern));
                    self.patterns.insert(pattern);
                }
                _ => {}
            }
            // The errors of these keywords hold a copy of them.
            if matches!(keyword.as_str(), "not" | "pattern" | "required") {
                self.prices.bytes_per_error = self.prices.bytes_per_error.max(meter::weigh(inner));
            }
            self.add(inner, pointer + 1 + keyword.len());
        }
    }
}

pub(super) fn too_costly(cause: &str) -> String {
    format!("it is too costly to check: {cause}")
}

fn backtrack_price(pattern: &str) -> usize {
    let has_fancy_escape =
        pattern.split('\\').skip(1).any(|after| after.starts_with(|c| matches!(c, '1'..='9' | 'k' | 'b' | 'B')));
    let has_fancy_group = pattern.split("(?").skip(1).any(|after| !after.starts_with(':'));
    if has_fancy_escape || has_fancy_group { BACKTRACK_PRICE } else { 0 }
}
