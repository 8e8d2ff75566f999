use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use futures_util::future::BoxFuture;
use gerbang_core::call::Call;
use gerbang_core::json::Object;
use gerbang_core::names::ToolName;
use gerbang_core::outcome::Refusal;
use gerbang_core::registry::Tool;
use gerbang_core::rpc::RpcError;
use tokio_util::sync::CancellationToken;

use super::Permit;

/// The tools, as one request sees them.
#[async_trait]
pub trait Runner: Send + Sync {
    async fn find(&self, name: &ToolName) -> Result<Arc<Tool>, Refusal>;

    /// If the tool's server is starting or its tools are changing, a wait for that to end.
    fn settling(&self, tool: &Tool) -> Option<BoxFuture<'static, ()>>;

    /// Sends the call's arguments, exactly. Dropping the future cancels the call at its server.
    fn run(&self, permit: &Permit, call: &Call) -> BoxFuture<'static, Ran>;

    /// Fires when the caller gives up.
    fn cancellation(&self) -> &CancellationToken;

    /// The time that the tool has spent waiting for the caller's own answers.
    fn waited(&self) -> Duration;
}

/// What came of sending a call.
pub enum Ran {
    Answered(Object),
    Rejected(RpcError),
    /// An `input_required` result.
    NeedsInput(Object),
    /// The tool certainly did not get the call.
    NotSent(String),
    /// The tool may have acted.
    Lost(String),
    TooLarge,
}
