//! What all the guards together make of a call: the strictest verdict wins, and every reason is kept.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::gate::{Cause, Gate, Ruling};
use crate::names::CallId;
use crate::outcome::Refusal;
use crate::registry::Tool;
use crate::rules::{Rule, Scene};

#[derive(Clone, Debug)]
pub struct Judgement {
    pub ruling: Ruling,
    /// Those beside the tool's own gate.
    pub reasons: Vec<Reason>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Reason {
    pub gate: Gate,
    pub rule: String,
    /// Whole sentences, for the model and for a person.
    pub fact: String,
    pub advice: String,
}

impl Judgement {
    pub fn of(ruling: Ruling) -> Self {
        Self { ruling, reasons: Vec::new() }
    }

    pub fn add(&mut self, reasons: impl IntoIterator<Item = Reason>) {
        for reason in reasons {
            if reason.gate > self.ruling.gate {
                self.ruling = Ruling { gate: reason.gate, cause: Cause::Guard };
            }
            self.reasons.push(reason);
        }
    }

    /// For a call that a person has been asked about. Their no stands, even if its targets are vouched for by now.
    pub fn await_answer(&mut self) {
        let fact = "A person has been asked about it.";
        let asked = Reason::new(Gate::Ask, "approval", fact, "`gerbang approvals` shows the question.");
        self.add((self.ruling.gate < Gate::Ask).then_some(asked));
    }

    /// What the model is told. `None` if nothing stops the call.
    pub fn refusal(&self, tool: &Tool, call: CallId) -> Option<Refusal> {
        let mut refusal = self.ruling.refusal(tool, call)?;
        let is_own = self.ruling.cause != Cause::Guard;
        let mut rules: Vec<_> = is_own.then_some(refusal.rule).into_iter().collect();
        let mut advice: Vec<_> = refusal.advice.filter(|_| is_own).into_iter().collect();
        for reason in self.deciding() {
            refusal.reason.extend([" ", &reason.fact]);
            rules.push(reason.rule.clone());
            advice.push(reason.advice.clone());
        }
        Some(Refusal { rule: rules.join(" and "), advice: Some(advice.join(" ")), ..refusal })
    }

    /// Why a person is asked.
    pub fn why(&self) -> String {
        let own = (self.ruling.cause != Cause::Guard).then(|| self.ruling.cause.explanation());
        own.into_iter().chain(self.deciding().map(|reason| reason.fact.as_str())).collect::<Vec<_>>().join(" ")
    }

    fn deciding(&self) -> impl Iterator<Item = &Reason> {
        self.reasons.iter().filter(|reason| reason.gate == self.ruling.gate)
    }
}

impl Reason {
    pub fn new(gate: Gate, rule: impl Into<String>, fact: impl Into<String>, advice: impl Into<String>) -> Self {
        Self { gate, rule: rule.into(), fact: fact.into(), advice: advice.into() }
    }
}

/// The reasons of those rules that cover the tool and match. One that fails denies.
pub fn by_rules(rules: &[Rule], tool: &Tool, args: &Value, principal: &Value, conversation: &Value) -> Vec<Reason> {
    let labels = &tool.labels;
    let described = json!({
        "name": tool.name, "upstream": tool.upstream, "server": tool.server, "effect": labels.effect.value,
        "output": labels.output.value, "data": labels.data.value, "outbound": labels.outbound.value,
    });
    let scene = Scene { args, principal, tool: &described, conversation };
    let judge = |(index, rule): (usize, &Rule)| {
        let name = rule.name.as_ref().map_or(format!("rules[{}]", index + 1), |name| format!("rules.{name}"));
        let advice = format!(
            "The rule `{name}` holds {}.",
            rule.when().map_or("always".into(), |when| format!("when `{when}`"))
        );
        let fact = rule.reason.as_deref().map(str::trim).unwrap_or("A rule of the operator's applies.");
        let stop = if fact.ends_with(['.', '!', '?']) { "" } else { "." };
        match rule.matches(&scene) {
            Ok(matches) => matches.then(|| Reason::new(rule.gate, name, format!("{fact}{stop}"), advice)),
            Err(cause) => {
                let fact = format!("A rule could not be applied to these arguments: {}.", cause.trim_end_matches('.'));
                Some(Reason::new(
                    Gate::Deny,
                    name,
                    fact,
                    format!("{advice} Guard an optional argument with `has(args.NAME)`."),
                ))
            }
        }
    };
    rules.iter().enumerate().filter(|(_, rule)| rule.covers(tool)).filter_map(judge).collect()
}
