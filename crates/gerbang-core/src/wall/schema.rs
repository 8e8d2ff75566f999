//! A tool's input schema, in the forms that its checks need.

use std::collections::HashMap;
use std::panic::resume_unwind;
use std::sync::OnceLock;
use std::thread;

use serde_json::{Value, json};

use super::flat::Flat;
use super::meter::TooCostly;
use super::survey::{Survey, too_costly};
use super::validator::{Errors, Formats, Validator};
use super::{guide, links};
use crate::json::{self, RawValue};

const LARGEST: usize = 1 << 20;
const DEEPEST: usize = 256;
/// Only the part of it that is used takes memory.
const COMPILER_STACK: usize = 64 << 20;

pub(super) struct Schema {
    pub validator: Validator,
    pub flat: Flat,
    guide: OnceLock<Option<Validator>>,
    /// The keys of every `patternProperties`, as the validator reads them.
    patterns: HashMap<String, Validator>,
}

impl Schema {
    pub fn compile(json: &RawValue) -> Result<Self, String> {
        if json.get().len() > LARGEST {
            return Err("it is larger than 1 MiB".into());
        }
        on_large_stack(|| Self::build(json))
    }

    fn build(json: &RawValue) -> Result<Self, String> {
        let root = json::parse(json, DEEPEST).map_err(|malformed| malformed.to_string())?;
        let survey = Survey::of(&root)?;
        let flat = Flat::of(&root)?;
        links::check(&flat.links, survey.has_unevaluated()).map_err(|cause| too_costly(&cause))?;
        // A format is a hint that servers read more loosely than its RFC. Asserting it would refuse calls that work.
        let validator = Validator::build(&root, Formats::Ignored)?;
        let patterns = flat
            .patterns
            .iter()
            .map(|pattern| Ok((pattern.clone(), Validator::build(&json!({"pattern": pattern}), Formats::Ignored)?)));
        Ok(Self { validator, patterns: patterns.collect::<Result<_, String>>()?, flat, guide: OnceLock::new() })
    }

    /// Every error, or if that costs too much, those of the branches that `value` was meant for.
    pub fn errors<'a>(&'a self, value: &'a Value) -> Result<Errors<'a>, TooCostly> {
        let guide = || self.guide.get_or_init(|| on_large_stack(|| Ok(guide::build(&self.flat))).ok().flatten());
        self.validator.errors(value).or_else(|too_costly| guide().as_ref().ok_or(too_costly)?.errors(value))
    }

    /// A match that cannot be finished is no match.
    pub fn key_matches(&self, pattern: &str, key: &str) -> bool {
        self.patterns.get(pattern).is_some_and(|pattern| pattern.is_valid(&key.into()))
    }
}

/// Compiling recurses through nested subschemas and references, deeper than the caller's stack may allow.
fn on_large_stack<T: Send>(compile: impl FnOnce() -> Result<T, String> + Send) -> Result<T, String> {
    thread::scope(|scope| {
        let thread = thread::Builder::new().stack_size(COMPILER_STACK).spawn_scoped(scope, compile);
        let thread = thread.map_err(|error| format!("no thread could be started for it ({error})"))?;
        thread.join().unwrap_or_else(|panic| resume_unwind(panic))
    })
}
