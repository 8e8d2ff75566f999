//! Names the conversation of a client on stdio.

use gerbang::internal::Clients;
use gerbang_core::call::Origin;
use gerbang_core::names::Conversation;

use crate::error::Error;

/// The client's process, so that every gateway under one client shares a conversation, across restarts.
pub fn of_parent(origin: Origin) -> Result<Clients, Error> {
    if let Some(named) = std::env::var("GERBANG_CONVERSATION").ok().filter(|named| !named.is_empty()) {
        let conversation = named.parse().map_err(|why| Error::Usage(format!("GERBANG_CONVERSATION: {why}")))?;
        return Ok(Clients::One { conversation, has_id: true, origin });
    }
    let parent = std::os::unix::process::parent_id();
    let conversation = Conversation::lossy(&match start_time(parent) {
        Some(start) => format!("process:{parent}.{start}"),
        None => format!("process:{parent}"),
    });
    Ok(Clients::One { conversation, has_id: false, origin })
}

/// Tells a process from an earlier one with the same id. Only Linux has this file.
fn start_time(process: u32) -> Option<String> {
    let stat = std::fs::read_to_string(format!("/proc/{process}/stat")).ok()?;
    Some(stat.rsplit_once(')')?.1.split_whitespace().nth(19)?.to_owned())
}
