"""An MCP server on stdio that does whatever it is sent, as often as it is sent, and journals it.

Each request's `_meta` says how long the work takes and how it goes wrong. Like a remote service, the server finishes
what it has begun when its caller is gone, and ignores cancellations.
"""

import fcntl
import heapq
import json
import os
import select
import signal
import sys
import time

SCHEMA = {"type": "object", "properties": {"id": {"type": "integer"}}, "required": ["id"]}


class Server:
    def __init__(self, journal: str, tools: list[str]) -> None:
        self.journal = os.open(journal, os.O_WRONLY | os.O_APPEND)
        self.tools = [{"name": name, "inputSchema": SCHEMA} for name in tools]
        self.agenda: list[tuple[float, int, str, dict]] = []
        self.received = 0
        # The kernel frees this byte when the process ends, which is how others know that it can no longer act.
        fcntl.lockf(self.journal, fcntl.LOCK_EX, 1, os.getpid())
        self.note("started")

    def note(self, event: str, **fields: object) -> None:
        entry = {"event": event, "pid": os.getpid(), "time": time.time(), **fields}
        os.write(self.journal, json.dumps(entry).encode() + b"\n")

    def note_call(self, event: str, request: dict) -> None:
        params = request["params"]
        if params["name"] != "read":
            meta = params["_meta"]
            self.note(event, id=params["arguments"]["id"], key=meta.get("gerbang/key"), attempt=meta["soak/attempt"])

    def reply(self, request: dict, **body: object) -> None:
        try:
            os.write(1, json.dumps({"jsonrpc": "2.0", "id": request["id"], **body}).encode() + b"\n")
        except BrokenPipeError:
            pass

    def receive(self, request: dict) -> None:
        match request.get("method") if "id" in request else None:
            case None:
                pass
            case "initialize":
                hello = {"capabilities": {"tools": {}}, "serverInfo": {"name": "soak", "version": "1"}}
                self.reply(request, result={"protocolVersion": "2025-11-25", **hello})
            case "tools/list":
                self.reply(request, result={"tools": self.tools})
            case "tools/call":
                self.note_call("received", request)
                for delay, step in request["params"]["_meta"]["soak/steps"]:
                    self.received += 1
                    heapq.heappush(self.agenda, (time.monotonic() + delay, self.received, step, request))
            case _:
                self.reply(request, error={"code": -32601, "message": "Method not found"})

    def take(self, step: str, request: dict) -> None:
        if step == "answer":
            text = f"done {request['params']['arguments']['id']}"
            return self.reply(request, result={"content": [{"type": "text", "text": text}]})
        self.note_call(step, request)
        if step.startswith("died"):
            os._exit(1)

    def run(self) -> None:
        inputs, rest = [0], b""
        while inputs or self.agenda:
            wait = max(0, self.agenda[0][0] - time.monotonic()) if self.agenda else None
            if select.select(inputs, [], [], wait)[0]:
                chunk = os.read(0, 1 << 16)
                inputs = inputs if chunk else []
                *lines, rest = (rest + chunk).split(b"\n")
                for line in lines:
                    self.receive(json.loads(line))
            while self.agenda and self.agenda[0][0] <= time.monotonic():
                self.take(*heapq.heappop(self.agenda)[2:])


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    Server(sys.argv[1], sys.argv[2:]).run()
