//! Tells code from text and comments as each database does. They disagree, so a statement can hide from one of them
//! in what it takes for a string.

use super::Objection;
use crate::words::words;

words! {
    Database {
        PostgreSql = "PostgreSQL",
        MySql = "MySQL",
        Sqlite = "SQLite",
    }
}
use Database::{MySql, PostgreSql, Sqlite};

#[derive(Clone, Copy)]
pub(super) struct Reading {
    pub database: Database,
    /// The quotes between which a backslash escapes.
    escaping: &'static str,
}

pub(super) const READINGS: [Reading; 6] = [
    Reading { database: PostgreSql, escaping: "" },
    Reading { database: MySql, escaping: "'\"" },
    Reading { database: Sqlite, escaping: "" },
    // With `standard_conforming_strings` off, with ANSI_QUOTES, and with NO_BACKSLASH_ESCAPES.
    Reading { database: PostgreSql, escaping: "'" },
    Reading { database: MySql, escaping: "'" },
    Reading { database: MySql, escaping: "" },
];

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Token<'a> {
    Word(&'a str),
    /// A string or a name, without its quotes. A doubled quote ends one and starts the next.
    Quoted(&'a str),
    /// A string or a name that runs to the end.
    Unclosed,
    Number,
    Sign(char),
}

pub(super) fn tokens(sql: &str, Reading { database, escaping }: Reading) -> Result<Vec<Token<'_>>, Objection> {
    if sql.contains('\0') {
        return Err(Objection::Holds("a NUL character"));
    }
    let (mut tokens, mut rest) = (Vec::new(), sql);
    // PostgreSQL's `E'…'` has escapes, and so has a string that continues it.
    let mut is_in_e_string = false;
    while let Some(first) = rest.chars().next() {
        if let Some(after) = after_blank(rest, database)? {
            rest = after;
            continue;
        }
        let tail = &rest[first.len_utf8()..];
        is_in_e_string &= first == '\'';
        let (token, after) = match (first, database) {
            ('\'' | '"', _) | ('`', MySql | Sqlite) => quoted(tail, first, is_in_e_string || escaping.contains(first)),
            ('[', Sqlite) => quoted(tail, ']', false),
            ('$' | '@' | ':' | '#', Sqlite) => (Token::Sign(first), after_variable(tail)),
            ('$', PostgreSql) => dollar_quoted(rest).unwrap_or((Token::Sign(first), tail)),
            ('e' | 'E', PostgreSql) if tail.starts_with('\'') => {
                is_in_e_string = true;
                (Token::Sign('\''), tail)
            }
            ('u' | 'U', PostgreSql) if tail.starts_with("&\"") => {
                return Err(Objection::Holds("a name in Unicode escapes. Write its letters"));
            }
            // `\N` is NULL, and a keyword may follow it at once.
            ('\\', MySql) => (Token::Sign(first), tail.strip_prefix('N').unwrap_or(tail)),
            ('0'..='9', _) => (Token::Number, after_number(rest)),
            _ if is_in_word(first) => {
                let after = rest.trim_start_matches(is_in_word);
                (Token::Word(&rest[..rest.len() - after.len()]), after)
            }
            _ => (Token::Sign(first), tail),
        };
        tokens.push(token);
        rest = after;
    }
    Ok(tokens)
}

/// What follows the space or comment that `text` starts with.
fn after_blank(text: &str, database: Database) -> Result<Option<&str>, Objection> {
    let is_space = |c: char| c == ' ' || c.is_ascii_control();
    if let Some(comment) = text.strip_prefix("/*") {
        if database == MySql && ["!", "+", "M!", "T!"].iter().any(|mark| comment.starts_with(mark)) {
            return Err(Objection::Holds("a comment that MySQL obeys. Leave it out"));
        }
        return Ok(Some(after_block_comment(comment, database)));
    }
    let dashed = text.strip_prefix("--").filter(|rest| database != MySql || rest.chars().next().is_none_or(is_space));
    Ok(match dashed.or(text.strip_prefix('#').filter(|_| database == MySql)) {
        Some(comment) => Some(comment.trim_start_matches(|c| c != '\n' && (c != '\r' || database != PostgreSql))),
        None => text.strip_prefix(|c| is_space(c) || (c == '\u{feff}' && database == Sqlite)),
    })
}

fn after_block_comment(comment: &str, database: Database) -> &str {
    let (mut depth, mut at) = (1, 0);
    while depth > 0 {
        (depth, at) = match comment.as_bytes().get(at..at + 2) {
            Some(b"*/") => (depth - 1, at + 2),
            Some(b"/*") if database == PostgreSql => (depth + 1, at + 2),
            Some(_) => (depth, at + 1),
            None => return "",
        };
    }
    &comment[at..]
}

fn quoted(text: &str, close: char, has_escapes: bool) -> (Token<'_>, &str) {
    let mut characters = text.char_indices();
    while let Some((at, c)) = characters.next() {
        if c == close {
            return (Token::Quoted(&text[..at]), &text[at + 1..]);
        } else if c == '\\' && has_escapes {
            characters.next();
        }
    }
    (Token::Unclosed, "")
}

/// `$$…$$` or `$tag$…$tag$`.
fn dollar_quoted(text: &str) -> Option<(Token<'_>, &str)> {
    let name = text.strip_prefix('$').filter(|name| !name.starts_with(|c: char| c.is_ascii_digit()))?;
    let body = name.trim_start_matches(|c| c != '$' && is_in_word(c)).strip_prefix('$')?;
    let closed = body.split_once(&text[..text.len() - body.len()]);
    Some(closed.map_or((Token::Unclosed, ""), |(inner, after)| (Token::Quoted(inner), after)))
}

/// The name of a SQLite variable may end in parentheses, with anything but space between them: `$a(';)`.
fn after_variable(name: &str) -> &str {
    let after = name.trim_start_matches(|c| c == ':' || is_in_word(c));
    after.strip_prefix('(').map_or(after, |inner| inner.trim_start_matches(|c| !") \t\n\x0b\x0c\r".contains(c)))
}

/// A word may follow at once, as in `1e5INTO`.
fn after_number(text: &str) -> &str {
    let is_digit = |c: char| c.is_ascii_digit();
    let rest = text.trim_start_matches(is_digit);
    let rest = rest.strip_prefix('.').unwrap_or(rest).trim_start_matches(is_digit);
    let exponent = rest.strip_prefix(['e', 'E']).map(|signed| signed.strip_prefix(['+', '-']).unwrap_or(signed));
    exponent.filter(|digits| digits.starts_with(is_digit)).map_or(rest, |digits| digits.trim_start_matches(is_digit))
}

fn is_in_word(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_' || c == '$' || !c.is_ascii()
}

impl Token<'_> {
    /// Whether it is one of these keywords, which are apart by spaces.
    pub fn is(self, keywords: &str) -> bool {
        matches!(self, Self::Word(word) if keywords.split(' ').any(|keyword| keyword.eq_ignore_ascii_case(word)))
    }
}
