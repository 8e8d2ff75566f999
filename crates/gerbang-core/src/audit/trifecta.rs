//! The three legs, and the fewest tools to give up so that one is gone.

use std::sync::Arc;

use super::effects::Guard;
use super::lines::Lines;
use super::{Finding, Kind, Scene, Severity, count, some_of};
use crate::config::{Profile, Trifecta};
use crate::flow::Legs;
use crate::labels::{Data, Source};
use crate::registry::Tool;

struct Leg<'a> {
    name: &'static str,
    what: &'static str,
    tools: Vec<&'a Tool>,
    /// The resources and prompts that have the same label. `forbid` does not count them.
    reads: Vec<&'a Tool>,
}

pub(super) fn find(scene: &Scene<'_>) -> Vec<Finding> {
    let all = Legs::of(scene.evidence.registry);
    let legs = [
        Leg::new("untrusted", "untrusted content", &all.untrusted, scene, |read| read.labels.is_untrusted()),
        Leg::new("private", "private data", &all.private, scene, |read| read.labels.data.value >= Data::Private),
        Leg::new("outbound", "a way out", &all.outbound, scene, |read| read.labels.outbound.value),
    ];
    let verdict = if all.are_all_there() { Some(complete(scene, &legs)) } else { completed_by_reads(&legs) };
    let described = legs.iter().map(|leg| {
        let text = format!("{} with {}.", count(leg.tools.len(), "tool"), leg.what);
        Finding::info(Kind::Leg, leg.name, text).about(&leg.tools)
    });
    described.chain(verdict).collect()
}

impl<'a> Leg<'a> {
    fn new(
        name: &'static str,
        what: &'static str,
        tools: &[&'a Arc<Tool>],
        scene: &'a Scene<'_>,
        has_label: fn(&Tool) -> bool,
    ) -> Self {
        let mut tools: Vec<&Tool> = tools.iter().map(|tool| &***tool).collect();
        tools.sort_by_key(|tool| &tool.name);
        Self { name, what, tools, reads: scene.reads.iter().filter(|read| has_label(read)).collect() }
    }

    /// Under `observe`, tools that `allow` leaves out are on offer, but need no cut of their own.
    fn cut(&self) -> Vec<&'a Tool> {
        self.tools.iter().copied().filter(|tool| tool.allowed).collect()
    }
}

fn complete(scene: &Scene<'_>, legs: &[Leg<'_>; 3]) -> Finding {
    let (config, [_, private, outbound]) = (scene.evidence.config, legs);
    let open = scene.tools_where(|tool, guard| tool.labels.outbound.value && guard == Guard::None);
    let stance = match (config.flow.trifecta, config.profile) {
        (_, Profile::Observe) => "Under `observe`, nothing stops that.".into(),
        (Trifecta::Forbid, _) => "`flow.trifecta` is `forbid`, so Gerbang will not start.".into(),
        _ if !open.is_empty() => format!("Nothing stops that through {}.", some_of(open.iter().map(|tool| &tool.name))),
        (Trifecta::Deny, _) => "Such a call is denied unless its targets are vouched for.".into(),
        (Trifecta::Ask, _) => "Such a call asks unless its targets are vouched for, so one careless yes leaks.".into(),
    };
    let mut text =
        format!("The tools give all three legs, so an injection can try to carry private data out. {stance}");
    let is_grave = config.flow.trifecta == Trifecta::Forbid || !open.is_empty();

    // Of equal cuts, the one that is used least, and then the way out.
    let cost = |leg: &&Leg<'_>| {
        let cut = leg.cut();
        (cut.len(), cut.iter().map(|tool| scene.evidence.usage.calls_of(tool)).sum::<usize>())
    };
    let leg = legs.iter().rev().min_by_key(cost).unwrap_or(outbound);
    let (cut, mut lines) = (leg.cut(), Lines::for_each(&leg.cut(), "gate = \"deny\""));
    if config.profile == Profile::Observe {
        lines.top("profile = \"standard\"".into());
    }

    if private.tools.iter().all(|tool| tool.labels.data.source == Source::Profile) {
        text += " Data counts as private unless it is labelled `data = \"public\"`.";
    }
    let rest = if leg.reads.is_empty() { "" } else { " It leaves resources and prompts, which may have that too." };
    let fix = format!("The smallest cut is to deny each tool with {}.{rest}", leg.what);
    let finding = Finding::new(Kind::Trifecta, if is_grave { Severity::High } else { Severity::Medium }, text);
    finding.named(leg.name).about(&cut).fix(fix).config(lines.to_string())
}

fn completed_by_reads(legs: &[Leg<'_>; 3]) -> Option<Finding> {
    let missing: Vec<_> = legs.iter().filter(|leg| leg.tools.is_empty()).collect();
    if missing.iter().any(|leg| leg.reads.is_empty()) {
        return None;
    }
    let what: Vec<_> = missing.iter().map(|leg| leg.what).collect();
    let text = format!(
        "No tool has {}, but resources or prompts may, which would make three legs. The flow rule counts them, and \
         `forbid` does not.",
        what.join(" or ")
    );
    let fix = "Label them in a server's `tools.\"resources/read\"` and `tools.\"prompts/get\"`, or refuse them there \
               with `roles = []`.";
    Some(Finding::new(Kind::TrifectaByReads, Severity::Low, text).fix(fix))
}
