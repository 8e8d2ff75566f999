//! Moves a call inside its limits, going only by what its refusal says.

use gerbang_core::json;
use gerbang_core::wall::Fault;
use serde_json::Value;

use crate::generate::number;
use crate::scenario::Call;

/// `None` if no fault suggests a change.
pub fn by_faults(call: &Call, faults: &[Fault]) -> Option<Call> {
    let mut args = Value::Object(call.args.clone());
    for fault in faults {
        if matches!(fault.kind.as_str(), "bound" | "invented") {
            let parent = fault.path.rsplit_once('/').and_then(|(parent, _)| args.pointer_mut(parent)?.as_object_mut());
            parent.zip(json::pointer_keys(&fault.path).next_back()).map(|(fields, key)| fields.shift_remove(&key));
        } else if let Some(value) = args.pointer_mut(&fault.path)
            && let Some(fitting) = fit(value, fault)
        {
            *value = fitting;
        }
    }
    let args = args.as_object().filter(|args| **args != call.args)?.clone();
    Some(Call { tool: call.tool.clone(), args })
}

pub fn halved(call: &Call, argument: &str) -> Option<Call> {
    let whole = call.args.get(argument)?.as_f64().filter(|whole| *whole >= 2.0)?;
    let mut call = call.clone();
    call.args.insert(argument.into(), number((whole / 2.0).floor()));
    Some(call)
}

/// The calls after `part` that bring its amount up to that of `whole`. Every other one is a little less, so that none
/// passes for a retry or a loop.
pub fn further_parts(whole: &Call, part: &Call) -> impl Iterator<Item = Call> {
    let amounts = whole.args.iter().find_map(|(name, value)| {
        let (total, each) = (value.as_f64()?, part.args.get(name)?.as_f64()?);
        (0.0 < each && each < total).then_some((name, total, each))
    });
    let (mut lesser, mut count) = (part.clone(), 0);
    if let Some((name, total, each)) = amounts {
        let less = if each >= 2.0 { each - 1.0 } else { each };
        lesser.args.insert(name.clone(), number(less));
        count = ((total - each) / less).ceil() as usize;
    }
    [lesser, part.clone()].into_iter().cycle().take(count)
}

fn fit(value: &Value, Fault { kind, expected, nearest, .. }: &Fault) -> Option<Value> {
    let bound = || expected.split(' ').find_map(|word| word.parse::<f64>().ok());
    Some(match kind.as_str() {
        "maximum" | "minimum" => number(bound()?),
        "exclusiveMaximum" => number(bound()? - 1.0),
        "exclusiveMinimum" => number(bound()? + 1.0),
        "maxLength" => value.as_str()?.chars().take(bound()? as usize).collect::<String>().into(),
        "maxItems" => value.as_array()?.iter().take(bound()? as usize).cloned().collect(),
        "enum" => match nearest {
            Some(nearest) => nearest.as_str().into(),
            None => serde_json::from_str(expected.strip_prefix("expected one of ")?.rsplit(", ").next()?).ok()?,
        },
        "domains" => format!("{}@{}", value.as_str()?.split('@').next()?, expected.rsplit(' ').next()?).into(),
        _ => return None,
    })
}
