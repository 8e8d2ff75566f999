//! Where the guards do not reach: what could not be seen, what has no label, and settings that do nothing.

use super::{Finding, Kind, Scene, Severity};
use crate::config::{Profile, ServerConfig};
use crate::labels::Source;
use crate::names::ServerName;
use crate::text::clip;

pub(super) fn find(scene: &Scene<'_>) -> Vec<Finding> {
    let (config, registry) = (scene.evidence.config, scene.evidence.registry);
    let unseen = config.servers.iter().filter_map(|(name, server)| unseen(scene, name, server));
    let observe = (config.profile == Profile::Observe).then(|| {
        let text = "The profile is `observe`: no gate, limit, rule, pin or `allow` list stops any call.";
        Finding::new(Kind::Observe, Severity::High, text).fix("`--profile standard` checks the config as if enforced.")
    });
    let mut idle: Vec<_> = registry.warnings.iter().map(|warning| sentence(warning)).collect();
    idle.sort();
    let idle = idle.into_iter().map(|text| Finding::new(Kind::IdleSetting, Severity::Medium, text));
    let uncheckable = scene.tools.iter().filter_map(|(tool, _)| {
        let finding =
            Finding::new(Kind::Uncheckable, Severity::Medium, "Its arguments cannot be checked, so it is refused.");
        Some(finding.on(&tool.server).about(&[tool]).fix(tool.cannot_check(tool.wall.problem()?).advice?))
    });
    unseen
        .chain(observe)
        .chain(unlabelled(scene))
        .chain(assumed_trusted(scene))
        .chain(idle)
        .chain(uncheckable)
        .collect()
}

fn unseen(scene: &Scene<'_>, name: &ServerName, server: &ServerConfig) -> Option<Finding> {
    let (tools, most) = (scene.tools_of(name).len(), scene.evidence.config.limits.tools_per_server);
    let finding = match scene.evidence.down.iter().find(|(down, _)| down == name) {
        Some((_, cause)) => {
            let basis = if tools == 0 { "None of its tools is" } else { "Only the tools that it had before are" };
            let text = format!("Server {name} is down: {} {basis} in this report.", sentence(&clip(cause, 300)));
            Finding::new(Kind::Unreachable, Severity::High, text)
        }
        None if tools >= most => {
            let text =
                format!("Server {name} lists {most} tools or more, and only the first {most} are in this report.");
            Finding::new(Kind::Truncated, Severity::High, text).fix("Raise `limits.tools_per_server`.")
        }
        None if tools == 0 && server.allow.is_none() => {
            Finding::new(Kind::NoTools, Severity::Medium, format!("Server {name} showed no tool, so none was checked."))
        }
        None => return None,
    };
    Some(finding.on(name))
}

fn unlabelled(scene: &Scene<'_>) -> Option<Finding> {
    let (severity, text) = match scene.evidence.config.profile {
        Profile::Strict => (
            Severity::Low,
            "With no `effect`, `strict` takes a tool for an outbound write with untrusted output. That is safe, and \
             asks more than it may need to.",
        ),
        Profile::Observe | Profile::Standard => (
            Severity::Medium,
            "With no `effect`, a tool counts as a write, and unless labelled otherwise as trusted and not outbound. \
             So an injection in its output goes unnoticed. Only `strict` protects unlabelled tools.",
        ),
    };
    let finding =
        Finding::new(Kind::Unlabelled, severity, text).fix("Give each an `effect`, `output`, `data` and `outbound`.");
    finding.about_any(&scene.tools_where(|tool, _| !tool.labels.is_labelled()))
}

fn assumed_trusted(scene: &Scene<'_>) -> Option<Finding> {
    let tools = scene.tools_where(|tool, _| {
        tool.labels.is_read() && !tool.labels.is_untrusted() && tool.labels.output.source == Source::Profile
    });
    let text = "Nobody said who can write what these reads return, so it is trusted, and exposes no conversation.";
    let fix = "Set `output` for each, or for its server: \"untrusted\" if a third party can write any of it.";
    Finding::new(Kind::AssumedTrusted, Severity::Medium, text).fix(fix).about_any(&tools)
}

fn sentence(text: &str) -> String {
    let text = text.trim();
    format!("{text}{}", if text.ends_with(['.', '?', '!']) { "" } else { "." })
}
