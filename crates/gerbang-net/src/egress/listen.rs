//! Takes a program's connections within the caps, and speaks HTTP on them.

use std::convert::Infallible;
use std::net::SocketAddr;
use std::time::Duration;

use bytes::Bytes;
use gerbang_core::egress::{Denial, Destination, Host, Scheme};
use http::{HeaderValue, Request, Response, StatusCode, header};
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper::server::conn::http1::Builder;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::io::AsyncWriteExt;
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

use super::meter::Metered;
use super::relay::Body;
use super::{Egress, EgressError};

const LARGEST_HEAD: usize = 64 * 1024;
const HEAD_TIMEOUT: Duration = Duration::from_secs(30);
/// The wait after a failed `accept`, and for a refused program to read why.
const MOMENT: Duration = Duration::from_millis(50);

/// What a listener's clients speak.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Protocol {
    Http,
    Unknown,
}

impl Egress {
    pub(super) async fn accept<F>(&self, listener: TcpListener, protocol: Protocol, serve: impl Fn(Metered) -> F)
    where
        F: Future<Output = ()> + Send + 'static,
    {
        let own = listener.local_addr().unwrap_or(SocketAddr::from(([127, 0, 0, 1], 0)));
        let own = Destination { scheme: Scheme::Tcp, host: Host::Address(own.ip()), port: own.port(), path: None };
        let mut connections = JoinSet::new();
        loop {
            let accepted = tokio::select! {
                accepted = listener.accept() => accepted,
                Some(_) = connections.join_next() => continue,
            };
            let Ok((stream, _)) = accepted else {
                sleep(MOMENT).await;
                continue;
            };
            let Ok(slot) = self.shared.slots.clone().try_acquire_owned() else {
                self.turn_away(stream, protocol, &own).await;
                continue;
            };
            _ = stream.set_nodelay(true);
            let stream = Metered::new(stream, own.clone(), &self.shared.settings);
            let (egress, meter, work) = (self.clone(), stream.meter.clone(), serve(stream));
            connections.spawn(async move {
                if let Err(cap) = meter.watch(&egress.shared.settings, work).await {
                    let to = meter.to();
                    egress.deny(&to, Denial::outright(format!("a connection to {} {cap}", to.origin())));
                }
                drop(slot);
            });
        }
    }

    async fn turn_away(&self, mut stream: TcpStream, protocol: Protocol, own: &Destination) {
        let reason = format!("{} connections are open already (egress.connections)", self.shared.settings.connections);
        let answer = format!("HTTP/1.1 503 Service Unavailable\r\nconnection: close\r\n\r\ngerbang: {reason}\n");
        self.deny(own, Denial::outright(reason));
        let explain = async {
            stream.write_all(answer.as_bytes()).await?;
            stream.shutdown().await?;
            // To close with its request unread would reset the connection, and lose the answer.
            tokio::io::copy(&mut stream, &mut tokio::io::sink()).await
        };
        if protocol == Protocol::Http {
            _ = timeout(MOMENT, explain).await;
        }
    }
}

/// Answers requests until the connection ends or becomes a tunnel.
pub(super) async fn answer_requests<F>(stream: Metered, answer: impl Fn(Request<Incoming>) -> F)
where
    F: Future<Output = Result<Response<Body>, EgressError>>,
{
    let service = service_fn(|request| {
        let answer = answer(request);
        async { Ok::<_, Infallible>(answer.await.unwrap_or_else(|error| refusal(&error))) }
    });
    let mut server = Builder::new();
    server.max_header_size(LARGEST_HEAD).timer(TokioTimer::new()).header_read_timeout(HEAD_TIMEOUT);
    _ = server.serve_connection(TokioIo::new(stream), service).with_upgrades().await;
}

pub(super) fn text(text: String) -> Response<Body> {
    Response::new(Full::new(Bytes::from(text)).map_err(|never| match never {}).boxed())
}

fn refusal(error: &EgressError) -> Response<Body> {
    let mut response = text(format!("gerbang: {error}\n"));
    *response.status_mut() = match error {
        EgressError::Denied(_) => StatusCode::FORBIDDEN,
        EgressError::Malformed(_) => StatusCode::BAD_REQUEST,
        EgressError::Net(_) => StatusCode::BAD_GATEWAY,
    };
    response.headers_mut().insert(header::CONTENT_TYPE, HeaderValue::from_static("text/plain; charset=utf-8"));
    // Of a refused CONNECT, most clients show the status line alone.
    if let Ok(phrase) = hyper::ext::ReasonPhrase::try_from(format!("gerbang: {error}")) {
        response.extensions_mut().insert(phrase);
    }
    response
}
