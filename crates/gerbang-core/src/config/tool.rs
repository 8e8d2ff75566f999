//! A `[servers.NAME.tools.TOOL]` table.

use std::time::Duration;

use indexmap::IndexMap;
use serde::Deserialize;
use serde_json::{Map, Value};

use super::values::some_duration;
use crate::labels::{Data, Effect, Output};
use crate::names::{ServerName, ToolName, is_name_character};
use crate::wall;

/// What one table says, or several once merged. An absent key leaves the choice to a looser table.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ToolSettings {
    pub effect: Option<Effect>,
    pub output: Option<Output>,
    pub data: Option<Data>,
    pub outbound: Option<bool>,
    pub repeatable: Option<bool>,
    #[serde(deserialize_with = "some_duration")]
    pub timeout: Option<Duration>,
    #[serde(deserialize_with = "some_duration")]
    pub abandon: Option<Duration>,
    pub fallback: Option<Fallback>,
    pub repair: Option<bool>,
    pub validate: Option<bool>,
    pub args: IndexMap<String, ArgumentLimits>,
}

/// JSON Schema keywords, and Gerbang's own checks, for one argument.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(try_from = "Map<String, Value>")]
pub struct ArgumentLimits(pub Map<String, Value>);

#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "Value")]
pub enum Fallback {
    Value(Value),
    /// Another tool, by the name it is offered under. It gets the call's arguments, with `args` on top.
    Tool {
        tool: ToolName,
        args: Map<String, Value>,
    },
}

impl ToolSettings {
    pub fn timeout(&self) -> Duration {
        self.timeout.unwrap_or(Duration::from_secs(30))
    }

    /// How long a write may run before its fate counts as unknown. Never less than its timeout.
    pub fn abandon(&self) -> Duration {
        self.abandon.unwrap_or(Duration::from_secs(600)).max(self.timeout())
    }

    pub(super) fn overridden_by(mut self, closer: &Self) -> Self {
        for (name, limits) in &closer.args {
            self.args.entry(name.clone()).or_default().0.extend(limits.0.clone());
        }
        Self {
            effect: closer.effect.or(self.effect),
            output: closer.output.or(self.output),
            data: closer.data.or(self.data),
            outbound: closer.outbound.or(self.outbound),
            repeatable: closer.repeatable.or(self.repeatable),
            timeout: closer.timeout.or(self.timeout),
            abandon: closer.abandon.or(self.abandon),
            fallback: closer.fallback.clone().or(self.fallback),
            repair: closer.repair.or(self.repair),
            validate: closer.validate.or(self.validate),
            args: self.args,
        }
    }
}

/// The dotted key of a tool's table, as it would be typed in the config.
pub fn tool_key(server: &ServerName, tool: &str) -> String {
    match tool.chars().all(is_name_character) {
        true => format!("servers.{server}.tools.{tool}"),
        false => format!("servers.{server}.tools.{}", crate::json::encode(tool)),
    }
}

impl TryFrom<Map<String, Value>> for ArgumentLimits {
    type Error = String;

    fn try_from(keywords: Map<String, Value>) -> Result<Self, String> {
        wall::check_limit_keywords(&keywords)?;
        Ok(Self(keywords))
    }
}

impl TryFrom<Value> for Fallback {
    type Error = String;

    fn try_from(value: Value) -> Result<Self, String> {
        let forms = "write `fallback = { value = … }` or `fallback = { tool = \"name\" }`";
        let mut table = match value {
            Value::Object(table) => table,
            Value::String(_) => return Err(format!("text alone could be a value or a tool's name: {forms}")),
            _ => return Err(forms.into()),
        };
        let valid = ["value", "tool", "args"];
        if let Some(key) = table.keys().find(|key| !valid.contains(&key.as_str())) {
            return Err(crate::nearest::unknown("key", key, &valid));
        }
        match valid.map(|key| table.remove(key)) {
            [Some(value), None, None] => Ok(Self::Value(value)),
            [None, Some(Value::String(tool)), None] => Ok(Self::Tool { tool: tool.parse()?, args: Map::new() }),
            [None, Some(Value::String(tool)), Some(Value::Object(args))] => {
                Ok(Self::Tool { tool: tool.parse()?, args })
            }
            _ => Err(forms.into()),
        }
    }
}
