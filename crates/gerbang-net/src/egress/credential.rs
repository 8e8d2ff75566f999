//! A local endpoint that stands for one base URL, and puts the real credential in place of the program's.

use std::sync::Arc;

use gerbang_core::config::Credential;
use gerbang_core::egress::{Denial, Destination, is_credential_header, join, request_target};
use http::{HeaderMap, HeaderValue, Request, Response, header};
use hyper::body::Incoming;
use tokio::net::TcpListener;

use super::listen::{self, Protocol};
use super::meter::Metered;
use super::relay::{self, Body};
use super::{Egress, EgressError};

/// The first two echo the request, with the credential.
const REFUSED_METHODS: [&str; 3] = ["TRACE", "TRACK", "CONNECT"];
/// Servers let headers that start with these overrule the method, the path or the host.
const OVERRULING: [&str; 7] =
    ["forwarded", "x-forwarded-", "x-host", "x-http-method", "x-method-override", "x-original-", "x-rewrite-"];

pub(super) async fn serve(egress: Egress, listener: TcpListener, credential: Credential) {
    let credential = Arc::new(credential);
    egress.accept(listener, Protocol::Http, |stream| converse(egress.clone(), credential.clone(), stream)).await;
}

async fn converse(egress: Egress, credential: Arc<Credential>, stream: Metered) {
    stream.meter.leads_to(&credential.url);
    listen::answer_requests(stream, |request| forward(&egress, &credential, request)).await;
}

async fn forward(
    egress: &Egress,
    credential: &Credential,
    mut request: Request<Incoming>,
) -> Result<Response<Body>, EgressError> {
    let (path, origin) = (request.uri().path().to_owned(), credential.url.origin());
    let to = Destination { path: Some(path.clone()), ..credential.url.clone() };
    let refused = REFUSED_METHODS.iter().find(|method| method.eq_ignore_ascii_case(request.method().as_str()));
    let verdict = match (refused, credential.allowed.admit(&to)) {
        (Some(method), _) => Err(format!("{method} is never sent to {origin}, which has a credential")),
        (None, Ok(reach)) if path.starts_with('/') => Ok(reach),
        (None, _) => Err(format!("the path is outside the base URL of the credential for {origin}")),
    };
    let reach = verdict.map_err(|reason| egress.deny(&to, Denial::outright(reason)))?;
    let query = credential.clean_query(request.uri().query().unwrap_or_default());
    let target = if query.is_empty() { path } else { format!("{path}?{query}") };
    *request.uri_mut() = relay::uri(target.clone())?;
    swap_credentials(request.headers_mut(), credential);
    let mut response = egress.send(&to, Ok(reach), request).await?;
    // A session's cookie is as good as the credential.
    response.headers_mut().remove(header::SET_COOKIE);
    if let Some(local) = local_location(response.headers(), &(origin + &target), credential) {
        response.headers_mut().insert(header::LOCATION, local);
    }
    Ok(response)
}

fn swap_credentials(headers: &mut HeaderMap, credential: &Credential) {
    relay::strip_hop(headers);
    let is_dropped = |name: &str| {
        // Some servers read `_` as `-`.
        let name = name.replace('_', "-");
        is_credential_header(&name)
            || credential.headers.keys().any(|own| own.as_str().replace('_', "-") == name)
            || OVERRULING.iter().any(|start| name.starts_with(start))
            // Without it, no field is passed on after the body.
            || name == "trailer"
    };
    let dropped: Vec<_> = headers.keys().filter(|name| is_dropped(name.as_str())).cloned().collect();
    dropped.iter().for_each(|name| _ = headers.remove(name));
    headers.extend(credential.headers.clone());
}

/// No redirect is followed here. One within the base URL is made to lead back to this endpoint.
fn local_location(headers: &HeaderMap, asked: &str, credential: &Credential) -> Option<HeaderValue> {
    let url = join(asked, headers.get(header::LOCATION)?.to_str().ok()?);
    credential.allowed.admit(&Destination::of_url(&url).ok()?).ok()?;
    Some(request_target(&url)).filter(|target| !target.starts_with("//"))?.try_into().ok()
}
