//! The `[screener]` table, and the names of models.

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use serde::Deserialize;

use super::values::{positive_duration, size};
use crate::words::words;

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Screener {
    #[serde(deserialize_with = "crate::words::parse")]
    pub model: ModelName,
    pub url: Option<String>,
    pub key: Option<String>,
    pub on_suspicion: OnSuspicion,
    /// For a whole result.
    #[serde(deserialize_with = "positive_duration")]
    pub timeout: Duration,
    /// Of a result's text.
    #[serde(deserialize_with = "size::<_, 1024, { 256 << 20 }>")]
    pub max_size: usize,
}

words! {
    OnSuspicion {
        Withhold = "withhold",
        Flag = "flag",
    }
}

/// `anthropic:NAME` or `openai:NAME`.
#[derive(Clone, Debug)]
pub struct ModelName {
    pub api: Api,
    pub name: String,
}

words! {
    Api {
        Anthropic = "anthropic",
        OpenAi = "openai",
    }
}

impl Default for Screener {
    fn default() -> Self {
        Self {
            model: ModelName { api: Api::Anthropic, name: "claude-haiku-5-5".into() },
            url: None,
            key: None,
            on_suspicion: OnSuspicion::Withhold,
            timeout: Duration::from_secs(20),
            max_size: 512 << 10,
        }
    }
}

impl FromStr for ModelName {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let parts = text.split_once(':').filter(|(_, name)| !name.trim().is_empty());
        let (api, name) = parts.ok_or("write anthropic:NAME or openai:NAME, with the provider's name for the model")?;
        let api = api.parse().map_err(|_| crate::nearest::unknown("API", api, &["anthropic", "openai"]))?;
        Ok(Self { api, name: name.trim().to_owned() })
    }
}

impl fmt::Display for ModelName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.api, self.name)
    }
}
