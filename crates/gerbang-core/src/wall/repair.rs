//! Repairs that lose nothing and have one reading. Each answers an error of the validator, so a value that
//! validates is never touched.

use std::collections::BTreeMap;

use jsonschema::error::ValidationErrorKind as Kind;
use jsonschema::{JsonType, ValidationError};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::schema::Schema;
use super::{fault, meter, quoted};
use crate::json;
use crate::text::clip;
use crate::words::words;

/// A repaired array may hold strings that need repair in their turn.
const ROUNDS: usize = 4;
const MOST_LOGGED: usize = 100;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Repair {
    /// A JSON Pointer into the arguments.
    pub path: String,
    pub change: Change,
}

words! {
    Change {
        /// A string held the JSON of the expected value, as `"42"` does for an integer.
        Unquoted = "unquoted",
        /// `null` stood for an optional field that cannot be null.
        DroppedNull = "dropped_null",
    }
}

/// New values by pointer. `None` drops the field.
type Plan = BTreeMap<String, Option<Value>>;

pub(super) fn repair(schema: &Schema, arguments: &mut Value, nesting: usize) -> Vec<Repair> {
    let mut repairs = Vec::new();
    for _ in 0..ROUNDS {
        let errors = schema.errors(arguments).unwrap_or_default();
        let plan: Plan = errors.into_iter().filter_map(|error| answer(&error, nesting)).flatten().collect();
        if plan.is_empty() {
            break;
        }
        for (path, new) in plan {
            let change = apply(arguments, &path, new).filter(|_| repairs.len() < MOST_LOGGED);
            repairs.extend(change.map(|change| Repair { path: clip(&path, 300).into_owned(), change }));
        }
    }
    repairs
}

fn apply(arguments: &mut Value, path: &str, new: Option<Value>) -> Option<Change> {
    if let Some(value) = new {
        *arguments.pointer_mut(path)? = value;
        return Some(Change::Unquoted);
    }
    let parent = arguments.pointer_mut(path.rsplit_once('/')?.0)?.as_object_mut()?;
    meter::spend(parent.len());
    parent.shift_remove(&json::pointer_keys(path).next_back()?)?;
    Some(Change::DroppedNull)
}

/// The one repair that would answer this error, if there is one.
fn answer(error: &ValidationError<'_>, nesting: usize) -> Option<Plan> {
    let path = error.instance_path().as_str();
    let value = error.instance().as_ref();
    if value.is_null() && is_named_field(error) {
        // If the field is required, the check that follows says so.
        return Some(Plan::from([(path.to_owned(), None)]));
    }
    let unquoted = || unquote(value.as_str()?, nesting.checked_sub(path.matches('/').count())?);
    let new = match error.kind() {
        Kind::AnyOf { context } | Kind::OneOfNotValid { context } => return only_reading(context, nesting),
        Kind::Type { kind } => unquoted().filter(|new| fault::types(kind).into_iter().any(|kind| has_type(new, kind))),
        Kind::Enum { options } => unquoted().filter(|new| options.as_array().is_some_and(|all| all.contains(new))),
        Kind::Constant { expected_value } => unquoted().filter(|new| *new == **expected_value),
        _ => None,
    };
    Some(Plan::from([(path.to_owned(), Some(new?))]))
}

/// The repair of the branches that can be repaired whole, if they all agree on it.
fn only_reading(branches: &[Vec<ValidationError<'static>>], nesting: usize) -> Option<Plan> {
    let mut readings = branches.iter().filter_map(|errors| {
        let plans: Option<Vec<Plan>> = errors.iter().map(|error| answer(error, nesting)).collect();
        Some(plans?.into_iter().flatten().collect::<Plan>())
    });
    let first = readings.next()?;
    readings.all(|other| other == first).then_some(first)
}

/// A null in a map or an array is data. Only a field that the schema names can be meant as absent.
fn is_named_field(error: &ValidationError<'_>) -> bool {
    let Some((_, key)) = error.instance_path().as_str().rsplit_once('/') else { return false };
    error.evaluation_path().as_str().contains(&format!("/properties/{key}/"))
}

/// `"null"` stays text: it could be a word as well as an absence.
fn unquote(text: &str, nesting: usize) -> Option<Value> {
    meter::read(text);
    quoted::parse(text, nesting).filter(|value| !value.is_null() && !value.is_string())
}

fn has_type(value: &Value, kind: JsonType) -> bool {
    match (value, kind) {
        (Value::Number(number), JsonType::Integer) => !number.as_str().contains(['.', 'e', 'E']),
        _ => JsonType::from(value) == kind,
    }
}
