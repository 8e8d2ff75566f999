//! Guarded egress: a client, a proxy, a forwarder and a credential endpoint, all on one dialler.

use std::fmt;
use std::sync::Arc;

use gerbang_core::config::{Credential, EgressSettings};
use gerbang_core::egress::{AllowList, Denial, Destination};
use tokio::net::TcpListener;

/// The way out for one sandbox or one client. Its clones share one cap on connections.
///
/// Each `serve_` future runs until it is dropped, which also ends its connections.
#[derive(Clone)]
pub struct Egress(Arc<Shared>);

/// One for each connection or request that was asked for, and one more if a cap cuts it.
#[derive(Clone, Debug, PartialEq)]
pub struct Decision {
    pub to: Destination,
    pub verdict: Result<(), Denial>,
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
        Self(Arc::new(Shared::new(settings, allowed, credentials, report)))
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
