//! The values of a condition. Arguments are borrowed, so a rule pays only for the parts that it reads.

use std::borrow::Cow;
use std::rc::Rc;

use serde_json::{Map, Value as Json};

use super::fault::Fault;
use super::meter::Meter;
use super::number::Number;

#[derive(Clone)]
pub(super) enum Value<'a> {
    Null,
    Bool(bool),
    Number(Number),
    Text(Cow<'a, str>),
    /// From the scene.
    Array(&'a [Json]),
    Object(&'a Map<String, Json>),
    /// Built by the rule.
    List(Rc<[Value<'a>]>),
    Map(Rc<[(Value<'a>, Value<'a>)]>),
}

pub(super) type Outcome<'a> = Result<Value<'a>, Fault>;
pub(super) type Items<'b, 'a> = Box<dyn Iterator<Item = Outcome<'a>> + 'b>;

impl<'a> Value<'a> {
    pub fn of(json: &'a Json, meter: &Meter) -> Outcome<'a> {
        Ok(match json {
            Json::Null => Self::Null,
            Json::Bool(value) => Self::Bool(*value),
            Json::Number(number) => {
                meter.spend(number.as_str().len())?;
                Self::Number(Number::parse(number.as_str()).ok_or(Fault::Inexact)?)
            }
            Json::String(text) => Self::Text(text.into()),
            Json::Array(items) => Self::Array(items),
            Json::Object(fields) => Self::Object(fields),
        })
    }

    pub fn list(items: impl Iterator<Item = Outcome<'a>>, meter: &Meter) -> Outcome<'a> {
        items.map(|item| meter.build(size_of::<Self>()).and(item)).collect::<Result<_, _>>().map(Self::List)
    }

    pub fn kind(&self) -> &'static str {
        match self {
            Self::Null => "null",
            Self::Bool(_) => "a boolean",
            Self::Number(_) => "a number",
            Self::Text(_) => "text",
            Self::Array(_) | Self::List(_) => "a list",
            Self::Object(_) | Self::Map(_) => "a map",
        }
    }

    pub fn is_list(&self) -> bool {
        matches!(self, Self::Array(_) | Self::List(_))
    }

    pub fn is_map(&self) -> bool {
        matches!(self, Self::Object(_) | Self::Map(_))
    }

    pub fn truth(&self) -> Result<bool, Fault> {
        if let Self::Bool(value) = self { Ok(*value) } else { Err(Fault::NotBoolean(self.kind())) }
    }

    pub fn copy(&self, meter: &Meter) -> Outcome<'a> {
        if let Self::Text(Cow::Owned(text)) = self {
            meter.build(text.len())?;
        }
        Ok(self.clone())
    }

    /// The entries of a list or a map.
    pub fn count(&self) -> Option<usize> {
        match self {
            Self::Array(items) => Some(items.len()),
            Self::List(items) => Some(items.len()),
            Self::Object(fields) => Some(fields.len()),
            Self::Map(entries) => Some(entries.len()),
            _ => None,
        }
    }

    /// A list's items or a map's keys. `operation` is for the fault.
    pub fn items<'b>(&'b self, operation: &'static str, meter: &'b Meter) -> Result<Items<'b, 'a>, Fault> {
        Ok(match self {
            Self::Array(items) => Box::new(items.iter().map(|item| Self::of(item, meter))),
            Self::List(items) => Box::new(items.iter().map(|item| item.copy(meter))),
            Self::Object(fields) => Box::new(fields.keys().map(|key| Ok(Self::Text(key.into())))),
            Self::Map(entries) => Box::new(entries.iter().map(|(key, _)| key.copy(meter))),
            _ => return Err(Fault::Operand(operation, self.kind())),
        })
    }

    /// The inner outcome is the entry's own, which may be there and yet be unreadable.
    pub fn get(&self, key: &Self, meter: &Meter) -> Result<Option<Outcome<'a>>, Fault> {
        let position = |number: &Number| usize::try_from(number.as_whole()?).ok();
        Ok(match (self, key) {
            (Self::Array(items), Self::Number(n)) => position(n).and_then(|n| Some(Self::of(items.get(n)?, meter))),
            (Self::List(items), Self::Number(n)) => position(n).and_then(|n| Some(items.get(n)?.copy(meter))),
            (Self::Object(fields), Self::Text(key)) => field(fields, key, meter)?.map(|json| Self::of(json, meter)),
            (Self::Map(entries), _) => {
                for (known, value) in entries.iter() {
                    if known.equals(key, meter)? {
                        return Ok(Some(value.copy(meter)));
                    }
                }
                None
            }
            _ => return Err(Fault::Operands("[]", self.kind(), key.kind())),
        })
    }

    /// As in CEL, values of different kinds are unequal.
    pub fn equals(&self, other: &Self, meter: &Meter) -> Result<bool, Fault> {
        meter.spend(1)?;
        match (self, other) {
            (Self::Null, Self::Null) => Ok(true),
            (Self::Bool(a), Self::Bool(b)) => Ok(a == b),
            (Self::Number(a), Self::Number(b)) => Ok(a == b),
            (Self::Text(a), Self::Text(b)) => meter.read(a.len().min(b.len())).map(|()| a == b),
            _ if self.count() != other.count() => Ok(false),
            _ if self.is_list() && other.is_list() => {
                let pairs = self.items("==", meter)?.zip(other.items("==", meter)?);
                every(pairs.map(|(a, b)| a?.equals(&b?, meter)))
            }
            // A literal's keys are looked up in the arguments, and not the reverse, so that letter case is checked.
            (Self::Object(_), Self::Map(_)) => other.equals(self, meter),
            _ if self.is_map() && other.is_map() => every(self.items("==", meter)?.map(|key| {
                let key = key?;
                match (self.get(&key, meter)?, other.get(&key, meter)?) {
                    (Some(a), Some(b)) => a?.equals(&b?, meter),
                    _ => Ok(false),
                }
            })),
            _ => Ok(false),
        }
    }
}

pub(super) fn every(mut answers: impl Iterator<Item = Result<bool, Fault>>) -> Result<bool, Fault> {
    answers.find(|answer| !matches!(answer, Ok(true))).unwrap_or(Ok(true))
}

/// Some servers take `Force` for `force` and some do not, so neither "present" nor "absent" would be safe to answer.
fn field<'a>(fields: &'a Map<String, Json>, key: &str, meter: &Meter) -> Result<Option<&'a Json>, Fault> {
    meter.read(key.len())?;
    for other in fields.keys() {
        meter.spend(1 + other.len().min(key.len()))?;
        if other != key && folded(other).eq(folded(key)) {
            return Err(Fault::LetterCase);
        }
    }
    Ok(fields.get(key))
}

/// Going through the upper case joins `ſ` with `s`, as Go's decoder does.
fn folded(key: &str) -> impl Iterator<Item = char> {
    key.chars().flat_map(char::to_uppercase).flat_map(char::to_lowercase)
}
