//! How much it takes for a call to run, and the built-in tool with which a model releases a held one.

use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::json::{self, Object, RawValue};
use crate::names::CallId;
use crate::outcome::{Refusal, Status};
use crate::registry::Tool;
use crate::words::words;

pub const CONFIRM_TOOL: &str = "gerbang_confirm";

words! {
    /// From the loosest to the strictest. Where several apply, the strictest holds.
    Gate {
        Allow = "allow",
        /// Runs, and is on disk before it is sent, even if it is a read.
        Audit = "audit",
        /// Like `audit`, and a person is told.
        Warn = "warn",
        /// Takes a second call from the model.
        Confirm = "confirm",
        /// Takes a person's approval.
        Ask = "ask",
        Deny = "deny",
    }
}

/// The gate that one call meets, and why.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Ruling {
    pub gate: Gate,
    pub cause: Cause,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    Gate,
    Destructive,
    Overwrite,
    /// The model wants to repeat a call of a `once` tool.
    Repeat,
    /// A rule, a plan or the flow, which give their own reasons.
    Guard,
}

impl Ruling {
    pub fn of(tool: &Tool, overwrites: bool) -> Self {
        match tool.gate() {
            gate if overwrites && gate < Gate::Confirm => Self { gate: Gate::Confirm, cause: Cause::Overwrite },
            Gate::Ask if tool.settings.gate.is_none() => Self { gate: Gate::Ask, cause: Cause::Destructive },
            gate => Self { gate, cause: Cause::Gate },
        }
    }

    /// What the model is told about a call that this gate stops. `None` if it stops none.
    pub fn refusal(self, tool: &Tool, call: CallId) -> Option<Refusal> {
        let (name, confirm) = (&tool.name, confirmation(call));
        let (status, reason) = match self.gate {
            Gate::Allow | Gate::Audit | Gate::Warn => return None,
            Gate::Confirm => {
                let why = if self.cause == Cause::Overwrite { "It may replace an existing file, so it" } else { "It" };
                (Status::NeedsConfirmation, format!("`{name}` has not run. {why} runs only after {confirm}."))
            }
            Gate::Ask => (
                Status::PendingApproval,
                format!(
                    "`{name}` has not run. It waits for a person's approval. Once that is given, it runs when the \
                     same call is sent again, or after {confirm}."
                ),
            ),
            Gate::Deny if self.cause == Cause::Guard => (Status::Denied, format!("`{name}` did not run.")),
            Gate::Deny => (Status::Denied, format!("`{name}` did not run. Its calls are denied.")),
        };
        let (gate, looser) = (tool.key("gate"), if self.gate == Gate::Deny { Gate::Ask } else { Gate::Audit });
        let (rule, advice) = match self.cause {
            Cause::Repeat => ("once", format!("Repeating it takes a person because of `{}`.", tool.key("once"))),
            Cause::Overwrite => ("overwrites", format!("`{gate} = \"allow\"` lets it replace files at once.")),
            Cause::Gate | Cause::Destructive | Cause::Guard => {
                ("gate", format!("`{gate} = \"{looser}\"` would loosen this."))
            }
        };
        Some(Refusal::new(status, rule, reason).advise(advice))
    }
}

impl Cause {
    /// For the person who is asked.
    pub fn explanation(self) -> &'static str {
        match self {
            Self::Gate | Self::Overwrite | Self::Guard => "The tool's gate is `ask`.",
            Self::Destructive => "The tool is labelled destructive.",
            Self::Repeat => "This call has ALREADY RUN, the tool is marked `once`, and the model wants it repeated.",
        }
    }
}

/// The words for calling the built-in tool on `call`.
pub fn confirmation(call: CallId) -> String {
    format!("a call of `{CONFIRM_TOOL}` with {{\"call\": \"{call}\"}}")
}

pub fn confirm_definition() -> Object {
    let schema = json!({
        "type": "object",
        "properties": {"call": {"type": "string", "description": "The id that the held or replayed result gave."}},
        "required": ["call"],
        "additionalProperties": false,
    });
    let description = "Runs a call that was held as needs_confirmation, or one that a person has approved, or repeats \
                       a replayed call on purpose. Each id works once. It cannot approve anything.";
    Object::new().with("name", CONFIRM_TOOL).with("description", description).with("inputSchema", &schema)
}

/// The id in the built-in tool's arguments.
pub fn confirmed_call(arguments: &RawValue) -> Result<CallId, Refusal> {
    let fields = Object::parse(arguments).unwrap_or_default();
    fields.get("call").filter(|_| fields.iter().count() == 1).ok_or_else(|| {
        let form = json::encode(&json!({"call": "<the call's id, 26 characters>"}));
        Refusal::new(Status::Invalid, CONFIRM_TOOL, format!("Nothing ran. `{CONFIRM_TOOL}` takes exactly {form}."))
    })
}

pub fn nothing_to_confirm(call: CallId) -> Refusal {
    let reason = format!(
        "Nothing ran. Call {call} is not a held or replayed call of this conversation, or its id is used or expired."
    );
    Refusal::new(Status::Invalid, CONFIRM_TOOL, reason)
        .advise("An id works once, for its own principal and conversation, within `approvals.expire`.")
}
