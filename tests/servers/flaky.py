"""A legacy MCP server on loopback HTTP whose streams, statuses and lists go wrong on request.

Usage: flaky.py FOLDER PORT [CERTIFICATE KEY]. `tools/list` fails while FOLDER holds a file named `unlisted`, and
`ping` while it holds one named `forgetful`.
"""

import json
import ssl
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

FOLDER = Path(sys.argv[1])
# What the next requests to resume a stream get: a status, or the event that the stream was cut in.
resumptions = []


def reply(request, **fields):
    return json.dumps({"jsonrpc": "2.0", "id": request["id"], **fields})


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def answer(self, status, body="", kind="application/json"):
        self.send_response(status)
        self.send_header("content-type", kind)
        self.send_header("mcp-session-id", "only")
        self.send_header("content-length", len(body))
        self.end_headers()
        self.wfile.write(body.encode())

    def call(self, request):
        does = request["params"]["arguments"]
        if "error" in does:
            return self.answer(does["status"], reply(request, error=does["error"]))
        if "status" in does:
            return self.answer(does["status"], does["body"], "text/plain")
        first, last = "id: 1\nretry: 50\ndata:\n\n", f"id: 2\ndata: {reply(request, result={'content': []})}\n\n"
        if "cut" in does:
            resumptions[:] = [*does.get("statuses", []), last]
            last = last[: does["cut"]]
        self.answer(200, (first + last).replace("\n", does.get("newline", "\n")), "text/event-stream")

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        match request["method"]:
            case "initialize":
                (FOLDER / "forgetful").unlink(missing_ok=True)
                hello = {"protocolVersion": "2025-11-25", "capabilities": {"tools": {}}, "serverInfo": {"name": "f"}}
                self.answer(200, reply(request, result=hello))
            case "ping":
                self.answer(400 if (FOLDER / "forgetful").exists() else 200, reply(request, result={}))
            case "tools/list" if (FOLDER / "unlisted").exists():
                self.answer(200, reply(request, error={"code": -32603, "message": "the index is locked"}))
            case "tools/list":
                self.answer(200, reply(request, result={"tools": [{"name": "write", "inputSchema": {}}]}))
            case "tools/call":
                self.call(request)
            case _:
                self.answer(400 if "id" in request else 202)

    def do_GET(self):
        following = resumptions.pop(0) if self.headers["last-event-id"] == "1" and resumptions else 405
        if isinstance(following, int):
            return self.answer(following)
        self.answer(200, following, "text/event-stream")


server = ThreadingHTTPServer(("127.0.0.1", int(sys.argv[2])), Handler)
if sys.argv[3:]:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(*sys.argv[3:])
    server.socket = context.wrap_socket(server.socket, server_side=True)
server.serve_forever()
