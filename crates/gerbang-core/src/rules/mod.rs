//! `[[rules]]`: conditions in CEL that tighten a call's gate.
//!
//! The `cel` crate parses a condition, and this module evaluates it. The crate's evaluator cannot be stopped, rounds
//! numbers, will not add `1` to `0.5`, and quotes values in its errors.

mod compile;
mod evaluate;
mod example;
mod fault;
mod functions;
mod meter;
mod names;
mod number;
mod pattern;
mod tree;
mod value;

use std::sync::Arc;

use serde::Deserialize;
use serde_json::Value;

use self::compile::Condition;
use self::example::Example;
use crate::config::{Glob, OneOrMore};
use crate::gate::Gate;
use crate::names::ServerName;
use crate::registry::Tool;

/// One `[[rules]]` table.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "Table")]
pub struct Rule {
    pub name: Option<String>,
    pub gate: Gate,
    pub reason: Option<String>,
    tools: Option<OneOrMore<Glob>>,
    server: Option<ServerName>,
    when: Option<Arc<Condition>>,
}

/// The variables that a condition reads.
#[derive(Clone, Copy, Debug)]
pub struct Scene<'a> {
    pub args: &'a Value,
    pub principal: &'a Value,
    pub tool: &'a Value,
    pub conversation: &'a Value,
}

impl Rule {
    /// A tool is known by either of its names, so that a prefix cannot take it out of a rule.
    pub fn covers(&self, tool: &Tool) -> bool {
        let names_it = |glob: &Glob| glob.matches(tool.name.as_str()) || glob.matches(tool.upstream.as_str());
        self.server.as_ref().is_none_or(|server| *server == tool.server)
            && self.tools.as_ref().is_none_or(|globs| globs.0.iter().any(names_it))
    }

    pub fn server(&self) -> Option<&ServerName> {
        self.server.as_ref()
    }

    /// The condition as it was written. A rule without one always matches.
    pub fn when(&self) -> Option<&str> {
        self.when.as_ref().map(|when| when.source.as_str())
    }

    pub fn reads_conversation(&self) -> bool {
        self.when.as_ref().is_some_and(|when| when.shape.reads_conversation)
    }

    /// Whether `matches` is sure to take only microseconds.
    pub fn is_quick(&self, argument_bytes: usize) -> bool {
        self.when.as_ref().is_none_or(|when| when.shape.is_quick(argument_bytes))
    }

    /// An error must deny the call. Its text names the cause, and quotes nothing from the scene.
    pub fn matches(&self, scene: &Scene<'_>) -> Result<bool, String> {
        self.when.as_ref().map_or(Ok(true), |when| evaluate::run(&when.root, scene).map_err(|fault| fault.to_string()))
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Table {
    name: Option<String>,
    tool: Option<OneOrMore<Glob>>,
    server: Option<ServerName>,
    when: Option<Condition>,
    gate: Option<Gate>,
    reason: Option<String>,
    examples: Option<OneOrMore<Example>>,
}

impl TryFrom<Table> for Rule {
    type Error = String;

    fn try_from(Table { name, tool, server, when, gate, reason, examples }: Table) -> Result<Self, String> {
        let gate = gate.ok_or("a rule needs a `gate`: audit, warn, confirm, ask or deny")?;
        if gate == Gate::Allow {
            return Err("a rule can only tighten, so its gate cannot be `allow`. Loosen the tool's own `gate`, and \
                        write a rule for the calls that need more"
                .into());
        }
        if tool.as_ref().is_some_and(|globs| globs.0.is_empty()) {
            return Err("`tool = []` covers no tool. Name some, or leave `tool` out to cover all".into());
        }
        let rule = Self { name, gate, reason, tools: tool, server, when: when.map(Arc::new) };
        for (number, example) in (1..).zip(examples.into_iter().flat_map(|examples| examples.0)) {
            example.check(&rule).map_err(|problem| format!("example {number}: {problem}"))?;
        }
        Ok(rule)
    }
}
