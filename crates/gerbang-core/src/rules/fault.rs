//! Why a condition has no answer. The only text that a fault holds is the rule's own.

use super::meter::MOST_STEPS;

#[derive(Debug, thiserror::Error)]
pub(super) enum Fault {
    #[error("the key `{0}` is missing. If it is optional, test it first with `has()`")]
    Missing(String),
    #[error("a key or position that the rule looks up is missing")]
    MissingEntry,
    #[error("a key differs only in letter case from one that the rule reads")]
    LetterCase,
    #[error("`{0}` does not apply to {1}")]
    Operand(&'static str, &'static str),
    #[error("`{0}` does not apply to {1} and {2}")]
    Operands(&'static str, &'static str, &'static str),
    #[error("the rule needs true or false, and got {0}")]
    NotBoolean(&'static str),
    #[error("text cannot be read as an exact number")]
    NotNumber,
    #[error("a number is too large or has too many digits to be compared exactly")]
    Inexact,
    #[error("a calculation overflows or divides by zero")]
    Arithmetic,
    #[error("a pattern could not be searched for")]
    Pattern,
    #[error("the rule takes more than {MOST_STEPS} steps on these arguments")]
    TooCostly,
}
