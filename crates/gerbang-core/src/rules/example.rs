//! The calls that a rule says it must and must not match.

use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::names::Variable;
use super::{Rule, Scene};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Example {
    #[serde(default)]
    args: Map<String, Value>,
    #[serde(default)]
    principal: Map<String, Value>,
    #[serde(default)]
    tool: Map<String, Value>,
    #[serde(default)]
    conversation: Map<String, Value>,
    matches: bool,
}

impl Example {
    pub fn check(self, rule: &Rule) -> Result<(), String> {
        let name = rule.tools.iter().flat_map(|globs| &globs.0).find(|glob| glob.is_exact());
        let name = name.map_or("example", |glob| glob.as_str());
        let tool = json!({
            "name": name, "upstream": name, "server": rule.server().map_or("example", |server| server.as_str()),
            "effect": "write", "output": "trusted", "data": "public", "outbound": false,
        });
        let principal = json!({"id": "example", "roles": [], "fields": {}});
        let conversation = json!({"id": "example", "exposed": false, "data": "public", "planned": false});
        let scene = Scene {
            args: &Value::Object(self.args),
            principal: &overlay(Variable::Principal, principal, self.principal)?,
            tool: &overlay(Variable::Tool, tool, self.tool)?,
            conversation: &overlay(Variable::Conversation, conversation, self.conversation)?,
        };
        match rule.matches(&scene) {
            Ok(matches) if matches == self.matches => Ok(()),
            Ok(matches) => Err(format!("it says `matches = {}`, but `when` is {matches}. Correct one", self.matches)),
            Err(cause) => Err(format!("`when` fails, which would deny the call: {cause}")),
        }
    }
}

fn overlay(variable: Variable, mut defaults: Value, given: Map<String, Value>) -> Result<Value, String> {
    for (field, value) in given {
        variable.check_field(&field)?;
        if let Some(word) = value.as_str() {
            variable.check_word(&field, word)?;
        }
        defaults[field] = value;
    }
    Ok(defaults)
}
