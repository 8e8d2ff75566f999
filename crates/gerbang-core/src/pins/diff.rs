//! A server's changes, for a person to read: the most serious first.

use std::cmp::Reverse;
use std::collections::HashSet;

use serde::Serialize;
use serde_json::Value;
use similar::{Algorithm, ChangeTag, capture_diff_slices};

use super::{DEEPEST, Pinned, Subject};
use crate::flow::texts;
use crate::json::{self, Json};
use crate::ledger::{Notice, NoticeKind};
use crate::names::{CallId, ServerName, ToolName};
use crate::suspicion;
use crate::text::visible;

/// Comparing more lines than this could take seconds, so both sides are then shown whole.
const MOST_COMPARED: usize = 2000;

#[derive(Clone, Debug, Serialize)]
pub struct Change {
    pub id: CallId,
    pub server: ServerName,
    pub is_denied: bool,
    pub diffs: Vec<Diff>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Diff {
    pub subject: Subject,
    pub is_new: bool,
    /// What looks like an order in it, and did not before.
    pub warnings: Vec<String>,
    /// Each starts with `-` or `+`, and has no hidden character.
    pub lines: Vec<String>,
}

impl Pinned {
    pub fn describe(&self, server: &ServerName) -> Option<Change> {
        let (id, latest, mut seen) = (self.change?, self.latest(None), HashSet::new());
        let pending = self.pending.iter().filter(|pin| seen.insert(pin.identity()));
        let diff = |pin: &super::Pin| {
            Diff::of(&pin.subject, latest.get(&pin.subject).map(|old| &old.definition), &pin.definition)
        };
        let mut diffs: Vec<_> = pending.map(diff).collect();
        diffs.sort_by_cached_key(|diff| Reverse(diff.weight()));
        Some(Change { id, server: server.clone(), is_denied: self.is_denied, diffs })
    }
}

impl Change {
    pub fn summary(&self) -> String {
        let new = self.diffs.iter().filter(|diff| diff.is_new).count();
        format!("Server {} has {} changed and {new} new definitions.", self.server, self.diffs.len() - new)
    }

    pub fn notice(&self) -> Notice {
        let diffs: Vec<_> =
            self.diffs.iter().take(10).map(|diff| format!("{}: {}", diff.heading(), diff.lines.join(" "))).collect();
        let text = format!("{} `gerbang pin` shows them whole. {}", self.summary(), diffs.join(" | "));
        let tool = match self.diffs.first().map(|diff| &diff.subject) {
            Some(Subject::Tool(name)) => name.clone(),
            _ => ToolName::lossy("initialize"),
        };
        Notice::new(NoticeKind::Pin, self.id, &self.server, &tool, text)
    }
}

impl Diff {
    fn of(subject: &Subject, old: Option<&Json>, new: &Json) -> Self {
        let parse = |definition: &Json| json::parse(definition, DEEPEST).unwrap_or_else(|_| definition.get().into());
        let sides = [old.map(parse).unwrap_or_default(), parse(new)];
        let [before, warnings] = sides.each_ref().map(|side| {
            let texts: Vec<_> = texts(side).collect();
            let found = suspicion::find(&texts.iter().map(String::as_str).collect::<Vec<_>>(), &[]);
            found.iter().map(|suspicion| format!("it {suspicion}")).collect::<Vec<_>>()
        });
        let [old_lines, new_lines] = sides.each_ref().map(|side| {
            let mut lines = Vec::new();
            flatten("", side, &mut lines);
            lines
        });
        let whole = |sign, lines: &[String]| lines.iter().map(|line| format!("{sign} {line}")).collect::<Vec<_>>();
        let mut lines = Vec::new();
        if old_lines.len() + new_lines.len() <= MOST_COMPARED {
            for step in capture_diff_slices(Algorithm::Myers, &old_lines, &new_lines) {
                let changes =
                    step.iter_changes(&old_lines, &new_lines).filter(|change| change.tag() != ChangeTag::Equal);
                lines.extend(changes.map(|change| format!("{} {}", change.tag(), change.value())));
            }
        } else {
            lines = [whole('-', &old_lines), whole('+', &new_lines)].concat();
        }
        let warnings = warnings.into_iter().filter(|warning| !before.contains(warning)).collect();
        Self { subject: subject.clone(), is_new: old.is_none(), warnings, lines }
    }

    pub fn heading(&self) -> String {
        let warnings = self.warnings.iter().map(|warning| format!(" (WARNING: {warning})")).collect::<String>();
        format!("{} {}{warnings}", self.subject, if self.is_new { "is new" } else { "changed" })
    }

    /// Orders first, then changed labels, then the number of words that are new.
    fn weight(&self) -> (usize, bool, usize) {
        let words = |sign| {
            self.lines
                .iter()
                .filter(move |line| line.starts_with(sign))
                .flat_map(|line| line.split(|c: char| !c.is_alphanumeric()))
                .filter(|word| !word.is_empty())
        };
        let old: HashSet<_> = words('-').collect();
        let is_label = |line: &String| line[2..].starts_with("annotations.") && line.contains("Hint: ");
        let relabels = !self.is_new && self.lines.iter().any(is_label);
        (
            self.warnings.len(),
            relabels || self.subject == Subject::Name,
            words('+').filter(|word| !old.contains(word)).count(),
        )
    }
}

/// One line for each value, and for each line of a text.
fn flatten(path: &str, value: &Value, lines: &mut Vec<String>) {
    let within = |key: &str| if path.is_empty() { key.to_owned() } else { format!("{path}.{key}") };
    let line =
        |text: &str| visible(&if path.is_empty() { text.to_owned() } else { format!("{path}: {text}") }).into_owned();
    match value {
        Value::Null if path.is_empty() => {}
        Value::Object(fields) if !fields.is_empty() => {
            let mut fields: Vec<_> = fields.iter().collect();
            fields.sort_by_key(|(key, _)| *key);
            fields.into_iter().for_each(|(key, field)| flatten(&within(key), field, lines));
        }
        Value::Array(items) if items.iter().any(Value::is_object) => {
            items.iter().enumerate().for_each(|(index, item)| flatten(&within(&index.to_string()), item, lines));
        }
        Value::String(text) => lines.extend(text.split('\n').map(|part| line(json::encode(part).get()))),
        other => lines.push(line(&other.to_string())),
    }
}
