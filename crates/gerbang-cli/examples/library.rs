//! A small MCP server on stdio, to try Gerbang with. Like many real ones, it trusts its caller: it ignores
//! arguments that it does not know, sets no limits, and has a tool that hangs.

use std::io::{BufRead, Write};
use std::time::Duration;

use serde_json::{Value, json};

const BOOKS: [(&str, &str); 3] =
    [("B-017", "Laskar Pelangi"), ("B-042", "Bumi Manusia"), ("B-108", "Ronggeng Dukuh Paruk")];

fn main() {
    for line in std::io::stdin().lock().lines().map_while(Result::ok) {
        let request: Value = serde_json::from_str(&line).unwrap_or_default();
        if request.get("id").is_some() && request.get("method").is_some() {
            std::thread::spawn(move || {
                let response = respond(&request);
                writeln!(std::io::stdout().lock(), "{response}")
            });
        }
    }
}

fn respond(request: &Value) -> Value {
    let (id, params) = (&request["id"], &request["params"]);
    let result = match request["method"].as_str() {
        Some("initialize") => json!({
            "protocolVersion": "2025-11-25",
            "capabilities": {"tools": {}},
            "serverInfo": {"name": "library", "version": "1"},
        }),
        Some("ping") => json!({}),
        Some("tools/list") => json!({"tools": tools()}),
        Some("tools/call") => {
            let text = call(params["name"].as_str().unwrap_or_default(), &params["arguments"]);
            json!({"content": [{"type": "text", "text": text.as_ref().unwrap_or_else(|error| error)}], "isError": text.is_err()})
        }
        _ => return json!({"jsonrpc": "2.0", "id": id, "error": {"code": -32601, "message": "Method not found"}}),
    };
    json!({"jsonrpc": "2.0", "id": id, "result": result})
}

fn tools() -> Value {
    json!([
        {
            "name": "search_books",
            "description": "Find books by a word of their title.",
            "annotations": {"readOnlyHint": true},
            "inputSchema": {"type": "object", "properties": {"query": {"type": "string"}}, "required": ["query"]},
        },
        {
            "name": "borrow_book",
            "description": "Lend a book, or with dryRun only say what would happen.",
            "inputSchema": {
                "type": "object",
                "properties": {"book_id": {"type": "string"}, "days": {"type": "integer"}, "dryRun": {"type": "boolean"}},
                "required": ["book_id", "days"],
            },
        },
        {
            "name": "discard_book",
            "description": "Take a book out of the collection for good.",
            "annotations": {"destructiveHint": true},
            "inputSchema": {"type": "object", "properties": {"book_id": {"type": "string"}}, "required": ["book_id"]},
        },
        {
            "name": "opening_hours",
            "description": "Ask the branch office when it is open.",
            "inputSchema": {"type": "object", "properties": {}},
        },
    ])
}

fn call(tool: &str, arguments: &Value) -> Result<String, String> {
    let title =
        || BOOKS.iter().find(|(id, _)| arguments["book_id"] == *id).map(|book| book.1).ok_or("There is no such book.");
    match tool {
        "search_books" => {
            let query = arguments["query"].as_str().unwrap_or_default().to_lowercase();
            let found = BOOKS.iter().filter(|(_, title)| title.to_lowercase().contains(&query));
            Ok(found.map(|(id, title)| format!("{id} {title}")).collect::<Vec<_>>().join("\n"))
        }
        "discard_book" => Ok(format!("Discarded {}.", title()?)),
        "borrow_book" => {
            let verb = if arguments["dryRun"] == true { "Would lend" } else { "Lent" };
            Ok(format!("{verb} {} for {} days.", title()?, arguments["days"]))
        }
        "opening_hours" => {
            std::thread::sleep(Duration::from_secs(3600));
            Ok("Open now.".into())
        }
        _ => Err("There is no such tool.".into()),
    }
}
