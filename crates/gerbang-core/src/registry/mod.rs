//! Every tool that Gerbang knows, under the name it is offered by.

mod lint;
mod naming;
mod tool;

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use indexmap::IndexMap;
pub use naming::{Wanted, offered_names};
use serde::{Deserialize, Serialize};
pub use tool::Tool;

use crate::config::{Config, Profile, ServerConfig};
use crate::gate::{CONFIRM_TOOL, Gate, confirm_definition};
use crate::json::Object;
use crate::names::{ServerName, ToolName};
use crate::nearest::nearest;
use crate::outcome::{Refusal, Status};

/// A server's tool definitions, in the order it lists them.
pub type Catalog = Arc<[Object]>;

/// What a server said of itself when it last answered.
#[derive(Clone, Serialize, Deserialize)]
pub struct Listing {
    /// The name that it states, by which a preset may know it.
    pub name: Option<Arc<str>>,
    pub tools: Catalog,
}

#[derive(Default)]
pub struct Registry {
    offered: IndexMap<ToolName, Arc<Tool>>,
    /// Tools that `allow` leaves out, by their upstream names.
    hidden: HashMap<ToolName, Arc<Tool>>,
    /// What the operator should hear, such as settings that match no tool.
    pub warnings: Vec<String>,
}

impl Registry {
    /// `listings` has an entry for each of the config's servers: `None` for one that has never answered.
    pub fn build(config: &Config, listings: &[Option<Listing>]) -> Self {
        let mut registry = Self::default();
        let mut offered = Vec::new();
        for ((name, server), listing) in config.servers.iter().zip(listings) {
            let Some(listing) = listing else { continue };
            let tools = registry.read_listing(config, name, server, listing);
            registry.warnings.extend(lint::server(name, server, &tools));
            for tool in tools {
                match tool.allowed || config.profile == Profile::Observe {
                    true => offered.push((name, server, tool)),
                    false => _ = registry.hidden.entry(tool.name.clone()).or_insert(Arc::new(tool)),
                }
            }
        }
        let wanted: Vec<_> =
            offered.iter().map(|(name, server, tool)| (*name, wanted_name(name, server, &tool.name))).collect();
        for ((_, _, tool), name) in offered.into_iter().zip(offered_names(&wanted)) {
            registry.offered.insert(name.clone(), Arc::new(tool.named(name)));
        }
        if listings.iter().all(Option::is_some) {
            registry.warnings.extend(lint::whole(config, &registry));
        }
        registry
    }

    pub fn tools(&self) -> impl Iterator<Item = &Arc<Tool>> {
        self.offered.values()
    }

    pub fn find(&self, name: &str) -> Option<&Arc<Tool>> {
        self.offered.get(name)
    }

    /// The answer to `tools/list`. The built-in tool is in it if any call could be held or replayed.
    pub fn list(&self, profile: Profile) -> Object {
        let may_be_held = |tool: &Arc<Tool>| !tool.labels.is_read() || matches!(tool.gate(), Gate::Confirm | Gate::Ask);
        let confirm = (profile != Profile::Observe && self.tools().any(may_be_held)).then(confirm_definition);
        Object::new().with("tools", &self.tools().map(|tool| &tool.definition).chain(&confirm).collect::<Vec<_>>())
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

    fn read_listing(
        &mut self,
        config: &Config,
        name: &ServerName,
        server: &ServerConfig,
        listing: &Listing,
    ) -> Vec<Tool> {
        let preset = server.preset.pick(&server.endpoint, listing.name.as_deref());
        let mut seen = HashSet::new();
        let mut tools = Vec::new();
        for definition in listing.tools.iter() {
            match definition.get::<ToolName>("name") {
                Some(tool) if seen.insert(tool.clone()) => {
                    tools.push(Tool::new(name, server, preset, tool, definition.clone(), config.limits.nesting));
                }
                Some(tool) => self.warnings.push(format!("{name} lists `{tool}` twice. The first is used")),
                None => self.warnings.push(format!("{name} lists a tool with no usable name. It is left out")),
            }
        }
        tools
    }
}

/// The name that a tool gets unless another has it. No server can have the built-in tool's.
fn wanted_name(name: &ServerName, server: &ServerConfig, upstream: &ToolName) -> Wanted {
    let wanted = match server.rename.get(upstream.as_str()) {
        Some(name) => Wanted::Chosen(name.clone()),
        None => Wanted::prefixed(&server.prefix, upstream),
    };
    match &wanted {
        Wanted::Chosen(own) | Wanted::Default(own) if own.as_str() == CONFIRM_TOOL => {
            Wanted::prefixed(&format!("{name}_"), own)
        }
        _ => wanted,
    }
}
