//! Turns the text of a `when` into a tree, or says what is wrong with it.

use std::thread;

use cel::common::ast::{CallExpr, EntryExpr, Expr, LiteralValue, operators};
use cel::{Env, IdedExpr};
use serde::Deserialize;

use super::fault::Fault;
use super::meter::Shape;
use super::names::{Variable, misused};
use super::number::Number;
use super::pattern::Pattern;
use super::tree::{Binary, Loop, Node, Unary};
use crate::text::clip;

const MOST_BYTES: usize = 4096;
const MOST_NESTING: u16 = 24;
/// Unoptimized, the parser takes some 200 KiB for each level of nesting.
const PARSER_STACK: usize = 16 << 20;
const UNSUPPORTED: &str = "rules have no bytes or messages. Use text, numbers, booleans, null, lists and maps";

#[derive(Debug, Deserialize)]
#[serde(try_from = "String")]
pub(super) struct Condition {
    pub source: String,
    pub root: Node,
    pub shape: Shape,
}

impl TryFrom<String> for Condition {
    type Error = String;

    fn try_from(source: String) -> Result<Self, String> {
        let mut compiler = Compiler::default();
        let root = compiler.node(&parse(&source)?)?;
        Ok(Self { source, root, shape: compiler.shape })
    }
}

fn parse(source: &str) -> Result<IdedExpr, String> {
    if source.trim().is_empty() {
        return Err("`when` is empty. Leave it out for a rule that always matches".into());
    }
    if source.len() > MOST_BYTES {
        return Err(format!("`when` is longer than {MOST_BYTES} bytes. Split it into several rules"));
    }
    // This environment has no macros, so `has` and `exists` arrive as the calls that they look like.
    let parser = || Env::default().parser().enable_optional_syntax(false).max_recursion_depth(MOST_NESTING);
    // A thread of its own gives the parser enough stack whoever calls, and contains a panic.
    let parsed = thread::scope(|scope| {
        let parsing = thread::Builder::new().stack_size(PARSER_STACK).spawn_scoped(scope, || parser().parse(source));
        let parsing = parsing.map_err(|error| format!("no thread could be started to parse `when`: {error}"))?;
        parsing.join().map_err(|_| String::from("`when` is not valid CEL"))
    })?;
    parsed.map_err(|failure| match failure.errors.first() {
        _ if failure.errors.iter().any(|error| error.msg.contains("Recursion limit")) => {
            format!("`when` nests more than {MOST_NESTING} deep. Split it into several rules")
        }
        Some(error) => {
            let (line, column) = error.pos;
            format!("`when` is not valid CEL at its line {line}, column {column}: {}", clip(&error.msg, 200))
        }
        None => "`when` is not valid CEL".into(),
    })
}

#[derive(Default)]
struct Compiler {
    locals: Vec<String>,
    shape: Shape,
}

impl Compiler {
    fn node(&mut self, expr: &IdedExpr) -> Result<Node, String> {
        self.shape.nodes += 1;
        match &expr.expr {
            Expr::Literal(value) => literal(value),
            Expr::Ident(name) => self.variable(name),
            Expr::Select(select) => index(self.boxed(&select.operand)?, Box::new(Node::Text(select.field.clone()))),
            Expr::Call(call) => self.call(call),
            Expr::List(list) => list.elements.iter().map(|x| self.node(x)).collect::<Result<_, _>>().map(Node::List),
            Expr::Map(map) => map.entries.iter().map(|x| self.entry(&x.expr)).collect::<Result<_, _>>().map(Node::Map),
            Expr::Struct(_) | Expr::Comprehension(_) | Expr::Unspecified => Err(UNSUPPORTED.into()),
        }
    }

    fn boxed(&mut self, expr: &IdedExpr) -> Result<Box<Node>, String> {
        self.node(expr).map(Box::new)
    }

    fn entry(&mut self, entry: &EntryExpr) -> Result<(Node, Node), String> {
        let EntryExpr::MapEntry(entry) = entry else { return Err(UNSUPPORTED.into()) };
        Ok((self.node(&entry.key)?, self.node(&entry.value)?))
    }

    fn variable(&mut self, name: &str) -> Result<Node, String> {
        if let Some(depth) = self.locals.iter().rposition(|local| local == name) {
            return Ok(Node::Local(depth));
        }
        let variable = Variable::named(name, &self.locals)?;
        self.shape.reads_args |= variable == Variable::Args;
        self.shape.reads_conversation |= variable == Variable::Conversation;
        Ok(Node::Variable(variable))
    }

    fn call(&mut self, call: &CallExpr) -> Result<Node, String> {
        let name = call.func_name.as_str();
        let operands: Vec<_> = call.target.as_deref().into_iter().chain(&call.args).collect();
        Ok(match (name, operands.as_slice()) {
            (operators::LOGICAL_AND, [a, b]) => Node::And(self.boxed(a)?, self.boxed(b)?),
            (operators::LOGICAL_OR, [a, b]) => Node::Or(self.boxed(a)?, self.boxed(b)?),
            (operators::CONDITIONAL, [a, b, c]) => Node::Choice(self.boxed(a)?, self.boxed(b)?, self.boxed(c)?),
            (operators::INDEX, [a, b]) => index(self.boxed(a)?, self.boxed(b)?)?,
            ("has", [IdedExpr { expr: Expr::Select(select), .. }]) => {
                let object = self.boxed(&select.operand)?;
                check_field(&object, &select.field)?;
                Node::Has(object, select.field.clone())
            }
            ("matches", [text, IdedExpr { expr: Expr::Literal(LiteralValue::String(pattern)), .. }]) => {
                self.shape.has_pattern = true;
                Node::Matches(self.boxed(text)?, Pattern::new(pattern.inner())?)
            }
            (_, [a]) if let Some(unary) = Unary::named(name) => Node::Unary(unary, self.boxed(a)?),
            (_, [a, b]) if let Some(binary) = Binary::named(name) => {
                let (a, b) = (self.boxed(a)?, self.boxed(b)?);
                if matches!(binary, Binary::Equal | Binary::Unequal | Binary::In) {
                    check_words(&a, &b).and(check_words(&b, &a))?;
                }
                Node::Binary(binary, a, b)
            }
            (_, [range, IdedExpr { expr: Expr::Ident(local), .. }, body]) if let Some(kind) = Loop::named(name) => {
                self.shape.loops += 1;
                let range = self.boxed(range)?;
                self.locals.push(local.clone());
                let body = self.boxed(body)?;
                self.locals.pop();
                Node::Loop(kind, range, body)
            }
            _ => return Err(misused(name)),
        })
    }
}

fn literal(value: &LiteralValue) -> Result<Node, String> {
    Ok(match value {
        LiteralValue::Null => Node::Null,
        LiteralValue::Boolean(value) => Node::Bool(*value.inner()),
        LiteralValue::Int(value) => Node::Number(Number::whole((*value.inner()).into())),
        LiteralValue::UInt(value) => Node::Number(Number::whole((*value.inner()).into())),
        LiteralValue::Double(value) => {
            Node::Number(Number::parse(&format!("{:e}", value.inner())).ok_or_else(|| Fault::Inexact.to_string())?)
        }
        LiteralValue::String(value) => Node::Text(value.inner().to_owned()),
        LiteralValue::Bytes(_) => return Err(UNSUPPORTED.into()),
    })
}

fn index(object: Box<Node>, key: Box<Node>) -> Result<Node, String> {
    if let Node::Text(field) = &*key {
        check_field(&object, field)?;
    }
    Ok(Node::Index(object, key))
}

fn check_field(object: &Node, field: &str) -> Result<(), String> {
    if let Node::Variable(variable) = object { variable.check_field(field) } else { Ok(()) }
}

/// Catches `tool.effect == 'destrutive'`.
fn check_words(subject: &Node, words: &Node) -> Result<(), String> {
    let Node::Index(object, field) = subject else { return Ok(()) };
    match (&**object, &**field, words) {
        (Node::Variable(variable), Node::Text(field), Node::Text(word)) => variable.check_word(field, word),
        (_, _, Node::List(words)) => words.iter().try_for_each(|word| check_words(subject, word)),
        _ => Ok(()),
    }
}
