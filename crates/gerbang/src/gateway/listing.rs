//! The servers' lists, merged into one page each.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use gerbang_core::json::Object;
use gerbang_core::names::ToolName;
use gerbang_core::registry::{Wanted, offered_names};
use gerbang_core::rpc::RpcError;
use gerbang_mcp::Reply;
use gerbang_mcp::downstream::Request;
use gerbang_mcp::upstream::Upstream;
use tokio::time::timeout;

use super::lane::{GRACE, Lane};

const MOST_ITEMS: usize = 100_000;
/// One slow server among several is left out of a list after this.
const PATIENCE: Duration = Duration::from_secs(10);

/// Each item with the server that listed it.
pub(super) type Items = Vec<(Arc<Upstream>, Object)>;

pub(super) async fn list(lane: &Lane, request: &Request) -> Reply {
    check_cursor(request)?;
    let (key, items) = match request.method.as_str() {
        "prompts/list" => ("prompts", prompts(lane).await?),
        "resources/list" => ("resources", resources(lane).await?),
        _ => ("resourceTemplates", templates(lane).await?),
    };
    Ok(Object::new().with(key, &items.into_iter().map(|(_, item)| item).collect::<Vec<_>>()))
}

pub(super) fn check_cursor(request: &Request) -> Result<(), RpcError> {
    let has_cursor = request.params.get::<String>("cursor").is_some_and(|cursor| !cursor.is_empty());
    if has_cursor { Err(RpcError::invalid_params("Invalid cursor: every list is one page")) } else { Ok(()) }
}

/// Prompts are named as tools are.
pub(super) async fn prompts(lane: &Lane) -> Result<Items, RpcError> {
    let listed = gather(lane, "prompts", "prompts/list", "prompts").await?;
    let named: Vec<_> =
        listed.iter().filter_map(|(server, prompt)| Some((server, prompt, prompt.get::<ToolName>("name")?))).collect();
    let prefix = |server: &Upstream| lane.config.servers.get(server.name()).map_or("", |config| &config.prefix);
    let wanted: Vec<_> =
        named.iter().map(|(server, _, name)| (server.name(), Wanted::prefixed(prefix(server), name))).collect();
    let mut routes = lane.routes.lock();
    routes.prompts.clear();
    let offer = |((server, prompt, own), offered): (&(&Arc<Upstream>, &Object, ToolName), ToolName)| {
        routes.prompts.insert(offered.to_string(), (Arc::clone(server), own.clone()));
        (Arc::clone(server), Object::clone(prompt).with("name", &offered))
    };
    Ok(named.iter().zip(offered_names(&wanted)).map(offer).collect())
}

/// A URI that two servers list is the first one's.
pub(super) async fn resources(lane: &Lane) -> Result<Items, RpcError> {
    let mut items = gather(lane, "resources", "resources/list", "resources").await?;
    let mut seen = HashSet::new();
    items.retain(|(_, resource)| seen.insert(resource.get::<String>("uri")));
    if lane.servers.len() > 1 {
        lane.routes.lock().resources =
            items.iter().filter_map(|(server, item)| Some((item.get("uri")?, server.clone()))).collect();
    }
    Ok(items)
}

pub(super) async fn templates(lane: &Lane) -> Result<Items, RpcError> {
    let items = gather(lane, "resources", "resources/templates/list", "resourceTemplates").await?;
    lane.routes.lock().templates =
        items.iter().filter_map(|(server, item)| Some((item.get("uriTemplate")?, server.clone()))).collect();
    Ok(items)
}

/// The servers that have a capability, or that are down and so may have it.
pub(super) async fn candidates(lane: &Lane, capability: &str) -> Vec<Arc<Upstream>> {
    lane.connected().await;
    let may_offer = |server: &&Arc<Upstream>| {
        server.description().is_none_or(|description| description.capabilities.has(capability))
    };
    lane.servers.iter().filter(may_offer).cloned().collect()
}

async fn gather(lane: &Lane, capability: &str, method: &str, key: &str) -> Result<Items, RpcError> {
    let servers = candidates(lane, capability).await;
    if servers.is_empty() {
        return Err(RpcError::method_not_found(method));
    }
    let is_only = lane.servers.len() == 1;
    let fetch = async |server: &Arc<Upstream>| {
        server.mark_seen();
        if is_only {
            _ = timeout(GRACE, server.ready()).await;
        }
        // A server that is down announces its lists when it is back.
        let Ok(connection) = server.connection() else { return Ok(Vec::new()) };
        let listing = connection.list(method, key, MOST_ITEMS);
        if is_only { listing.await } else { timeout(PATIENCE, listing).await.unwrap_or(Err("it is too slow".into())) }
    };
    let mut fetches = Vec::new();
    for server in &servers {
        fetches.push(fetch(server));
    }
    let mut items = Vec::new();
    for (server, listed) in servers.iter().zip(join_all(fetches).await) {
        match listed {
            Ok(listed) => items.extend(listed.into_iter().map(|item| (server.clone(), item))),
            Err(cause) => {
                log::warn!("server {}: {method} failed: {cause}", server.name());
                if is_only {
                    return Err(RpcError::internal(format!("Server {} failed to answer {method}", server.name())));
                }
            }
        }
    }
    Ok(items)
}
