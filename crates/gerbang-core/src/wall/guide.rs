//! A rewritten schema that fails the same values, but whose errors are cheap to list.
//!
//! The validator lists the errors of every branch of a union, which in a recursive one multiplies at each level. Here
//! a branch is entered only by a value that has its tags and required names.

use std::collections::{HashMap, HashSet};

use jsonschema::{Draft, ValidationError};
use serde_json::{Map, Value, json};

use super::flat::{self, Flat, Keywords};
use super::meter;
use super::validator::{Formats, Validator};

pub(super) fn build(flat: &Flat) -> Option<Validator> {
    let draft = match flat.exact_in? {
        Draft::Draft7 => "http://json-schema.org/draft-07/schema#",
        Draft::Draft201909 => "https://json-schema.org/draft/2019-09/schema",
        Draft::Draft202012 => "https://json-schema.org/draft/2020-12/schema",
        // Older drafts have no `if`.
        _ => return None,
    };
    let guarded = |(number, mut definition): (usize, Value)| {
        guard_unions(flat, &mut definition);
        (number.to_string(), definition)
    };
    let definitions: Map<_, _> =
        meter::run_once(|| flat.definitions.iter().cloned().enumerate().map(guarded).collect()).ok()?;
    let mut schema = json!({"$schema": draft, "$ref": flat::reference_to(0)});
    schema["definitions"] = definitions.into();
    Validator::build(&schema, Formats::Ignored).ok()
}

/// Whether an error says that a value was kept out of a branch.
pub(super) fn is_turned_away(error: &ValidationError<'_>) -> bool {
    error.schema_path().as_str().contains("/else/allOf/")
}

fn guard_unions(flat: &Flat, subschema: &mut Value) {
    for (keyword, inner) in subschema.as_object_mut().into_iter().flatten() {
        flat::subschemas(keyword, inner).into_iter().for_each(|child| guard_unions(flat, child));
        if let ("anyOf" | "oneOf", Value::Array(branches)) = (keyword.as_str(), inner) {
            for (guard, branch) in guards(flat, branches).into_iter().zip(branches) {
                let Some(guard) = guard else { continue };
                meter::hold(2 * meter::weigh(&guard));
                let keywords = [("if", guard.clone()), ("then", branch.take()), ("else", guard)];
                *branch = keywords.into_iter().collect();
            }
        }
    }
}

/// For each branch, the part of it that tells it from the others without looking deeper.
fn guards(flat: &Flat, branches: &[Value]) -> Vec<Option<Value>> {
    let parts: Vec<_> = branches.iter().map(|branch| conjuncts(flat, branch)).collect();
    let fixed: Vec<_> = parts.iter().map(|parts| fixed_fields(flat, parts)).collect();
    let mut fixers = HashMap::new();
    fixed.iter().flatten().for_each(|(name, _)| *fixers.entry(*name).or_insert(0) += 1);
    let guard = |(parts, fixed): (&Vec<&Keywords>, &Vec<(&str, Value)>)| {
        let tags = fixed.iter().filter(|(name, _)| fixers.get(name) > Some(&1));
        let tags = tags.map(|(name, choice)| json!({"properties": {*name: choice}}));
        let required = parts.iter().filter_map(|part| Some(json!({"required": part.get("required")?})));
        let all: Vec<_> = tags.chain(required).inspect(|one| meter::hold(meter::weigh(one))).collect();
        (!all.is_empty()).then(|| json!({"allOf": all}))
    };
    parts.iter().zip(&fixed).map(guard).collect()
}

/// The fields that `const` or `enum` fixes, each with that keyword.
fn fixed_fields<'a>(flat: &'a Flat, parts: &[&'a Keywords]) -> Vec<(&'a str, Value)> {
    let choice = |keywords: &Keywords| {
        let (keyword, choice) = keywords.get_key_value("const").or(keywords.get_key_value("enum"))?;
        meter::hold(meter::weigh(choice));
        Some(json!({keyword: choice}))
    };
    let fields = parts.iter().filter_map(|part| part.get("properties")?.as_object()).flatten();
    fields
        .filter_map(|(name, field)| Some((name.as_str(), conjuncts(flat, field).into_iter().find_map(choice)?)))
        .collect()
}

/// A subschema, and all that it includes by `$ref` and `allOf`.
fn conjuncts<'a>(flat: &'a Flat, subschema: &'a Value) -> Vec<&'a Keywords> {
    let (mut found, mut seen, mut open) = (Vec::new(), HashSet::new(), vec![subschema]);
    while let Some(next) = open.pop() {
        meter::spend(1);
        let Some(keywords) = next.as_object().filter(|_| seen.insert(&raw const *next)) else { continue };
        open.extend(
            flat.targets(keywords).chain(keywords.get("allOf").and_then(Value::as_array).into_iter().flatten()),
        );
        found.push(keywords);
    }
    found
}
