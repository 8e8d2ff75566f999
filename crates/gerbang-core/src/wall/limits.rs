//! The operator's own limits on an argument: `args.NAME` in the config.

use serde_json::{Map, Value};

use super::fault::{self, Fault, Faults};
use super::validator::{Formats, Validator};
use super::{Checked, Confined, hosts, mail, meter, quoted, sql, within};
use crate::egress::AllowList;
use crate::{json, nearest};

const FOR_NUMBERS: &[&str] = &["minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"];
const FOR_STRINGS: &[&str] = &["minLength", "maxLength", "pattern", "format"];
/// Gerbang's own checks, which are for strings too. A subschema cannot hold them.
const OWN: &[&str] = &["domains", "hosts", "within", "sql"];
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
    hosts: Option<AllowList>,
    sql: Option<sql::Access>,
    is_confined: bool,
}

/// What one limit makes of a call.
#[derive(Default)]
struct Found {
    faults: Faults,
    confined: Vec<Confined>,
}

/// Checks a config's keywords as it loads. JSON Schema would silently ignore a misspelt one.
pub(crate) fn check_keywords(keywords: &Map<String, Value>) -> Result<(), String> {
    check_spelling(keywords, &[])?;
    Limit::compile("", keywords).map(drop)
}

/// A list that is not empty, or one entry typed without its brackets.
pub(super) fn entries(configured: &Value) -> Option<Vec<&str>> {
    let items = configured.as_array().map_or(std::slice::from_ref(configured), Vec::as_slice);
    items.iter().map(|item| item.as_str().map(str::trim)).collect::<Option<Vec<_>>>().filter(|all| !all.is_empty())
}

fn check_spelling(keywords: &Map<String, Value>, except: &[&str]) -> Result<(), String> {
    let mut valid = [FOR_NUMBERS, FOR_STRINGS, OWN, FOR_ARRAYS, FOR_OBJECTS, FOR_ANY].concat();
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
        subschemas.into_iter().filter_map(Value::as_object).try_for_each(|inner| check_spelling(inner, OWN))?;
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
        let for_strings = [FOR_STRINGS, OWN].concat();
        let groups = [("number", FOR_NUMBERS), ("string", &for_strings[..]), ("object", FOR_OBJECTS)];
        let implied: Vec<_> = groups
            .iter()
            .filter(|(_, group)| group.iter().any(|k| each.contains_key(*k)))
            .map(|(kind, _)| *kind)
            .collect();
        if !implied.is_empty() {
            each.entry("type").or_insert(implied.into());
        }
        let domains = each.remove("domains").map(|domains| mail::parse_domains(&domains)).transpose()?;
        let hosts = each.remove("hosts").map(|hosts| hosts::parse_hosts(&hosts)).transpose()?;
        let sql = each.remove("sql").map(|access| sql::parse_access(&access)).transpose()?;
        let folders = each.remove("within").map(|folders| within::parse_folders(&folders).map(drop)).transpose()?;
        let build = |keywords| Validator::build(&Value::Object(keywords), Formats::Asserted);
        Ok(Self {
            argument: argument.to_owned(),
            whole: (!whole.is_empty()).then(|| build(whole)).transpose()?,
            each: build(each)?,
            domains,
            hosts,
            sql,
            is_confined: folders.is_some(),
        })
    }

    pub fn is_plain(&self) -> bool {
        self.sql.is_none() && self.each.is_plain() && self.whole.as_ref().is_none_or(Validator::is_plain)
    }

    pub fn check(&self, Checked { value, faults, confined, .. }: &mut Checked) {
        let mut own = Found::default();
        self.descend(value, &self.argument, "", &mut own);
        confined.extend(own.confined);
        faults.has_more |= own.faults.has_more;
        for fault in own.faults.listed {
            faults.add(Fault { limit: Some(self.argument.clone()), ..fault });
        }
    }

    /// Follows a dotted path through objects, arrays and JSON in strings. Case is ignored, as some servers ignore it.
    fn descend(&self, value: &Value, path: &str, at: &str, found: &mut Found) {
        meter::read(at);
        match value {
            _ if found.faults.has_more => {}
            Value::Object(fields) => {
                for (key, field) in fields.iter().filter(|(_, field)| !field.is_null()) {
                    if same_name(key, path) {
                        let at = json::pointer_to(at, key);
                        self.check_whole(field, &at, &mut found.faults);
                        self.check_each(field, &at, found);
                    } else if let Some((dot, _)) =
                        path.match_indices('.').find(|(dot, _)| same_name(key, &path[..*dot]))
                    {
                        self.descend(field, &path[dot + 1..], &json::pointer_to(at, key), found);
                    }
                }
            }
            Value::Array(items) => {
                for (index, item) in items.iter().enumerate() {
                    self.descend(item, path, &format!("{at}/{index}"), found);
                }
            }
            Value::String(text) if quoted::may_hold_an_object(text) => {
                meter::hold(text.len());
                match quoted::parse(text, QUOTED_NESTING) {
                    Some(inner) => self.descend(&inner, path, at, found),
                    None => found.faults.add(Fault::new(
                        at,
                        "type",
                        "expected an object, not text that only looks like JSON",
                    )),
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

    fn check_each(&self, value: &Value, at: &str, found: &mut Found) {
        meter::read(at);
        match value {
            _ if found.faults.has_more => {}
            Value::Array(items) => {
                items
                    .iter()
                    .enumerate()
                    .for_each(|(index, item)| self.check_each(item, &format!("{at}/{index}"), found));
            }
            _ if !self.each.is_valid(value) => {
                fault::explain(&self.each, self.each.errors(value), value, at, &mut found.faults)
            }
            Value::String(text) => self.check_text(text, at, found),
            // A `type`, or a keyword for another type, has let it get this far.
            _ if self.domains.is_some() || self.hosts.is_some() || self.sql.is_some() || self.is_confined => {
                found.faults.add(Fault::new(at, "type", format!("expected a string, not {}", fault::kind_of(value))))
            }
            _ => {}
        }
    }

    fn check_text(&self, text: &str, at: &str, found: &mut Found) {
        let outside = self.domains.as_ref().filter(|domains| !mail::all_within(text, domains));
        let expectations = [
            ("domains", outside.map(|domains| format!("expected plain mail addresses at {}", domains.join(" or ")))),
            ("hosts", self.hosts.as_ref().and_then(|allowed| hosts::check(text, allowed).err())),
            ("sql", self.sql.and_then(|_| sql::check(text).err())),
        ];
        for (kind, expected) in expectations {
            expected.into_iter().for_each(|expected| found.faults.add(Fault::new(at, kind, expected)));
        }
        if self.is_confined {
            meter::hold(size_of::<Confined>() + text.len() + at.len());
            found.confined.push(Confined { path: text.into(), limit: self.argument.clone(), at: at.into() });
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
