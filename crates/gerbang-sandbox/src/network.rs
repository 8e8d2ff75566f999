//! The only ways out: listeners on the sandbox's own loopback, which Gerbang serves from outside.

use std::net::{Ipv4Addr, SocketAddr};

use gerbang_core::config::SandboxSettings;
use gerbang_core::egress::Host;
use gerbang_net::egress::{Decision, Egress};
use tokio::net::TcpListener;
use tokio::task::JoinSet;

use crate::{Notes, Policy, Topic, Wording};

/// Not 127.0.0.1, so that a request for the machine's own loopback still goes to the proxy.
const GATEWAY: Ipv4Addr = Ipv4Addr::new(127, 0, 0, 77);
const PROXY_PORT: u16 = 3128;

/// The proxy's, then each credential's, then each forward's.
pub fn addresses(settings: &SandboxSettings) -> Vec<SocketAddr> {
    let forwards = settings.forwards().into_iter().map(|(port, _)| (Ipv4Addr::LOCALHOST, port).into());
    gateway_addresses().take(1 + settings.credentials.len()).chain(forwards).collect()
}

pub fn variables(settings: &SandboxSettings) -> Vec<(String, String)> {
    let (proxy, direct) = (format!("http://{GATEWAY}:{PROXY_PORT}"), GATEWAY.to_string());
    let cased = [("HTTP_PROXY", &proxy), ("HTTPS_PROXY", &proxy), ("NO_PROXY", &direct)].into_iter();
    let cased = cased.flat_map(|(name, value)| [(name.into(), value.clone()), (name.to_lowercase(), value.clone())]);
    let endpoints = settings.credentials.iter().zip(gateway_addresses().skip(1));
    let endpoints = endpoints.map(|(credential, address)| (credential.env.clone(), credential.local_url(address)));
    cased.chain([("NODE_USE_ENV_PROXY".into(), "1".into())]).chain(endpoints).collect()
}

/// The sandbox's `/etc/hosts`, by which a forward keeps its name.
pub fn hosts_file(settings: &SandboxSettings) -> String {
    let names = settings.forwards().into_iter().filter_map(|(_, to)| match to.host {
        Host::Name(name) => Some(name),
        Host::Address(_) => None,
    });
    let names = ["localhost".into(), "sandbox".into()].into_iter().chain(names);
    names.map(|name: String| format!("127.0.0.1 {name}\n")).collect()
}

pub fn serve(policy: &Policy, listeners: Vec<std::net::TcpListener>, notes: Notes) -> std::io::Result<JoinSet<()>> {
    let Policy { settings, egress, .. } = policy;
    let egress = Egress::new(egress, settings.network.clone(), &settings.credentials, move |it| report(&it, &notes));
    let mut listeners = listeners.into_iter();
    let mut next = || {
        let listener = listeners.next().ok_or_else(|| std::io::Error::other("a listener is missing"))?;
        listener.set_nonblocking(true)?;
        TcpListener::from_std(listener)
    };
    let mut tasks = JoinSet::new();
    tasks.spawn(egress.clone().serve_proxy(next()?));
    for credential in &settings.credentials {
        tasks.spawn(egress.clone().serve_credential(next()?, credential.clone()));
    }
    for (_, to) in settings.forwards() {
        tasks.spawn(egress.clone().serve_forwarder(next()?, to));
    }
    Ok(tasks)
}

fn gateway_addresses() -> impl Iterator<Item = SocketAddr> {
    (PROXY_PORT..u16::MAX).map(|port| (GATEWAY, port).into())
}

fn report(decision: &Decision, notes: &Notes) {
    match &decision.verdict {
        Err(denial) if !denial.entry.is_empty() => {
            let line = notes.wording.line("network", &denial.entry);
            notes.say(Topic::EgressDenied, format!("egress denied: {}. This would allow it: {line}", denial.reason));
        }
        // At a terminal, it would only interrupt the command's own output.
        Ok(()) if notes.wording == Wording::Flags => {}
        Ok(()) => notes.say(Topic::EgressAllowed, decision.to_string()),
        Err(_) => notes.say(Topic::EgressDenied, decision.to_string()),
    }
}
