//! Walks a condition's tree.

use super::Scene;
use super::fault::Fault;
use super::functions::{binary, unary};
use super::meter::Meter;
use super::names::Variable;
use super::tree::{Loop, Node};
use super::value::{Outcome, Value};

pub(super) fn run(root: &Node, scene: &Scene<'_>) -> Result<bool, Fault> {
    let meter = Meter::default();
    let answer = Walk { scene: *scene, meter: &meter, locals: Vec::new() }.truth(root);
    // Running out of steps is the cause to report, whichever fault came first.
    meter.spend(0).and(answer)
}

struct Walk<'a> {
    scene: Scene<'a>,
    meter: &'a Meter,
    locals: Vec<Value<'a>>,
}

impl<'a> Walk<'a> {
    fn value(&mut self, node: &'a Node) -> Outcome<'a> {
        let meter = self.meter;
        meter.spend(1)?;
        match node {
            Node::Null => Ok(Value::Null),
            Node::Bool(value) => Ok(Value::Bool(*value)),
            Node::Number(number) => Ok(Value::Number(*number)),
            Node::Text(text) => Ok(Value::Text(text.into())),
            Node::List(items) => Value::list(items.iter().map(|item| self.value(item)), meter),
            Node::Map(entries) => {
                meter.build(entries.len() * size_of::<(Value, Value)>())?;
                let entries = entries.iter().map(|(key, value)| Ok((self.value(key)?, self.value(value)?)));
                entries.collect::<Result<_, _>>().map(Value::Map)
            }
            Node::Variable(Variable::Args) => Value::of(self.scene.args, meter),
            Node::Variable(Variable::Principal) => Value::of(self.scene.principal, meter),
            Node::Variable(Variable::Tool) => Value::of(self.scene.tool, meter),
            Node::Variable(Variable::Conversation) => Value::of(self.scene.conversation, meter),
            Node::Local(depth) => self.locals.get(*depth).ok_or(Fault::MissingEntry)?.copy(meter),
            Node::Index(object, key) => {
                self.value(object)?.get(&self.value(key)?, meter)?.ok_or_else(|| missing(key))?
            }
            Node::And(a, b) => settle(false, [a, b].into_iter().map(|side| self.truth(side))),
            Node::Or(a, b) => settle(true, [a, b].into_iter().map(|side| self.truth(side))),
            Node::Choice(test, then, otherwise) => {
                let branch = if self.truth(test)? { then } else { otherwise };
                self.value(branch)
            }
            Node::Unary(operation, a) => unary(*operation, self.value(a)?, meter),
            Node::Binary(operation, a, b) => binary(*operation, &self.value(a)?, &self.value(b)?, meter),
            Node::Has(object, field) => {
                Ok(Value::Bool(self.value(object)?.get(&Value::Text(field.into()), meter)?.is_some()))
            }
            Node::Matches(text, pattern) => match self.value(text)? {
                Value::Text(text) => pattern.is_in(&text, meter).map(Value::Bool),
                other => Err(Fault::Operand("matches", other.kind())),
            },
            Node::Loop(kind, range, body) => self.repeat(*kind, range, body),
        }
    }

    fn truth(&mut self, node: &'a Node) -> Result<bool, Fault> {
        self.value(node)?.truth()
    }

    fn repeat(&mut self, kind: Loop, range: &'a Node, body: &'a Node) -> Outcome<'a> {
        let (meter, range) = (self.meter, self.value(range)?);
        let rounds = range.items(kind.symbol(), meter)?.map(|item| {
            self.locals.push(item?);
            let result = self.value(body);
            Ok((self.locals.pop().unwrap_or(Value::Null), result?))
        });
        let kept = |round: Result<(Value<'a>, Value<'a>), Fault>| {
            round.and_then(|(item, result)| Ok(result.truth()?.then_some(item))).transpose()
        };
        match kind {
            Loop::All | Loop::Exists => settle(kind == Loop::Exists, rounds.map(|round| round?.1.truth())),
            Loop::ExistsOne => {
                let count = rounds.filter_map(kept).try_fold(0_usize, |count, item| item.map(|_| count + 1))?;
                Ok(Value::Bool(count == 1))
            }
            Loop::Filter => Value::list(rounds.filter_map(kept), meter),
            Loop::Map => Value::list(rounds.map(|round| Ok(round?.1)), meter),
        }
    }
}

/// As in CEL, one `decisive` answer outweighs a fault beside it: the result is the same whatever that part holds.
fn settle<'a>(decisive: bool, answers: impl Iterator<Item = Result<bool, Fault>>) -> Outcome<'a> {
    let mut first_fault = None;
    for answer in answers {
        match answer {
            Ok(answer) if answer == decisive => return Ok(Value::Bool(decisive)),
            Ok(_) => {}
            Err(Fault::TooCostly) => return Err(Fault::TooCostly),
            Err(fault) => first_fault = first_fault.or(Some(fault)),
        }
    }
    first_fault.map_or(Ok(Value::Bool(!decisive)), Err)
}

/// A computed key may be an argument's value, so only one that the rule spells out is named.
fn missing(key: &Node) -> Fault {
    if let Node::Text(key) = key { Fault::Missing(key.clone()) } else { Fault::MissingEntry }
}
