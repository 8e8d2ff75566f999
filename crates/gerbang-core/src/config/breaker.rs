//! A tool's `breaker` table.

use std::time::Duration;

use serde::Deserialize;

use super::values::some_duration;
use crate::words::words;

#[derive(Clone, Copy, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct BreakerSettings {
    failures: Option<u8>,
    #[serde(deserialize_with = "some_duration")]
    within: Option<Duration>,
    #[serde(deserialize_with = "some_duration")]
    cooldown: Option<Duration>,
    scope: Option<BreakerScope>,
    tool_errors: Option<bool>,
}

words! {
    BreakerScope {
        Tool = "tool",
        Server = "server",
        /// One for each principal's use of the tool.
        Principal = "principal",
    }
}

impl BreakerSettings {
    pub(super) fn off() -> Self {
        Self { failures: Some(0), ..Self::default() }
    }

    /// `failures = 0` switches it off.
    pub fn is_on(&self) -> bool {
        self.failures() > 0
    }

    pub fn failures(&self) -> usize {
        self.failures.unwrap_or(3).into()
    }

    pub fn within(&self) -> Duration {
        self.within.unwrap_or(Duration::from_secs(60))
    }

    pub fn cooldown(&self) -> Duration {
        self.cooldown.unwrap_or(Duration::from_secs(30))
    }

    pub fn scope(&self) -> BreakerScope {
        self.scope.unwrap_or(BreakerScope::Tool)
    }

    pub fn counts_tool_errors(&self) -> bool {
        self.tool_errors == Some(true)
    }

    pub(super) fn overridden_by(self, closer: Self) -> Self {
        Self {
            failures: closer.failures.or(self.failures),
            within: closer.within.or(self.within),
            cooldown: closer.cooldown.or(self.cooldown),
            scope: closer.scope.or(self.scope),
            tool_errors: closer.tool_errors.or(self.tool_errors),
        }
    }
}
