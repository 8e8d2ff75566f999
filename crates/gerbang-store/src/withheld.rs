//! What is stored about the results that the screener did not clear.

use std::time::Duration;

use gerbang_core::digest::Digest;
use gerbang_core::ledger::Notice;
use gerbang_core::screen::{Standing, Withheld};

/// What screening changes, together with a call's answer.
pub enum Screening {
    Held(Box<Hold>),
    /// A result that was held has reached its caller.
    Passed {
        request: Digest,
        text: Digest,
    },
    Flagged(Notice),
}

pub struct Hold {
    pub withheld: Withheld,
    pub standing: Standing,
    /// Stands for the call, as it would be sent again.
    pub request: Digest,
    /// Stands for the principal and the result's words.
    pub text: Digest,
    pub body: Vec<u8>,
    pub lifetime: Duration,
}

pub struct KeptResult {
    pub withheld: Withheld,
    pub standing: Standing,
    pub body: Vec<u8>,
}
