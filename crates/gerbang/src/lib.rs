//! A guard between AI agents and their tools.
//!
//! This crate holds the one pipeline that every call passes, and the MCP gateway that stands on it. It has no
//! public API yet: use the `gerbang` command.

mod gateway;
mod pipeline;

/// For Gerbang's own crates. Anything here may change in any release.
#[doc(hidden)]
pub mod internal {
    pub use crate::gateway::{Clients, Gateway, Survey};
    pub use crate::pipeline::{Clock, SystemClock};
}
