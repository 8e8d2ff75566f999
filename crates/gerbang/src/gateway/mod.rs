//! The MCP door: several servers as one, with every call through the pipeline.

mod calls;
mod description;
mod lane;
mod lanes;
mod listing;
mod reporter;
mod routes;
mod runner;

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use futures_util::future::join_all;
use gerbang_core::call::Origin;
use gerbang_core::config::Config;
use gerbang_core::names::{Conversation, ServerName};
use gerbang_core::registry::Registry;
use gerbang_core::rpc::RpcError;
use gerbang_mcp::downstream::{Request, Service};
use gerbang_mcp::protocol::LogLevel;
use gerbang_mcp::{Caller, Client, Description, Hold, Notice, Peer, Reply};
use gerbang_store::{Store, StoreError};
use lanes::Lanes;
use tokio::sync::mpsc;
use tokio::time::{sleep, timeout};

use crate::pipeline::{Clock, Pipeline};

/// How long writes that were left running get to finish when the gateway stops.
const LAST_CHANCE: Duration = Duration::from_secs(1);
const PRUNE_EVERY: Duration = Duration::from_secs(600);

pub struct Gateway {
    config: Arc<Config>,
    pipeline: Arc<Pipeline>,
    lanes: Lanes,
    clients: Clients,
}

/// Who a gateway serves.
#[derive(Clone)]
pub enum Clients {
    /// One process, which is one conversation unless it says otherwise.
    One { conversation: Conversation, origin: Origin },
    /// Anyone over HTTP. Each principal is one conversation unless it says otherwise.
    Many,
}

/// The registry, once every server has had its chance to start.
pub struct Survey {
    pub registry: Arc<Registry>,
    /// The servers that are down, and why.
    pub down: Vec<(ServerName, String)>,
}

impl Gateway {
    /// Servers are started when the first client needs them. Must be called inside a runtime.
    pub fn new(config: Config, clock: Arc<dyn Clock>, store: Arc<dyn Store>, clients: Clients) -> Arc<Self> {
        let pipeline = Pipeline::new(&config, clock, store);
        let config = Arc::new(config);
        let lanes = Lanes::new(config.clone(), pipeline.clone(), matches!(clients, Clients::One { .. }));
        tokio::spawn(lanes.stop.clone().run_until_cancelled_owned(prune(pipeline.clone(), config.log.retain)));
        Arc::new(Self { config, pipeline, lanes, clients })
    }

    pub async fn survey(&self, client: &Client) -> Result<Survey, RpcError> {
        let lane = self.lanes.of(client).await?;
        join_all(lane.servers.iter().map(async |server| (server.started().await, server.listed().await))).await;
        let down = lane.servers.iter().filter_map(|server| Some((server.name().clone(), server.connection().err()?)));
        Ok(Survey { down: down.collect(), registry: lane.registry() })
    }

    /// Ends every server and writes out the log.
    pub async fn shut_down(&self) -> Result<(), StoreError> {
        let (calls, servers) = (&self.pipeline.tasks, &self.lanes.tasks);
        calls.close();
        _ = timeout(LAST_CHANCE, calls.wait()).await;
        self.lanes.stop.cancel();
        servers.close();
        servers.wait().await;
        _ = timeout(LAST_CHANCE, calls.wait()).await;
        self.pipeline.store.flush().await
    }
}

#[async_trait]
impl Service for Gateway {
    async fn describe(&self, client: &Client) -> Result<Description, RpcError> {
        let lane = self.lanes.of(client).await?;
        lane.connected().await;
        Ok(description::of(&lane))
    }

    async fn request(&self, request: Request, caller: &Caller) -> Reply {
        match request.method.as_str() {
            "tools/call" => self.call_tool(request, caller).await,
            "tools/list" | "prompts/list" | "resources/list" | "resources/templates/list" => {
                Box::pin(listing::list(&*self.lanes.of(caller.client()).await?, &request)).await
            }
            "prompts/get" | "resources/read" | "completion/complete" => Box::pin(self.read(request, caller)).await,
            // What Gerbang does not know, it cannot guard.
            other => Err(RpcError::method_not_found(other)),
        }
    }

    async fn watch(&self, client: &Client, sink: mpsc::Sender<Notice>) -> Result<Hold, RpcError> {
        let lane = self.lanes.of(client).await?;
        lane.servers.iter().for_each(|server| server.watch(sink.clone()));
        Ok(Box::new(lane))
    }

    async fn subscribe(&self, client: &Client, uri: &str) -> Result<Hold, RpcError> {
        let lane = self.lanes.of(client).await?;
        let mut refusal = RpcError::method_not_found("resources/subscribe");
        for server in routes::for_resource(&lane, uri).await {
            match server.subscribe(uri).await {
                Ok(hold) => return Ok(Box::new((hold, lane))),
                Err(error) => refusal = error,
            }
        }
        Err(refusal)
    }

    async fn want_logs(&self, client: &Client, level: LogLevel) {
        if let Ok(lane) = self.lanes.of(client).await {
            join_all(lane.servers.iter().map(|server| server.want_logs(level))).await;
        }
    }

    async fn roots_changed(&self, client: &Client) {
        if let Ok(lane) = self.lanes.of(client).await {
            join_all(lane.servers.iter().map(|server| server.roots_changed())).await;
        }
    }

    fn left(&self, peer: &Peer) {
        self.lanes.release(peer);
    }
}

async fn prune(pipeline: Arc<Pipeline>, retain: Duration) {
    loop {
        // A failure is the store's to report, and the next round tries again.
        let more = pipeline.store.prune(retain, pipeline.clock.now()).await.unwrap_or(false);
        sleep(if more { Duration::from_millis(20) } else { PRUNE_EVERY.min(retain.max(Duration::from_secs(1))) }).await;
    }
}
