//! Finds the config's secrets and well-known tokens in traffic, however they are escaped, and takes them out.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::ops::Range;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use super::edit::Edit;
use super::escapes::{Escapes, JSON, URL};
use super::shapes::{AWS_SECRET, PRIVATE_KEY, key_tails};
use super::sieve::{Find, Sieve};
use super::{MARKER, Secrets, into_json, text_of};
use crate::json::tokens::{Kind, Tokens};
use crate::json::{self, Json, Object, RawValue};

/// The escapes that are read, from the outside in. One that a text does not use costs no further pass.
const LAYERS: [Escapes; 6] = [JSON, JSON, JSON, URL, URL, JSON];
const SHORTEST_SECRET: usize = 8;
/// A shorter value of only letters or only digits may be a word or a number that honest text has too.
const SHORTEST_WORD: usize = 16;

pub struct Scanner(Sieve);

/// What kinds of secret were found, such as "a GitHub token".
pub type Kinds = BTreeSet<&'static str>;

impl Scanner {
    pub fn new(known: &Secrets) -> Self {
        let values = known.values().iter().filter(|value| is_distinctive(value));
        let in_a_form = values.clone().filter(|value| value.contains(' ')).map(|value| value.replace(' ', "+"));
        Self(Sieve::new(values.cloned().chain(in_a_form)))
    }

    pub fn scrub_text<'a>(&self, text: &'a str, kinds: &mut Kinds) -> Cow<'a, str> {
        replace(text, &self.finds(text, &LAYERS), kinds).map_or(Cow::Borrowed(text), Cow::Owned)
    }

    /// The changed JSON, or `None` if it holds no secret.
    pub fn scrub(&self, json: &RawValue, kinds: &mut Kinds) -> Option<Json> {
        self.scrub_field("", json, kinds)
    }

    pub fn scrub_fields(&self, object: &mut Object, kinds: &mut Kinds) {
        object.retain(|key| matches!(self.scrub_text(key, kinds), Cow::Borrowed(_)));
        let scrub = |(key, value): (&str, _)| self.scrub_field(key, value, kinds).map(|it| (key.to_owned(), it));
        for (key, scrubbed) in object.iter().filter_map(scrub).collect::<Vec<_>>() {
            object.set_raw(key, scrubbed);
        }
    }

    /// Like [`Scanner::scrub`], for the value of a field with this name.
    pub fn scrub_field<'a>(&self, mut name: &'a str, json: &'a RawValue, kinds: &mut Kinds) -> Option<Json> {
        let mut edit = Edit::of(json.get());
        for token in Tokens::new(json.get()) {
            let under = std::mem::replace(&mut name, if token.kind == Kind::Key { token.escaped() } else { "" });
            let text = match token.kind {
                _ if token.text.len() < SHORTEST_SECRET => continue,
                Kind::Key | Kind::String => text_of(token),
                Kind::Number => Cow::Borrowed(token.text),
                _ => continue,
            };
            if let Some(scrubbed) = self.scrub_value(under, &text, kinds) {
                edit.replace(token.start, token.end(), json::encode(&scrubbed).get());
            }
        }
        edit.finish().map(into_json)
    }

    fn scrub_value(&self, name: &str, text: &str, kinds: &mut Kinds) -> Option<String> {
        if AWS_SECRET.prefixes.contains(&name) {
            let scrubbed = self.scrub_text(&format!("{name}={text}"), kinds).split_once('=')?.1.to_owned();
            return (scrubbed != text).then_some(scrubbed);
        }
        let finds = self.finds(text, &LAYERS);
        let replaced = replace(text, &finds, kinds)?;
        let is_file = matches!(name, "blob" | "data") && finds.iter().all(|find| find.is_base64);
        is_file.then(|| replace_in_file(text, &finds)).flatten().or(Some(replaced))
    }

    /// In order, and with no overlap.
    fn finds(&self, text: &str, layers: &[Escapes]) -> Vec<Find> {
        let mut finds = Vec::new();
        let unescaped = |(index, layer): (usize, &Escapes)| Some((index, layer.unescape(text)?));
        if let Some((index, plain)) = layers.iter().enumerate().find_map(unescaped) {
            finds = self.finds(&plain, &layers[index + 1..]);
            layers[index].locate(text, finds.iter_mut().flat_map(|find| &mut find.span));
        } else {
            let find = |tail: Range<usize>| Find { span: [tail.start, tail.end], name: PRIVATE_KEY, is_base64: false };
            finds.extend(key_tails(text).map(find));
        }
        self.0.search(text.as_bytes(), &mut finds);
        finds.sort_unstable_by_key(|find| find.span);
        finds.dedup_by(|next, kept| {
            let overlaps = next.span[0] < kept.span[1];
            if overlaps {
                kept.span[1] = kept.span[1].max(next.span[1]);
            }
            overlaps
        });
        finds
    }
}

fn replace(text: &str, finds: &[Find], kinds: &mut Kinds) -> Option<String> {
    let mut edit = Edit::of(text);
    for Find { span: [start, end], name, .. } in finds {
        edit.replace(*start, *end, MARKER);
        kinds.insert(name);
    }
    edit.finish()
}

/// Clients refuse an image or a blob that is no longer base64, so the marker goes inside it.
fn replace_in_file(text: &str, finds: &[Find]) -> Option<String> {
    let (bytes, mut edited, mut copied) = (STANDARD.decode(text).ok()?, Vec::new(), 0);
    for Find { span: [start, end], .. } in finds {
        edited.extend([bytes.get(copied..(start * 6).div_ceil(8))?, MARKER.as_bytes()].concat());
        copied = end * 6 / 8;
    }
    edited.extend(bytes.get(copied..)?);
    Some(STANDARD.encode(edited))
}

/// Not `MAX_TOKENS = "4096"`, `PASSWORD = "postgres"` or `CREDENTIALS = "/etc/key.json"`.
fn is_distinctive(value: &str) -> bool {
    let is_all = |is_kind: fn(&u8) -> bool| value.as_bytes().iter().all(is_kind);
    let is_word = value.len() < SHORTEST_WORD && (is_all(u8::is_ascii_alphabetic) || is_all(u8::is_ascii_digit));
    // Base64 can start with a slash too.
    let is_path = ["/", "./", "~/"].iter().any(|root| value.starts_with(root))
        && (value.contains('.') || !value.contains(|c: char| c.is_ascii_uppercase()));
    value.len() >= SHORTEST_SECRET && !is_word && !is_path
}
