//! What each operator and function makes of its values.

use std::cmp::Ordering;

use super::fault::Fault;
use super::meter::Meter;
use super::number::Number;
use super::tree::{Binary, Unary};
use super::value::{Outcome, Value, every};

/// Reducing a fraction takes several wide divisions.
const ARITHMETIC_STEPS: usize = 8;

pub(super) fn unary<'a>(operation: Unary, value: Value<'a>, meter: &Meter) -> Outcome<'a> {
    let size = |count: usize| Value::Number(Number::whole(count as i128));
    let rewrite =
        |text: &str, change: fn(&str) -> String| meter.build(text.len()).map(|()| Value::Text(change(text).into()));
    Ok(match (operation, &value) {
        (Unary::Not, Value::Bool(value)) => Value::Bool(!value),
        (Unary::Negate, Value::Number(number)) => Value::Number(number.negated().ok_or(Fault::Arithmetic)?),
        (Unary::Size, Value::Text(text)) => meter.read(text.len()).map(|()| size(text.chars().count()))?,
        (Unary::Size, _) if let Some(count) = value.count() => size(count),
        (Unary::Lower, Value::Text(text)) => rewrite(text, str::to_ascii_lowercase)?,
        (Unary::Upper, Value::Text(text)) => rewrite(text, str::to_ascii_uppercase)?,
        (Unary::Trim, Value::Text(text)) => rewrite(text, |text| text.trim().to_owned())?,
        (Unary::Int, Value::Number(number)) => Value::Number(number.truncated()),
        (Unary::Int, Value::Text(text)) => {
            meter.build(text.len())?;
            Value::Number(Number::whole(text.parse().map_err(|_| Fault::NotNumber)?))
        }
        (Unary::Double, Value::Text(text)) => {
            meter.build(text.len())?;
            Value::Number(Number::parse(text).ok_or(Fault::NotNumber)?)
        }
        (Unary::Double, Value::Number(_)) | (Unary::String, Value::Text(_)) => value,
        (Unary::String, Value::Number(number)) => rewrite(&number.to_text(), str::to_owned)?,
        (Unary::String, Value::Bool(value)) => Value::Text(if *value { "true" } else { "false" }.into()),
        _ => return Err(Fault::Operand(operation.symbol(), value.kind())),
    })
}

pub(super) fn binary<'a>(operation: Binary, a: &Value<'a>, b: &Value<'a>, meter: &Meter) -> Outcome<'a> {
    let symbol = operation.symbol();
    let outcome = match (operation, a, b) {
        (Binary::Equal, ..) => Some(Value::Bool(a.equals(b, meter)?)),
        (Binary::Unequal, ..) => Some(Value::Bool(!a.equals(b, meter)?)),
        (Binary::In, ..) if b.is_map() => Some(Value::Bool(b.get(a, meter)?.is_some())),
        (Binary::In, ..) if b.is_list() => {
            Some(Value::Bool(!every(b.items(symbol, meter)?.map(|item| Ok(!item?.equals(a, meter)?)))?))
        }
        (Binary::Add, ..) if a.is_list() && b.is_list() => {
            Some(Value::list(a.items(symbol, meter)?.chain(b.items(symbol, meter)?), meter)?)
        }
        (_, Value::Number(a), Value::Number(b)) => numbers(operation, *a, *b, meter)?,
        (_, Value::Text(a), Value::Text(b)) => texts(operation, a, b, meter)?,
        _ => None,
    };
    outcome.ok_or(Fault::Operands(symbol, a.kind(), b.kind()))
}

fn numbers<'a>(operation: Binary, a: Number, b: Number, meter: &Meter) -> Result<Option<Value<'a>>, Fault> {
    let calculate = match operation {
        Binary::Add => Number::plus,
        Binary::Subtract => Number::minus,
        Binary::Multiply => Number::times,
        Binary::Divide => Number::over,
        Binary::Remainder => Number::remainder,
        _ => return Ok(ordered(operation, a.compare(b))),
    };
    meter.spend(ARITHMETIC_STEPS)?;
    Ok(Some(Value::Number(calculate(a, b).ok_or(Fault::Arithmetic)?)))
}

fn texts<'a>(operation: Binary, a: &str, b: &str, meter: &Meter) -> Result<Option<Value<'a>>, Fault> {
    match operation {
        Binary::Add => meter.build(a.len() + b.len())?,
        Binary::Contains => meter.read(a.len() + b.len())?,
        _ => meter.read(a.len().min(b.len()))?,
    }
    Ok(match operation {
        Binary::Add => Some(Value::Text([a, b].concat().into())),
        Binary::Contains => Some(Value::Bool(a.contains(b))),
        Binary::StartsWith => Some(Value::Bool(a.starts_with(b))),
        Binary::EndsWith => Some(Value::Bool(a.ends_with(b))),
        _ => ordered(operation, a.cmp(b)),
    })
}

fn ordered<'a>(operation: Binary, order: Ordering) -> Option<Value<'a>> {
    Some(Value::Bool(match operation {
        Binary::Less => order.is_lt(),
        Binary::AtMost => order.is_le(),
        Binary::Greater => order.is_gt(),
        Binary::AtLeast => order.is_ge(),
        _ => return None,
    }))
}
