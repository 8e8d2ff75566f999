//! A conversation with a model, in no provider's form.

use gerbang_core::digest::Digest;
use gerbang_core::names::is_name_character;
use serde_json::{Map, Value};

const LONGEST_NAME: usize = 64;

#[derive(Clone, Debug, Default)]
pub struct Chat {
    pub system: String,
    pub tools: Vec<ToolSpec>,
    pub turns: Vec<Turn>,
}

#[derive(Clone, Debug)]
pub struct ToolSpec {
    pub name: String,
    pub description: String,
    pub schema: Map<String, Value>,
}

#[derive(Clone, Debug)]
pub enum Turn {
    User(String),
    Model(Reply),
    /// One for each call in the turn before.
    Results(Vec<ToolResult>),
}

#[derive(Clone, Debug)]
pub struct Reply {
    pub text: String,
    /// None unless the turn is complete, since one that was cut may hold half a call.
    pub calls: Vec<ToolCall>,
    pub stop: Stop,
    /// The provider's own blocks or calls. They may be signed, so they go back unchanged.
    pub(crate) raw: Vec<Value>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stop {
    Complete,
    /// It ran out of tokens, or ended for a reason that is not known here.
    Cut,
    Refused,
}

#[derive(Clone, Debug)]
pub struct ToolCall {
    pub id: String,
    pub tool: String,
    /// A string, if what the model wrote is not JSON.
    pub arguments: Value,
}

#[derive(Clone, Debug)]
pub struct ToolResult {
    pub id: String,
    pub text: String,
    pub is_error: bool,
}

impl Chat {
    pub(crate) fn restore_name(&self, name: &mut String) {
        if let Some(tool) = self.tools.iter().find(|tool| tool.wire_name() == *name) {
            name.clone_from(&tool.name);
        }
    }
}

impl ToolSpec {
    /// Both APIs take fewer names than MCP does.
    pub(crate) fn wire_name(&self) -> String {
        if self.name.len() <= LONGEST_NAME && self.name.chars().all(is_name_character) {
            return self.name.clone();
        }
        let hash = Digest::of([&self.name]).short();
        let stem = self.name.chars().map(|c| if is_name_character(c) { c } else { '_' });
        format!("{}_{hash}", stem.take(LONGEST_NAME - hash.len() - 1).collect::<String>())
    }

    /// Both want a plain object at the top. Whoever runs the tool still checks the whole schema.
    pub(crate) fn wire_schema(&self) -> Map<String, Value> {
        let mut schema = self.schema.clone();
        schema.retain(|keyword, _| !["allOf", "anyOf", "oneOf", "not", "enum"].contains(&keyword.as_str()));
        schema.insert("type".into(), "object".into());
        schema.entry("properties").or_insert(Map::new().into());
        schema
    }
}
