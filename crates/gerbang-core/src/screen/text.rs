//! The words in a result that a model could read, and their division into pieces.

use std::borrow::Cow;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use crate::json::RawValue;
use crate::json::tokens::{Kind, Tokens};

const PIECE: usize = 16 << 10;
/// An order this long stands whole in some piece.
const OVERLAP: usize = 2 << 10;
/// The protocol's own words, which say nothing.
const ENVELOPE: [&str; 11] = [
    "result",
    "rejected",
    "content",
    "contents",
    "type",
    "text",
    "isError",
    "resultType",
    "complete",
    "code",
    "message",
];
/// Under these keys all is data, and nothing is a file.
const FREE_FORM: [&str; 2] = ["structuredContent", "rejected"];

/// Every key and string, one to a line. An image, a sound or a blob counts for the text that it holds.
pub fn text_of(result: &RawValue) -> String {
    let (mut text, mut key, mut depth, mut free_from) = (String::new(), "", 0, None);
    for token in Tokens::new(result.get()) {
        let under = std::mem::replace(&mut key, if token.kind == Kind::Key { token.escaped() } else { "" });
        match token.kind {
            Kind::ObjectStart | Kind::ArrayStart => {
                depth += 1;
                free_from = free_from.or(FREE_FORM.contains(&under).then_some(depth));
            }
            Kind::End => {
                free_from.take_if(|from| *from == depth);
                depth -= 1;
            }
            Kind::Key | Kind::String => {
                let mut words = token.decode().unwrap_or(Cow::Borrowed(token.escaped()));
                if matches!(under, "blob" | "data")
                    && free_from.is_none()
                    && let Ok(file) = STANDARD.decode(&*words)
                {
                    words = String::from_utf8(file).unwrap_or_else(|other| sentences_in(other.as_bytes())).into();
                }
                let is_own = free_from.is_none() || token.kind == Kind::Key;
                if !(words.is_empty() || is_own && ENVELOPE.contains(&&*words)) {
                    text.extend([&*words, "\n"]);
                }
            }
            Kind::Number | Kind::Word => {}
        }
    }
    text
}

/// A stray byte must not hide a text.
fn sentences_in(file: &[u8]) -> String {
    let is_sentence = |run: &&str| {
        let stray = run.matches(char::REPLACEMENT_CHARACTER).count();
        run.len() >= 16 && run.contains(' ') && stray * 5 < run.chars().count()
    };
    let text = String::from_utf8_lossy(file);
    text.split(|it: char| it.is_control() && !it.is_whitespace()).filter(is_sentence).collect::<Vec<_>>().join("\n")
}

pub fn pieces(text: &str) -> Vec<&str> {
    let (mut pieces, mut start, mut end) = (Vec::new(), 0, 0);
    while end < text.len() {
        end = text.floor_char_boundary(start + PIECE);
        pieces.push(&text[start..end]);
        start = text.floor_char_boundary(end.saturating_sub(OVERLAP));
    }
    pieces
}
