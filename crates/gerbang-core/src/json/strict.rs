//! Parses JSON that has exactly one reading, within stated limits.

use serde_json::value::RawValue;
use serde_json::{Map, Value};

use super::tokens::{Kind, Token, Tokens};
use crate::text::clip;

/// A parsed value takes some forty times the space of the shortest text for it.
const MOST_VALUES: usize = 1_000_000;
/// Exact comparison costs time in the digits that a number spells out to.
const MOST_DIGITS: usize = 1_000;

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum Malformed {
    #[error("the key `{0}` appears twice in one object")]
    DuplicateKey(String),
    #[error("values nest more than {0} deep (limits.nesting)")]
    TooDeep(usize),
    #[error("there are more than {MOST_VALUES} values")]
    TooManyValues,
    #[error("a number has more than {MOST_DIGITS} digits, or an exponent beyond ±{MOST_DIGITS}")]
    HugeNumber,
    #[error("a string holds half of a UTF-16 surrogate pair")]
    NotUnicode,
}

/// Parses `json`, in which objects and arrays may nest `nesting` deep.
pub fn parse(json: &RawValue, nesting: usize) -> Result<Value, Malformed> {
    let mut parser = Parser { tokens: Tokens::new(json.get()), nesting, values: 0 };
    parser.next().map_or(Ok(Value::Null), |first| parser.value(first, 0))
}

struct Parser<'a> {
    tokens: Tokens<'a>,
    nesting: usize,
    values: usize,
}

impl<'a> Parser<'a> {
    /// The next token, or `None` at the end of the current object or array.
    fn next(&mut self) -> Option<Token<'a>> {
        self.tokens.next().filter(|token| token.kind != Kind::End)
    }

    fn value(&mut self, token: Token<'a>, depth: usize) -> Result<Value, Malformed> {
        self.values += 1;
        if self.values > MOST_VALUES {
            return Err(Malformed::TooManyValues);
        }
        match token.kind {
            Kind::ObjectStart | Kind::ArrayStart if depth == self.nesting => Err(Malformed::TooDeep(self.nesting)),
            Kind::ObjectStart => {
                let mut object = Map::new();
                while let Some((key, first)) = self.next().and_then(|key| Some((key, self.next()?))) {
                    let key = key.decode().ok_or(Malformed::NotUnicode)?;
                    if object.insert(key.to_string(), self.value(first, depth + 1)?).is_some() {
                        return Err(Malformed::DuplicateKey(clip(&key, 80).into_owned()));
                    }
                }
                Ok(Value::Object(object))
            }
            Kind::ArrayStart => {
                let mut items = Vec::new();
                while let Some(first) = self.next() {
                    items.push(self.value(first, depth + 1)?);
                }
                Ok(Value::Array(items))
            }
            Kind::Key | Kind::String => Ok(Value::String(token.decode().ok_or(Malformed::NotUnicode)?.into_owned())),
            Kind::Number => number(token.text).ok_or(Malformed::HugeNumber),
            Kind::Word | Kind::End => Ok(token.text.parse().map_or(Value::Null, Value::Bool)),
        }
    }
}

fn number(text: &str) -> Option<Value> {
    let exponent: i32 = text.split_once(['e', 'E']).map_or(Ok(0), |(_, exponent)| exponent.parse()).ok()?;
    (text.len().max(exponent.unsigned_abs() as usize) <= MOST_DIGITS).then(|| text.parse().ok().map(Value::Number))?
}
