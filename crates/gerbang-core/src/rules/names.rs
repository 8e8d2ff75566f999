//! The names that a condition may use. A mistyped one is refused at load, or the rule would never match.

use crate::nearest::unknown;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Variable {
    Args,
    Principal,
    Tool,
    Conversation,
}

impl Variable {
    /// `locals` are the loop variables in scope, for the hint.
    pub fn named(name: &str, locals: &[String]) -> Result<Self, String> {
        let all = [Self::Args, Self::Principal, Self::Tool, Self::Conversation];
        all.into_iter().find(|variable| variable.name() == name).ok_or_else(|| {
            let valid: Vec<_> = all.map(Self::name).into_iter().chain(locals.iter().map(String::as_str)).collect();
            unknown("variable", name, &valid)
        })
    }

    pub fn check_field(self, field: &str) -> Result<(), String> {
        let valid: &[&str] = match self {
            Self::Args => return Ok(()),
            Self::Principal => &["id", "roles", "fields"],
            Self::Tool => &["name", "upstream", "server", "effect", "output", "data", "outbound"],
            Self::Conversation => &["id", "exposed", "data", "planned"],
        };
        among(&format!("{} field", self.name()), field, valid)
    }

    /// Refuses a word that `field` never holds.
    pub fn check_word(self, field: &str, word: &str) -> Result<(), String> {
        let valid: &[&str] = match (self, field) {
            (Self::Tool, "effect") => &["read", "write", "destructive"],
            (Self::Tool, "output") => &["trusted", "untrusted"],
            (Self::Tool | Self::Conversation, "data") => &["public", "private", "secret"],
            _ => return Ok(()),
        };
        among(&format!("{}.{field} value", self.name()), word, valid)
    }

    fn name(self) -> &'static str {
        match self {
            Self::Args => "args",
            Self::Principal => "principal",
            Self::Tool => "tool",
            Self::Conversation => "conversation",
        }
    }
}

/// The message for a call that fits no function.
pub(super) fn misused(function: &str) -> String {
    match FUNCTIONS.iter().find(|(name, _)| *name == function) {
        Some((_, form)) => format!("`{function}` is written like `{form}`"),
        None => unknown("function", function, &FUNCTIONS.map(|(name, _)| name)),
    }
}

const FUNCTIONS: [(&str, &str); 17] = [
    ("has", "has(args.name)"),
    ("size", "size(args.to)"),
    ("contains", "args.name.contains('text')"),
    ("startsWith", "args.name.startsWith('text')"),
    ("endsWith", "args.name.endsWith('text')"),
    ("matches", "args.name.matches('a pattern in quotes')"),
    ("lowerAscii", "args.name.lowerAscii()"),
    ("upperAscii", "args.name.upperAscii()"),
    ("trim", "args.name.trim()"),
    ("int", "int(args.days)"),
    ("double", "double(args.amount)"),
    ("string", "string(args.id)"),
    ("all", "args.list.all(x, x > 0)"),
    ("exists", "args.list.exists(x, x > 0)"),
    ("exists_one", "args.list.exists_one(x, x > 0)"),
    ("filter", "args.list.filter(x, x > 0)"),
    ("map", "args.list.map(x, x + 1)"),
];

fn among(what: &str, given: &str, valid: &[&str]) -> Result<(), String> {
    if valid.contains(&given) { Ok(()) } else { Err(unknown(what, given, valid)) }
}
