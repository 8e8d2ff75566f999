//! What a store keeps of conversations. They belong to no namespace, since one may pass through many gateways.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use gerbang_core::flow::{Lesson, Recall, State, Who};
use gerbang_core::names::{CallId, ServerName, ToolName};

use crate::{Durability, Result};

#[async_trait]
pub trait Memory: Send + Sync {
    async fn conversation(&self, who: &Who) -> Result<State>;

    /// What is known of these values, in a call of this tool.
    async fn recall(&self, who: Who, tool: (ServerName, ToolName), values: Vec<String>) -> Result<Recall>;

    async fn learn(&self, lesson: Arc<Lesson>, durability: Durability) -> Result<State>;

    /// Forgets the conversation if it has been idle for this long, and returns what it is now.
    async fn forget(&self, who: Who, idle: Duration) -> Result<State>;

    /// For each value, the first of the conversation's recent calls whose result holds it, and that call's tool.
    async fn first_seen(&self, who: Who, values: Vec<String>) -> Result<Vec<Option<(CallId, String)>>>;
}
