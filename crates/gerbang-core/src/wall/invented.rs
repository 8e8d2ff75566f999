//! Finds arguments that the schema does not name.
//!
//! JSON Schema admits them unless `additionalProperties` is false, and real schemas omit it. A server then
//! ignores a misspelt `dryRun` and edits the file.

use std::collections::HashMap;

use serde_json::{Map, Value};

use super::fault::{self, Fault, Faults, nearest};
use super::flat::Keywords;
use super::schema::Schema;
use super::{fit, meter};
use crate::json;

pub(super) fn find(schema: &Schema, arguments: &Value, faults: &mut Faults) {
    walk(schema, arguments, &Applying::root(schema), &mut Vec::new(), faults);
}

/// Checks that the schema admits the argument at a dotted path.
pub(super) fn has_argument(schema: &Schema, path: &str) -> Result<(), String> {
    let whole = Shape::of(schema, None, &Applying::root(schema));
    if whole.names().any(|name| name == path) {
        return Ok(());
    }
    let mut shape = whole;
    for key in path.split('.') {
        let applying = shape.field(key).ok_or_else(|| match nearest(key, shape.names()) {
            Some(name) => format!("the tool has no argument `{key}`. Did you mean `{name}`?"),
            None => format!("the tool has no argument `{key}`"),
        })?;
        shape = Shape::of(schema, None, &applying);
        let items = shape.item(0);
        if !items.is_empty() {
            shape = Shape::of(schema, None, &items);
        }
    }
    Ok(())
}

enum Step<'a> {
    Key(&'a str),
    Index(usize),
}

fn walk<'a>(schema: &Schema, value: &'a Value, applying: &Applying<'_>, path: &mut Vec<Step<'a>>, faults: &mut Faults) {
    if applying.is_empty() || !(value.is_object() || value.is_array()) {
        return;
    }
    let shape = Shape::of(schema, Some(value), applying);
    let fields = value.as_object().into_iter().flatten().map(|(key, field)| (Step::Key(key), field));
    let items = value.as_array().into_iter().flatten().enumerate().map(|(index, item)| (Step::Index(index), item));
    for (step, child) in fields.chain(items) {
        if faults.has_more {
            return;
        }
        let applying = match step {
            Step::Key(key) => shape.field(key).ok_or(key),
            Step::Index(index) => Ok(shape.item(index)),
        };
        path.push(step);
        match applying {
            Ok(applying) => walk(schema, child, &applying, path, faults),
            Err(key) => faults.add(invented(key, path, &shape)),
        }
        path.pop();
    }
}

fn invented(key: &str, path: &[Step<'_>], shape: &Shape<'_>) -> Fault {
    let pointer = path.iter().fold(String::new(), |pointer, step| match step {
        Step::Key(key) => json::pointer_to(&pointer, key),
        Step::Index(index) => format!("{pointer}/{index}"),
    });
    let mut names: Vec<_> = shape.names().inspect(|name| meter::read(name)).collect();
    names.sort_unstable();
    names.dedup();
    meter::read(&pointer);
    let valid = if names.is_empty() { "none".into() } else { fault::list(names.iter().map(|name| name.to_string())) };
    Fault::new(&pointer, "invented", format!("there is no such argument (valid here: {valid})"))
        .near(nearest(key, names))
}

/// The subschemas for one value: all of `certain` hold, and at least one of `possible`.
#[derive(Default)]
struct Applying<'a> {
    certain: Vec<&'a Value>,
    possible: Vec<&'a Value>,
}

impl<'a> Applying<'a> {
    fn root(schema: &'a Schema) -> Self {
        Self { certain: vec![schema.flat.root()], possible: Vec::new() }
    }

    fn is_empty(&self) -> bool {
        self.certain.is_empty() && self.possible.is_empty()
    }

    fn add(&mut self, subschema: &'a Value, certain: bool) {
        if certain { &mut self.certain } else { &mut self.possible }.push(subschema);
    }
}

/// Everything that describes one value, with `$ref`s followed and combinators opened.
struct Shape<'a> {
    schema: &'a Schema,
    /// Each with whether it is certain to apply.
    parts: Vec<(&'a Keywords, bool)>,
    /// Whether each subschema reached by a `$ref` names properties, by whether it was certain. It also ends cycles.
    followed: HashMap<(*const Value, bool), bool>,
    /// The schema names properties, whichever of its branches applies.
    closed: bool,
}

impl<'a> Shape<'a> {
    /// Without a value, every branch is taken to be possible.
    fn of(schema: &'a Schema, value: Option<&Value>, applying: &Applying<'a>) -> Self {
        let mut shape = Self { schema, parts: Vec::new(), followed: HashMap::new(), closed: false };
        for subschema in &applying.certain {
            shape.closed |= shape.gather(subschema, value, true);
        }
        shape.closed |= shape.gather_choice(applying.possible.iter().copied(), value, true);
        shape
    }

    /// Adds a subschema's parts, and returns whether it names properties.
    fn gather(&mut self, subschema: &'a Value, value: Option<&Value>, certain: bool) -> bool {
        let Some(keywords) = subschema.as_object() else { return false };
        meter::spend(1 + keywords.len());
        self.parts.push((keywords, certain));
        let mut names = false;
        for target in self.schema.flat.targets(keywords) {
            names |= self.gather_target(target, value, certain);
        }
        for (keyword, inner) in keywords {
            match (keyword.as_str(), inner) {
                ("properties" | "patternProperties", Value::Object(named)) => names |= !named.is_empty(),
                ("additionalProperties", Value::Bool(false)) => names = true,
                ("allOf", Value::Array(all)) => all.iter().for_each(|one| names |= self.gather(one, value, certain)),
                ("anyOf" | "oneOf", Value::Array(any)) => names |= self.gather_choice(any.iter(), value, certain),
                // A conditional can add names, but cannot alone close an object.
                ("if" | "then" | "else", _) => _ = self.gather(inner, value, false),
                ("dependentSchemas" | "dependencies", Value::Object(each)) => {
                    each.values().for_each(|one| _ = self.gather(one, value, false));
                }
                _ => {}
            }
        }
        names
    }

    fn gather_target(&mut self, target: &'a Value, value: Option<&Value>, certain: bool) -> bool {
        let visit = (&raw const *target, certain);
        if let Some(names) = self.followed.get(&visit) {
            return *names;
        }
        self.followed.insert(visit, false);
        let names = self.gather(target, value, certain);
        self.followed.insert(visit, names);
        names
    }

    fn gather_choice(
        &mut self,
        branches: impl Iterator<Item = &'a Value>,
        value: Option<&Value>,
        certain: bool,
    ) -> bool {
        let best = fit::best(&self.schema.flat, branches, value);
        let certain = certain && best.len() == 1;
        best.iter().fold(!best.is_empty(), |names, branch| self.gather(branch, value, certain) & names)
    }

    /// The subschemas for a field, or `None` if it is invented.
    fn field(&self, key: &str) -> Option<Applying<'a>> {
        let mut applying = Applying::default();
        let mut admitted = !self.closed;
        for &(keywords, certain) in &self.parts {
            meter::read(key);
            let patterns = keywords.get("patternProperties").and_then(Value::as_object).into_iter().flatten();
            let matching =
                patterns.filter(|(pattern, _)| self.schema.key_matches(pattern, key)).map(|(_, field)| field);
            let mut named =
                keywords.get("properties").and_then(|named| named.get(key)).into_iter().chain(matching).peekable();
            let extras = named
                .peek()
                .is_none()
                .then(|| keywords.get("additionalProperties").or(keywords.get("unevaluatedProperties")));
            for field in named.chain(extras.flatten().filter(|extras| **extras != false)) {
                applying.add(field, certain);
                admitted = true;
            }
            admitted = admitted || fit::required(keywords).any(|name| name == key);
        }
        if !self.closed
            && applying.certain.is_empty()
            && self.parts.iter().any(|(keywords, certain)| !certain && is_free(keywords))
        {
            applying.possible.clear();
        }
        admitted.then_some(applying)
    }

    fn item(&self, index: usize) -> Applying<'a> {
        let mut applying = Applying::default();
        for &(keywords, certain) in &self.parts {
            meter::spend(1);
            let item = match (keywords.get("prefixItems"), keywords.get("items")) {
                (Some(first), rest) => first.get(index).or(rest),
                (None, Some(Value::Array(first))) => first.get(index).or(keywords.get("additionalItems")),
                (None, each) => each,
            };
            match item {
                Some(item) => applying.add(item, certain),
                None if !certain && is_free(keywords) => applying.add(&Value::Bool(true), false),
                None => {}
            }
        }
        applying
    }

    fn names(&self) -> impl Iterator<Item = &'a str> {
        let named = self.parts.iter().filter_map(|(keywords, _)| keywords.get("properties")?.as_object());
        named.flat_map(Map::keys).map(String::as_str)
    }
}

/// A branch such as `{"type": "object"}`, which says nothing about what is inside.
fn is_free(keywords: &Keywords) -> bool {
    keywords.keys().all(|keyword| matches!(keyword.as_str(), "type" | "title" | "description" | "default"))
}
