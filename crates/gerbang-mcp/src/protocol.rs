//! Names and numbers from the specification.

use gerbang_core::json::Object;
use serde::{Deserialize, Serialize};

/// Stateless: every request carries its version and the client's capabilities.
pub const MODERN: &str = "2026-07-28";
/// These start with `initialize`. Newest first.
pub const LEGACY: [&str; 4] = ["2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"];
/// The only revision with JSON-RPC batches.
pub const WITH_BATCHES: &str = "2025-03-26";

pub const VERSION_KEY: &str = "io.modelcontextprotocol/protocolVersion";
pub const CAPABILITIES_KEY: &str = "io.modelcontextprotocol/clientCapabilities";
pub const CLIENT_INFO_KEY: &str = "io.modelcontextprotocol/clientInfo";
pub const SERVER_INFO_KEY: &str = "io.modelcontextprotocol/serverInfo";
pub const LOG_LEVEL_KEY: &str = "io.modelcontextprotocol/logLevel";
pub const SUBSCRIPTION_KEY: &str = "io.modelcontextprotocol/subscriptionId";
/// Not offered, because a task's result would not pass the pipeline.
pub const TASKS_EXTENSION: &str = "io.modelcontextprotocol/tasks";

pub const LEGACY_RESOURCE_NOT_FOUND: i64 = -32002;
pub const HEADER_MISMATCH: i64 = -32020;
pub const MISSING_CAPABILITY: i64 = -32021;
pub const UNSUPPORTED_VERSION: i64 = -32022;

pub const CANCELLED: &str = "notifications/cancelled";
pub const PROGRESS: &str = "notifications/progress";
pub const LOG_MESSAGE: &str = "notifications/message";
pub const TOOLS_CHANGED: &str = "notifications/tools/list_changed";
pub const PROMPTS_CHANGED: &str = "notifications/prompts/list_changed";
pub const RESOURCES_CHANGED: &str = "notifications/resources/list_changed";
pub const RESOURCE_UPDATED: &str = "notifications/resources/updated";
pub const ROOTS_CHANGED: &str = "notifications/roots/list_changed";
pub const ELICITATION_COMPLETE: &str = "notifications/elicitation/complete";
pub const ACKNOWLEDGED: &str = "notifications/subscriptions/acknowledged";

/// Each list's capability, its key in a `subscriptions/listen` filter, and its notification.
pub const LISTS: [(&str, &str, &str); 3] = [
    ("tools", "toolsListChanged", TOOLS_CHANGED),
    ("prompts", "promptsListChanged", PROMPTS_CHANGED),
    ("resources", "resourcesListChanged", RESOURCES_CHANGED),
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Era {
    Legacy,
    Modern,
}

impl Era {
    pub fn of(version: &str) -> Self {
        if version == MODERN { Self::Modern } else { Self::Legacy }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum LogLevel {
    Debug,
    Info,
    Notice,
    Warning,
    Error,
    Critical,
    Alert,
    Emergency,
}

impl LogLevel {
    /// Whether a client that asked for this level wants the message.
    pub fn admits(self, message: &Object) -> bool {
        message.get::<Self>("level").is_none_or(|level| level >= self)
    }
}

pub fn supported_versions() -> Vec<&'static str> {
    [MODERN].into_iter().chain(LEGACY).collect()
}

pub fn needs_input(result: &Object) -> bool {
    result.get::<String>("resultType").is_some_and(|kind| kind == "input_required")
}

/// Gerbang's `serverInfo` and `clientInfo`.
pub fn own_info() -> Object {
    Object::new().with("name", "gerbang").with("version", env!("CARGO_PKG_VERSION"))
}

/// Takes tasks out of a client's or a server's capabilities.
pub fn remove_tasks(capabilities: &mut Object) {
    capabilities.remove("tasks");
    if let Some(mut extensions) = capabilities.take::<Object>("extensions") {
        extensions.remove(TASKS_EXTENSION);
        if !extensions.is_empty() {
            capabilities.set("extensions", &extensions);
        }
    }
}
