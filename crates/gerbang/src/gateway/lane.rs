//! One running set of the config's servers, and the registry of their tools.

use std::sync::Arc;
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use gerbang_core::config::{Config, Profile};
use gerbang_core::json::Object;
use gerbang_core::names::{ServerName, ToolName};
use gerbang_core::outcome::Refusal;
use gerbang_core::registry::{Listing, Registry, Tool};
use gerbang_core::rpc::RpcError;
use gerbang_mcp::upstream::Upstream;
use parking_lot::Mutex;
use tokio::sync::OnceCell;
use tokio::time::timeout;

use super::reporter::Warnings;
use super::routes::Routes;

/// Once one server has answered, how long the others are waited for. A slower one joins when it can.
pub(super) const GRACE: Duration = Duration::from_secs(3);
/// A list this fresh is not fetched again.
const FRESH: Duration = Duration::from_secs(1);

pub(super) struct Lane {
    pub config: Arc<Config>,
    /// In the config's order.
    pub servers: Vec<Arc<Upstream>>,
    pub routes: Mutex<Routes>,
    /// The registry, and the catalogs that it was built from.
    built: Mutex<(Vec<Option<Listing>>, Arc<Registry>)>,
    connected: OnceCell<()>,
    listed: OnceCell<()>,
    warnings: Arc<Warnings>,
}

impl Lane {
    pub fn new(config: Arc<Config>, servers: Vec<Arc<Upstream>>, warnings: Arc<Warnings>) -> Self {
        Self {
            config,
            servers,
            routes: Mutex::default(),
            built: Mutex::default(),
            connected: OnceCell::new(),
            listed: OnceCell::new(),
            warnings,
        }
    }

    pub fn server(&self, name: &ServerName) -> Option<&Arc<Upstream>> {
        self.servers.get(self.config.servers.get_index_of(name)?)
    }

    /// Waits for the servers' first start.
    pub async fn connected(&self) {
        if !self.connected.initialized() {
            Box::pin(self.connected.get_or_init(|| most(self.servers.iter().map(|server| server.started()).collect())))
                .await;
        }
    }

    /// Waits for the servers' first lists of tools.
    pub async fn listed(&self) {
        if !self.listed.initialized() {
            let list = async || {
                self.connected().await;
                most(self.servers.iter().map(|server| is_listed(server)).collect()).await;
            };
            Box::pin(self.listed.get_or_init(list)).await;
        }
    }

    /// Fetches the tools again for a client that lists them. Its first listing can use the ones just fetched.
    pub async fn relist(&self) {
        self.listed().await;
        self.servers.iter().for_each(|server| server.refresh(if server.mark_seen() { Duration::ZERO } else { FRESH }));
        self.current().await;
    }

    pub fn registry(&self) -> Arc<Registry> {
        let mut built = self.built.lock();
        let is_current = |(server, known): (&Arc<Upstream>, &Option<Listing>)| {
            let address = |listing: &Listing| Arc::as_ptr(&listing.tools).addr();
            server.catalog().as_ref().map(address) == known.as_ref().map(address)
        };
        if built.0.len() != self.servers.len() || !self.servers.iter().zip(&built.0).all(is_current) {
            let catalogs: Vec<_> = self.servers.iter().map(|server| server.catalog()).collect();
            let registry = Arc::new(Registry::build(&self.config, &catalogs));
            self.warnings.review(&registry);
            *built = (catalogs, registry);
        }
        built.1.clone()
    }

    pub async fn find(&self, name: &ToolName) -> Result<Arc<Tool>, Refusal> {
        self.listed().await;
        if let Some(tool) = self.registry().find(name.as_str()) {
            return Ok(tool.clone());
        }
        // A server may have gained the tool without saying so.
        self.servers.iter().for_each(|server| server.refresh(FRESH));
        Box::pin(self.current()).await;
        let registry = self.registry();
        registry
            .find(name.as_str())
            .cloned()
            .or_else(|| self.presume(name))
            .ok_or_else(|| registry.refuse(name.as_str()))
    }

    /// Stands for a request such as `resources/read` on one server.
    pub fn read(&self, server: &Upstream, method: &str) -> Result<Tool, RpcError> {
        let config = self.config.servers.get(server.name()).ok_or_else(|| RpcError::method_not_found(method))?;
        Ok(Tool::read(server.name(), config, method, self.config.limits.nesting))
    }

    async fn current(&self) {
        _ = timeout(GRACE, futures_util::future::join_all(self.servers.iter().map(|server| server.listed()))).await;
    }

    /// A tool that no list has, but that must be a certain server's: one that has never answered, so that the call
    /// is `unavailable` and not unknown; or under `observe`, which blocks nothing, the only one.
    fn presume(&self, name: &ToolName) -> Option<Arc<Tool>> {
        let is_only = self.servers.len() == 1;
        let ((server, config), _) = self.config.servers.iter().zip(&self.servers).find(|((_, config), server)| {
            let names_it = || {
                config
                    .tools
                    .iter()
                    .map(|(glob, _)| glob)
                    .chain(config.allow.iter().flatten())
                    .any(|glob| glob.as_str() == name.as_str())
            };
            let is_silent = server.catalog().is_none() && config.allows(name.as_str());
            (is_silent && (is_only || names_it())) || (is_only && self.config.profile == Profile::Observe)
        })?;
        let preset = config.preset.pick(&config.endpoint, None);
        Some(Arc::new(Tool::new(server, config, preset, name.clone(), Object::new(), self.config.limits.nesting)))
    }
}

async fn is_listed(server: &Upstream) -> bool {
    server.listed().await;
    server.is_ready()
}

/// Waits for all, but for no longer than [`GRACE`] after the first that succeeds.
async fn most(mut waits: FuturesUnordered<impl Future<Output = bool>>) {
    while waits.next().await == Some(false) {}
    _ = timeout(GRACE, waits.count()).await;
}
