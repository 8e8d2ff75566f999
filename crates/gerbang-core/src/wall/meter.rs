//! Bounds the work, memory and stack of a check.
//!
//! The validator cannot be interrupted, but it reads arguments through code of ours, which reports here. Work that
//! passes a bound is unwound. The meter is thread-local, because the validator has no way to hand it on.

use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::thread;

use serde_json::Value;

#[cfg(panic = "abort")]
compile_error!("Gerbang stops a costly check by unwinding: build it with panic = \"unwind\"");

const LEAST_STEPS: usize = 2_000_000;
const STEPS_PER_BYTE: usize = 100;
const MOST_STEPS: usize = 100_000_000;
const LEAST_MEMORY: usize = 16 << 20;
const MEMORY_PER_BYTE: usize = 256;
const MOST_MEMORY: usize = 64 << 20;
/// Half of what a thread gets by default.
const MOST_STACK: usize = 1 << 20;
/// Only the part that is used takes memory. A quarter is for the work, and the rest for what it does unseen.
const DEEP_STACK: usize = 128 << 20;
/// Reading this much text counts as one step.
const BYTES_PER_STEP: usize = 16;

#[derive(Debug)]
pub(super) struct TooCostly;

#[derive(Clone, Copy)]
struct Allowance {
    steps: usize,
    memory: usize,
    stack: usize,
    stack_base: usize,
}

thread_local! {
    static LEFT: Cell<Option<Allowance>> = const { Cell::new(None) };
}

/// Runs `work` with the allowance for an input of `bytes`.
pub(super) fn run<T>(bytes: usize, work: impl FnOnce() -> T) -> Result<T, TooCostly> {
    let steps = bytes.saturating_mul(STEPS_PER_BYTE).saturating_add(LEAST_STEPS).min(MOST_STEPS);
    let memory = bytes.saturating_mul(MEMORY_PER_BYTE).saturating_add(LEAST_MEMORY).min(MOST_MEMORY);
    within(Allowance { steps, memory, stack: MOST_STACK, stack_base: stack_position() }, work).0
}

/// Runs work that is done once for a schema, with the largest allowance.
pub(super) fn run_once<T>(work: impl FnOnce() -> T) -> Result<T, TooCostly> {
    run(usize::MAX, work)
}

/// Runs a part of the work that the rest can do without. It gets half of the steps that are left.
pub(super) fn attempt<T>(work: impl FnOnce() -> T) -> Result<T, TooCostly> {
    let left = LEFT.get().ok_or(TooCostly)?;
    let (outcome, used) = within(Allowance { steps: left.steps / 2, ..left }, work);
    spend(used);
    outcome
}

/// Runs a part of the work that needs more stack than its thread may have.
pub(super) fn run_deep<T: Send>(steps: usize, work: impl FnOnce() -> T + Send) -> Result<T, TooCostly> {
    let metered = || within(Allowance { steps, memory: 0, stack: DEEP_STACK / 4, stack_base: stack_position() }, work);
    let thread = thread::Builder::new().stack_size(DEEP_STACK);
    let ended = thread::scope(|scope| thread.spawn_scoped(scope, metered).ok()?.join().ok());
    let (outcome, used) = ended.ok_or(TooCostly)?;
    spend(used);
    outcome
}

pub(super) fn spend(steps: usize) {
    charge(steps, 0);
}

pub(super) fn read(text: &str) {
    spend(1 + text.len() / BYTES_PER_STEP);
}

/// Accounts for memory that is kept until the current run or attempt ends.
pub(super) fn hold(bytes: usize) {
    charge(1, bytes);
}

/// Accounts for going through all of `value`, and returns about how much memory a copy would take.
pub(super) fn weigh(value: &Value) -> usize {
    let text = |text: &str| {
        read(text);
        text.len()
    };
    spend(1);
    size_of::<Value>()
        + match value {
            Value::Object(fields) => fields.iter().map(|(key, field)| text(key) + weigh(field)).sum(),
            Value::Array(items) => items.iter().map(weigh).sum(),
            Value::String(string) => text(string),
            Value::Number(number) => text(number.as_str()),
            Value::Bool(_) | Value::Null => 0,
        }
}

/// The outcome, and the steps that it took.
fn within<T>(allowance: Allowance, work: impl FnOnce() -> T) -> (Result<T, TooCostly>, usize) {
    let outer = LEFT.replace(Some(allowance));
    let outcome = catch_unwind(AssertUnwindSafe(work));
    let used = allowance.steps - LEFT.replace(outer).map_or(0, |left| left.steps);
    (outcome.map_err(|payload| if payload.is::<TooCostly>() { TooCostly } else { resume_unwind(payload) }), used)
}

fn charge(steps: usize, memory: usize) {
    let Some(left) = LEFT.get() else { return };
    match (left.steps.checked_sub(steps), left.memory.checked_sub(memory)) {
        (Some(steps), Some(memory)) if left.stack_base.abs_diff(stack_position()) <= left.stack => {
            LEFT.set(Some(Allowance { steps, memory, ..left }));
        }
        // Unlike a panic, this runs no hook and prints nothing.
        _ => resume_unwind(Box::new(TooCostly)),
    }
}

fn stack_position() -> usize {
    let local = 0_u8;
    (&raw const local).addr()
}
