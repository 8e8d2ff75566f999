//! Posts JSON to an API, within a time, a size and a number of attempts.

use std::net::IpAddr;
use std::time::Duration;

use bytes::Bytes;
use gerbang_core::text::{clip, visible};
use gerbang_core::time::spell;
use gerbang_net::{HttpClient, NetError, read_body};
use http::{HeaderMap, HeaderValue, Method, Uri, header};
use serde_json::Value;
use tokio::time::{sleep, timeout};

use crate::{Access, Chat, Limits, ModelError, Reply, Setting};

const FIRST_PAUSE: Duration = Duration::from_millis(500);
const LONGEST_PAUSE: Duration = Duration::from_secs(60);

/// All that differs between the APIs.
pub(crate) struct Dialect {
    pub key_variable: &'static str,
    pub url_variable: &'static str,
    pub base_url: &'static str,
    pub path: &'static str,
    /// Its name, and what stands before the key.
    pub key_header: (&'static str, &'static str),
    pub headers: &'static [(&'static str, &'static str)],
    pub request: fn(model: &str, output_tokens: u32, &Chat) -> Value,
    /// The field of a request that asks for JSON of this schema.
    pub format: fn(&Value) -> (&'static str, Value),
    pub reply: fn(&Value) -> Option<Reply>,
}

pub(crate) struct Endpoint {
    pub dialect: &'static Dialect,
    pub url_name: &'static str,
    key_name: &'static str,
    client: HttpClient,
    headers: HeaderMap,
    key: Option<String>,
}

enum Failure {
    /// Another attempt may do better, after the pause that the API asked for.
    Passing(String, Option<Duration>),
    Lasting(String),
}

impl Endpoint {
    /// A server that the user names, such as one on their own machine, may need no key.
    pub fn new(dialect: &'static Dialect, access: Access) -> Result<Self, ModelError> {
        let Access { key: Setting { name: key_name, value: key }, url: Setting { name: url_name, value: base } } =
            access;
        let (key_header, scheme) = dialect.key_header;
        let wrong = |message| Err(ModelError::Setup(message));
        if key.is_none() && base.is_none() {
            return wrong(format!("{key_name} is not set. Set it, or name a server that needs no key in {url_name}"));
        }
        let url = format!("{}{}", base.as_deref().unwrap_or(dialect.base_url).trim_end_matches('/'), dialect.path);
        let Some(url) = url.parse().ok().filter(is_plain_url) else {
            return wrong(format!("{url_name} must be a URL like {}, with no user name or query", dialect.base_url));
        };
        let fixed = dialect.headers.iter().chain(&[("content-type", "application/json")]);
        let mut headers = HeaderMap::new();
        fixed.for_each(|(name, value)| _ = headers.insert(*name, HeaderValue::from_static(value)));
        if let Some(key) = &key {
            if url.scheme_str() == Some("http") && !is_loopback(&url) {
                return wrong(format!(
                    "{key_name} would cross the network unencrypted. Use https in {url_name}, or unset the key"
                ));
            }
            let Ok(mut value) = HeaderValue::from_str(&format!("{scheme}{key}")) else {
                return wrong(format!("{key_name} holds a line break or another character that HTTP forbids"));
            };
            value.set_sensitive(true);
            headers.insert(key_header, value);
        }
        let client = HttpClient::new(url).map_err(|error| ModelError::Setup(error.to_string()))?;
        Ok(Self { dialect, url_name, key_name, client, headers, key })
    }

    /// A repeated request can cost money, but has no other effect.
    pub async fn post(&self, request: &Value, limits: Limits) -> Result<Value, ModelError> {
        let body = Bytes::from(request.to_string());
        if body.len() > limits.bytes {
            return Err(ModelError::Failed(format!("was not asked: the request is over {} bytes", limits.bytes)));
        }
        let (mut attempts, mut pause) = (1, FIRST_PAUSE);
        loop {
            let too_slow = |_| Err(Failure::Passing(format!("did not answer within {}", spell(limits.timeout)), None));
            match timeout(limits.timeout, self.attempt(body.clone(), limits.bytes)).await.unwrap_or_else(too_slow) {
                Ok(response) => return Ok(response),
                Err(Failure::Passing(_, asked)) if attempts < limits.attempts => {
                    sleep(asked.unwrap_or(pause).min(LONGEST_PAUSE)).await;
                    (attempts, pause) = (attempts + 1, pause.saturating_mul(4));
                }
                Err(Failure::Passing(cause, _) | Failure::Lasting(cause)) => {
                    let tried = if attempts > 1 { format!(" (tried {attempts} times)") } else { String::new() };
                    return Err(ModelError::Failed(cause + &tried));
                }
            }
        }
    }

    async fn attempt(&self, body: Bytes, most: usize) -> Result<Value, Failure> {
        let broken = |error: NetError| Failure::Passing(format!("failed: {error}"), None);
        let (head, body) =
            self.client.send(Method::POST, || self.headers.clone(), body).await.map_err(broken)?.into_parts();
        let body = read_body(body, most).await.map_err(broken)?;
        let body = body.ok_or_else(|| Failure::Lasting(format!("answered with over {most} bytes")))?;
        let response: Value = serde_json::from_slice(&body).unwrap_or_default();
        let status = head.status;
        if status.is_success() {
            return Ok(response);
        }
        let words = response["error"]["message"].as_str().or(response["error"].as_str()).unwrap_or("no message");
        // An API may quote the key that it refuses, also in part.
        let cause = match (status.as_u16(), &self.key) {
            (401, _) => format!("answered {status}. Check {}", self.key_name),
            (_, key) => {
                let words = key.as_ref().map_or(words.into(), |key| words.replace(key, gerbang_core::redact::MARKER));
                format!("answered {status}: {}", visible(&clip(&words, 500)))
            }
        };
        let seconds = head.headers.get(header::RETRY_AFTER).and_then(|value| value.to_str().ok()?.parse().ok());
        Err(match status.as_u16() {
            408 | 409 | 429 | 500.. => Failure::Passing(cause, seconds.map(Duration::from_secs)),
            _ => Failure::Lasting(cause),
        })
    }
}

fn is_plain_url(url: &Uri) -> bool {
    matches!(url.scheme_str(), Some("http" | "https"))
        && url.authority().is_some_and(|authority| !authority.as_str().contains('@'))
        && url.query().is_none()
}

fn is_loopback(url: &Uri) -> bool {
    let host = url.host().unwrap_or_default().trim_matches(['[', ']']);
    host.eq_ignore_ascii_case("localhost") || host.parse().is_ok_and(|address: IpAddr| address.is_loopback())
}
