//! Tells which branches of a union a value was meant for, even if it has faults.

use std::collections::HashMap;

use jsonschema::JsonType;
use jsonschema::json::{JsonNumber, cmp};
use serde_json::Value;

use super::flat::{Flat, Keywords};
use super::meter;

/// How well a value fits a branch, judged by what tells real unions apart.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Fit {
    WrongType,
    WrongTag,
    /// A field is missing, or has the wrong type.
    Flawed,
    Fits,
}

/// The branches that an object or array fits best. Without a value, all that admit an object or array.
pub(super) fn best<'a>(
    flat: &Flat,
    branches: impl Iterator<Item = &'a Value>,
    value: Option<&Value>,
) -> Vec<&'a Value> {
    let mut judge = Judge::new(flat, |keywords| match value {
        Some(value) => fit_of_container(flat, keywords, value),
        None if admits_type(keywords, |name| name == "object" || name == "array") => Fit::Fits,
        None => Fit::WrongType,
    });
    let fits: Vec<_> = branches.map(|branch| (branch, judge.fit(branch))).collect();
    let best = fits.iter().map(|(_, fit)| *fit).max().filter(|best| *best > Fit::WrongType);
    fits.into_iter().filter(|(_, fit)| Some(*fit) == best).map(|(branch, _)| branch).collect()
}

pub(super) fn required(keywords: &Keywords) -> impl Iterator<Item = &str> {
    let names = keywords.get("required").and_then(Value::as_array).into_iter().flatten();
    names.filter_map(Value::as_str).inspect(|name| meter::read(name))
}

/// Carries the judgement of single subschemas through references and combinators.
struct Judge<'a, F> {
    flat: &'a Flat,
    fit_of_own: F,
    /// By the target of a reference. It also ends cycles.
    known: HashMap<*const Value, Fit>,
}

impl<'a, F: Fn(&Keywords) -> Fit> Judge<'a, F> {
    fn new(flat: &'a Flat, fit_of_own: F) -> Self {
        Self { flat, fit_of_own, known: HashMap::new() }
    }

    fn fit(&mut self, subschema: &Value) -> Fit {
        meter::spend(1);
        let Some(keywords) = subschema.as_object() else {
            return if *subschema == true { Fit::Fits } else { Fit::WrongType };
        };
        let listed = |keyword| keywords.get(keyword).and_then(Value::as_array).into_iter().flatten();
        let mut fit = (self.fit_of_own)(keywords);
        for target in self.flat.targets(keywords) {
            fit = fit.min(self.fit_of_target(target));
        }
        for part in listed("allOf") {
            fit = fit.min(self.fit(part));
        }
        for union in ["anyOf", "oneOf"] {
            fit = fit.min(listed(union).map(|branch| self.fit(branch)).max().unwrap_or(Fit::Fits));
        }
        fit
    }

    fn fit_of_target(&mut self, target: &Value) -> Fit {
        if let Some(fit) = self.known.get(&(&raw const *target)) {
            return *fit;
        }
        self.known.insert(target, Fit::Fits);
        let fit = self.fit(target);
        self.known.insert(target, fit);
        fit
    }
}

fn fit_of_container(flat: &Flat, keywords: &Keywords, value: &Value) -> Fit {
    if !has_type(keywords, value) || !is_choice(keywords, value) {
        return Fit::WrongType;
    }
    let Some(fields) = value.as_object() else { return Fit::Fits };
    let named = keywords.get("properties").and_then(Value::as_object).into_iter().flatten();
    let given = named.inspect(|(key, _)| meter::read(key)).filter_map(|(key, field)| Some((field, fields.get(key)?)));
    let fits = given.map(|(field, given)| Judge::new(flat, |own| fit_of_field(own, given)).fit(field));
    let is_complete = required(keywords).all(|name| fields.contains_key(name));
    fits.fold(if is_complete { Fit::Fits } else { Fit::Flawed }, Fit::min).max(Fit::WrongTag)
}

fn fit_of_field(keywords: &Keywords, field: &Value) -> Fit {
    match (is_choice(keywords, field), has_type(keywords, field)) {
        (false, _) => Fit::WrongTag,
        (true, false) => Fit::Flawed,
        (true, true) => Fit::Fits,
    }
}

fn has_type(keywords: &Keywords, value: &Value) -> bool {
    admits_type(keywords, |name| match value {
        Value::Number(number) if name == "integer" => JsonNumber::is_integer(&number),
        _ => name == JsonType::from(value).as_str(),
    })
}

fn admits_type(keywords: &Keywords, is_wanted: impl Fn(&Value) -> bool) -> bool {
    keywords.get("type").is_none_or(|types| is_wanted(types) || types.as_array().into_iter().flatten().any(&is_wanted))
}

fn is_choice(keywords: &Keywords, value: &Value) -> bool {
    let is_value = |choice: &Value| {
        meter::weigh(choice);
        cmp::equal(choice, value)
    };
    keywords.get("const").is_none_or(is_value)
        && keywords.get("enum").and_then(Value::as_array).is_none_or(|all| all.iter().any(is_value))
}
