"""Small MCP clients that show exactly what is on the wire. They stand in for a model: every call is scripted."""

import http.client
import itertools
import json
import re
import threading
import time
from urllib.parse import urlsplit

META = "io.modelcontextprotocol/"
MODERN = "2026-07-28"


def until(probe, seconds=20):
    """The first truthy value of `probe`. The limit only keeps a failing test from hanging."""
    deadline, pause = time.monotonic() + seconds, 0.001
    while not (value := probe()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(pause := min(pause * 1.3, 0.02))
    return value


class Reply(dict):
    @property
    def outcome(self):
        return self["result"]["_meta"]["gerbang/outcome"]

    @property
    def status(self):
        return self.outcome["status"]

    @property
    def id(self):
        return self.outcome["call"]

    @property
    def fate(self):
        """The status, and whether it is a replay: `ok`, `replayed`, or `replayed tool_error`."""
        return f"replayed {self.status}".removesuffix(" ok") if self.outcome["replayed"] else self.status

    @property
    def rule(self):
        return re.search(r"\[gerbang: \w+, rule (.+), call \w+]", self.text)[1]

    @property
    def text(self):
        return "\n".join(block["text"] for block in self["result"]["content"])

    @property
    def value(self):
        return json.loads(self.text)

    @property
    def code(self):
        return self["error"]["code"]


class Client:
    """`answers` maps a server's request, such as roots/list, to the result to give it."""

    def __init__(self, era="legacy", answers=None, version="2025-11-25"):
        self.modern, self.answers, self.version = era == "modern", answers or {}, version
        self.capabilities = {method.split("/")[0]: {} for method in self.answers}
        self.ids, self.replies, self.heard = itertools.count(1), {}, []

    def connect(self):
        if self.modern:
            self.hello = self.request("server/discover")["result"]
        else:
            info = {"name": "test", "version": "1"}
            self.hello = self.request(
                "initialize", protocolVersion=self.version, capabilities=self.capabilities, clientInfo=info
            )["result"]
            self.notify("notifications/initialized")
        return self

    def receive(self, message):
        if isinstance(message, list):
            self.replies["batch"] = message
        elif "method" not in message:
            self.replies[message["id"]] = Reply(message)
        else:
            self.heard.append(message)
            if "id" in message:
                threading.Thread(target=self.answer, args=(message,), daemon=True).start()

    def answer(self, request):
        self.send({"jsonrpc": "2.0", "id": request["id"], "result": self.answer_to(request["method"])})

    def answer_to(self, method):
        answer = self.answers[method]
        return answer() if callable(answer) else answer

    def notify(self, method, **params):
        self.send({"jsonrpc": "2.0", "method": method, "params": params})

    def start(self, method, **params):
        if self.modern:
            own = {META + "protocolVersion": MODERN, META + "clientCapabilities": self.capabilities}
            params["_meta"] = own | params.get("_meta", {})
        number = next(self.ids)
        self.send({"jsonrpc": "2.0", "id": number, "method": method, "params": params})
        return number

    def wait(self, number):
        return until(lambda: self.replies.pop(number, None))

    def request(self, method, **params):
        return self.wait(self.start(method, **params))

    def start_call(self, name, arguments=None, **params):
        return self.start("tools/call", name=name, arguments=arguments or {}, **params)

    def call(self, name, arguments=None, **params):
        """Makes the round trips that a modern server asks for."""
        reply = self.wait(self.start_call(name, arguments, **params))
        while reply.get("result", {}).get("resultType") == "input_required":
            reply = self.wait(self.start_call(name, arguments, **params, **self.continuation(reply)))
        return reply

    def confirm(self, reply, **params):
        return self.call("gerbang_confirm", {"call": reply.id}, **params)

    def continuation(self, reply):
        responses = {key: self.answer_to(asked["method"]) for key, asked in reply["result"]["inputRequests"].items()}
        return {"inputResponses": responses, "requestState": reply["result"]["requestState"]}

    def tools(self):
        return [tool["name"] for tool in self.request("tools/list")["result"]["tools"]]

    def notices(self, method):
        return [message.get("params", {}) for message in self.heard if message["method"] == f"notifications/{method}"]

    def listen(self, *uris):
        if self.modern:
            self.start("subscriptions/listen", notifications={"toolsListChanged": True, "resourceSubscriptions": uris})
            until(lambda: self.notices("subscriptions/acknowledged"))
        for uri in () if self.modern else uris:
            assert self.request("resources/subscribe", uri=uri)["result"] == {}


class Chat:
    """A conversation that the host names. `host` is what else it says with each call, such as `request` or `plan`."""

    numbers = itertools.count(1)

    def __init__(self, client, conversation=None, **host):
        self.client, self.name = client, conversation or f"chat {next(self.numbers)}"
        self.meta = {f"gerbang/{key}": value for key, value in (host | {"conversation": self.name}).items()}

    def call(self, tool, /, **arguments):
        return self.client.call(tool, arguments, _meta=self.meta)

    def start(self, tool, /, **arguments):
        return self.client.start_call(tool, arguments, _meta=self.meta)

    def request(self, method, **params):
        return self.client.request(method, **params, _meta=self.meta)

    def confirm(self, reply):
        return self.client.confirm(reply, _meta=self.meta)

    def read(self, *tools):
        for tool in tools:
            assert self.call(tool).status == "ok"
        return self

    def afresh(self, tool, /, **arguments):
        """A call that is the duplicate of no other."""
        return self.call(tool, **arguments, n=next(self.numbers))


class StdioClient(Client):
    def __init__(self, process, **options):
        super().__init__(**options)
        self.process, self.lock, self.reading = process, threading.Lock(), threading.Event()
        self.reading.set()
        threading.Thread(target=self.read, daemon=True).start()

    def read(self):
        while self.reading.wait() and (line := self.process.stdout.readline()).endswith(b"\n"):
            self.receive(json.loads(line))

    def send(self, message):
        with self.lock:
            self.process.stdin.write((message if isinstance(message, bytes) else json.dumps(message).encode()) + b"\n")
            self.process.stdin.flush()

    def cancel(self, number):
        self.notify("notifications/cancelled", requestId=number)

    def close(self):
        self.process.stdin.close()
        assert self.process.wait(20) == 0


class HttpClient(Client):
    def __init__(self, url, headers=None, **options):
        super().__init__(**options)
        self.address, self.headers, self.sockets = urlsplit(url).netloc, dict(headers or {}), {}

    def connect(self):
        super().connect()
        if not self.modern:
            threading.Thread(target=self.read, args=(self.open("GET", None),), daemon=True).start()
        return self

    def open(self, method, message, **overrides):
        headers = {"content-type": "application/json", "accept": "application/json, text/event-stream", **self.headers}
        if self.modern and isinstance(message, dict):
            named = message["params"].get("name") or message["params"].get("uri")
            headers |= {"mcp-protocol-version": MODERN, "mcp-method": message["method"], "mcp-name": named}
        headers |= {name.replace("_", "-"): value for name, value in overrides.items()}
        connection = http.client.HTTPConnection(self.address)
        body = message if message is None or isinstance(message, bytes) else json.dumps(message)
        connection.request(method, "/mcp", body, {name: value for name, value in headers.items() if value})
        if isinstance(message, dict):
            self.sockets[message.get("id")] = connection.sock
        return connection

    def read(self, connection):
        try:
            response = connection.getresponse()
            if session := response.getheader("mcp-session-id"):
                self.headers["mcp-session-id"] = session
            for line in response:
                if line.startswith((b"{", b"[", b"data: ")):
                    self.receive(json.loads(line.removeprefix(b"data: ")))
        except (OSError, http.client.HTTPException):
            pass  # The test hung up, or ended.

    def send(self, message):
        threading.Thread(target=self.read, args=(self.open("POST", message),), daemon=True).start()

    def cancel(self, number):
        if self.modern:
            self.sockets[number].shutdown(2)
        else:
            self.notify("notifications/cancelled", requestId=number)
