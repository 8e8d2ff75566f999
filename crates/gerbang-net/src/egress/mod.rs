//! Guarded egress: a client, a proxy, a forwarder and a credential endpoint, all on one dialler.

mod client;
mod credential;
mod dial;
mod hello;
mod listen;
mod meter;
mod proxy;
mod relay;
#[cfg(test)]
mod tests;
mod tunnel;

use std::fmt;
use std::sync::{Arc, OnceLock};

pub use client::{Caps, Fetched};
pub use dial::Network;
use gerbang_core::config::{Credential, EgressSettings};
use gerbang_core::egress::{AllowList, Denial, Destination, Reach};
use tokio::net::TcpListener;
use tokio::sync::Semaphore;

use crate::NetError;

/// The way out for one sandbox or one client. Its clones share one cap on connections.
///
/// Each `serve_` future runs until it is dropped, which also ends its connections.
#[derive(Clone)]
pub struct Egress {
    shared: Arc<Shared>,
    network: Arc<dyn Network>,
}

struct Shared {
    settings: EgressSettings,
    allowed: AllowList,
    credentials: Vec<Credential>,
    report: Box<dyn Fn(Decision) + Send + Sync>,
    slots: Arc<Semaphore>,
    /// Root certificates are loaded when the first request needs them.
    tls: OnceLock<Result<Arc<rustls::ClientConfig>, String>>,
}

/// One for each connection or request that was asked for, and one more if it is cut.
#[derive(Clone, Debug, PartialEq)]
pub struct Decision {
    /// The listener's own address, for a connection that had named nothing yet.
    pub to: Destination,
    pub verdict: Result<(), Denial>,
}

#[derive(Debug, thiserror::Error)]
pub enum EgressError {
    #[error("{}", .0.reason)]
    Denied(Denial),
    /// It cannot be read, so nothing was decided.
    #[error("{0}")]
    Malformed(String),
    #[error(transparent)]
    Net(#[from] NetError),
}

impl Egress {
    /// The hosts of `credentials` can be reached through their endpoints alone, whatever `allowed` says.
    /// `report` must not block.
    pub fn new(
        settings: &EgressSettings,
        allowed: AllowList,
        credentials: &[Credential],
        report: impl Fn(Decision) + Send + Sync + 'static,
    ) -> Self {
        let shared = Shared {
            settings: settings.clone(),
            allowed,
            credentials: credentials.to_vec(),
            report: Box::new(report),
            slots: Arc::new(Semaphore::new(settings.connections)),
            tls: OnceLock::new(),
        };
        Self { shared: Arc::new(shared), network: Arc::new(dial::System) }
    }

    /// With another resolver and other sockets than the system's.
    pub fn on(self, network: Arc<dyn Network>) -> Self {
        Self { network, ..self }
    }

    /// For `HTTP_PROXY` and `HTTPS_PROXY`. The other listeners must be in the program's `NO_PROXY`.
    pub async fn serve_proxy(self, listener: TcpListener) {
        proxy::serve(self, listener).await;
    }

    /// `credential` is one of those given to [`Egress::new`]. The program gets [`Credential::local_url`].
    pub async fn serve_credential(self, listener: TcpListener, credential: Credential) {
        credential::serve(self, listener, credential).await;
    }

    /// Joins each connection to `to`, which the allow-list must admit, as from [`Destination::of_tunnel`].
    pub async fn serve_forwarder(self, listener: TcpListener, to: Destination) {
        tunnel::serve(self, listener, to).await;
    }

    /// Judges a destination by its name, for every way out but a credential's endpoint.
    fn admit(&self, to: &Destination) -> Result<Reach, Denial> {
        let Shared { allowed, credentials, .. } = &*self.shared;
        credentials.iter().try_for_each(|credential| credential.keep_out(to, allowed))?;
        allowed.admit(to)
    }

    /// Reports a denial that the dialler has no part in.
    fn deny(&self, to: &Destination, denial: Denial) -> EgressError {
        (self.shared.report)(Decision { to: to.clone(), verdict: Err(denial.clone()) });
        EgressError::Denied(denial)
    }
}

/// A line for the log. It leaves the path out, which may hold a secret.
impl fmt::Display for Decision {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.verdict {
            Ok(()) => write!(f, "egress allowed: {}", self.to.origin()),
            Err(Denial { reason, entry }) if entry.is_empty() => write!(f, "egress denied: {reason}"),
            Err(Denial { reason, entry }) => write!(f, "egress denied: {reason}. The entry \"{entry}\" would allow it"),
        }
    }
}
