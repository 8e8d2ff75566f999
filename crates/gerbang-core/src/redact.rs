//! Takes secrets out of what is logged.
//!
//! A value is secret when it stands under a name like `password` or `apiKey`, at any depth, also in JSON
//! that is itself inside a string. Once found, it is removed wherever else that call's record repeats it.

use std::borrow::Cow;
use std::sync::LazyLock;

use aho_corasick::{AhoCorasick, AhoCorasickKind, MatchKind};

use crate::json::tokens::{Kind, Token, Tokens};
use crate::json::{self, Json, RawValue};

pub const MARKER: &str = "[gerbang:redacted]";
const QUOTED_MARKER: &str = "\"[gerbang:redacted]\"";

/// A shorter value would match inside ordinary words, so it is removed only under its own name.
const SHORTEST_ECHO: usize = 4;
/// Bounds the work of looking for echoes. Values past it are still removed under their own names.
const MOST_ECHO_BYTES: usize = 64 * 1024;
const DEEPEST_EMBEDDING: usize = 4;

/// A name is secret if it ends in one of these, ignoring case, punctuation and trailing digits.
const ENDINGS: &[&str] = &[
    "accesskey",
    "apikey",
    "apikeys",
    "authorization",
    "cookie",
    "cookies",
    "credential",
    "credentials",
    "encryptionkey",
    "passcode",
    "passphrase",
    "passwd",
    "password",
    "passwordconfirmation",
    "passwords",
    "privatekey",
    "secret",
    "secretkey",
    "secrets",
    "secretstring",
    "secretvalue",
    "signingkey",
    "token",
    "tokens",
];

/// Text with none of these holds no secret name. A name could hide behind `\u00` escapes.
static HINTS: LazyLock<Option<AhoCorasick>> = LazyLock::new(|| {
    let hints = ["authorization", "cookie", "credential", "key", "pass", "pwd", "secret", "token", "\\u00"];
    AhoCorasick::builder().ascii_case_insensitive(true).build(hints).ok()
});

pub fn is_secret_name(name: &str) -> bool {
    let letters: String = name.chars().filter(char::is_ascii_alphabetic).map(|c| c.to_ascii_lowercase()).collect();
    matches!(letters.as_str(), "pass" | "pwd") || ENDINGS.iter().any(|ending| letters.ends_with(ending))
}

/// Whether any key or string in `json` holds the marker.
pub fn carries_marker(json: &RawValue) -> bool {
    (json.get().contains(MARKER) || json.get().contains("\\u00"))
        && Tokens::new(json.get())
            .filter(|token| matches!(token.kind, Kind::Key | Kind::String))
            .any(|token| token.decode().is_some_and(|text| text.contains(MARKER)))
}

/// A set of secret values to remove from text.
#[derive(Clone, Default)]
pub struct Secrets(Option<AhoCorasick>);

impl Secrets {
    pub fn new(values: impl IntoIterator<Item = String>) -> Self {
        let mut room = MOST_ECHO_BYTES;
        let mut spellings = Vec::new();
        for value in values.into_iter().filter(|value| value.len() >= SHORTEST_ECHO && !MARKER.contains(value)) {
            let Some(left) = room.checked_sub(value.len()) else { continue };
            room = left;
            let quoted = json::encode(&value);
            spellings.extend(Tokens::new(quoted.get()).map(|token| token.escaped().to_owned()));
            spellings.push(value);
        }
        if spellings.is_empty() {
            return Self(None);
        }
        let mut builder = AhoCorasick::builder();
        builder.kind(Some(AhoCorasickKind::NoncontiguousNFA)).match_kind(MatchKind::LeftmostLongest);
        Self(builder.build(spellings).ok())
    }

    pub fn scrub_text<'a>(&self, text: &'a str) -> Cow<'a, str> {
        match &self.0 {
            Some(secrets) if secrets.is_match(text) => {
                Cow::Owned(secrets.replace_all(text, &vec![MARKER; secrets.patterns_len()]))
            }
            _ => Cow::Borrowed(text),
        }
    }

    pub fn scrub(&self, json: Json) -> Json {
        if self.0.is_none() {
            return json;
        }
        let mut edit = Edit::of(json.get());
        for token in Tokens::new(json.get()).filter(|token| token.kind == Kind::String) {
            if let Cow::Owned(scrubbed) = self.scrub_text(&text_of(token)) {
                edit.replace(token.start, token.end(), json::encode(&scrubbed).get());
            }
        }
        edit.finish().map_or(json, into_json)
    }
}

/// Replaces the values that stand under secret names, and adds them to `found`.
pub fn by_name(json: &RawValue, found: &mut Vec<String>) -> Json {
    named(json.get(), found, 0).map_or_else(|| json.to_owned(), into_json)
}

/// The changed text, or `None` if it holds no secret.
fn named(text: &str, found: &mut Vec<String>, embedding: usize) -> Option<String> {
    if !may_name_a_secret(text) {
        return None;
    }
    let mut edit = Edit::of(text);
    let mut tokens = Tokens::new(text);
    // In `{"name": "API_KEY", "value": "…"}` the secret name is itself a value.
    let mut pair_is_secret = false;
    let mut key = Cow::Borrowed("");
    while let Some(token) = tokens.next() {
        match token.kind {
            Kind::Key => {
                key = text_of(token);
                if (pair_is_secret && key.eq_ignore_ascii_case("value")) || is_secret_name(&key) {
                    let value = tokens.next()?;
                    // `max_tokens: 100` counts something, and `true` or `null` hides nothing.
                    let is_count = value.kind == Kind::Number && key.ends_with(['s', 'S']) && !key.ends_with("ss");
                    if value.kind != Kind::Word && !is_count {
                        edit.replace(value.start, collect(value, &mut tokens, found), QUOTED_MARKER);
                    }
                }
            }
            Kind::String if key.eq_ignore_ascii_case("name") || key.eq_ignore_ascii_case("key") => {
                pair_is_secret = is_secret_name(token.escaped());
            }
            Kind::String if embedding < DEEPEST_EMBEDDING && token.text.contains("\\\"") => {
                let inner = text_of(token);
                if serde_json::from_str::<&RawValue>(&inner).is_ok()
                    && let Some(redacted) = named(&inner, found, embedding + 1)
                {
                    edit.replace(token.start, token.end(), json::encode(&redacted).get());
                }
            }
            Kind::End => pair_is_secret = false,
            _ => {}
        }
    }
    edit.finish()
}

fn may_name_a_secret(text: &str) -> bool {
    HINTS.as_ref().is_none_or(|hints| hints.is_match(text))
}

/// Reads the value that starts with `first` into `found`, and returns where it ends.
fn collect<'a>(first: Token<'a>, rest: &mut Tokens<'a>, found: &mut Vec<String>) -> usize {
    let mut depth = 0;
    let mut end = first.end();
    for token in std::iter::once(first).chain(rest) {
        end = token.end();
        match token.kind {
            Kind::ObjectStart | Kind::ArrayStart => depth += 1,
            Kind::End => depth -= 1,
            Kind::String => found.extend(credentials(&text_of(token))),
            Kind::Number => found.push(token.text.to_owned()),
            Kind::Key | Kind::Word => {}
        }
        if depth == 0 {
            break;
        }
    }
    end
}

/// A secret value and, for one like `Bearer abc`, the part after the scheme.
pub fn credentials(value: &str) -> impl Iterator<Item = String> {
    let scheme = |word: &str| ["basic", "bearer", "token"].iter().any(|known| word.eq_ignore_ascii_case(known));
    let bare = value.split_once(' ').filter(|(word, _)| scheme(word)).map(|(_, rest)| rest);
    [Some(value), bare].into_iter().flatten().map(str::to_owned)
}

fn text_of(token: Token<'_>) -> Cow<'_, str> {
    token.decode().unwrap_or(Cow::Borrowed(token.escaped()))
}

fn into_json(text: String) -> Json {
    RawValue::from_string(text).unwrap_or_else(|_| json::encode(MARKER))
}

/// Replaces spans of a text, from left to right.
struct Edit<'a> {
    original: &'a str,
    copied: usize,
    edited: Option<String>,
}

impl<'a> Edit<'a> {
    fn of(original: &'a str) -> Self {
        Self { original, copied: 0, edited: None }
    }

    fn replace(&mut self, start: usize, end: usize, with: &str) {
        self.edited.get_or_insert_default().extend([&self.original[self.copied..start], with]);
        self.copied = end;
    }

    fn finish(self) -> Option<String> {
        self.edited.map(|edited| edited + &self.original[self.copied..])
    }
}
