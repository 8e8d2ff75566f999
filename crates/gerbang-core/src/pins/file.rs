//! Pins as a file to commit.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{DEEPEST, Pin, Pinned, Subject};
use crate::digest::Digest;
use crate::json;
use crate::names::{ServerName, ToolName};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PinFile {
    pub servers: BTreeMap<ServerName, Entry>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Entry {
    name: Value,
    instructions: Value,
    tools: BTreeMap<ToolName, Value>,
}

impl PinFile {
    pub fn parse(text: &str) -> Result<Self, String> {
        let text = text.strip_prefix('\u{feff}').unwrap_or(text);
        let file: Self = serde_json::from_str(text).map_err(|error| error.to_string())?;
        let mut tools = file.servers.values().flat_map(|entry| &entry.tools);
        match tools.find(|(name, tool)| tool.get("name").and_then(Value::as_str) != Some(name.as_str())) {
            Some((name, _)) => Err(format!("the entry `{name}` is not the definition of a tool with that `name`")),
            None => Ok(file),
        }
    }

    pub fn to_text(&self) -> String {
        crate::text::visible_lines(&serde_json::to_string_pretty(self).unwrap_or_default()).into_owned() + "\n"
    }
}

impl Pinned {
    pub fn export(&self) -> Entry {
        let mut entry = Entry::default();
        for (subject, pin) in self.latest(None) {
            let value = json::parse(&pin.definition, DEEPEST).unwrap_or_default();
            match subject {
                Subject::Name => entry.name = value,
                Subject::Instructions => entry.instructions = value,
                Subject::Tool(name) => _ = entry.tools.insert(name.clone(), value),
            }
        }
        entry
    }

    /// Returns whether anything changed. What was accepted since the same entry was last taken in stands.
    pub fn import(&mut self, entry: &Entry) -> bool {
        let file = Some(Digest::of([json::canonical(&serde_json::json!(entry))]).to_string());
        if self.file == file {
            return false;
        }
        let tools = entry.tools.iter().map(|(name, tool)| (Subject::Tool(name.clone()), tool));
        let all = [(Subject::Name, &entry.name), (Subject::Instructions, &entry.instructions)].into_iter().chain(tools);
        let accepted = all.map(|(subject, value)| Pin::new(subject, None, json::encode(value))).collect();
        *self = Self { accepted, file, ..Self::default() };
        true
    }
}
