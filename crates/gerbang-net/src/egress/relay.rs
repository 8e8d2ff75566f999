//! Sends one HTTP request on a connection of its own, and streams the answer back.

use std::error::Error;

use bytes::Bytes;
use gerbang_core::egress::{Denial, Destination, Host, Reach, Scheme};
use http::{HeaderMap, HeaderValue, Request, Response, Uri, Version, header};
use http_body_util::BodyExt;
use http_body_util::combinators::BoxBody;
use hyper::body::Incoming;
use hyper_util::rt::TokioIo;
use rustls::pki_types::ServerName;
use tokio::time::timeout;
use tokio_rustls::TlsConnector;
use tokio_util::task::AbortOnDropHandle;

use super::dial::{Stream, unreachable};
use super::{Egress, EgressError};
use crate::{CONNECT_TIMEOUT, NetError, root_cause, tls};

pub(super) type Body = BoxBody<Bytes, hyper::Error>;

pub(super) trait Sendable: hyper::body::Body<Data = Bytes, Error: Error + Send + Sync> + Send + 'static {}

const HOP_BY_HOP: &str =
    "connection keep-alive proxy-authenticate proxy-authorization proxy-connection te transfer-encoding upgrade";

impl Egress {
    /// The request's URI is its path and query. Its `Host` becomes the one that was judged.
    pub(super) async fn send(
        &self,
        to: &Destination,
        verdict: Result<Reach, Denial>,
        mut request: Request<impl Sendable>,
    ) -> Result<Response<Body>, EgressError> {
        let host =
            if to.scheme.port() == Some(to.port) { to.host.to_string() } else { format!("{}:{}", to.host, to.port) };
        let host = HeaderValue::try_from(host).map_err(|error| unreachable(to, error))?;
        request.headers_mut().insert(header::HOST, host);
        *request.version_mut() = Version::HTTP_11;
        let mut stream = self.dial(to, verdict).await?;
        if to.scheme == Scheme::Https {
            stream = self.secure(to, stream).await.map_err(|cause| unreachable(to, cause))?;
        }
        let (mut response, driver) = exchange(stream, request).await?;
        strip_hop(response.headers_mut());
        // In chunks, a body that was cut cannot pass for a whole one.
        *response.version_mut() = Version::HTTP_11;
        // The connection lives exactly as long as the body.
        Ok(response.map(|body| {
            BoxBody::new(body.map_err(move |error| {
                let _kept = &driver;
                error
            }))
        }))
    }

    async fn secure(&self, to: &Destination, stream: Stream) -> Result<Stream, String> {
        let config = self.shared.tls.get_or_init(|| tls::config(Scheme::Https).map(Into::into)).clone()?;
        let name = match &to.host {
            Host::Name(name) => ServerName::try_from(name.clone()).map_err(|error| error.to_string())?,
            Host::Address(address) => ServerName::from(*address),
        };
        match timeout(CONNECT_TIMEOUT, TlsConnector::from(config).connect(name, stream)).await {
            Ok(Ok(stream)) => Ok(Box::new(stream)),
            Ok(Err(error)) => Err(tls::explain(&error).unwrap_or_else(|| root_cause(&error))),
            Err(_) => Err("it does not finish the TLS handshake".into()),
        }
    }
}

/// The answer's head, and the task that carries its body.
pub(super) async fn exchange(
    stream: Stream,
    request: Request<impl Sendable>,
) -> Result<(Response<Incoming>, AbortOnDropHandle<()>), NetError> {
    let broken = |error: hyper::Error| NetError::Broken(root_cause(&error));
    let (mut sender, connection) = hyper::client::conn::http1::handshake(TokioIo::new(stream)).await.map_err(broken)?;
    let driver = AbortOnDropHandle::new(tokio::spawn(async { _ = connection.with_upgrades().await }));
    Ok((sender.send_request(request).await.map_err(broken)?, driver))
}

pub(super) fn uri(target: String) -> Result<Uri, EgressError> {
    target.try_into().map_err(|error| EgressError::Malformed(format!("the path cannot be sent: {error}")))
}

/// Takes out the headers that are meant for one connection only.
pub(super) fn strip_hop(headers: &mut HeaderMap) {
    // The body is framed anew, so a length that was overruled must not come into force.
    if headers.contains_key(header::TRANSFER_ENCODING) {
        headers.remove(header::CONTENT_LENGTH);
    }
    let listed = headers.get_all(header::CONNECTION).iter().filter_map(|value| value.to_str().ok());
    let listed: Vec<_> = listed.flat_map(|names| names.split(',')).map(|name| name.trim().to_owned()).collect();
    listed.iter().map(String::as_str).chain(HOP_BY_HOP.split(' ')).for_each(|name| _ = headers.remove(name));
}

impl<T: hyper::body::Body<Data = Bytes, Error: Error + Send + Sync> + Send + 'static> Sendable for T {}
