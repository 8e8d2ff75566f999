//! Finds the server that a prompt or resource belongs to.

use std::collections::HashMap;
use std::sync::Arc;

use gerbang_core::json::Object;
use gerbang_core::names::ToolName;
use gerbang_core::rpc::RpcError;
use gerbang_core::text::clip;
use gerbang_mcp::upstream::Upstream;

use super::lane::Lane;
use super::listing;

/// From the last listings.
#[derive(Default)]
pub(super) struct Routes {
    /// By offered name, each with its name at the server.
    pub prompts: HashMap<String, (Arc<Upstream>, ToolName)>,
    pub resources: HashMap<String, Arc<Upstream>>,
    pub templates: Vec<(String, Arc<Upstream>)>,
}

/// The servers to try, in order. A prompt's name in `params` becomes the one its server knows.
pub(super) async fn for_read(lane: &Lane, method: &str, params: &mut Object) -> Result<Vec<Arc<Upstream>>, RpcError> {
    if method != "completion/complete" {
        return for_reference(lane, params, method == "prompts/get").await;
    }
    let mut reference: Object = params.get("ref").ok_or_else(|| RpcError::invalid_params("`ref` must be an object"))?;
    let is_prompt = reference.get::<String>("type").is_some_and(|kind| kind == "ref/prompt");
    let servers = for_reference(lane, &mut reference, is_prompt).await;
    params.set("ref", &reference);
    servers
}

async fn for_reference(lane: &Lane, reference: &mut Object, is_prompt: bool) -> Result<Vec<Arc<Upstream>>, RpcError> {
    let key = if is_prompt { "name" } else { "uri" };
    let name: String =
        reference.get(key).ok_or_else(|| RpcError::invalid_params(format!("`{key}` must be a string")))?;
    if !is_prompt {
        return Ok(for_resource(lane, &name).await);
    }
    let servers = listing::candidates(lane, "prompts").await;
    if servers.len() <= 1 && lane.config.servers.values().all(|server| server.prefix.is_empty()) {
        return Ok(servers);
    }
    let known = || lane.routes.lock().prompts.get(&name).cloned();
    if known().is_none() {
        listing::prompts(lane).await?;
    }
    let (server, own_name) =
        known().ok_or_else(|| RpcError::invalid_params(format!("Unknown prompt: {}", clip(&name, 200))))?;
    reference.set("name", &own_name);
    Ok(vec![server])
}

/// The server that lists the URI or a template for it. A URI from a tool's result may be in no list, and is then
/// offered to each server that uses its scheme, or failing that to each that has resources.
pub(super) async fn for_resource(lane: &Lane, uri: &str) -> Vec<Arc<Upstream>> {
    let mut servers = listing::candidates(lane, "resources").await;
    if servers.len() <= 1 {
        return servers;
    }
    if lane.routes.lock().owner(uri).is_none() {
        _ = tokio::join!(listing::resources(lane), listing::templates(lane));
    }
    let routes = lane.routes.lock();
    if let Some(owner) = routes.owner(uri) {
        return vec![owner.clone()];
    }
    servers.retain(|server| server.description().is_some());
    let same_scheme: Vec<_> = servers.iter().filter(|server| routes.uses_scheme(server, uri)).cloned().collect();
    if same_scheme.is_empty() { servers } else { same_scheme }
}

impl Routes {
    fn owner(&self, uri: &str) -> Option<&Arc<Upstream>> {
        let by_template =
            || self.templates.iter().find(|(template, _)| template == uri || fits_template(template, uri));
        self.resources.get(uri).or_else(|| by_template().map(|(_, server)| server))
    }

    fn uses_scheme(&self, server: &Arc<Upstream>, uri: &str) -> bool {
        let mut known = self.resources.iter().chain(self.templates.iter().map(|(template, owner)| (template, owner)));
        known.any(|(listed, owner)| Arc::ptr_eq(owner, server) && listed.split(':').next() == uri.split(':').next())
    }
}

/// Whether the URI has the template's literal parts, in order. The server itself does the exact match.
fn fits_template(template: &str, uri: &str) -> bool {
    let literals: Vec<_> = template.split(['{', '}']).step_by(2).collect();
    let [first, middle @ .., last] = &literals[..] else { return template == uri };
    let inside = uri.strip_prefix(first).and_then(|rest| rest.strip_suffix(last));
    inside
        .and_then(|inside| middle.iter().try_fold(inside, |rest, literal| Some(rest.split_once(literal)?.1)))
        .is_some()
}
