//! Small clients for the Anthropic Messages API and for OpenAI-compatible chat APIs, with tool use.
//!
//! There is no default model. This crate is internal: only `gerbang` is public Rust API.

mod anthropic;
mod chat;
mod endpoint;
mod openai;

use std::str::FromStr;
use std::time::Duration;

pub use chat::{Chat, Reply, Stop, ToolCall, ToolResult, ToolSpec, Turn};
use endpoint::Endpoint;
use gerbang_core::nearest;

pub struct Model {
    name: ModelName,
    limits: Limits,
    endpoint: Endpoint,
}

/// `anthropic:NAME` or `openai:NAME`.
#[derive(Clone, Debug)]
pub struct ModelName {
    api: Api,
    name: String,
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

#[derive(Clone, Copy, Debug)]
enum Api {
    Anthropic,
    OpenAi,
}

impl Model {
    /// `environment` gives the key and the base URL, under the names that the providers' own libraries read.
    pub fn new(
        name: ModelName,
        limits: Limits,
        environment: &dyn Fn(&str) -> Option<String>,
    ) -> Result<Self, ModelError> {
        let dialect = match name.api {
            Api::Anthropic => &anthropic::DIALECT,
            Api::OpenAi => &openai::DIALECT,
        };
        Ok(Self { endpoint: Endpoint::new(dialect, environment)?, name, limits })
    }

    pub fn name(&self) -> &ModelName {
        &self.name
    }

    /// The model's next turn.
    pub async fn reply(&self, chat: &Chat) -> Result<Reply, ModelError> {
        let dialect = self.endpoint.dialect;
        let request = (dialect.request)(&self.name.name, self.limits.output_tokens, chat);
        let response = self.endpoint.post(&request, self.limits).await?;
        let unreadable = || format!("answered in a form that is not that API's. Check {}", dialect.url_variable);
        let mut reply = (dialect.reply)(&response).ok_or_else(|| ModelError::Failed(unreadable()))?;
        reply.calls.iter_mut().for_each(|call| chat.restore_name(&mut call.tool));
        Ok(reply)
    }
}

impl Default for Limits {
    fn default() -> Self {
        Self { timeout: Duration::from_secs(120), attempts: 3, bytes: 8 << 20, output_tokens: 4096 }
    }
}

impl FromStr for ModelName {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let parts = text.split_once(':').filter(|(_, name)| !name.trim().is_empty());
        let (api, name) = parts.ok_or("write anthropic:NAME or openai:NAME, with the provider's name for the model")?;
        let api = match api.trim().to_lowercase().as_str() {
            "anthropic" => Api::Anthropic,
            "openai" => Api::OpenAi,
            _ => return Err(nearest::unknown("API", api, &["anthropic", "openai"])),
        };
        Ok(Self { api, name: name.trim().to_owned() })
    }
}

impl std::fmt::Display for ModelName {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let api = match self.api {
            Api::Anthropic => "anthropic",
            Api::OpenAi => "openai",
        };
        write!(f, "{api}:{}", self.name)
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
