//! A digest of the log: what ran, and which values no attacker can have chosen.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::fmt;
use std::sync::Arc;

use super::count;
use super::values::{Addresses, Values, Worth};
use crate::call::Origin;
use crate::config::{Config, Profile};
use crate::event::{CUT_KEY, Detail};
use crate::flow::{Via, Who};
use crate::json::{self, Object, RawValue};
use crate::labels::Source;
use crate::names::{CallId, Principal, ServerName, ToolName};
use crate::outcome::Status;
use crate::registry::{Registry, Tool};
use crate::time::Timestamp;

/// One call in the log.
pub struct Logged<'a> {
    pub call: CallId,
    pub who: Who,
    pub server: Option<&'a str>,
    pub tool: &'a str,
    pub arguments: &'a RawValue,
    /// The last that is known of it.
    pub status: Status,
    pub detail: Detail,
    /// What the store says exposed its conversation, through any gateway, before the call or since.
    pub exposed_by: Option<Via>,
}

pub struct Usage {
    /// Older calls were left unread.
    pub is_cut: bool,
    is_strict: bool,
    nesting: usize,
    /// By server, and by either of a tool's names.
    offered: HashMap<ServerName, HashMap<ToolName, Arc<Tool>>>,
    /// By offered name.
    pub(super) tools: HashMap<ToolName, ToolUse>,
    /// Tools that ran, and that their server does not list now.
    pub(super) unlisted: BTreeMap<ServerName, BTreeSet<String>>,
    pub(super) addresses: Addresses,
    pub(super) principals: HashSet<Principal>,
    pub(super) span: Option<(Timestamp, Timestamp)>,
    doubted: HashSet<Who>,
    ran: usize,
}

#[derive(Default)]
pub(super) struct ToolUse {
    calls: usize,
    /// The rest is kept for writes only. A duplicate is not among them.
    pub times: Vec<Timestamp>,
    /// Whether any call was made before exposure, or was approved.
    pub is_attested: bool,
    pub arguments: BTreeMap<String, Values>,
}

impl Usage {
    pub fn new(config: &Config, registry: &Registry) -> Self {
        let mut offered = HashMap::<_, HashMap<_, _>>::new();
        for tool in registry.tools() {
            let names = offered.entry(tool.server.clone()).or_default();
            names.entry(tool.upstream.clone()).or_insert(tool.clone());
            names.insert(tool.name.clone(), tool.clone());
        }
        Self {
            is_cut: false,
            is_strict: config.profile == Profile::Strict,
            nesting: config.limits.nesting,
            offered,
            tools: HashMap::new(),
            unlisted: BTreeMap::new(),
            addresses: Addresses::default(),
            principals: HashSet::new(),
            span: None,
            doubted: HashSet::new(),
            ran: 0,
        }
    }

    /// Takes calls oldest first.
    pub fn add(&mut self, logged: &Logged<'_>) {
        let Some(server) = logged.server else { return };
        let tool = self.offered.get(server).and_then(|names| names.get(logged.tool)).cloned();
        if let Some(tool) = tool.as_ref().filter(|tool| !tool.labels.is_read()) {
            self.learn(tool, logged);
        }
        if logged.was_sent() && tool.as_deref().is_none_or(may_inject) {
            self.doubted.insert(logged.who.clone());
        }
        if !logged.has_passed() {
            return;
        }
        self.ran += 1;
        self.span = Some((self.span.map_or(logged.time(), |(first, _)| first), logged.time()));
        self.principals.insert(logged.who.principal.clone());
        match tool {
            Some(tool) => self.tools.entry(tool.name.clone()).or_default().calls += 1,
            None => _ = self.unlisted.entry(ServerName::lossy(server)).or_default().insert(logged.tool.into()),
        }
    }

    /// How many calls passed the guards.
    pub fn ran(&self) -> usize {
        self.ran
    }

    pub fn calls_of(&self, tool: &Tool) -> usize {
        self.tools.get(&tool.name).map_or(0, |used| used.calls)
    }

    fn learn(&mut self, tool: &Tool, logged: &Logged<'_>) {
        let arguments = json::parse(logged.arguments, self.nesting).ok().filter(|it| it.get(CUT_KEY).is_none());
        let worth = self.worth(logged);
        arguments.iter().for_each(|arguments| self.addresses.add(tool, arguments, logged, worth));
        if !logged.has_passed() {
            return;
        }
        let used = self.tools.entry(tool.name.clone()).or_insert_with(|| ToolUse::of(tool));
        used.times.extend(logged.detail.duplicate_of.is_none().then(|| logged.time()));
        used.is_attested |= worth != Worth::None;
        match &arguments {
            Some(given) => used.arguments.iter_mut().for_each(|(name, values)| values.add(given, name, worth)),
            // No limit could be shown to admit this call.
            None => used.arguments.clear(),
        }
    }

    fn worth(&self, logged: &Logged<'_>) -> Worth {
        let Logged { call, detail, .. } = logged;
        let is_exposed = self.is_strict
            || logged.exposed_by.is_some_and(|via| !matches!(via, Via::Call(later) if later >= *call))
            || logged.met_the_flow_rule()
            || self.doubted.contains(&logged.who);
        let is_typed = detail.origins.iter().any(|origin| origin == ("", Origin::User));
        match () {
            () if logged.status != Status::Ok || !logged.has_passed() || detail.duplicate_of.is_some() => Worth::None,
            () if is_typed || !is_exposed => Worth::Clean,
            () if detail.question.is_some() => Worth::Approved,
            () => Worth::None,
        }
    }
}

/// Stricter than the flow rule: output that nobody has called trusted is not.
fn may_inject(tool: &Tool) -> bool {
    let labels = &tool.labels;
    labels.is_untrusted() || (labels.output.source == Source::Profile && (labels.is_read() || !labels.is_labelled()))
}

impl ToolUse {
    fn of(tool: &Tool) -> Self {
        let schema: Object = tool.definition.get("inputSchema").unwrap_or_default();
        let properties: Object = schema.get("properties").unwrap_or_default();
        Self {
            arguments: properties.iter().map(|(name, _)| (name.into(), Values::default())).collect(),
            ..Self::default()
        }
    }
}

impl Logged<'_> {
    pub(super) fn met_the_flow_rule(&self) -> bool {
        self.detail.reasons.iter().any(|reason| reason.rule.split('.').next() == Some("flow"))
    }

    fn was_sent(&self) -> bool {
        use Status::{InputRequired, NotRun, Ok, Running, Timeout, ToolError, Unknown, Withheld};
        matches!(self.status, Ok | ToolError | Timeout | Unknown | Withheld | InputRequired | Running | NotRun)
    }

    /// A call that only `observe` kept from being refused has not.
    fn has_passed(&self) -> bool {
        self.was_sent() && !self.detail.would.as_ref().is_some_and(|would| would.status.is_refusal())
    }

    fn time(&self) -> Timestamp {
        Timestamp(i64::try_from(self.call.0.timestamp_ms()).unwrap_or_default() * 1000)
    }
}

impl fmt::Display for Usage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let first = self.span.unwrap_or_default().0.to_string();
        let (day, older) = (first.split('T').next().unwrap_or_default(), " (older ones were not read)");
        write!(f, "the {} since {day}{}", count(self.ran, "call"), if self.is_cut { older } else { "" })
    }
}
