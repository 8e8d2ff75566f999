//! Finds a server's era and what it offers.
//!
//! The client's own era is tried first. A server that speaks both then acts as it would directly, and nothing
//! has to be bridged.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use gerbang_core::json::Object;
use gerbang_core::text::clip;
use tokio::time::timeout;

use super::connection::{Connection, Failure, Request};
use crate::Description;
use crate::protocol::{self, Era, LEGACY, MODERN, SERVER_INFO_KEY};

/// Some legacy servers never answer a method that they do not know.
const PROBE_PATIENCE: Duration = Duration::from_secs(2);

type Agreement = (String, Description);

pub(super) async fn perform(connection: &Arc<Connection>, first_try: Era) -> Result<(), String> {
    let (version, description) = match first_try {
        Era::Legacy => match initialize(connection).await {
            Err(cause) if !connection.is_closed() => {
                timeout(PROBE_PATIENCE, discover(connection)).await.ok().flatten().ok_or(cause)?
            }
            agreed => agreed?,
        },
        Era::Modern => probe(connection).await?,
    };
    _ = connection.agreed.set((version, Arc::new(description)));
    if connection.era() == Era::Legacy {
        connection.notify("notifications/initialized", &Object::new()).await;
    }
    Ok(())
}

/// A slow server may still answer the probe after `initialize` was sent, and then refuses `initialize`.
async fn probe(connection: &Arc<Connection>) -> Result<Agreement, String> {
    let mut modern = pin!(discover(connection));
    match timeout(PROBE_PATIENCE, &mut modern).await {
        Ok(Some(agreed)) => Ok(agreed),
        Ok(None) => initialize(connection).await,
        Err(_) => tokio::select! {
            biased;
            Some(agreed) = modern => Ok(agreed),
            legacy = initialize(connection) => match legacy {
                Err(cause) => timeout(PROBE_PATIENCE, discover(connection)).await.ok().flatten().ok_or(cause),
                agreed => agreed,
            },
        },
    }
}

async fn discover(connection: &Arc<Connection>) -> Option<Agreement> {
    let result = connection.send(Request::new(Era::Modern, "server/discover", Object::new())).await.ok()?.ok()?;
    let info = result.get::<Object>("_meta").and_then(|meta| meta.get(SERVER_INFO_KEY));
    let speaks_ours = result.get::<Vec<String>>("supportedVersions")?.iter().any(|version| version == MODERN);
    speaks_ours.then(|| (MODERN.to_owned(), describe(&result, info)))
}

async fn initialize(connection: &Arc<Connection>) -> Result<Agreement, String> {
    let hello = &connection.shared.spec.hello;
    let mut capabilities = hello.capabilities.clone();
    if hello.era() == Era::Modern && capabilities.has("roots") {
        // A modern client's roots are only learnt at its first call, and are then announced as a change.
        capabilities.set("roots", &Object::new().with("listChanged", &true));
    }
    let params = Object::new()
        .with("protocolVersion", if hello.era() == Era::Legacy { hello.version } else { LEGACY[0] })
        .with("capabilities", &capabilities)
        .with("clientInfo", &hello.info.clone().unwrap_or_else(|| protocol::own_info().to_json()));
    let reply = connection.send(Request::new(Era::Legacy, "initialize", params)).await;
    let result = reply
        .map_err(|failure: Failure| failure.to_string())?
        .map_err(|error| format!("it refused `initialize`: {}", clip(&error.to_string(), 300)))?;
    match result.get::<String>("protocolVersion") {
        Some(version) if version.len() == MODERN.len() && *version < *MODERN => {
            Ok((version, describe(&result, result.get("serverInfo"))))
        }
        other => Err(format!(
            "it speaks protocol version `{}`, which Gerbang does not",
            clip(&other.unwrap_or_default(), 40)
        )),
    }
}

fn describe(result: &Object, info: Option<Object>) -> Description {
    let mut capabilities: Object = result.get("capabilities").unwrap_or_default();
    let absent: Vec<_> =
        capabilities.iter().filter(|(_, value)| value.get() == "null").map(|(key, _)| key.to_owned()).collect();
    capabilities.retain(|key| !absent.iter().any(|absent| absent == key));
    protocol::remove_tasks(&mut capabilities);
    Description { capabilities, info: info.unwrap_or_default(), instructions: result.get("instructions") }
}
