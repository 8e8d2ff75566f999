//! What an operator sees and does, with or without a running gateway.

use async_trait::async_trait;
use gerbang_core::amount::Amount;
use gerbang_core::ledger::{Answerer, Breaker, Claim, Kept, Pause, Question, Reply};
use gerbang_core::names::{CallId, ServerName};
use gerbang_core::pins::{Change, PinFile};
use gerbang_core::screen::Withheld;
use serde::Serialize;

use crate::{Asking, KeptResult, Ledger, Result};

#[async_trait]
pub trait Desk: Ledger {
    /// Oldest first.
    async fn questions(&self, scope: Scope) -> Result<Vec<Waiting>>;

    /// The withheld results that wait for a person, oldest first, each with its namespace.
    async fn withheld(&self, scope: Scope) -> Result<Vec<(Withheld, String)>>;

    async fn withheld_from(&self, call: CallId) -> Result<Option<KeptResult>>;

    /// Releases the result that was withheld from `call`, if one was, or denies that. The inner error says why not.
    async fn answer_withheld(
        &self,
        call: CallId,
        reply: Reply,
        by: Answerer,
    ) -> Result<Option<std::result::Result<Withheld, String>>>;

    /// Says whether the `unknown` write that `call` is, or retried, took effect. The inner error says why not.
    async fn resolve(&self, call: CallId, ran: bool, note: String) -> Result<std::result::Result<Claim, String>>;

    async fn pause(&self, scope: Scope, pause: Pause) -> Result<()>;

    /// Ends the pause of this tool, or of all writes. Returns whether there was one.
    async fn unpause(&self, scope: Scope, tool: Option<String>) -> Result<bool>;

    async fn overview(&self, scope: Scope) -> Result<Overview>;

    async fn remembered(&self, scope: Scope) -> Result<Vec<Remembered>>;

    /// Revokes those of this value and tool, or of any, and returns how many there were.
    async fn revoke(&self, scope: Scope, value: Option<String>, tool: Option<String>) -> Result<usize>;

    /// The definitions that differ from their pins, each with its namespace.
    async fn changes(&self, scope: Scope) -> Result<Vec<(Change, String)>>;

    /// Accepts or denies a change in any namespace, if it is still exactly the one with this id.
    async fn decide_change(&self, id: CallId, accepts: bool) -> Result<Option<Change>>;

    async fn export_pins(&self, servers: Vec<ServerName>) -> Result<PinFile>;

    /// A server that the file leaves out has no accepted definition.
    async fn import_pins(&self, servers: Vec<ServerName>, file: PinFile) -> Result<()>;
}

/// A value that a person approved with "remember".
#[derive(Serialize)]
pub struct Remembered {
    pub value: String,
    pub principal: String,
    pub server: String,
    pub tool: String,
    /// The call whose question it was.
    pub call: CallId,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    Namespace,
    Store,
}

pub struct Waiting {
    pub question: Question,
    pub wording: Asking,
    pub kept: Kept,
    pub namespace: String,
}

/// What is not as usual, but for questions.
#[derive(Default)]
pub struct Overview {
    pub pauses: Vec<(Pause, Scope)>,
    pub open_breakers: Vec<Breaker>,
    pub unknown: Vec<Claim>,
    /// Approvals that no call has used yet.
    pub approved: Vec<Question>,
    /// Each budget that has been spent from, and how much.
    pub meters: Vec<(String, Amount)>,
    pub stuck: Vec<Stuck>,
}

/// Letters that a channel has failed to take.
pub struct Stuck {
    pub channel: String,
    pub letters: i64,
    pub cause: String,
}
