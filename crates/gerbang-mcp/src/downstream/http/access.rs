//! Who may use the HTTP endpoint, and as which principal.

use std::collections::HashMap;
use std::net::IpAddr;

use gerbang_core::config::Config;
use gerbang_core::digest::Digest;
use gerbang_core::names::Principal;
use http::header::{AUTHORIZATION, HOST, ORIGIN};
use http::uri::Authority;
use http::{HeaderMap, StatusCode, Uri};

pub struct Access {
    /// By the hash of their key, so that the time of a lookup tells nothing about the keys.
    principals: HashMap<Digest, Principal>,
    /// Everyone's principal while no keys are configured.
    anonymous: Principal,
    origins: Vec<String>,
}

impl Access {
    pub fn new(config: &Config, anonymous: Principal) -> Self {
        let keyed = config
            .principals
            .iter()
            .filter_map(|(name, principal)| Some((Digest::of([principal.key.as_ref()?]), name.clone())));
        let origins = config.serve.origins.iter().map(|origin| origin.trim().trim_end_matches('/').to_owned());
        Self { principals: keyed.collect(), anonymous, origins: origins.collect() }
    }

    pub fn needs_keys(&self) -> bool {
        !self.principals.is_empty()
    }

    pub(super) fn principal(&self, headers: &HeaderMap) -> Result<Principal, (StatusCode, &'static str)> {
        let text = |name| headers.get(name).map(|value| value.to_str().unwrap_or_default());
        if text(ORIGIN).is_some_and(|origin| !self.admits_origin(origin)) {
            return Err((StatusCode::FORBIDDEN, "This Origin is not allowed (serve.origins)"));
        }
        if !self.needs_keys() {
            // A web page can point its own name at 127.0.0.1, but cannot forge the Host header.
            return match text(HOST).and_then(|host| host.parse::<Authority>().ok()) {
                Some(host) if is_loopback(host.host()) => Ok(self.anonymous.clone()),
                _ => Err((
                    StatusCode::FORBIDDEN,
                    "Without principals' keys, the Host must be localhost or a loopback address",
                )),
            };
        }
        let bearer = text(AUTHORIZATION)
            .and_then(|value| value.split_once(' '))
            .filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"));
        let principal = bearer.and_then(|(_, key)| self.principals.get(&Digest::of([key.trim()])));
        principal.cloned().ok_or((StatusCode::UNAUTHORIZED, "Send a principal's key as `Authorization: Bearer <key>`"))
    }

    fn admits_origin(&self, origin: &str) -> bool {
        self.origins.iter().any(|allowed| allowed.eq_ignore_ascii_case(origin))
            || origin.parse::<Uri>().is_ok_and(|origin| origin.host().is_some_and(is_loopback))
    }
}

fn is_loopback(host: &str) -> bool {
    host.eq_ignore_ascii_case("localhost")
        || host.trim_matches(['[', ']']).parse::<IpAddr>().is_ok_and(|address| address.is_loopback())
}
