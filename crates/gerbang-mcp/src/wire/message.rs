//! JSON-RPC messages.

use gerbang_core::json::{self, Json, Object, RawValue};
use gerbang_core::rpc::{PARSE_ERROR, RpcError};
use serde::{Deserialize, Deserializer, Serialize};

use crate::Reply;

const LONGEST_ID: usize = 1024;

#[derive(Debug)]
pub enum Message {
    Request {
        id: Json,
        method: String,
        params: Object,
    },
    Notification {
        method: String,
        params: Object,
    },
    /// The reply is `None` if the response has neither a result object nor an error.
    Response {
        id: Json,
        reply: Option<Reply>,
    },
}

/// What is not a message, and the id to say so under.
#[derive(Debug)]
pub struct Invalid {
    pub id: Json,
    pub error: RpcError,
}

#[derive(Deserialize)]
struct Envelope<'a> {
    #[serde(borrow)]
    jsonrpc: Option<&'a RawValue>,
    #[serde(borrow, default, deserialize_with = "even_if_null")]
    id: Option<&'a RawValue>,
    #[serde(borrow)]
    method: Option<&'a RawValue>,
    #[serde(borrow)]
    params: Option<&'a RawValue>,
    #[serde(borrow, default, deserialize_with = "even_if_null")]
    result: Option<&'a RawValue>,
    #[serde(borrow)]
    error: Option<&'a RawValue>,
}

fn even_if_null<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<&'de RawValue>, D::Error> {
    Deserialize::deserialize(deserializer).map(Some)
}

impl Invalid {
    pub fn without_id(error: RpcError) -> Self {
        Self { id: Json::default(), error }
    }

    pub fn encode(self) -> Vec<u8> {
        response(&self.id, &Err(self.error))
    }
}

/// The members of a batch, or `None` if `bytes` is not one.
pub fn batch(bytes: &[u8]) -> Option<Vec<&RawValue>> {
    bytes.trim_ascii_start().starts_with(b"[").then(|| serde_json::from_slice(bytes).ok())?
}

pub fn parse(bytes: &[u8]) -> Result<Message, Invalid> {
    let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes).trim_ascii();
    let envelope = serde_json::from_slice::<Envelope<'_>>(bytes).map_err(|error| {
        Invalid::without_id(match error.is_data() {
            true => RpcError::invalid_request(format!("Not a JSON-RPC message: {error}")),
            false => RpcError::new(PARSE_ERROR, format!("Parse error: {error}")),
        })
    })?;
    let is_id = |id: &&RawValue| {
        id.get().len() <= LONGEST_ID && id.get().starts_with(|c: char| matches!(c, '"' | '-' | '0'..='9'))
    };
    let id = envelope.id.filter(is_id).map(RawValue::to_owned);
    let invalid = |error| Invalid { id: id.clone().unwrap_or_default(), error };
    // Serde would also read a struct from an array.
    if !bytes.starts_with(b"{") || envelope.jsonrpc.is_none_or(|version| version.get() != "\"2.0\"") {
        return Err(invalid(RpcError::invalid_request("A message is an object with \"jsonrpc\": \"2.0\"")));
    }
    let Some(method) = envelope.method else {
        let reply = match (envelope.error, envelope.result) {
            (Some(error), _) => serde_json::from_str(error.get()).ok().map(Err),
            (None, Some(result)) => Object::parse(result).ok().map(Ok),
            (None, None) => return Err(invalid(RpcError::invalid_request("A request needs a `method`"))),
        };
        return Ok(Message::Response { id: id.unwrap_or_default(), reply });
    };
    let method = serde_json::from_str(method.get())
        .map_err(|_| invalid(RpcError::invalid_request("`method` must be a string")))?;
    let params = envelope.params.map(Object::parse).transpose();
    let params = params
        .map_err(|error| invalid(RpcError::invalid_params(format!("Invalid params: {error}"))))?
        .unwrap_or_default();
    match (id, envelope.id) {
        (Some(id), _) => Ok(Message::Request { id, method, params }),
        (None, None) => Ok(Message::Notification { method, params }),
        (None, Some(_)) => {
            Err(Invalid::without_id(RpcError::invalid_request("`id` must be a number or a short string")))
        }
    }
}

/// An id that Gerbang gave out. Some peers send it back as a string.
pub fn own_id(id: &RawValue) -> Option<u64> {
    id.get().trim_matches('"').parse().ok()
}

#[derive(Default, Serialize)]
struct Outgoing<'a> {
    jsonrpc: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    id: Option<&'a RawValue>,
    #[serde(skip_serializing_if = "Option::is_none")]
    method: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    params: Option<&'a Object>,
    #[serde(skip_serializing_if = "Option::is_none")]
    result: Option<&'a Object>,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<&'a RpcError>,
}

pub fn request(id: u64, method: &str, params: &Object) -> Vec<u8> {
    encode(Outgoing { id: Some(&json::encode(&id)), method: Some(method), params: Some(params), ..Outgoing::default() })
}

pub fn notification(method: &str, params: &Object) -> Vec<u8> {
    encode(Outgoing { method: Some(method), params: (!params.is_empty()).then_some(params), ..Outgoing::default() })
}

pub fn response(id: &RawValue, reply: &Reply) -> Vec<u8> {
    encode(Outgoing { id: Some(id), result: reply.as_ref().ok(), error: reply.as_ref().err(), ..Outgoing::default() })
}

/// The message as one line, without its line break.
fn encode(message: Outgoing<'_>) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(message.params.or(message.result).map_or(0, Object::size) + 128);
    _ = serde_json::to_writer(&mut bytes, &Outgoing { jsonrpc: "2.0", ..message });
    // JSON that was passed through may be pretty-printed. A bare line break in it is always just whitespace.
    let mut from = 0;
    while let Some(offset) = memchr::memchr2(b'\n', b'\r', &bytes[from..]) {
        from += offset;
        bytes[from] = b' ';
    }
    bytes
}
