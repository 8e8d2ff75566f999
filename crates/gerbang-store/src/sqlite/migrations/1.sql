CREATE TABLE namespaces (
    id INTEGER PRIMARY KEY,
    name TEXT NOT NULL UNIQUE,
    retain_us INTEGER
);

-- Times are microseconds since the Unix epoch. A call's first event has its principal, conversation, tool and
-- arguments. An event about a server has an id of its own in `call`, so one index orders and expires everything.
CREATE TABLE events (
    seq INTEGER PRIMARY KEY AUTOINCREMENT,
    namespace INTEGER NOT NULL,
    call TEXT NOT NULL,
    kind TEXT NOT NULL,
    time INTEGER NOT NULL,
    server TEXT,
    status TEXT,
    duration_us INTEGER,
    principal TEXT,
    conversation TEXT,
    tool TEXT,
    detail TEXT,
    arguments TEXT,
    result TEXT
);
CREATE UNIQUE INDEX events_by_call ON events (call, kind, time);
CREATE INDEX server_events ON events (call) WHERE kind = 'server';

CREATE TRIGGER events_are_append_only BEFORE UPDATE ON events
BEGIN
    SELECT raise(ABORT, 'events are append-only');
END;

CREATE VIEW calls AS
SELECT
    opening.call,
    strftime('%Y-%m-%dT%H:%M:%fZ', opening.time / 1000 / 1000.0, 'unixepoch') AS time,
    opening.principal,
    opening.conversation,
    opening.server,
    opening.tool,
    opening.arguments,
    answer.status,
    answer.result,
    answer.duration_us / 1000.0 AS duration_ms,
    (SELECT status FROM events WHERE call = opening.call AND kind = 'late' ORDER BY seq DESC LIMIT 1) AS late,
    answer.detail,
    (SELECT name FROM namespaces WHERE id = opening.namespace) AS namespace
FROM events AS opening
CROSS JOIN events AS answer ON answer.seq = (
    SELECT max(seq) FROM events WHERE call = opening.call AND kind IN ('answered', 'started')
)
WHERE opening.tool IS NOT NULL;

-- Whole state of suspended calls, encrypted under the key file.
CREATE TABLE sealed (
    key BLOB PRIMARY KEY,
    expires INTEGER NOT NULL,
    taker TEXT,
    body BLOB NOT NULL
);
CREATE INDEX sealed_by_expiry ON sealed (expires);

CREATE TABLE catalogs (
    namespace INTEGER NOT NULL,
    server TEXT NOT NULL,
    principal TEXT NOT NULL,
    endpoint BLOB NOT NULL,
    tools TEXT NOT NULL,
    PRIMARY KEY (namespace, server, principal)
);
