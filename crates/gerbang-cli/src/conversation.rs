//! Names the conversation of a client on stdio.

use gerbang_core::names::Conversation;

use crate::error::Error;

/// The client's process, so that every gateway under one client shares a conversation, across restarts.
pub fn of_parent() -> Result<Conversation, Error> {
    if let Some(named) = std::env::var("GERBANG_CONVERSATION").ok().filter(|named| !named.is_empty()) {
        return named.parse().map_err(|why| Error::Usage(format!("GERBANG_CONVERSATION: {why}")));
    }
    let parent = std::os::unix::process::parent_id();
    Ok(Conversation::lossy(&match start_time(parent) {
        Some(start) => format!("process:{parent}.{start}"),
        None => format!("process:{parent}"),
    }))
}

/// Tells a process from an earlier one with the same id. Only Linux has this file.
fn start_time(process: u32) -> Option<String> {
    let stat = std::fs::read_to_string(format!("/proc/{process}/stat")).ok()?;
    Some(stat.rsplit_once(')')?.1.split_whitespace().nth(19)?.to_owned())
}
