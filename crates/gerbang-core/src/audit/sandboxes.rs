//! What each confined server can still reach.

use super::{Finding, Kind, Scene, Severity, some_of};
use crate::config::SandboxSettings;
use crate::names::ServerName;

pub(super) fn find(scene: &Scene<'_>) -> Vec<Finding> {
    let confined = scene.evidence.config.servers.iter().filter_map(|(name, it)| Some((name, it.sandbox.as_ref()?)));
    confined.flat_map(|(name, sandbox)| [Some(grants(name, sandbox)), open_network(name, sandbox)]).flatten().collect()
}

fn grants(name: &ServerName, SandboxSettings { read, write, network, credentials, .. }: &SandboxSettings) -> Finding {
    let hosts = network.0.iter().map(ToString::to_string).chain(credentials.iter().map(|it| it.url.origin()));
    let [read, write] = [read, write].map(|paths| some_of(paths.iter().map(|path| path.display())));
    let [read, write, hosts] =
        [read, write, some_of(hosts)].map(|list| if list.is_empty() { "none".into() } else { list });
    let text = format!("Server {name} is confined. Paths to read: {read}. To write: {write}. Hosts: {hosts}.");
    Finding::info(Kind::Attacker, "sandbox", text).on(name)
}

fn open_network(name: &ServerName, sandbox: &SandboxSettings) -> Option<Finding> {
    let entries: Vec<_> = sandbox.network.0.iter().map(ToString::to_string).collect();
    super::checks::admits_any_host(&entries.into()).then(|| {
        let text = format!("The sandbox of server {name} admits any public host, so all that it reads can leave.");
        Finding::new(Kind::OpenNetwork, Severity::Medium, text).on(name).fix("List the hosts that it needs.")
    })
}
