//! The state of one call between the pipeline's moves. It can be stored, and resumed in another process.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::event::Detail;
use crate::json::{self, Json};
use crate::names::{CallId, Conversation, Principal, ServerName, ToolName};
use crate::time::Timestamp;
use crate::words::words;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Call {
    pub id: CallId,
    pub time: Timestamp,
    pub principal: Principal,
    pub conversation: Conversation,
    /// `None` when no server offers the tool.
    pub server: Option<ServerName>,
    pub tool: ToolName,
    pub arguments: Arguments,
    /// What the steps so far have found, for the log.
    pub detail: Detail,
    /// Whether the log has this call's opening event.
    pub opened: bool,
}

/// Whole arguments, secrets included, with where each value came from.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Arguments {
    pub json: Json,
    pub origins: Origins,
}

words! {
    /// Who chose a value.
    Origin {
        Model = "model",
        /// A person, such as the operator at `gerbang call`.
        User = "user",
        Config = "config",
        /// Filled in by `bind`.
        Bound = "bound",
    }
}

/// Origins by JSON Pointer. A value has the origin of the closest pointer at or above it, or else the model's.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Origins(BTreeMap<String, Origin>);

impl Origins {
    pub fn all(origin: Origin) -> Self {
        Self((origin != Origin::Model).then(|| (String::new(), origin)).into_iter().collect())
    }

    pub fn set(&mut self, pointer: String, origin: Origin) {
        self.0.retain(|inner, _| !inner.strip_prefix(&pointer).is_some_and(|rest| rest.starts_with('/')));
        self.0.insert(pointer, origin);
    }

    /// The origin of one whole argument, if it was set apart from the rest.
    pub fn of_argument(&self, name: &str) -> Option<Origin> {
        self.0.get(&json::pointer_to("", name)).copied()
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, Origin)> {
        self.0.iter().map(|(pointer, origin)| (pointer.as_str(), *origin))
    }

    pub fn is_all_model(&self) -> bool {
        self.0.is_empty()
    }
}
