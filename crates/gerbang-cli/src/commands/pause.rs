//! `gerbang pause` and `gerbang resume`.

use gerbang_core::config::Profile;
use gerbang_core::json::Object;
use gerbang_core::ledger::Pause;
use gerbang_core::nearest::nearest;
use gerbang_core::registry::Tool;
use gerbang_store::{Desk, Ledger, Scope};

use super::{open_store, recording};
use crate::args::Global;
use crate::error::{Error, Finish};
use crate::output;

pub async fn pause(global: &Global, tool: Option<String>, reason: Option<String>) -> Result<Finish, Error> {
    let (store, setup) = open_store(global).await?;
    let pause = Pause { tool, reason, by: setup.principal.clone(), since: store.wall() };
    store.pause(setup.scope(), pause.clone()).await?;
    let sentence = format!("Paused {}{}. Calls already sent go on.", subject(&pause.tool), place(setup.scope()));
    output::report(global, &Object::new().with("paused", &true).with("tool", &pause.tool), &sentence)?;
    if setup.config.profile == Profile::Observe {
        log::warn!("the profile is `observe`, which blocks nothing, so the pause is only logged");
        return Ok(Finish::Refused);
    }
    let Some(name) = &pause.tool else { return Ok(Finish::Success) };
    // A misspelt name must not pass for a brake that holds.
    let known = recording(store, &setup, setup.config.clone(), false).await?;
    let tools: Vec<&Tool> = known.tools().collect();
    if tools.is_empty() || tools.iter().any(|tool| pause.stops(tool)) {
        return Ok(Finish::Success);
    }
    let hint =
        nearest(name, tools.iter().map(|tool| tool.name.as_str())).map(|near| format!(" The nearest is `{near}`."));
    log::warn!("no known tool matches `{name}`, so this may stop nothing.{}", hint.unwrap_or_default());
    Ok(Finish::Refused)
}

pub async fn resume(global: &Global, tool: Option<String>) -> Result<Finish, Error> {
    let (store, setup) = open_store(global).await?;
    let was_paused = store.unpause(setup.scope(), tool.clone()).await?;
    let sentence = format!("{} {}.", if was_paused { "Resumed" } else { "There was no pause here of" }, subject(&tool));
    output::report(global, &Object::new().with("resumed", &was_paused).with("tool", &tool), &sentence)?;
    let others = store.overview(setup.scope()).await?.pauses;
    for (pause, scope) in &others {
        log::warn!("still paused: {}", describe(pause, *scope));
    }
    Ok(if was_paused || others.is_empty() { Finish::Success } else { Finish::Refused })
}

/// With the command that ends it.
pub fn describe(pause: &Pause, scope: Scope) -> String {
    let tool = pause.tool.as_ref().map(|tool| format!(" '{tool}'")).unwrap_or_default();
    let config = if scope == Scope::Store { ", with no config," } else { ", with its config," };
    let reason = pause.reason.as_ref().map(|reason| format!(" ({reason})")).unwrap_or_default();
    format!("{}{}{reason}. `gerbang resume{tool}`{config} ends it", subject(&pause.tool), place(scope))
}

fn subject(tool: &Option<String>) -> String {
    tool.as_ref().map_or("all writes".into(), |tool| format!("`{tool}`"))
}

fn place(scope: Scope) -> &'static str {
    if scope == Scope::Store { " in every gateway on the default store" } else { "" }
}
