//! The check `sql = "read-only"`. Gerbang does not know which database is behind a tool, so a query must be harmless
//! however PostgreSQL, MySQL or SQLite would split it into tokens, and must parse as a query of one of them.

mod dialect;
mod effects;
mod functions;
mod lexer;
mod syntax;

use serde_json::Value;

use super::meter;
use crate::words::words;
use lexer::READINGS;

const LONGEST: usize = 64 * 1024;
const LEAST_STEPS: usize = 100_000;
const STEPS_PER_BYTE: usize = 50;

words! {
    Access {
        ReadOnly = "read-only",
    }
}

/// Each completes "expected one read-only SQL query, but …".
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
enum Objection {
    #[error("it is longer than {} KiB", LONGEST / 1024)]
    TooLong,
    #[error("it is nested too deeply, or is too intricate to check")]
    TooIntricate,
    #[error("it holds {0}")]
    Holds(&'static str),
    #[error("it holds more than one statement")]
    Several,
    #[error("it is not a SELECT, WITH, VALUES, SHOW or DESCRIBE, or an EXPLAIN of a query")]
    NoQuery,
    #[error("it holds {0}, which writes. A name that is spelt so needs quotes")]
    Writes(&'static str),
    #[error("it locks rows")]
    Locks,
    #[error("it uses `{0}`, which does more than read tables")]
    Uses(&'static str),
    #[error("it does not parse as PostgreSQL, MySQL or SQLite, near line {0}, column {1}")]
    Unparsed(u64, u64),
}

pub(super) fn parse_access(configured: &Value) -> Result<Access, String> {
    configured.as_str().ok_or("write `sql = \"read-only\"`")?.parse()
}

/// The error says what was expected.
pub(super) fn check(sql: &str) -> Result<(), String> {
    let expected = |objection| format!("expected one read-only SQL query, but {objection}");
    if sql.len() > LONGEST {
        return Err(expected(Objection::TooLong));
    }
    meter::spend(sql.len());
    let verdicts = READINGS.map(|reading| lexer::tokens(sql, reading).and_then(|tokens| effects::check(&tokens)));
    if let Some((reading, Err(objection))) = READINGS.iter().zip(&verdicts).find(|(_, verdict)| verdict.is_err()) {
        let mut fault = expected(objection.clone());
        if verdicts.iter().any(Result::is_ok) && !matches!(objection, Objection::Holds(_)) {
            fault += &format!(
                ". That is how {} may read it. All databases read text alike in single quotes, with '' for a quote \
                 and no backslash before one, and a comment after `-- `",
                reading.database
            );
        }
        return Err(fault);
    }
    let parsed = meter::run_deep(LEAST_STEPS + STEPS_PER_BYTE * sql.len(), || syntax::check(sql));
    parsed.unwrap_or(Err(Objection::TooIntricate)).map_err(expected)
}
