//! The small value types of a config: durations, sizes, counts, globs, patterns, URLs and header names.

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use serde::de::value::{MapAccessDeserializer, SeqAccessDeserializer, StrDeserializer};
use serde::de::{Error, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use wildmatch::WildMatch;

/// Keeps every deadline far inside what a clock can add.
const LONGEST: Duration = Duration::from_secs(100 * 366 * 24 * 3600);

/// Reads `500ms`, `30s`, `24h` or `1h 30m`.
pub fn parse_duration(text: &str) -> Result<Duration, String> {
    if text.split(|c: char| !c.is_alphabetic()).any(|unit| unit == "M") {
        return Err(format!("`{text}` could mean minutes or months. Write `m` for minutes, or `d` for days"));
    }
    match humantime::parse_duration(&text.trim().to_lowercase()) {
        Ok(duration) if duration <= LONGEST => Ok(duration),
        Ok(_) => Err(format!("`{text}` is longer than 100 years")),
        Err(_) => {
            Err(format!("`{text}` is not a duration. Write a number and a unit, such as \"500ms\", \"30s\" or \"24h\""))
        }
    }
}

pub(super) fn duration<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Duration, D::Error> {
    parse_duration(&deserializer.deserialize_any(Text)?).map_err(D::Error::custom)
}

pub(super) fn positive_duration<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Duration, D::Error> {
    Some(duration(deserializer)?)
        .filter(|time| !time.is_zero())
        .ok_or(D::Error::custom("this must be longer than zero"))
}

pub(super) fn some_duration<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Duration>, D::Error> {
    positive_duration(deserializer).map(Some)
}

pub(super) fn size<'de, D: Deserializer<'de>, const LEAST: u64, const MOST: u64>(
    deserializer: D,
) -> Result<usize, D::Error> {
    let text = deserializer.deserialize_any(Text)?;
    match text.trim().parse::<bytesize::ByteSize>() {
        Ok(size) if (LEAST..=MOST).contains(&size.0) => Ok(size.0 as usize),
        _ => Err(D::Error::custom(format!(
            "`{text}` is not a size from {} to {}. Write it like \"16MiB\"",
            bytesize::ByteSize(LEAST),
            bytesize::ByteSize(MOST)
        ))),
    }
}

pub(super) fn count<'de, D: Deserializer<'de>, const MOST: usize>(deserializer: D) -> Result<usize, D::Error> {
    let text = deserializer.deserialize_any(Text)?;
    let count = text.trim().parse().ok().filter(|count| (1..=MOST).contains(count));
    count.ok_or_else(|| D::Error::custom(format!("`{text}` is not a whole number from 1 to {MOST}")))
}

pub(super) fn some_count<'de, D: Deserializer<'de>, const MOST: usize>(
    deserializer: D,
) -> Result<Option<usize>, D::Error> {
    count::<D, MOST>(deserializer).map(Some)
}

/// A string, or a number or boolean typed without its quotes.
pub struct Scalar(pub String);

impl<'de> Deserialize<'de> for Scalar {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Text).map(Self)
    }
}

struct Text;

impl Visitor<'_> for Text {
    type Value = String;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("text in quotes")
    }

    fn visit_str<E: Error>(self, value: &str) -> Result<String, E> {
        Ok(value.to_owned())
    }

    fn visit_i64<E: Error>(self, value: i64) -> Result<String, E> {
        Ok(value.to_string())
    }

    fn visit_bool<E: Error>(self, value: bool) -> Result<String, E> {
        Ok(value.to_string())
    }
}

/// A name in which `*` stands for any text and `?` for any one character.
#[derive(Clone, Debug, Deserialize)]
#[serde(from = "String")]
pub struct Glob {
    text: String,
    pattern: WildMatch,
}

impl Glob {
    pub fn matches(&self, name: &str) -> bool {
        self.pattern.matches(name)
    }

    pub fn as_str(&self) -> &str {
        &self.text
    }

    pub fn is_exact(&self) -> bool {
        !self.text.contains(['*', '?'])
    }

    /// Sorts from the loosest glob to an exact name.
    pub(super) fn precision(&self) -> (bool, usize) {
        (self.is_exact(), self.text.chars().filter(|c| *c != '*').count())
    }
}

impl From<String> for Glob {
    fn from(text: String) -> Self {
        Self { pattern: WildMatch::new(&text), text }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct HeaderName(pub http::HeaderName);

impl FromStr for HeaderName {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        text.parse().map(Self).map_err(|_| format!("`{text}` is not a header's name: use letters, digits and `-`"))
    }
}

impl<'de> Deserialize<'de> for HeaderName {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        crate::words::parse(deserializer)
    }
}

#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
pub(super) struct HttpUrl(pub http::Uri);

impl TryFrom<String> for HttpUrl {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let is_http = |url: &http::Uri| matches!(url.scheme_str(), Some("http" | "https")) && url.host().is_some();
        let url = text
            .trim()
            .parse()
            .ok()
            .filter(is_http)
            .ok_or("this must be a URL that starts with http:// or https://")?;
        if url.authority().is_some_and(|authority| authority.as_str().contains('@')) {
            return Err(
                "this URL holds a user name. A server takes credentials in `headers = { Authorization = \"…\" }`",
            );
        }
        Ok(Self(url))
    }
}

/// A regular expression.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct Pattern(fancy_regex::Regex);

impl Pattern {
    /// A search that takes too much work finds nothing.
    pub fn is_in(&self, text: &str) -> bool {
        self.0.is_match(text).unwrap_or(false)
    }
}

impl TryFrom<String> for Pattern {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        fancy_regex::Regex::new(&text).map(Self).map_err(|error| format!("this is not a regular expression: {error}"))
    }
}

/// A list, or one item typed without its brackets.
#[derive(Clone, Debug)]
pub struct OneOrMore<T>(pub Vec<T>);

impl<'de, T: Deserialize<'de>> Deserialize<'de> for OneOrMore<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Self(Vec::new()))
    }
}

impl<'de, T: Deserialize<'de>> Visitor<'de> for OneOrMore<T> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a list in [brackets]")
    }

    fn visit_str<E: Error>(self, text: &str) -> Result<Self, E> {
        Ok(Self(vec![T::deserialize(StrDeserializer::new(text))?]))
    }

    fn visit_map<A: MapAccess<'de>>(self, table: A) -> Result<Self, A::Error> {
        Ok(Self(vec![T::deserialize(MapAccessDeserializer::new(table))?]))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, list: A) -> Result<Self, A::Error> {
        Vec::deserialize(SeqAccessDeserializer::new(list)).map(Self)
    }
}
