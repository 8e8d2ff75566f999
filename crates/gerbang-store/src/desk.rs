//! What an operator sees and does, with or without a running gateway.

use async_trait::async_trait;
use gerbang_core::amount::Amount;
use gerbang_core::ledger::{Breaker, Claim, Kept, Pause, Question};
use gerbang_core::names::CallId;

use crate::{Asking, Ledger, Result};

#[async_trait]
pub trait Desk: Ledger {
    /// Oldest first.
    async fn questions(&self, scope: Scope) -> Result<Vec<Waiting>>;

    /// Says whether the `unknown` write that `call` is, or retried, took effect. The inner error says why not.
    async fn resolve(&self, call: CallId, ran: bool, note: String) -> Result<std::result::Result<Claim, String>>;

    async fn pause(&self, scope: Scope, pause: Pause) -> Result<()>;

    /// Ends the pause of this tool, or of all writes. Returns whether there was one.
    async fn unpause(&self, scope: Scope, tool: Option<String>) -> Result<bool>;

    async fn overview(&self, scope: Scope) -> Result<Overview>;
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
