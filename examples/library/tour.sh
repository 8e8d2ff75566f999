#!/bin/sh
# Builds Gerbang and guards the example library server with it. Needs only Rust.
set -eu
cd "$(dirname "$0")/../.."
cargo build --locked --bin gerbang --example library
built=$(cd "${CARGO_TARGET_DIR:-target}/debug" && pwd)
export LIBRARY_SERVER="$built/examples/library"
rm -f examples/library/gerbang.db*

last_call() {
    "$built/gerbang" --config examples/library/gerbang.toml log --status "$1" --last 1 | awk '{ print $3 }'
}

# step EXPECTED_EXIT_CODE COMMENT COMMAND…
step() {
    expected=$1
    printf '\n# %s\n$ gerbang' "$2"
    shift 2
    for word; do
        case $word in \{*) printf " '%s'" "$word" ;; *) printf ' %s' "$word" ;; esac
    done
    echo
    code=0
    "$built/gerbang" --config examples/library/gerbang.toml "$@" || code=$?
    [ "$code" = "$expected" ] || { echo "expected exit code $expected, got $code" >&2; exit 1; }
}

step 0 'The tools, and where each label came from' tools
step 0 'An honest call passes' call search_books '{"query": "pelangi"}'
step 1 'The server would ignore dry_run, and lend the book for 90 days' \
    call borrow_book '{"book_id": "B-017", "days": 90, "dry_run": true}'
step 0 'A number in quotes is repaired' call borrow_book '{"book_id": "B-017", "days": "7"}'
step 0 'A retry gets the first result, and no second loan' call borrow_book '{"days": 7, "book_id": "B-017"}'
step 1 'A destructive call waits for a person' call discard_book '{"book_id": "B-108"}'
step 0 'Who sees a question written by code' approvals
step 0 'And approves it' approve "$(last_call pending_approval)"
step 0 'Now the same call runs, once' call discard_book '{"book_id": "B-108"}'
step 1 'A tool that hangs gets its fallback after 500 ms' call opening_hours
step 0 'Every call is in the log' log
step 0 'And each can be explained' show "$(last_call invalid)"
