//! A schema as a table of definitions, in which every reference is a number.
//!
//! The validator's own resolver follows the references, so `$id`s and anchors mean here what they mean there.

use std::collections::{HashMap, HashSet};

use jsonschema::{Draft, ReferencingError, Registry, uri};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Map, Value};

use super::links::Link;
use super::meter;
use super::survey::too_costly;
use crate::json;
use crate::text::clip;

pub(super) const REFERENCES: [&str; 3] = ["$ref", "$dynamicRef", "$recursiveRef"];
const PREFIX: &str = "#/definitions/";
const BASE: &str = "json-schema:///";
const NOT_IN_POINTERS: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'~');
/// These apply their subschemas to the value itself, and not to its fields or items.
const IN_PLACE: &[&str] = &["allOf", "anyOf", "oneOf", "not", "if", "then", "else", "dependentSchemas", "dependencies"];
const ONLY_FOR_RESOLVING: &[&str] =
    &["$schema", "$id", "id", "$anchor", "$dynamicAnchor", "$recursiveAnchor", "$defs", "definitions"];

pub(super) type Keywords = Map<String, Value>;

pub(super) struct Flat {
    /// The root comes first.
    pub definitions: Vec<Value>,
    /// For each definition, the references that apply to the same value.
    pub links: Vec<Vec<Link>>,
    /// The keys of every `patternProperties`.
    pub patterns: HashSet<String>,
    /// The draft in which the table means just what the schema does. Dynamic references and mixed drafts leave none.
    pub exact_in: Option<Draft>,
}

impl Flat {
    pub fn of(root: &Value) -> Result<Self, String> {
        meter::run_once(|| flatten(root))
            .map_err(|_| too_costly("its references repeat too much of it"))?
            .map_err(|error| clip(&error.to_string(), 300).into_owned())
    }

    pub fn root(&self) -> &Value {
        self.definitions.first().unwrap_or(&Value::Bool(false))
    }

    /// What the references among `keywords` lead to.
    pub fn targets<'a>(&'a self, keywords: &'a Keywords) -> impl Iterator<Item = &'a Value> {
        let number = |keyword| keywords.get(keyword)?.as_str()?.strip_prefix(PREFIX)?.parse::<usize>().ok();
        REFERENCES.into_iter().filter_map(move |keyword| self.definitions.get(number(keyword)?))
    }
}

pub(super) fn reference_to(number: usize) -> String {
    format!("{PREFIX}{number}")
}

/// The subschemas that a keyword applies.
pub(super) fn subschemas<'a>(keyword: &str, inner: &'a mut Value) -> Vec<&'a mut Value> {
    match (keyword, inner) {
        ("properties" | "patternProperties" | "dependentSchemas" | "dependencies", Value::Object(each)) => {
            each.values_mut().collect()
        }
        ("allOf" | "anyOf" | "oneOf" | "prefixItems" | "items", Value::Array(each)) => each.iter_mut().collect(),
        ("not" | "if" | "then" | "else", one)
        | ("additionalProperties" | "unevaluatedProperties" | "propertyNames", one)
        | ("items" | "additionalItems" | "unevaluatedItems" | "contains", one) => vec![one],
        _ => Vec::new(),
    }
}

fn flatten(root: &Value) -> Result<Flat, ReferencingError> {
    let draft = Draft::default().detect(root);
    let resource = draft.create_resource_ref(root);
    let registry = Registry::new().draft(draft).skip_ignored_conditionals().add(BASE, resource)?.prepare()?;
    let at_root = registry.resolver(uri::from_str(BASE)?).in_subresource(resource)?;
    let mut index = Index::default();
    index.add(root, "");
    let mut targets = vec![(root, at_root.clone(), draft)];
    let mut numbers = HashMap::from([(&raw const *root, 0)]);
    // Which of these a dynamic reference lands on depends on the way to it, so it is linked to all.
    for anchor in &index.dynamic_anchors {
        let resolved = at_root.lookup(&format!("#{}", utf8_percent_encode(anchor, NOT_IN_POINTERS)))?;
        targets.push(resolved.into_inner());
    }
    let anchors = 1..targets.len();
    let mut flat = Flat { definitions: Vec::new(), links: Vec::new(), patterns: HashSet::new(), exact_in: Some(draft) };
    while let Some((target, resolver, draft)) = targets.get(flat.definitions.len()).cloned() {
        meter::hold(meter::weigh(target));
        let (mut definition, mut links) = (target.clone(), Vec::new());
        // `depth` counts in-place keywords, and is `None` below a field or item.
        let mut open = vec![(&mut definition, resolver, draft, Some(1))];
        while let Some((subschema, resolver, draft, depth)) = open.pop() {
            let Value::Object(keywords) = subschema else { continue };
            flat.exact_in = flat.exact_in.filter(|exact| *exact == draft);
            keywords.retain(|keyword, _| !ONLY_FOR_RESOLVING.contains(&keyword.as_str()));
            for keyword in REFERENCES {
                let resolved = match (keyword, keywords.get(keyword).and_then(Value::as_str)) {
                    (_, None) => continue,
                    ("$recursiveRef", _) => resolver.lookup_recursive_ref()?,
                    ("$dynamicRef", Some(reference)) => resolver.lookup_dynamic_ref(reference)?,
                    (_, Some(reference)) => resolver.lookup(reference)?,
                };
                flat.exact_in = flat.exact_in.filter(|_| keyword == "$ref");
                let address = &raw const *resolved.contents();
                // What lies outside is a meta-schema, which admits names that it does not list.
                if !index.addresses.contains(&address) {
                    keywords.shift_remove(keyword);
                    continue;
                }
                let number = *numbers.entry(address).or_insert_with(|| {
                    targets.push(resolved.into_inner());
                    targets.len() - 1
                });
                for target in anchors.clone().filter(|_| keyword != "$ref").chain([number]) {
                    links.extend(depth.map(|length| Link { target, length }));
                }
                keywords.insert(keyword.into(), reference_to(number).into());
            }
            let patterns = keywords.get("patternProperties").and_then(Value::as_object);
            flat.patterns.extend(patterns.into_iter().flat_map(Map::keys).cloned());
            for (keyword, inner) in keywords {
                let depth = depth.filter(|_| IN_PLACE.contains(&keyword.as_str())).map(|depth| depth + 1);
                for child in subschemas(keyword, inner) {
                    let draft = draft.detect(child);
                    let resolver = resolver.in_subresource(draft.create_resource_ref(child))?;
                    open.push((child, resolver, draft, depth));
                }
            }
        }
        flat.links.push(links);
        flat.definitions.push(definition);
    }
    Ok(flat)
}

#[derive(Default)]
struct Index {
    addresses: HashSet<*const Value>,
    /// As JSON Pointers.
    dynamic_anchors: Vec<String>,
}

impl Index {
    fn add(&mut self, value: &Value, pointer: &str) {
        self.addresses.insert(value);
        if value["$dynamicAnchor"].is_string() || value["$recursiveAnchor"] == true {
            self.dynamic_anchors.push(pointer.to_owned());
        }
        for (index, item) in value.as_array().into_iter().flatten().enumerate() {
            self.add(item, &format!("{pointer}/{index}"));
        }
        for (key, field) in value.as_object().into_iter().flatten() {
            self.add(field, &json::pointer_to(pointer, key));
        }
    }
}
