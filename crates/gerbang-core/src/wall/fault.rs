//! Faults in arguments, worded so that a model can get the next try right. A fault never repeats the
//! value it is about, which may be a secret.

use std::fmt;

use jsonschema::error::{TypeKind, ValidationErrorKind as Kind};
use jsonschema::{JsonType, ValidationError};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::guide;
use super::meter::{self, TooCostly};
use super::validator::{Errors, Validator};
use crate::text::{clip, visible};
use crate::{json, nearest};

const MOST_FAULTS: usize = 100;
const MOST_CHOICES: usize = 50;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Fault {
    /// A JSON Pointer into the arguments.
    pub path: String,
    /// The JSON Schema keyword that failed, one of Gerbang's own checks such as `domains`, or `invented`, `malformed`,
    /// `redacted` or `too_costly`.
    pub kind: String,
    pub expected: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub nearest: Option<String>,
    /// The `args.NAME` of the config that set this limit. Without it, the tool's own schema did.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub limit: Option<String>,
}

impl Fault {
    pub fn new(path: &str, kind: &str, expected: impl Into<String>) -> Self {
        Self {
            path: clip(path, 300).into_owned(),
            kind: kind.into(),
            expected: expected.into(),
            nearest: None,
            limit: None,
        }
    }

    pub(super) fn near(self, nearest: Option<&str>) -> Self {
        Self { nearest: nearest.map(str::to_owned), ..self }
    }

    /// The path as code would write it: `edits[0].oldText`.
    pub fn place(&self) -> String {
        let mut place = String::new();
        for key in json::pointer_keys(&self.path) {
            match key.parse::<usize>() {
                Ok(_) if !place.is_empty() => place.extend(["[", &key, "]"]),
                _ => place.extend([if place.is_empty() { "" } else { "." }, &key]),
            }
        }
        if self.path.is_empty() { "arguments".into() } else { place }
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "`{}`: {}.", visible(&self.place()), self.expected)?;
        self.nearest.iter().try_for_each(|nearest| write!(f, " The nearest valid one is `{nearest}`."))
    }
}

/// The faults of one call, without repeats. Those past a hundred are not listed.
#[derive(Debug, Default)]
pub struct Faults {
    pub listed: Vec<Fault>,
    pub has_more: bool,
}

impl Faults {
    pub fn add(&mut self, fault: Fault) {
        if !self.listed.iter().any(|known| known.path == fault.path && known.kind == fault.kind) {
            let is_full = self.listed.len() == MOST_FAULTS;
            self.has_more |= is_full;
            self.listed.extend((!is_full).then_some(fault));
        }
    }

    pub fn is_empty(&self) -> bool {
        self.listed.is_empty()
    }
}

/// Adds why `value`, which stands at the pointer `at`, fails `validator`, given the attempt to list its errors.
pub(super) fn explain<'a>(
    validator: &Validator,
    errors: Result<Errors<'a>, TooCostly>,
    value: &'a Value,
    at: &str,
    faults: &mut Faults,
) {
    let is_partial = errors.is_err();
    let Ok(errors) = errors.or_else(|_| validator.first_error(value)) else {
        let expected = "they do not fit, and the tool's schema makes it too costly to find where";
        return faults.add(Fault::new(at, "too_costly", expected));
    };
    errors.iter().for_each(|error| describe(error, at, faults));
    faults.has_more |= is_partial;
    if faults.is_empty() {
        faults.add(Fault::new(at, "schema", "does not fit the schema"));
    }
}

fn describe(error: &ValidationError<'_>, at: &str, faults: &mut Faults) {
    if faults.has_more {
        return;
    }
    let path = format!("{at}{}", error.instance_path());
    let value = error.instance().as_ref();
    let expected = match error.kind() {
        Kind::AnyOf { context } | Kind::OneOfNotValid { context } => match likeliest_branch(error, context) {
            Some(branch) => return branch.iter().for_each(|inner| describe(inner, at, faults)),
            None => return faults.add(fits_no_branch(&path, error, context)),
        },
        Kind::AdditionalProperties { unexpected } | Kind::UnevaluatedProperties { unexpected } => {
            for name in unexpected.iter().take(MOST_FAULTS + 1) {
                faults.add(Fault::new(&json::pointer_to(&path, name), "invented", "there is no such argument"));
            }
            return;
        }
        Kind::Required { property } => {
            let path = json::pointer_to(&path, property.as_str().unwrap_or_default());
            return faults.add(Fault::new(&path, "required", "is required, and is missing or null"));
        }
        Kind::Enum { options } => {
            return faults.add(not_a_choice(&path, value, options.as_array().into_iter().flatten().collect()));
        }
        Kind::Constant { expected_value } => return faults.add(not_a_choice(&path, value, vec![expected_value])),
        Kind::Type { kind } => wrong_type(types(kind), value),
        Kind::Maximum { limit } => format!("expected at most {limit}"),
        Kind::Minimum { limit } => format!("expected at least {limit}"),
        Kind::ExclusiveMaximum { limit } => format!("expected less than {limit}"),
        Kind::ExclusiveMinimum { limit } => format!("expected more than {limit}"),
        Kind::MaxLength { limit } => format!("expected at most {limit} characters"),
        Kind::MinLength { limit } => format!("expected at least {limit} characters"),
        Kind::AdditionalItems { limit } => format!("expected at most {limit} items"),
        Kind::Pattern { pattern } => format!("expected text that matches {}", clip(pattern, 300)),
        Kind::BacktrackLimitExceeded { .. } => "matching it against its pattern takes too many steps".into(),
        _ => clip(&error.masked_with("it").to_string(), 300).into_owned(),
    };
    faults.add(Fault::new(&path, error.kind().keyword(), expected));
}

/// The branch that the value was most likely meant for: one of its own type, whose tag matches, with the fewest errors.
fn likeliest_branch<'a>(
    parent: &ValidationError<'_>,
    branches: &'a [Vec<ValidationError<'static>>],
) -> Option<&'a Vec<ValidationError<'static>>> {
    let rules_out = |error: &ValidationError<'_>| {
        error.instance_path() == parent.instance_path()
            && matches!(error.kind(), Kind::Type { .. } | Kind::Constant { .. } | Kind::Enum { .. })
    };
    let wrong_tags = |branch: &Vec<ValidationError<'_>>| {
        branch.iter().filter(|error| matches!(error.kind(), Kind::Constant { .. })).count()
    };
    branches
        .iter()
        .filter(|branch| !branch.iter().any(rules_out))
        .min_by_key(|branch| (wrong_tags(branch), branch.iter().any(guide::is_turned_away), branch.len()))
}

fn fits_no_branch(path: &str, parent: &ValidationError<'_>, branches: &[Vec<ValidationError<'static>>]) -> Fault {
    let (mut choices, mut expected) = (Vec::new(), Vec::new());
    for error in branches.iter().flatten().filter(|error| error.instance_path() == parent.instance_path()) {
        match error.kind() {
            Kind::Enum { options } => choices.extend(options.as_array().into_iter().flatten()),
            Kind::Constant { expected_value } => choices.push(expected_value),
            Kind::Type { kind } => expected.extend(types(kind)),
            _ => {}
        }
    }
    match choices.is_empty() {
        true => Fault::new(path, "type", wrong_type(expected, parent.instance())),
        false => not_a_choice(path, parent.instance(), choices),
    }
}

fn not_a_choice(path: &str, value: &Value, choices: Vec<&Value>) -> Fault {
    choices.iter().for_each(|choice| _ = meter::weigh(choice));
    let meant = value.as_str().and_then(|given| nearest(given, choices.iter().filter_map(|choice| choice.as_str())));
    Fault::new(path, "enum", format!("expected one of {}", list(choices.iter().map(|choice| choice.to_string()))))
        .near(meant)
}

/// Comparing two names costs the product of their lengths, up to a point.
pub(super) fn nearest<'a>(given: &str, names: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let cost = |name: &str| 1 + name.len().min(128) * given.len().min(128) / 64;
    nearest::nearest(given, names.into_iter().inspect(|name| meter::spend(cost(name))))
}

pub(super) fn list(names: impl ExactSizeIterator<Item = String>) -> String {
    let more = names.len().saturating_sub(MOST_CHOICES);
    let shown: Vec<_> = names.take(MOST_CHOICES).map(|name| clip(&name, 100).into_owned()).collect();
    shown.join(", ") + &if more > 0 { format!(" and {more} more") } else { String::new() }
}

pub(super) fn types(kind: &TypeKind) -> Vec<JsonType> {
    match kind {
        TypeKind::Single(one) => vec![*one],
        TypeKind::Multiple(many) => many.iter().collect(),
    }
}

fn wrong_type(expected: Vec<JsonType>, value: &Value) -> String {
    let mut names: Vec<_> = expected.into_iter().map(JsonType::as_str).collect();
    names.dedup();
    format!("expected {}, not {}", names.join(" or "), kind_of(value))
}

pub(super) fn kind_of(value: &Value) -> &'static str {
    match value {
        Value::Null => "null",
        Value::Bool(_) => "a boolean",
        Value::Number(number) if number.as_str().contains('.') => "a fraction",
        Value::Number(_) => "a number",
        Value::String(_) => "a string",
        Value::Array(_) => "an array",
        Value::Object(_) => "an object",
    }
}
