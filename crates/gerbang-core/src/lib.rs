//! Gerbang's types and every decision it makes. Nothing here does I/O or reads a clock.
//!
//! This crate is internal: only `gerbang` is public Rust API.

pub mod call;
pub mod config;
pub mod digest;
pub mod event;
pub mod json;
pub mod labels;
pub mod names;
pub mod nearest;
pub mod outcome;
pub mod redact;
pub mod registry;
pub mod rpc;
pub mod text;
pub mod time;
pub mod wall;
mod words;
