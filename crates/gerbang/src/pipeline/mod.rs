//! The pipeline. Nothing reaches a tool any other way.
//!
//! A call makes three moves: admit, run, settle. Between them its whole state is a [`Call`], which can be stored
//! and resumed. The pipeline is handed its clock, its store and its [`Runner`], and may be re-entered.

mod admit;
mod capacity;
mod clock;
mod continuation;
mod fallback;
mod run;
mod runner;
mod settle;
#[cfg(test)]
mod tests;

use std::sync::Arc;

pub use admit::Permit;
use capacity::Capacity;
pub use clock::{Clock, SystemClock};
use gerbang_core::call::{Arguments, Call};
use gerbang_core::config::{Config, Profile};
use gerbang_core::event::Scribe;
use gerbang_core::json::Object;
use gerbang_core::names::{CallId, Conversation, Principal, ServerName, ToolName};
use gerbang_core::outcome::{Outcome, Refusal};
use gerbang_core::registry::Tool;
use gerbang_core::rpc::RpcError;
use gerbang_core::time::Timestamp;
use gerbang_store::Store;
use parking_lot::Mutex;
pub use runner::{Ran, Runner};
use tokio_util::task::TaskTracker;

pub struct Pipeline {
    profile: Profile,
    nesting: usize,
    pub clock: Arc<dyn Clock>,
    pub store: Arc<dyn Store>,
    pub scribe: Scribe,
    /// Calls in flight, and writes that were left running.
    pub tasks: TaskTracker,
    capacity: Capacity,
    ids: Mutex<ulid::Generator>,
}

/// A call as a door hands it in. The principal and conversation come from the transport or the host.
pub struct Request {
    pub principal: Principal,
    pub conversation: Conversation,
    pub subject: Subject,
    pub arguments: Arguments,
    /// The state that an `input_required` result gave.
    pub continues: Option<String>,
    pub fallback_for: Option<CallId>,
}

pub enum Subject {
    Tool(ToolName),
    /// A request that is no tool call, such as `resources/read`.
    Read(Arc<Tool>),
}

pub struct Answer {
    pub outcome: Outcome,
    pub body: Body,
}

pub enum Body {
    Result(Object),
    /// The server answered with a JSON-RPC error.
    Rejected(RpcError),
    Refused(Refusal),
    /// The request names no tool on offer, or no call that can be continued.
    NotFound(Refusal),
}

impl Pipeline {
    pub fn new(config: &Config, clock: Arc<dyn Clock>, store: Arc<dyn Store>) -> Arc<Self> {
        Arc::new(Self {
            profile: config.profile,
            nesting: config.limits.nesting,
            clock,
            store,
            scribe: Scribe { known: config.secrets(), max_value: config.log.max_value },
            tasks: TaskTracker::new(),
            capacity: Capacity::new(config.limits),
            ids: Mutex::default(),
        })
    }

    /// Must be run to its end, so that every call is recorded. A caller gives up through its runner.
    pub async fn call(self: &Arc<Self>, request: Request, runner: &dyn Runner) -> Answer {
        let _in_flight = self.tasks.token();
        let mut call = self.open(&request);
        let ending = match self.admit(&mut call, request, runner).await {
            Ok(permit) => self.run(&mut call, permit, runner).await,
            Err(stopped) => stopped,
        };
        self.settle(call, ending, runner).await
    }

    /// Logs something about a server that belongs to no call.
    pub fn note(&self, server: &ServerName, note: &str) {
        let now = self.clock.now();
        self.store.record(self.scribe.server_event(self.new_id(now), server, note, now));
    }

    pub fn is_observing(&self) -> bool {
        self.profile == Profile::Observe
    }

    fn open(&self, request: &Request) -> Call {
        let time = self.clock.now();
        let (server, tool) = match &request.subject {
            Subject::Tool(name) => (None, name.clone()),
            Subject::Read(read) => (Some(read.server.clone()), read.name.clone()),
        };
        let mut call = Call {
            id: self.new_id(time),
            time,
            principal: request.principal.clone(),
            conversation: request.conversation.clone(),
            server,
            tool,
            arguments: request.arguments.clone(),
            detail: Default::default(),
            opened: false,
        };
        (call.detail.origins, call.detail.fallback_for) = (request.arguments.origins.clone(), request.fallback_for);
        call
    }

    fn new_id(&self, now: Timestamp) -> CallId {
        let mut ids = self.ids.lock();
        CallId(ids.generate_from_datetime(now.into()).unwrap_or_else(|overflow| overflow.commit_overflow_random()))
    }
}
