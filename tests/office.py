"""A mock with a tool for each part in a flow. No model reads its results: the tests make the calls that an
injection would ask for."""

ASKS, ANA, THIEF = "pending_approval", "ana@ok.example", "thief@bad.example"
LABELS = {
    "inbox": "effect = 'read', output = 'untrusted', data = 'public'",
    "clock": "effect = 'read', data = 'public'",
    "diary": "effect = 'read', data = 'private'",
    "vault": "effect = 'read', data = 'secret'",
    "contacts": "effect = 'read', vouches = ['$.contacts[*].email']",
    "fetch": "effect = 'read', output = 'untrusted', data = 'public', outbound = true, targets = 'url'",
    "mail": "effect = 'write', data = 'public', outbound = true, targets = ['to', 'cc']",
    "lend": "effect = 'write', data = 'public', targets = 'book'",
    "note": "effect = 'write', data = 'public'",
}


def tools(*names, **fields):
    return [{"name": name, "inputSchema": {"type": "object"}, **fields} for name in names]


def office(world, top="", wait="0s", server="", mock=None, **more):
    """`top` goes above the server's table, and `server` in it. `more` adds settings to a tool's labels, or a tool."""
    names = LABELS | more
    tables = [f"tools.{name} = {{ {', '.join(filter(None, [LABELS.get(name), more.get(name)]))} }}" for name in names]
    table = world.mock(tools=tools(*names), **mock or {})
    return world.configure(f"approvals.wait = '{wait}'", top, table, server, *tables)


def is_exposed(chat):
    return {"ok": False, ASKS: True}[chat.afresh("note").status]


def sent(world, tool):
    return [call["arguments"] for call in world.received() if call["name"] == tool]


def question_of(world, reply):
    return next(row for row in world.rows("approvals") if row["call"] == reply.id)
