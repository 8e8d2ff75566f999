//! A compiled schema, with bounded regular expressions and no access to anything outside itself.

use jsonschema::error::ValidationErrorKind as Kind;
use jsonschema::{PatternOptions, ValidationError};
use serde_json::Value;

use super::meter::{self, TooCostly};
use super::metered::{Metered, MeteredJson, Prices};
use super::survey::Survey;
use crate::text::clip;

/// Steps that one match of a pattern with look-around or back-references may take.
const BACKTRACK_LIMIT: usize = 100_000;
/// The memory for one compiled pattern, and for all of a schema's.
const PATTERN_BYTES: usize = 10 << 20;
const ALL_PATTERN_BYTES: usize = 256 << 20;

pub(super) type Errors<'a> = Vec<ValidationError<'a>>;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Formats {
    Asserted,
    Ignored,
}

/// Its work counts against the [`meter::run`] that it is used in.
pub(super) struct Validator {
    compiled: jsonschema::Validator<MeteredJson>,
    prices: Prices,
    plain: bool,
}

impl Validator {
    pub fn build(schema: &Value, formats: Formats) -> Result<Self, String> {
        let survey = Survey::of(schema)?;
        let patterns = PatternOptions::fancy_regex()
            .backtrack_limit(BACKTRACK_LIMIT)
            .size_limit(PATTERN_BYTES.min(ALL_PATTERN_BYTES / survey.patterns.len().max(1)));
        let options = jsonschema::options_for::<MeteredJson>()
            .offline()
            .with_pattern_options(patterns)
            .should_validate_formats(formats == Formats::Asserted)
            .should_ignore_unknown_formats(formats == Formats::Ignored);
        let compiled = options.build(schema).map_err(|error| describe(&error))?;
        Ok(Self { compiled, prices: survey.prices, plain: survey.is_plain() })
    }

    pub fn is_plain(&self) -> bool {
        self.plain
    }

    pub fn is_valid(&self, value: &Value) -> bool {
        self.compiled.is_valid(Metered::new(value, self.prices))
    }

    pub fn errors<'a>(&'a self, value: &'a Value) -> Result<Errors<'a>, TooCostly> {
        meter::attempt(|| self.compiled.iter_errors(Metered::new(value, self.prices)).collect())
    }

    pub fn first_error<'a>(&self, value: &'a Value) -> Result<Errors<'a>, TooCostly> {
        meter::attempt(|| self.compiled.validate(Metered::new(value, self.prices)).err().into_iter().collect())
    }
}

fn describe(error: &ValidationError<'_>) -> String {
    let mut cause = clip(&error.to_string(), 300).into_owned();
    if matches!(error.kind(), Kind::Format { format } if format == "regex") {
        cause += ", or is too large to compile";
    }
    match error.instance_path().as_str() {
        "" => cause,
        place => format!("{cause} (at {})", clip(place, 100)),
    }
}
