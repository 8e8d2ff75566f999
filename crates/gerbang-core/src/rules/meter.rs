//! Bounds the time and memory of one evaluation, by counting the work before it is done.

use std::cell::Cell;

use super::fault::Fault;

pub(super) const MOST_STEPS: usize = 20_000_000;
/// Reading this much text counts as one step.
const BYTES_PER_STEP: usize = 16;
/// Memory is dearer, so that an evaluation cannot build more than 80 MB.
const BUILT_BYTES_PER_STEP: usize = 4;
const QUICK_STEPS: usize = 20_000;

#[derive(Default)]
pub(super) struct Meter {
    spent: Cell<usize>,
}

impl Meter {
    /// Once this has failed, it always fails.
    pub fn spend(&self, steps: usize) -> Result<(), Fault> {
        self.spent.set(self.spent.get().saturating_add(steps));
        if self.spent.get() > MOST_STEPS { Err(Fault::TooCostly) } else { Ok(()) }
    }

    pub fn read(&self, bytes: usize) -> Result<(), Fault> {
        self.spend(1 + bytes / BYTES_PER_STEP)
    }

    pub fn build(&self, bytes: usize) -> Result<(), Fault> {
        self.spend(1 + bytes / BUILT_BYTES_PER_STEP)
    }
}

/// What is known of a condition before it runs.
#[derive(Debug, Default)]
pub(super) struct Shape {
    pub nodes: usize,
    pub loops: u32,
    pub has_pattern: bool,
    pub reads_args: bool,
    pub reads_conversation: bool,
}

impl Shape {
    /// Assumes the worst: every loop is nested, and every node goes through the longest list there can be.
    pub fn is_quick(&self, argument_bytes: usize) -> bool {
        let items = self.nodes + if self.reads_args { argument_bytes / 2 } else { 0 };
        !self.has_pattern && items.saturating_pow(self.loops + 1).saturating_mul(self.nodes) <= QUICK_STEPS
    }
}
