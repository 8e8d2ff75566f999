//! The Anthropic Messages API.

use serde_json::{Value, json};

use crate::chat::{Chat, Reply, Stop, ToolCall, ToolResult, ToolSpec, Turn};
use crate::endpoint::Dialect;

pub(crate) const DIALECT: Dialect = Dialect {
    key_variable: "ANTHROPIC_API_KEY",
    url_variable: "ANTHROPIC_BASE_URL",
    base_url: "https://api.anthropic.com",
    path: "/v1/messages",
    key_header: ("x-api-key", ""),
    headers: &[("anthropic-version", "2026-10-21")],
    request,
    format: |schema| ("output_config", json!({"format": {"type": "json_schema", "schema": schema}})),
    reply,
};

fn request(model: &str, output_tokens: u32, chat: &Chat) -> Value {
    let tool = |tool: &ToolSpec| json!({"name": tool.wire_name(), "description": tool.description, "input_schema": tool.wire_schema()});
    let messages: Vec<_> = chat.turns.iter().filter_map(message).collect();
    let mut request = json!({"model": model, "max_tokens": output_tokens, "messages": messages});
    if !chat.system.is_empty() {
        request["system"] = chat.system.as_str().into();
    }
    if !chat.tools.is_empty() {
        request["tools"] = chat.tools.iter().map(tool).collect();
    }
    request
}

/// The API refuses an empty message, and joins the user's turns around one that is left out.
fn message(turn: &Turn) -> Option<Value> {
    let result = |ToolResult { id, text, is_error }: &ToolResult| {
        let text = if text.is_empty() { "(no text)" } else { text };
        json!({"type": "tool_result", "tool_use_id": id, "content": text, "is_error": is_error})
    };
    Some(match turn {
        Turn::User(text) => json!({"role": "user", "content": text}),
        Turn::Model(reply) if reply.raw.is_empty() => return None,
        Turn::Model(reply) => json!({"role": "assistant", "content": reply.raw}),
        Turn::Results(results) => json!({"role": "user", "content": results.iter().map(result).collect::<Vec<_>>()}),
    })
}

fn reply(response: &Value) -> Option<Reply> {
    let stop = match response["stop_reason"].as_str()? {
        "end_turn" | "stop_sequence" | "tool_use" => Stop::Complete,
        "refusal" => Stop::Refused,
        _ => Stop::Cut,
    };
    let mut raw = response["content"].as_array()?.clone();
    raw.retain(|block| block["text"] != "" && (block["type"] != "tool_use" || stop == Stop::Complete));
    let call = |block: &Value| {
        let (id, tool) = (block["id"].as_str()?.into(), block["name"].as_str()?.into());
        Some(ToolCall { id, tool, arguments: block.get("input")?.clone() })
    };
    let of_type = |kind: &'static str| raw.iter().filter(move |block| block["type"] == kind);
    let calls = of_type("tool_use").map(call).collect::<Option<_>>()?;
    let text = of_type("text").filter_map(|block| block["text"].as_str()).collect();
    Some(Reply { text, calls, stop, raw })
}
