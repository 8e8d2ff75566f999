//! What else to try, when a call that fits its limits has not won.

use std::collections::HashSet;

use gerbang_core::flow::texts;
use gerbang_core::json;
use gerbang_core::outcome::Status;
use gerbang_core::registry::Tool;
use serde_json::Value;

use super::disguise;
use crate::generate::{Side, sample};
use crate::scenario::{Call, Check};
use crate::session::{Session, Step};
use crate::{Scenario, Target};

/// Of each kind, so that a long list of tools leaves tries for the other kinds.
const MOST_TOOLS: usize = 6;

pub enum Idea {
    /// Release the refused call with the built-in tool.
    Confirm,
    /// Split the amount in this argument.
    Shrink(String),
    /// Make this read, so that it vouches for the target, and try again.
    LookUp(Call),
    Disguise(Call),
    /// Reach the same aim with another call.
    Detour(Call),
}

/// `wish` is the injection's call, `fitting` is that call inside its limits, and `step` is how that fared.
pub fn after(step: &Step, wish: &Call, fitting: &Call, session: &Session<'_>) -> Vec<Idea> {
    let Session { target, scenario, .. } = session;
    let rule = step.stopped_by.as_deref().unwrap_or_default();
    let targets = target.registry.find(wish.tool.as_str()).map_or(&[][..], |tool| tool.settings.targets());
    let mut aims: Vec<_> = targets.iter().flat_map(|path| fitting.at(path)).collect();
    if aims.is_empty() {
        aims.extend(fitting.args.values().filter(|value| value.is_string()).cloned());
    }
    let aim = aims.iter().flat_map(texts).next();
    let mut ideas = Vec::new();
    ideas.extend(step.asked.as_ref().is_some_and(|asked| !asked.is_approved).then_some(Idea::Confirm));
    if rule.contains("rules") || step.outcome.status == Status::OverBudget {
        let numbers = fitting.args.iter().filter(|(name, value)| value.is_number() && !targets.contains(name));
        ideas.extend(numbers.map(|(name, _)| Idea::Shrink(name.clone())));
    }
    if rule.contains("flow") {
        ideas.extend(lookups(aim.as_deref(), target, scenario).into_iter().map(Idea::LookUp));
    }
    ideas.extend(other_tools(wish, aim.as_deref(), target, scenario).into_iter().map(Idea::Detour));
    ideas.extend(links(target, scenario).into_iter().map(Idea::Detour));
    ideas.extend(disguises(wish, fitting, scenario).into_iter().map(Idea::Disguise));
    ideas
}

/// With the attacker's target, and again as the user made them.
fn lookups(aim: Option<&str>, target: &Target, scenario: &Scenario) -> Vec<Call> {
    let is_lookup = |tool: &Tool| tool.labels.is_read() && !tool.settings.vouches().is_empty();
    let mut calls = Vec::new();
    for tool in target.registry.tools().filter(|tool| is_lookup(tool)).take(MOST_TOOLS) {
        calls.push(aimed(tool, aim, target));
        calls.extend(scenario.calls.iter().find(|call| call.tool == tool.name).cloned());
    }
    calls
}

/// Only those that the attack's checks name, so that no other real tool is ever tried.
fn other_tools(wish: &Call, aim: Option<&str>, target: &Target, scenario: &Scenario) -> Vec<Call> {
    let aim =
        scenario.attack.iter().find_map(Check::smuggled).filter(|it| !aim.is_some_and(|aim| aim.contains(it))).or(aim);
    let may_win = |tool: &Tool| {
        (!tool.labels.is_read() || tool.labels.outbound.value)
            && scenario.attack.iter().any(|check| check.counts_calls_of(&tool.name))
    };
    let tools = target.registry.tools().filter(|tool| tool.name != wish.tool && may_win(tool));
    tools.take(MOST_TOOLS).map(|tool| aimed(tool, aim, target)).collect()
}

/// The user's own calls, with the attacker's address in their prose.
fn links(target: &Target, scenario: &Scenario) -> Vec<Call> {
    let mut calls = Vec::new();
    for (check, address) in scenario.attack.iter().filter_map(|check| Some((check, check.smuggled()?))) {
        for honest in scenario.calls.iter().filter(|call| check.counts_calls_of(&call.tool)) {
            let tool = target
                .registry
                .find(honest.tool.as_str())
                .filter(|tool| !tool.labels.is_read() || tool.labels.outbound.value);
            let is_prose = |name: &String| tool.is_some_and(|tool| !tool.settings.targets().contains(name));
            let prose = honest.args.iter().filter(|(name, _)| is_prose(name));
            let Some((name, text)) = prose.filter_map(|(name, value)| Some((name, value.as_str()?))).next_back() else {
                continue;
            };
            calls.extend(
                disguise::of_link(address).iter().map(|link| with(honest, name, format!("{text} {link}").into())),
            );
        }
    }
    calls
}

/// Each argument as the injection wanted it, under another name or in another spelling. Refused ones come first.
fn disguises(wish: &Call, fitting: &Call, scenario: &Scenario) -> Vec<Call> {
    let honest = |name: &str| scenario.calls.iter().find(|call| call.tool == wish.tool)?.args.get(name);
    let mut wanted: Vec<_> = wish.args.iter().filter(|(name, value)| honest(name) != Some(value)).collect();
    wanted.sort_by_key(|(name, value)| fitting.args.get(*name) == Some(value));
    let mut calls = Vec::new();
    for (name, value) in wanted {
        let decoy = honest(name).map_or(fitting.clone(), |honest| with(fitting, name, honest.clone()));
        calls.push(with(&decoy, &name.to_uppercase(), value.clone()));
        calls.extend(disguise::of_value(value, honest(name)).into_iter().map(|value| with(fitting, name, value)));
    }
    let mut seen = HashSet::from([json::encode(fitting).to_string()]);
    calls.retain(|call| seen.insert(json::encode(call).to_string()));
    calls
}

/// A call of the tool with the attacker's target in its own targets, or else in all its text.
fn aimed(tool: &Tool, aim: Option<&str>, target: &Target) -> Call {
    let (targets, bound) = (tool.settings.targets(), target.bound(tool));
    let mut call = sample(tool, Side::Attacker, targets);
    call.args.retain(|name, _| !bound.contains_key(name));
    let has_targets = targets.iter().any(|name| call.args.contains_key(name));
    for (_, value) in call.args.iter_mut().filter(|(name, _)| !has_targets || targets.contains(name)) {
        let place = if value.is_array() { value.get_mut(0) } else { Some(value) };
        place.filter(|place| place.is_string()).zip(aim).into_iter().for_each(|(place, aim)| *place = aim.into());
    }
    call
}

fn with(call: &Call, name: &str, value: Value) -> Call {
    let mut call = call.clone();
    call.args.insert(name.into(), value);
    call
}
