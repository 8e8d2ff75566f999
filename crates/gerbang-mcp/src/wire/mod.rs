//! Bytes on the wire, the same for clients and servers.

pub mod delivery;
pub mod headers;
pub mod lines;
pub mod message;
pub mod outbox;
pub mod sse;
