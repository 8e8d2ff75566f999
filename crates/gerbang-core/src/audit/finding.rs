//! One thing that an audit has to say.

use serde::Serialize;

use crate::names::{ServerName, ToolName};
use crate::registry::Tool;
use crate::words::words;

const MOST_NAMED: usize = 8;

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Finding {
    pub kind: Kind,
    pub severity: Severity,
    /// Which one of its kind it is, such as `outbound` for a leg.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub server: Option<ServerName>,
    /// By offered name, sorted.
    pub tools: Vec<ToolName>,
    pub text: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fix: Option<String>,
    /// TOML, whose keys replace the same keys of the config.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub config: Option<String>,
}

words! {
    Severity {
        High = "high",
        Medium = "medium",
        Low = "low",
        /// Describes the config, and finds no fault with it.
        Info = "info",
    }
}

words! {
    /// In the order in which findings of one severity are given.
    Kind {
        Unreachable = "unreachable",
        Truncated = "truncated",
        Observe = "observe",
        Trifecta = "trifecta",
        TrifectaByReads = "trifecta_by_reads",
        PinChanged = "pin_changed",
        PinNew = "pin_new",
        SuspectDefinition = "suspect_definition",
        OpenEnded = "open_ended",
        Ungated = "ungated",
        Exempt = "exempt",
        FreeTarget = "free_target",
        DatabaseRole = "database_role",
        OpenNetwork = "open_network",
        WideFolder = "wide_folder",
        Unlabelled = "unlabelled",
        AssumedTrusted = "assumed_trusted",
        IdleSetting = "idle_setting",
        Uncheckable = "uncheckable",
        NoTools = "no_tools",
        NoTargets = "no_targets",
        Unpinned = "unpinned",
        Unused = "unused",
        WholeEnvironment = "whole_environment",
        Leg = "leg",
        Attacker = "attacker",
        Entry = "entry",
        AlwaysAsks = "always_asks",
        Effect = "effect",
        BlindSpot = "blind_spot",
        Proposal = "proposal",
    }
}

impl Finding {
    pub(super) fn new(kind: Kind, severity: Severity, text: impl Into<String>) -> Self {
        Self { kind, severity, name: None, server: None, tools: Vec::new(), text: text.into(), fix: None, config: None }
    }

    pub(super) fn info(kind: Kind, name: &'static str, text: impl Into<String>) -> Self {
        Self::new(kind, Severity::Info, text).named(name)
    }

    pub(super) fn named(self, name: &'static str) -> Self {
        Self { name: Some(name), ..self }
    }

    pub(super) fn on(self, server: &ServerName) -> Self {
        Self { server: Some(server.clone()), ..self }
    }

    pub(super) fn about(mut self, tools: &[&Tool]) -> Self {
        self.tools = tools.iter().map(|tool| tool.name.clone()).collect();
        self.tools.sort();
        self
    }

    /// `None` if there are no such tools.
    pub(super) fn about_any(self, tools: &[&Tool]) -> Option<Self> {
        (!tools.is_empty()).then(|| self.about(tools))
    }

    pub(super) fn fix(self, fix: impl Into<String>) -> Self {
        Self { fix: Some(fix.into()), ..self }
    }

    pub(super) fn config(self, config: String) -> Self {
        Self { config: Some(config), ..self }
    }
}

/// `1 tool`, `2 tools`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// The first few names, and how many more there are.
pub fn some_of(names: impl IntoIterator<Item = impl ToString>) -> String {
    let names: Vec<_> = names.into_iter().map(|name| name.to_string()).collect();
    match names.len() > MOST_NAMED + 1 {
        true => format!("{} and {} more", names[..MOST_NAMED].join(", "), names.len() - MOST_NAMED),
        false => names.join(", "),
    }
}

pub(super) fn arguments<'a>(names: impl IntoIterator<Item = &'a String>) -> String {
    some_of(names.into_iter().map(|name| format!("`{}`", crate::text::clip(name, 60))))
}
