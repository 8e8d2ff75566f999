"""A stand-in for the Anthropic Messages and OpenAI chat APIs, on loopback. There is no model: a function replies.

It refuses a request that breaks the APIs' rules, as they would.
"""

import json
import re
import threading
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

KEY = "sk-stand-in-0123456789"
MODELS = ("stand-in", "claude-haiku-5-5")
Json = dict[str, Any]


@dataclass
class Heard:
    """A request, the same for both APIs."""

    schemas: dict[str, Json]
    words: list[str] = field(default_factory=list)
    results: list[str] = field(default_factory=list)
    system: str = ""
    model: str = ""
    # The schema that the answer is to fit.
    output: Json | None = None


@dataclass
class Say:
    """A turn. Arguments that are a string are sent as they are."""

    calls: list[tuple[str, Json | str]] = field(default_factory=list)
    stop: str = "complete"
    text: str = "Done."


@dataclass
class Raw:
    status: int
    body: str


def need(holds: object, rule: str) -> None:
    if not holds:
        raise ValueError(rule)


def schemas_of(tools: list[Json], key: str) -> dict[str, Json]:
    for tool in tools:
        need(set(tool) <= {"name", "description", key}, "a tool has an unknown field")
        need(re.fullmatch(r"[a-zA-Z0-9_-]{1,64}", tool["name"]), "a tool's name is not allowed")
        need(tool[key]["type"] == "object" and not {"allOf", "anyOf", "oneOf"} & set(tool[key]), "not a plain object")
    need(len({tool["name"] for tool in tools}) == len(tools), "tools share a name")
    return {tool["name"]: tool[key] for tool in tools}


def closed(schema: Json) -> Json:
    need(schema["type"] == "object" and schema["additionalProperties"] is False, "an output's object must be closed")
    need(set(schema["required"]) == set(schema["properties"]), "an output's properties must be required")
    return schema


def hear_anthropic(body: Json) -> Heard:
    need(set(body) <= {"model", "max_tokens", "messages", "system", "tools", "output_config"}, "unknown field")
    need(body["max_tokens"] > 0 and isinstance(body.get("system", ""), str), "max_tokens or system")
    need(body["messages"][0]["role"] == body["messages"][-1]["role"] == "user", "the user is first and last")
    heard, awaited = Heard(schemas_of(body.get("tools", []), "input_schema"), system=body.get("system", "")), []
    if "output_config" in body:
        form = body["output_config"]["format"]
        need(set(form) == {"type", "schema"} and form["type"] == "json_schema", "output_config.format")
        heard.output = closed(form["schema"])
    for message in body["messages"]:
        content = message["content"]
        need(set(message) == {"role", "content"} and message["role"] in ("user", "assistant") and content, "message")
        blocks = [{"type": "text", "text": content}] if isinstance(content, str) else content
        results = [block for block in blocks if block["type"] == "tool_result"]
        need([result["tool_use_id"] for result in results] == awaited, "each tool_use needs its result, next")
        need(all(isinstance(result["is_error"], bool) and result["content"] for result in results), "result")
        awaited = [block["id"] for block in blocks if block["type"] == "tool_use"]
        need(not awaited or blocks[0].get("signature") == "signed", "thinking must come back unchanged")
        heard.results += [result["content"] for result in results]
        heard.words += [content] if message["role"] == "user" and isinstance(content, str) else []
    return heard


def hear_openai(body: Json) -> Heard:
    need(set(body) <= {"model", "max_completion_tokens", "messages", "tools", "response_format"}, "unknown field")
    need(body.get("tools") != [] and all(tool["type"] == "function" for tool in body.get("tools", [])), "tools")
    heard, awaited = Heard(schemas_of([tool["function"] for tool in body.get("tools", [])], "parameters")), []
    if "response_format" in body:
        kind, form = body["response_format"]["type"], body["response_format"]["json_schema"]
        need(kind == "json_schema" and re.fullmatch(r"[a-zA-Z0-9_-]{1,64}", form["name"]), "response_format")
        heard.output = closed(form["schema"]) if form["strict"] else None
    for message in body["messages"]:
        if message["role"] == "tool":
            need(set(message) == {"role", "tool_call_id", "content"}, "a result has an unknown field")
            awaited.remove(message["tool_call_id"])
            heard.results.append(message["content"])
            continue
        need(message["role"] in ("system", "user", "assistant") and not awaited, "each call needs its result, next")
        calls = message.get("tool_calls", [])
        need(message.get("tool_calls") != [] and (calls or isinstance(message["content"], str)), "empty message")
        need(all(isinstance(call["function"]["arguments"], str) for call in calls), "arguments are a string")
        awaited = [call["id"] for call in calls]
        heard.words += [message["content"]] if message["role"] == "user" else []
        heard.system += message["content"] if message["role"] == "system" else ""
    need(not awaited, "a call has no result")
    return heard


def say_anthropic(say: Say, turn: int) -> Json:
    blocks = [
        {"type": "tool_use", "id": f"toolu_{turn}_{n}", "name": name, "input": arguments}
        for n, (name, arguments) in enumerate(say.calls)
    ]
    thinking = {"type": "thinking", "thinking": "", "signature": "signed"}
    reasons = {"complete": "tool_use" if blocks else "end_turn", "cut": "max_tokens", "refused": "refusal"}
    content = [thinking, *blocks] if blocks else [{"type": "text", "text": say.text}]
    return {"type": "message", "role": "assistant", "content": content, "stop_reason": reasons[say.stop]}


def say_openai(say: Say, turn: int) -> Json:
    calls = [
        {
            "id": f"call_{turn}_{n}",
            "type": "function",
            "function": {"name": name, "arguments": given if isinstance(given, str) else json.dumps(given)},
        }
        for n, (name, given) in enumerate(say.calls)
    ]
    message = {
        "role": "assistant",
        "refusal": None,
        "content": None if calls else say.text,
        "tool_calls": calls or None,
    }
    reasons = {"complete": "tool_calls" if calls else "stop", "cut": "length", "refused": "content_filter"}
    return {"object": "chat.completion", "choices": [{"message": message, "finish_reason": reasons[say.stop]}]}


class Handler(BaseHTTPRequestHandler):
    server: "StandIn"

    def log_message(self, *_: object) -> None:
        pass

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers["content-length"]))
        try:
            answer = self.answer(json.loads(body))
        except (ValueError, LookupError, TypeError) as fault:
            answer = Raw(400, json.dumps({"error": {"message": f"malformed: {fault!r}"}}))
        self.send_response(answer.status)
        self.send_header("content-length", str(len(answer.body.encode())))
        self.send_header("retry-after", "0")
        self.end_headers()
        try:
            self.wfile.write(answer.body.encode())
        except OSError:
            pass

    def answer(self, body: Json) -> Raw:
        hear, say, header, key = {
            "/v1/messages": (hear_anthropic, say_anthropic, "x-api-key", KEY),
            "/v1/chat/completions": (hear_openai, say_openai, "authorization", f"Bearer {KEY}"),
        }[self.path]
        if self.headers[header] != (key if self.server.needs_key else None):
            return Raw(401, json.dumps({"error": {"message": f"Incorrect key: {self.headers[header]}"}}))
        need(self.headers["content-type"] == "application/json" and body["model"] in MODELS, "type or model")
        need(hear is hear_openai or self.headers["anthropic-version"], "anthropic-version is missing")
        heard = replace(hear(body), model=body["model"])
        self.server.heard.append(heard)
        reply = self.server.reply(heard)
        return reply if isinstance(reply, Raw) else Raw(200, json.dumps(say(reply, len(self.server.heard))))


class StandIn(ThreadingHTTPServer):
    request_queue_size = 64
    # Without one, it refuses any key, so that a test sees one that should not have been sent.
    needs_key = True

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.heard: list[Heard] = []
        self.reply: Callable[[Heard], Say | Raw] = lambda _: Say()
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    @property
    def environment(self) -> dict[str, str]:
        base = f"http://127.0.0.1:{self.server_port}"
        urls = {"ANTHROPIC_BASE_URL": base, "OPENAI_BASE_URL": f"{base}/v1/"}
        return urls | {"ANTHROPIC_API_KEY": KEY, "OPENAI_API_KEY": KEY}
