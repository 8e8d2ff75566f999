//! What can be asked of the log, and the rows that it answers with.

use gerbang_core::event::Kind;
use gerbang_core::json::Json;
use gerbang_core::names::CallId;
use gerbang_core::outcome::Status;
use gerbang_core::time::Timestamp;
use serde::Serialize;

/// A call must meet every condition that is set.
#[derive(Clone, Debug, Default)]
pub struct Filter {
    pub namespace: Option<String>,
    pub since: Option<Timestamp>,
    pub until: Option<Timestamp>,
    pub principal: Option<String>,
    pub conversation: Option<String>,
    pub server: Option<String>,
    /// A glob.
    pub tool: Option<String>,
    /// Any of these.
    pub statuses: Vec<Status>,
    /// Any status but `ok`, or one that `standard` would have refused.
    pub failed: bool,
    /// Text in the arguments or the result.
    pub containing: Option<String>,
}

/// A row of the `calls` view.
#[derive(Clone, Debug, Serialize)]
pub struct CallRow {
    pub call: CallId,
    pub time: String,
    pub principal: String,
    pub conversation: String,
    pub server: Option<String>,
    pub tool: String,
    pub arguments: Json,
    /// What the caller was told.
    pub status: Status,
    pub result: Option<Json>,
    pub duration_ms: Option<f64>,
    /// What became of a write afterwards.
    pub late: Option<Status>,
    pub detail: Option<Json>,
    pub namespace: String,
}

#[derive(Clone, Debug, Serialize)]
pub struct EventRow {
    pub time: String,
    pub kind: Kind,
    pub server: Option<String>,
    pub status: Option<Status>,
    pub result: Option<Json>,
    pub detail: Option<Json>,
}

#[derive(Clone, Debug)]
pub struct Sample {
    pub call: CallId,
    pub server: Option<String>,
    pub tool: String,
    pub status: Status,
    pub duration_ms: Option<f64>,
    pub detail: Option<Json>,
}
