//! Writes the question that a person is asked, from a call's final arguments.
//!
//! Every argument appears, whole. A value that could pass for the sentence's own words stands in quotes, and no
//! character in it can hide or move anything.

use serde::Deserialize;
use serde_json::Value;

use crate::json;
use crate::names::Principal;
use crate::registry::Tool;
use crate::text::visible;

/// Text in which `{name}` stands for an argument, and `{{` and `}}` for braces.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct Template(Vec<Piece>);

#[derive(Clone, Debug)]
enum Piece {
    Text(char),
    Argument(String),
}

pub fn question(tool: &Tool, principal: &Principal, arguments: &Value) -> String {
    let template = tool.settings.question.as_ref();
    let is_shown = |name: &str| template.is_some_and(|template| template.arguments().any(|shown| shown == name));
    let rest = arguments.as_object().into_iter().flatten().filter(|(name, _)| !is_shown(name));
    let rest: Vec<_> = rest.map(|(name, value)| format!("{} = {value}", word(name))).collect();
    let text = match (template, rest.join(", ")) {
        (Some(template), rest) if rest.is_empty() => template.fill(arguments),
        (Some(template), rest) => format!("{} (With {rest}.)", template.fill(arguments)),
        (None, rest) => {
            let (who, what) = (word(principal.as_str()), word(tool.name.as_str()));
            let with = if rest.is_empty() { "no arguments" } else { &rest };
            format!("May {who} run {what} on server {} with {with}?", tool.server)
        }
    };
    visible(&text).into_owned()
}

impl Template {
    pub fn arguments(&self) -> impl Iterator<Item = &str> {
        self.0.iter().filter_map(|piece| match piece {
            Piece::Argument(path) => Some(path.as_str()),
            Piece::Text(_) => None,
        })
    }

    fn fill(&self, arguments: &Value) -> String {
        let show = |value: &Value| value.as_str().map_or_else(|| value.to_string(), word);
        let fill = |piece: &Piece| match piece {
            Piece::Text(c) => c.to_string(),
            Piece::Argument(path) => match &json::at_path(arguments, path)[..] {
                [] => format!("(no {path})"),
                values => values.iter().map(|value| show(value)).collect::<Vec<_>>().join(" and "),
            },
        };
        self.0.iter().map(fill).collect()
    }
}

impl TryFrom<String> for Template {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let unpaired =
            "a brace in this question has no partner. Write {name} for an argument, and {{ or }} for a brace";
        let (mut rest, mut pieces) = (text.trim().chars(), Vec::new());
        while let Some(c) = rest.next() {
            pieces.push(match c {
                '{' | '}' if rest.as_str().starts_with(c) => Piece::Text(rest.next().unwrap_or(c)),
                '{' => {
                    let closed = rest.as_str().split_once('}').filter(|(path, _)| !path.contains('{'));
                    let (path, after) = closed.ok_or(unpaired)?;
                    rest = after.chars();
                    Piece::Argument(path.trim().to_owned())
                }
                '}' => return Err(unpaired),
                _ => Piece::Text(if c.is_ascii_whitespace() { ' ' } else { c }),
            });
        }
        if pieces.is_empty() {
            Err("this question is empty. Leave the key out for a standard one")
        } else {
            Ok(Self(pieces))
        }
    }
}

fn word(text: &str) -> String {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "_-@./:+".contains(c);
    if !text.is_empty() && text.chars().all(is_plain) { text.to_owned() } else { json::encode(text).to_string() }
}
