//! Who is calling.

use std::sync::Arc;

use gerbang_core::json::{Json, Object};
use gerbang_core::names::Principal;
use gerbang_core::rpc::RpcError;

use crate::Peer;
use crate::protocol::{self, Era, LEGACY};

const LARGEST_HELLO: usize = 64 * 1024;

#[derive(Clone)]
pub struct Client {
    pub principal: Principal,
    pub hello: Arc<Hello>,
    /// Its connection or session. A modern client over HTTP has neither.
    pub peer: Option<Arc<Peer>>,
}

/// What a client says of itself. Servers hear the same from Gerbang, so that they act as they would directly.
#[derive(Debug)]
pub struct Hello {
    pub version: &'static str,
    pub capabilities: Object,
    pub info: Option<Json>,
}

impl Hello {
    pub(crate) fn new(version: &'static str, mut capabilities: Object, info: Option<Json>) -> Result<Self, RpcError> {
        if capabilities.size() + info.as_ref().map_or(0, |info| info.get().len()) > LARGEST_HELLO {
            return Err(RpcError::invalid_params("The client's capabilities and info are larger than 64 KiB"));
        }
        protocol::remove_tasks(&mut capabilities);
        Ok(Self { version, capabilities, info: info.filter(|info| info.get().starts_with('{')) })
    }

    /// A client that can be asked nothing.
    pub fn plain() -> Self {
        Self { version: LEGACY[0], capabilities: Object::new(), info: None }
    }

    /// Speaks for many clients at once. Roots are left out, since one client's would apply to all.
    pub fn of_many() -> Self {
        let nothing = Object::new();
        Self { capabilities: Object::new().with("sampling", &nothing).with("elicitation", &nothing), ..Self::plain() }
    }

    pub fn era(&self) -> Era {
        Era::of(self.version)
    }

    /// The capability that a server's request needs and that this client lacks.
    pub(crate) fn lacks(&self, method: &str) -> Option<&'static str> {
        let capability = match method {
            "sampling/createMessage" => "sampling",
            "elicitation/create" => "elicitation",
            "roots/list" => "roots",
            _ => return Some("experimental"),
        };
        (!self.capabilities.has(capability)).then_some(capability)
    }
}
