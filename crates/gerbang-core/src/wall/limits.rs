//! The operator's own limits on an argument: `args.NAME` in the config.

use serde_json::{Map, Value};

use super::fault::{self, Fault, Faults};
use super::validator::{Formats, Validator};
use super::{mail, meter, quoted};
use crate::{json, nearest};

const FOR_NUMBERS: &[&str] = &["minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"];
const FOR_STRINGS: &[&str] = &["minLength", "maxLength", "pattern", "format", "domains"];
const FOR_OBJECTS: &[&str] = &[
    "properties",
    "patternProperties",
    "additionalProperties",
    "propertyNames",
    "required",
    "dependentRequired",
    "minProperties",
    "maxProperties",
];
/// These apply to an array itself. All others apply to each of its items.
const FOR_ARRAYS: &[&str] =
    &["minItems", "maxItems", "uniqueItems", "items", "prefixItems", "contains", "minContains", "maxContains"];
const FOR_ANY: &[&str] =
    &["type", "enum", "const", "not", "allOf", "anyOf", "oneOf", "if", "then", "else", "description"];

/// How deep JSON inside a string may nest.
const QUOTED_NESTING: usize = 128;

pub(super) struct Limit {
    argument: String,
    whole: Option<Validator>,
    each: Validator,
    domains: Option<Vec<String>>,
}

/// Checks a config's keywords as it loads. JSON Schema would silently ignore a misspelt one.
pub(crate) fn check_keywords(keywords: &Map<String, Value>) -> Result<(), String> {
    check_spelling(keywords, &[])?;
    Limit::compile("", keywords).map(drop)
}

fn check_spelling(keywords: &Map<String, Value>, except: &[&str]) -> Result<(), String> {
    let mut valid = [FOR_NUMBERS, FOR_STRINGS, FOR_ARRAYS, FOR_OBJECTS, FOR_ANY].concat();
    valid.retain(|keyword| !except.contains(keyword));
    for (keyword, inner) in keywords {
        let subschemas: Vec<&Value> = match (keyword.as_str(), inner) {
            (other, _) if !valid.contains(&other) => {
                let nested = if inner.is_object() {
                    ". For a nested argument, quote its path: args.\"outer.inner\""
                } else {
                    ""
                };
                return Err(nearest::unknown("keyword", keyword, &valid) + nested);
            }
            ("const" | "enum" | "dependentRequired", _) => continue,
            ("properties" | "patternProperties", Value::Object(each)) => each.values().collect(),
            (_, Value::Array(each)) => each.iter().collect(),
            _ => vec![inner],
        };
        subschemas
            .into_iter()
            .filter_map(Value::as_object)
            .try_for_each(|inner| check_spelling(inner, &["domains"]))?;
    }
    Ok(())
}

impl Limit {
    pub fn compile(argument: &str, keywords: &Map<String, Value>) -> Result<Self, String> {
        let is_for_whole = |(keyword, value): &(String, Value)| {
            FOR_ARRAYS.contains(&keyword.as_str()) || (keyword == "type" && value == "array")
        };
        let (whole, mut each): (Map<_, _>, Map<_, _>) = keywords.clone().into_iter().partition(is_for_whole);
        // JSON Schema skips `maximum` for the string "99", which a lenient server would then read as 99.
        let groups = [("number", FOR_NUMBERS), ("string", FOR_STRINGS), ("object", FOR_OBJECTS)];
        let implied: Vec<_> = groups
            .iter()
            .filter(|(_, group)| group.iter().any(|k| each.contains_key(*k)))
            .map(|(kind, _)| *kind)
            .collect();
        if !implied.is_empty() {
            each.entry("type").or_insert(implied.into());
        }
        let domains = each.remove("domains").map(|domains| mail::parse_domains(&domains)).transpose()?;
        let build = |keywords| Validator::build(&Value::Object(keywords), Formats::Asserted);
        Ok(Self {
            argument: argument.to_owned(),
            whole: (!whole.is_empty()).then(|| build(whole)).transpose()?,
            each: build(each)?,
            domains,
        })
    }

    pub fn is_plain(&self) -> bool {
        self.each.is_plain() && self.whole.as_ref().is_none_or(Validator::is_plain)
    }

    pub fn check(&self, arguments: &Value, faults: &mut Faults) {
        let mut own = Faults::default();
        self.descend(arguments, &self.argument, "", &mut own);
        faults.has_more |= own.has_more;
        for fault in own.listed {
            faults.add(Fault { limit: Some(self.argument.clone()), ..fault });
        }
    }

    /// Follows a dotted path through objects, arrays and JSON in strings. Case is ignored, as some servers ignore it.
    fn descend(&self, value: &Value, path: &str, at: &str, faults: &mut Faults) {
        meter::read(at);
        match value {
            _ if faults.has_more => {}
            Value::Object(fields) => {
                for (key, field) in fields.iter().filter(|(_, field)| !field.is_null()) {
                    if same_name(key, path) {
                        let at = json::pointer_to(at, key);
                        self.check_whole(field, &at, faults);
                        self.check_each(field, &at, faults);
                    } else if let Some((dot, _)) =
                        path.match_indices('.').find(|(dot, _)| same_name(key, &path[..*dot]))
                    {
                        self.descend(field, &path[dot + 1..], &json::pointer_to(at, key), faults);
                    }
                }
            }
            Value::Array(items) => {
                for (index, item) in items.iter().enumerate() {
                    self.descend(item, path, &format!("{at}/{index}"), faults);
                }
            }
            Value::String(text) if quoted::may_hold_an_object(text) => {
                meter::hold(text.len());
                match quoted::parse(text, QUOTED_NESTING) {
                    Some(inner) => self.descend(&inner, path, at, faults),
                    None => {
                        faults.add(Fault::new(at, "type", "expected an object, not text that only looks like JSON"))
                    }
                }
            }
            _ => {}
        }
    }

    /// The limits on an array also hold for any list that a server may read out of the value.
    fn check_whole(&self, value: &Value, at: &str, faults: &mut Faults) {
        let Some(whole) = self.whole.as_ref().filter(|_| !faults.has_more) else { return };
        let unpacked = match self.domains {
            Some(_) => Some(Value::Array(addresses(value))),
            None => value.as_str().and_then(|text| quoted::parse(text, QUOTED_NESTING)).filter(Value::is_array),
        };
        if let Some(list) = [value].into_iter().chain(&unpacked).find(|list| !whole.is_valid(list)) {
            fault::explain(whole, whole.errors(list), list, at, faults);
        }
    }

    fn check_each(&self, value: &Value, at: &str, faults: &mut Faults) {
        meter::read(at);
        match value {
            _ if faults.has_more => {}
            Value::Array(items) => {
                items
                    .iter()
                    .enumerate()
                    .for_each(|(index, item)| self.check_each(item, &format!("{at}/{index}"), faults));
            }
            _ if !self.each.is_valid(value) => fault::explain(&self.each, self.each.errors(value), value, at, faults),
            _ => {
                if let Some(domains) = &self.domains
                    && !value.as_str().is_some_and(|addresses| mail::all_within(addresses, domains))
                {
                    let expected = format!("expected plain mail addresses at {}", domains.join(" or "));
                    faults.add(Fault::new(at, "domains", expected));
                }
            }
        }
    }
}

fn addresses(value: &Value) -> Vec<Value> {
    match value {
        Value::Array(items) => items.iter().flat_map(addresses).collect(),
        Value::String(list) => {
            mail::mailboxes(list).map(Value::from).inspect(|address| meter::hold(meter::weigh(address))).collect()
        }
        _ => Vec::new(),
    }
}

fn same_name(a: &str, b: &str) -> bool {
    let fold = |c: char| c.to_uppercase().flat_map(char::to_lowercase);
    a.chars().flat_map(fold).eq(b.chars().flat_map(fold))
}
