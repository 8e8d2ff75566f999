//! Small clients for the Anthropic Messages API and for OpenAI-compatible chat APIs, with tool use and structured output.
//!
//! There is no default model. This crate is internal: only `gerbang` is public Rust API.

mod anthropic;
mod chat;
mod endpoint;
mod openai;

use std::time::Duration;

pub use chat::{Chat, Reply, Stop, ToolCall, ToolResult, ToolSpec, Turn};
use endpoint::{Dialect, Endpoint};
use gerbang_core::config::Api;
pub use gerbang_core::config::ModelName;
use serde_json::Value;

pub struct Model {
    name: ModelName,
    limits: Limits,
    endpoint: Endpoint,
}

/// Where an API is, and the key to it.
pub struct Access {
    pub key: Setting,
    pub url: Setting,
}

/// A value, and the name by which an error tells the user to change it.
pub struct Setting {
    name: &'static str,
    value: Option<String>,
}

#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// For one attempt, to the last byte of its response.
    pub timeout: Duration,
    pub attempts: u32,
    /// Of a request, and of a response.
    pub bytes: usize,
    pub output_tokens: u32,
}

/// No message holds the key.
#[derive(Debug, thiserror::Error)]
pub enum ModelError {
    /// The environment is wrong, and nothing was sent.
    #[error("{0}")]
    Setup(String),
    #[error("the model's API {0}")]
    Failed(String),
}

impl Model {
    pub fn new(
        name: ModelName,
        limits: Limits,
        environment: &dyn Fn(&str) -> Option<String>,
    ) -> Result<Self, ModelError> {
        let access = Access::from_environment(name.api, environment);
        Self::with_access(name, limits, access)
    }

    pub fn with_access(name: ModelName, limits: Limits, access: Access) -> Result<Self, ModelError> {
        Ok(Self { endpoint: Endpoint::new(dialect_of(name.api), access)?, name, limits })
    }

    pub fn name(&self) -> &ModelName {
        &self.name
    }

    /// The model's next turn.
    pub async fn reply(&self, chat: &Chat) -> Result<Reply, ModelError> {
        self.turn(chat, None).await
    }

    /// A turn whose text, if it is complete, is to be JSON that fits `schema`. Both APIs want each object in that
    /// schema closed and all its properties required. Not every server enforces it.
    pub async fn reply_as(&self, chat: &Chat, schema: &Value) -> Result<Reply, ModelError> {
        self.turn(chat, Some(schema)).await
    }

    async fn turn(&self, chat: &Chat, schema: Option<&Value>) -> Result<Reply, ModelError> {
        let dialect = self.endpoint.dialect;
        let mut request = (dialect.request)(&self.name.name, self.limits.output_tokens, chat);
        if let Some((field, format)) = schema.map(dialect.format) {
            request[field] = format;
        }
        let response = self.endpoint.post(&request, self.limits).await?;
        let unreadable = || format!("answered in a form that is not that API's. Check {}", self.endpoint.url_name);
        let mut reply = (dialect.reply)(&response).ok_or_else(|| ModelError::Failed(unreadable()))?;
        reply.calls.iter_mut().for_each(|call| chat.restore_name(&mut call.tool));
        Ok(reply)
    }
}

impl Access {
    /// Under the names that the providers' own libraries read.
    pub fn from_environment(api: Api, environment: &dyn Fn(&str) -> Option<String>) -> Self {
        let (dialect, read) = (dialect_of(api), |name| Setting::new(name, environment(name)));
        Self { key: read(dialect.key_variable), url: read(dialect.url_variable) }
    }
}

impl Setting {
    pub fn new(name: &'static str, value: Option<String>) -> Self {
        Self { name, value: value.map(|value| value.trim().to_owned()).filter(|value| !value.is_empty()) }
    }
}

fn dialect_of(api: Api) -> &'static Dialect {
    match api {
        Api::Anthropic => &anthropic::DIALECT,
        Api::OpenAi => &openai::DIALECT,
    }
}

impl Default for Limits {
    fn default() -> Self {
        Self { timeout: Duration::from_secs(120), attempts: 3, bytes: 8 << 20, output_tokens: 4096 }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn an_api_that_never_answers_is_given_up() {
        let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        let base = format!("http://{}", silent.local_addr().unwrap());
        let limits = Limits { timeout: Duration::from_millis(20), attempts: 1, ..Limits::default() };
        let environment = |name: &str| (name == "OPENAI_BASE_URL").then(|| base.clone());
        let model = Model::new("openai:any".parse().unwrap(), limits, &environment).unwrap();
        let error = model.reply(&Chat::default()).await.unwrap_err();
        assert_eq!(error.to_string(), "the model's API did not answer within 20ms");
    }
}
