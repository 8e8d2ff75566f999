//! The Chat Completions API, of OpenAI and of the servers that follow it.

use serde_json::{Value, json};

use crate::chat::{Chat, Reply, Stop, ToolCall, ToolResult, ToolSpec, Turn};
use crate::endpoint::Dialect;

pub(crate) const DIALECT: Dialect = Dialect {
    key_variable: "OPENAI_API_KEY",
    url_variable: "OPENAI_BASE_URL",
    base_url: "https://api.openai.com/v1",
    path: "/chat/completions",
    key_header: ("authorization", "Bearer "),
    headers: &[],
    request,
    format,
    reply,
};

fn request(model: &str, output_tokens: u32, chat: &Chat) -> Value {
    let tool = |tool: &ToolSpec| {
        let function =
            json!({"name": tool.wire_name(), "description": tool.description, "parameters": tool.wire_schema()});
        json!({"type": "function", "function": function})
    };
    let system = (!chat.system.is_empty()).then(|| json!({"role": "system", "content": chat.system}));
    let messages: Vec<_> = system.into_iter().chain(chat.turns.iter().flat_map(messages)).collect();
    let mut request = json!({"model": model, "max_completion_tokens": output_tokens, "messages": messages});
    if !chat.tools.is_empty() {
        request["tools"] = chat.tools.iter().map(tool).collect();
    }
    request
}

fn format(schema: &Value) -> (&'static str, Value) {
    let named = json!({"name": "answer", "strict": true, "schema": schema});
    ("response_format", json!({"type": "json_schema", "json_schema": named}))
}

fn messages(turn: &Turn) -> Vec<Value> {
    // A result has no flag for an error.
    let result = |ToolResult { id, text, is_error }: &ToolResult| json!({"role": "tool", "tool_call_id": id, "content": format!("{}{text}", if *is_error { "Error: " } else { "" })});
    match turn {
        Turn::User(text) => vec![json!({"role": "user", "content": text})],
        Turn::Model(Reply { text, raw, .. }) if raw.is_empty() => vec![json!({"role": "assistant", "content": text})],
        Turn::Model(Reply { text, raw, .. }) => {
            vec![json!({"role": "assistant", "content": Some(text).filter(|text| !text.is_empty()), "tool_calls": raw})]
        }
        Turn::Results(results) => results.iter().map(result).collect(),
    }
}

fn reply(response: &Value) -> Option<Reply> {
    let choice = &response["choices"][0];
    let message = choice.get("message").filter(|message| message.is_object())?;
    let stop = match choice["finish_reason"].as_str() {
        _ if message["refusal"].as_str().is_some_and(|words| !words.is_empty()) => Stop::Refused,
        Some("content_filter") => Stop::Refused,
        Some("stop" | "tool_calls") | None => Stop::Complete,
        Some(_) => Stop::Cut,
    };
    let raw = message["tool_calls"].as_array().filter(|_| stop == Stop::Complete).cloned().unwrap_or_default();
    let call = |call: &Value| {
        let arguments = match &call["function"]["arguments"] {
            Value::String(text) if text.trim().is_empty() => json!({}),
            Value::String(text) => serde_json::from_str(text).unwrap_or_else(|_| text.as_str().into()),
            parsed => parsed.clone(),
        };
        Some(ToolCall { id: call["id"].as_str()?.into(), tool: call["function"]["name"].as_str()?.into(), arguments })
    };
    let calls = raw.iter().map(call).collect::<Option<_>>()?;
    Some(Reply { text: message["content"].as_str().unwrap_or_default().into(), calls, stop, raw })
}
