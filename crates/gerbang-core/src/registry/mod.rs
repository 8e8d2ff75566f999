//! Every tool that Gerbang knows, under the name it is offered by.

mod naming;
mod tool;

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use indexmap::IndexMap;
pub use naming::{Wanted, offered_names};
pub use tool::Tool;

use crate::config::{Config, Fallback, Profile, ServerConfig, tool_key};
use crate::json::Object;
use crate::names::{ServerName, ToolName};
use crate::nearest::nearest;
use crate::outcome::{Refusal, Status};

/// A server's tool definitions, in the order it lists them.
pub type Catalog = Arc<[Object]>;

#[derive(Default)]
pub struct Registry {
    offered: IndexMap<ToolName, Arc<Tool>>,
    /// Tools that `allow` leaves out, by their upstream names.
    hidden: HashMap<ToolName, Arc<Tool>>,
    /// What the operator should hear, such as settings that match no tool.
    pub warnings: Vec<String>,
}

impl Registry {
    /// `catalogs` has an entry for each of the config's servers: `None` for one that has never answered.
    pub fn build(config: &Config, catalogs: &[Option<Catalog>]) -> Self {
        let mut registry = Self::default();
        let mut offered = Vec::new();
        for ((name, server), catalog) in config.servers.iter().zip(catalogs) {
            let Some(catalog) = catalog else { continue };
            let tools = registry.read_catalog(config, name, server, catalog);
            registry.check_settings(name, server, &tools);
            for tool in tools {
                match tool.allowed || config.profile == Profile::Observe {
                    true => offered.push((name, server, tool)),
                    false => _ = registry.hidden.entry(tool.name.clone()).or_insert(Arc::new(tool)),
                }
            }
        }
        let wanted: Vec<_> =
            offered.iter().map(|(name, server, tool)| (*name, wanted_name(server, &tool.name))).collect();
        for ((_, _, tool), name) in offered.into_iter().zip(offered_names(&wanted)) {
            registry.offered.insert(name.clone(), Arc::new(tool.named(name)));
        }
        if catalogs.iter().all(Option::is_some) {
            registry.check_fallbacks();
        }
        registry
    }

    pub fn tools(&self) -> impl Iterator<Item = &Arc<Tool>> {
        self.offered.values()
    }

    pub fn find(&self, name: &str) -> Option<&Arc<Tool>> {
        self.offered.get(name)
    }

    /// Why there is no tool to call. The model's text is the same whether the tool is hidden or does not exist.
    pub fn refuse(&self, name: &str) -> Refusal {
        let hint =
            nearest(name, self.offered.keys().map(ToolName::as_str)).map(|name| format!(" The nearest is `{name}`."));
        let reason = format!("Unknown tool: {name}.{}", hint.unwrap_or_default());
        match self.hidden.get(name) {
            Some(tool) => Refusal { reason, ..tool.not_allowed() },
            None => {
                Refusal::new(Status::Invalid, "registry", reason).advise("`gerbang tools` lists the tools on offer.")
            }
        }
    }

    fn read_catalog(
        &mut self,
        config: &Config,
        name: &ServerName,
        server: &ServerConfig,
        catalog: &Catalog,
    ) -> Vec<Tool> {
        let mut seen = HashSet::new();
        let mut tools = Vec::new();
        for definition in catalog.iter() {
            match definition.get::<ToolName>("name") {
                Some(tool) if seen.insert(tool.clone()) => {
                    tools.push(Tool::new(name, server, tool, definition.clone(), config.limits.nesting));
                }
                Some(tool) => self.warnings.push(format!("{name} lists `{tool}` twice. The first is used")),
                None => self.warnings.push(format!("{name} lists a tool with no usable name. It is left out")),
            }
        }
        tools
    }

    fn check_settings(&mut self, name: &ServerName, server: &ServerConfig, tools: &[Tool]) {
        let names = || tools.iter().map(|tool| tool.name.as_str());
        let allow = server.allow.iter().flatten().map(|glob| ("allow", glob.clone()));
        let tables = server.tools.iter().map(|(glob, _)| ("tools", glob.clone()));
        let renames = server.rename.keys().map(|old| ("rename", old.clone().into()));
        for (key, glob) in allow.chain(tables).chain(renames) {
            // Tables also set the deadlines of reads such as `resources/read`.
            if !names().any(|tool| glob.matches(tool)) && !glob.as_str().contains('/') && glob.as_str() != "*" {
                let hint = nearest(glob.as_str(), names()).map(|tool| format!(". Did you mean `{tool}`?"));
                let hint = hint.unwrap_or_default();
                self.warnings
                    .push(format!("servers.{name}.{key} names `{}`, which matches no tool{hint}", glob.as_str()));
            }
        }
    }

    fn check_fallbacks(&mut self) {
        for tool in self.offered.values() {
            let trouble = match &tool.settings.fallback {
                Some(Fallback::Tool { tool: other, .. }) if !self.offered.contains_key(other) => {
                    format!("no tool `{other}` is on offer")
                }
                Some(Fallback::Value(_)) if !tool.labels.is_read() => {
                    "a value never stands in for a write. If it is a read, set `effect = \"read\"`".into()
                }
                Some(Fallback::Value(value)) if !tool.fits_output(Some(value)) => {
                    "it does not fit the tool's outputSchema".into()
                }
                _ => continue,
            };
            self.warnings
                .push(format!("{}.fallback is not used: {trouble}", tool_key(&tool.server, tool.upstream.as_str())));
        }
    }
}

/// The name that a tool gets unless another has it.
fn wanted_name(server: &ServerConfig, upstream: &ToolName) -> Wanted {
    match server.rename.get(upstream.as_str()) {
        Some(name) => Wanted::Chosen(name.clone()),
        None => Wanted::prefixed(&server.prefix, upstream),
    }
}
