//! What `hosts`, `within` and `sql` do for a tool, and what they leave to its environment.

use serde_json::Value;

use super::{Finding, Kind, Scene, some_of};
use crate::flow::texts;
use crate::registry::Tool;
use crate::text::clip;

const SANDBOX: &str = "The sandbox enforces it: `sandbox = {…}` on the server";

pub(super) fn find(scene: &Scene<'_>) -> Vec<Finding> {
    let limits = [
        ("hosts", "a redirect, or a name that resolves to a private address", format!("{SANDBOX}, with those hosts.")),
        ("within", "a link that is swapped in mid-call, or any other file that is opened", format!("{SANDBOX}.")),
        ("sql", "a function or view that writes", "A read-only database role enforces it.".into()),
    ];
    let blind_spot = |(check, unseen, fix)| {
        let text = format!("`{check}` checks an argument only, and does not see {unseen}.");
        let tools = scene.tools_where(|tool, _| has(tool, check));
        let is_confined =
            |tool: &&Tool| scene.evidence.config.servers.get(&tool.server).is_some_and(|it| it.sandbox.is_some());
        let is_met = check != "sql" && tools.iter().all(is_confined);
        let fix =
            if is_met { "The server's sandbox enforces it, as far as its grants are as narrow.".into() } else { fix };
        Finding::info(Kind::BlindSpot, check, text).fix(fix).about_any(&tools)
    };
    limits.into_iter().filter_map(blind_spot).collect()
}

pub(super) fn has(tool: &Tool, check: &str) -> bool {
    tool.settings.args.values().any(|limits| limits.0.contains_key(check))
}

/// Completes "`argument` …". `None` for any other keyword.
pub(super) fn describe(keyword: &str, value: &Value) -> Option<String> {
    let entries = || some_of(texts(value).map(|entry| clip(&entry, 60).into_owned()));
    match keyword {
        "hosts" if admits_any_host(value) => Some("is a URL that names any public host".into()),
        "hosts" => Some(format!("is a URL at {}", entries())),
        "within" => Some(format!("is a path within {}", entries())),
        "sql" => Some("is one read-only query".into()),
        _ => None,
    }
}

pub(super) fn admits_any_host(hosts: &Value) -> bool {
    let host = |entry: &str| entry.rsplit("://").next()?.split([':', '/']).next().map(|host| host.trim() == "*");
    texts(hosts).any(|entry| host(&entry) == Some(true))
}
