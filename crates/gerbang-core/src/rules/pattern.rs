//! The regular expression of a `matches`, and what a search for it costs.

use std::panic::catch_unwind;
use std::sync::LazyLock;

use cel::common::types::{CelBool, CelString};
use cel::common::value::CowVal;
use cel::{Env, ExecutionError};
use fancy_regex::Expr;

use super::fault::Fault;
use super::meter::Meter;

const MOST_WIDTH: usize = 2000;
/// The steps that it takes to compile any pattern, one position in it, and one class of all of Unicode's letters.
const SETUP_STEPS: usize = 1000;
const POSITION_STEPS: usize = 20;
const UNICODE_STEPS: usize = 4000;

#[derive(Debug)]
pub(super) struct Pattern {
    source: String,
    /// The positions in it, with repetitions spelled out. A search may follow all of them for each byte.
    width: usize,
    compile_steps: usize,
}

impl Pattern {
    pub fn new(source: &str) -> Result<Self, String> {
        let invalid = |cause: String| format!("`{source}` is not a regular expression for `matches`: {cause}");
        let tree = Expr::parse_tree(source).map_err(|error| invalid(error.to_string()))?.expr;
        let width = count(&tree, |_| true);
        if width > MOST_WIDTH {
            return Err(format!("`{source}` spells out to more than {MOST_WIDTH} positions. Use `size()` for lengths"));
        }
        search("", source).map_err(invalid)?;
        let compile_steps = SETUP_STEPS + width * POSITION_STEPS + count(&tree, is_unicode_class) * UNICODE_STEPS;
        Ok(Self { source: source.to_owned(), width, compile_steps })
    }

    pub fn is_in(&self, text: &str, meter: &Meter) -> Result<bool, Fault> {
        meter.spend(self.compile_steps)?;
        meter.read(text.len().saturating_mul(self.width))?;
        search(text, &self.source).map_err(|_| Fault::Pattern)
    }
}

/// CEL's own `matches` compiles the pattern each time, but unlike `fancy_regex` it never backtracks.
fn search(text: &str, pattern: &str) -> Result<bool, String> {
    static STANDARD: LazyLock<Env> = LazyLock::new(Env::stdlib);
    let outcome = catch_unwind(|| {
        let operands = Vec::from([text, pattern].map(|operand| CowVal::owned(CelString::from(operand))));
        match STANDARD.find_overload("matches", &operands)?(operands) {
            Ok(found) => found.downcast_ref::<CelBool>().map(|found| Ok(*found.inner())),
            Err(ExecutionError::FunctionError { message, .. }) => {
                Some(Err(message.lines().last().unwrap_or_default().trim_start_matches("error: ").to_owned()))
            }
            Err(_) => None,
        }
    });
    outcome.ok().flatten().unwrap_or_else(|| Err("the search failed".into()))
}

fn count(expr: &Expr, counts: fn(&Expr) -> bool) -> usize {
    if expr.is_leaf_node() {
        return counts(expr).into();
    }
    let once = expr.children_iter().map(|child| count(child, counts)).fold(0, usize::saturating_add);
    match *expr {
        Expr::Repeat { lo, hi: usize::MAX, .. } => once.saturating_mul(lo.max(1)),
        Expr::Repeat { hi, .. } => once.saturating_mul(hi),
        _ => once,
    }
}

fn is_unicode_class(expr: &Expr) -> bool {
    matches!(expr, Expr::Delegate { inner, .. } if [r"\w", r"\W", r"\p", r"\P"].iter().any(|c| inner.contains(c)))
}
