//! Finds effects by tokens alone. A database may accept syntax that the parser does not know, so that a reading which
//! fails to parse proves nothing.

use super::lexer::Token;
use super::{Objection, functions};

const QUERIES: &str = "select with values table";
const EXPLAIN: &str = "explain describe desc";
const EXPLAIN_OPTIONS: &str = "analyse analyze binary buffers costs extended false format generic_plan json memory \
    none off on plan query serialize settings summary text timing traditional tree true verbose wal xml yaml";
/// Inside a query, INSERT, REPLACE and MERGE all need INTO.
const WRITES: [&str; 3] = ["INTO", "UPDATE", "DELETE"];

pub(super) fn check(tokens: &[Token<'_>]) -> Result<(), Objection> {
    let mut statements = tokens.split(|token| *token == Token::Sign(';')).filter(|tokens| !tokens.is_empty());
    match (statements.next(), statements.next()) {
        (_, Some(_)) => Err(Objection::Several),
        // It starts with another database's comment, and so this one runs none of it.
        (None | Some([Token::Sign('#' | '-'), ..]), None) => Ok(()),
        (Some(statement), None) if !is_query(statement) => Err(Objection::NoQuery),
        // No database runs such a query. MySQL reads an honest `'\'` so.
        (Some([.., Token::Unclosed]), None) => Ok(()),
        (Some(statement), None) => (0..statement.len()).find_map(|at| effect(statement, at)).map_or(Ok(()), Err),
    }
}

fn is_query(statement: &[Token<'_>]) -> bool {
    match statement {
        [verb, ..] if verb.is("show") => true,
        [verb, _] | [verb, _, Token::Sign('.'), _] if verb.is("describe desc") => true,
        [verb, rest @ ..] if verb.is(EXPLAIN) => {
            let mut words = rest.iter().filter(|token| matches!(token, Token::Word(_)));
            words.find(|word| !word.is(EXPLAIN_OPTIONS)).is_some_and(|word| word.is(QUERIES))
        }
        _ => statement.iter().find(|token| **token != Token::Sign('(')).is_some_and(|verb| verb.is(QUERIES)),
    }
}

fn effect(statement: &[Token<'_>], at: usize) -> Option<Objection> {
    let (before, after) = (statement[..at].last().copied(), statement.get(at + 1).copied());
    match statement[at..] {
        [first, second, ..] if first.is("for") && second.is("update share") => Some(Objection::Locks),
        [first, second, third, ..] if first.is("for") && second.is("no key") && third.is("key share") => {
            Some(Objection::Locks)
        }
        [first, second, ..] if first.is("lock") && second.is("in") => Some(Objection::Locks),
        [first, second, third, ..] if first.is("next") && second.is("value") && third.is("for") => {
            Some(Objection::Uses("NEXT VALUE FOR"))
        }
        [token @ (Token::Word(name) | Token::Quoted(name)), ..] => {
            // Beside another database's quote, it is a name or a syntax error.
            let is_name =
                matches!(before, Some(Token::Sign('`' | '['))) || matches!(after, Some(Token::Sign('`' | ']')));
            let writes = WRITES.into_iter().find(|keyword| token.is(keyword) && !is_name).map(Objection::Writes);
            writes.or_else(|| functions::with_effect(before, name, after).map(Objection::Uses))
        }
        _ => None,
    }
}
