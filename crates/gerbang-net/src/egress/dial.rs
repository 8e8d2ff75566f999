//! The one dialler. It looks a name up once, checks every address, and connects to one that it checked.

use std::io;
use std::net::{IpAddr, SocketAddr};
use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use gerbang_core::egress::{Denial, Destination, Host, Reach};
use gerbang_core::text::clip;
use http::{Request, StatusCode, header};
use http_body_util::Empty;
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio::time::timeout;

use super::{Decision, Egress, EgressError, relay};
use crate::{CONNECT_TIMEOUT, NetError, root_cause};

/// How long an address is tried while another is waiting.
const TURN: Duration = Duration::from_secs(3);

#[async_trait]
pub trait Network: Send + Sync {
    async fn resolve(&self, name: &str) -> io::Result<Vec<IpAddr>>;
    async fn connect(&self, address: SocketAddr) -> io::Result<TcpStream>;
}

pub(super) struct System;

pub(super) trait Duplex: AsyncRead + AsyncWrite + Send + Unpin {}
pub(super) type Stream = Box<dyn Duplex>;

/// Reports when it is dropped, since a look-up has left the machine even if its caller hangs up.
struct Pending<'a>(&'a Egress, Decision);

impl Egress {
    /// Connects if the `verdict` on the name and then each of its addresses allow it. Reports one decision.
    pub(super) async fn dial(&self, to: &Destination, verdict: Result<Reach, Denial>) -> Result<Stream, EgressError> {
        let reach = verdict.map_err(|denial| self.deny(to, denial))?;
        let mut pending = Pending(self, Decision { to: to.clone(), verdict: Ok(()) });
        let connect = async {
            match &self.shared.settings.proxy {
                Some(proxy) => self.through(proxy, to).await,
                None => self.directly(to, reach).await,
            }
        };
        let stream = timeout(CONNECT_TIMEOUT, connect).await.unwrap_or_else(|_| Err(unreachable(to, "no answer")));
        if let Err(EgressError::Denied(denial)) = &stream {
            pending.1.verdict = Err(denial.clone());
        }
        stream
    }

    async fn directly(&self, to: &Destination, reach: Reach) -> Result<Stream, EgressError> {
        let addresses = match &to.host {
            Host::Address(address) => vec![*address],
            Host::Name(name) => self.network.resolve(name).await.map_err(|error| unreachable(to, error))?,
        };
        addresses.iter().try_for_each(|address| reach.admit(to, *address)).map_err(EgressError::Denied)?;
        let mut failure = io::Error::other("it has no address");
        for (index, address) in addresses.iter().enumerate() {
            let patience = if index + 1 < addresses.len() { TURN } else { CONNECT_TIMEOUT };
            match timeout(patience, self.network.connect(SocketAddr::new(*address, to.port))).await {
                Ok(Ok(stream)) => return Ok(Box::new(stream)),
                Ok(Err(error)) => failure = error,
                Err(elapsed) => failure = elapsed.into(),
            }
        }
        Err(unreachable(to, failure))
    }

    /// The operator's proxy gets the name, so it is the one to look it up and to check its addresses.
    async fn through(&self, proxy: &Destination, to: &Destination) -> Result<Stream, EgressError> {
        let failed = |cause: String| unreachable(to, format_args!("egress.proxy failed ({cause})"));
        let stream = self.directly(proxy, Reach::Any).await.map_err(|error| failed(error.to_string()))?;
        let authority = format!("{}:{}", to.host, to.port);
        let request = Request::connect(&authority).header(header::HOST, &authority).body(Empty::<Bytes>::new());
        let request = request.map_err(|error| failed(error.to_string()))?;
        let (answer, _driver) = relay::exchange(stream, request).await.map_err(|error| failed(error.to_string()))?;
        let why = answer.headers().get("x-smokescreen-error").and_then(|why| why.to_str().ok());
        let why = why.map(|why| format!(": {}", clip(why, 200))).unwrap_or_default();
        match answer.status() {
            status if status.is_success() => {
                let tunnel = hyper::upgrade::on(answer).await.map_err(|error| failed(root_cause(&error)))?;
                Ok(Box::new(TokioIo::new(tunnel)))
            }
            status @ (StatusCode::FORBIDDEN | StatusCode::PROXY_AUTHENTICATION_REQUIRED) => {
                Err(EgressError::Denied(Denial::outright(format!("egress.proxy refused {authority} ({status}{why})"))))
            }
            status => Err(failed(format!("{status}{why}"))),
        }
    }
}

pub(super) fn unreachable(to: &Destination, cause: impl std::fmt::Display) -> EgressError {
    NetError::Unreachable(format!("{}: {cause}", to.origin())).into()
}

#[async_trait]
impl Network for System {
    async fn resolve(&self, name: &str) -> io::Result<Vec<IpAddr>> {
        Ok(tokio::net::lookup_host((name, 0)).await?.map(|address| address.ip()).collect())
    }

    async fn connect(&self, address: SocketAddr) -> io::Result<TcpStream> {
        let stream = TcpStream::connect(address).await?;
        stream.set_nodelay(true)?;
        Ok(stream)
    }
}

impl<T: AsyncRead + AsyncWrite + Send + Unpin> Duplex for T {}

impl Drop for Pending<'_> {
    fn drop(&mut self) {
        (self.0.shared.report)(self.1.clone());
    }
}
