//! The HTTP proxy of a sandboxed program: CONNECT, and requests with an absolute URL.

use gerbang_core::egress::{Destination, request_target};
use http::{Method, Request, Response};
use hyper::body::Incoming;
use hyper::upgrade::OnUpgrade;
use hyper_util::rt::TokioIo;
use parking_lot::Mutex;
use tokio::net::TcpListener;

use super::dial::Stream;
use super::listen::{self, Protocol};
use super::meter::{Meter, Metered};
use super::relay::{self, Body};
use super::{Egress, EgressError, tunnel};

struct Session {
    egress: Egress,
    meter: Meter,
    /// Both ends of a tunnel that was granted. It starts once the answer has been written.
    tunnel: Mutex<Option<(OnUpgrade, Stream)>>,
}

pub(super) async fn serve(egress: Egress, listener: TcpListener) {
    egress.accept(listener, Protocol::Http, |stream| converse(egress.clone(), stream)).await;
}

async fn converse(egress: Egress, stream: Metered) {
    let session = Session { egress, meter: stream.meter.clone(), tunnel: Mutex::default() };
    listen::answer_requests(stream, |request| session.answer(request)).await;
    if let Some((upgrade, server)) = session.tunnel.into_inner()
        && let Ok(program) = upgrade.await
    {
        tunnel::join_checked(&session.egress, &session.meter.to(), TokioIo::new(program), server).await;
    }
}

impl Session {
    async fn answer(&self, mut request: Request<Incoming>) -> Result<Response<Body>, EgressError> {
        let (target, is_tunnel) = (request.uri().to_string(), request.method() == Method::CONNECT);
        let to = if is_tunnel { Destination::of_tunnel(&target) } else { Destination::of_url(&target) };
        let to = to.map_err(|fault| EgressError::Malformed(format!("this is a proxy, and the target {fault}")))?;
        self.meter.leads_to(&to);
        let verdict = self.egress.admit(&to);
        if is_tunnel {
            let server = self.egress.dial(&to, verdict).await?;
            *self.tunnel.lock() = Some((hyper::upgrade::on(request), server));
            return Ok(listen::text(String::new()));
        }
        *request.uri_mut() = relay::uri(request_target(&target))?;
        relay::strip_hop(request.headers_mut());
        self.egress.send(&to, verdict, request).await
    }
}
