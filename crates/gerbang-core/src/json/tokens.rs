//! Walks the tokens of JSON text that is known to be well-formed, without recursion.
//!
//! `serde_json` has checked the syntax by then. Its own tree is not used for untrusted arguments,
//! because it keeps the last of two equal keys and gives keys named `$serde_json::private::…` a meaning.

use std::borrow::Cow;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    ObjectStart,
    ArrayStart,
    End,
    Key,
    String,
    Number,
    /// `true`, `false` or `null`.
    Word,
}

#[derive(Clone, Copy, Debug)]
pub struct Token<'a> {
    pub kind: Kind,
    pub text: &'a str,
    pub start: usize,
}

impl<'a> Token<'a> {
    pub fn end(&self) -> usize {
        self.start + self.text.len()
    }

    /// What stands between the quotes of a key or string, still escaped.
    pub fn escaped(&self) -> &'a str {
        self.text.get(1..self.text.len() - 1).unwrap_or_default()
    }

    /// The text of a key or string, or `None` if it holds half a surrogate pair.
    pub fn decode(&self) -> Option<Cow<'a, str>> {
        match self.text.contains('\\') {
            true => serde_json::from_str(self.text).ok().map(Cow::Owned),
            false => Some(Cow::Borrowed(self.escaped())),
        }
    }
}

#[derive(Clone)]
pub struct Tokens<'a> {
    text: &'a str,
    at: usize,
}

impl<'a> Tokens<'a> {
    pub fn new(text: &'a str) -> Self {
        Self { text, at: 0 }
    }
}

impl<'a> Iterator for Tokens<'a> {
    type Item = Token<'a>;

    fn next(&mut self) -> Option<Token<'a>> {
        let bytes = self.text.as_bytes();
        let between = |byte: &u8| byte.is_ascii_whitespace() || matches!(byte, b',' | b':');
        let start = self.at + bytes.get(self.at..)?.iter().position(|byte| !between(byte))?;
        let mut end = start + 1;
        let kind = match bytes[start] {
            b'{' => Kind::ObjectStart,
            b'[' => Kind::ArrayStart,
            b'}' | b']' => Kind::End,
            b'"' => {
                loop {
                    end += memchr::memchr2(b'"', b'\\', bytes.get(end..)?)? + 1;
                    if bytes[end - 1] == b'"' {
                        break;
                    }
                    end += 1;
                }
                if bytes[end..].trim_ascii_start().starts_with(b":") { Kind::Key } else { Kind::String }
            }
            first => {
                end += bytes[end..].iter().take_while(|byte| !between(byte) && !matches!(byte, b'}' | b']')).count();
                if first.is_ascii_alphabetic() { Kind::Word } else { Kind::Number }
            }
        };
        self.at = end;
        Some(Token { kind, text: self.text.get(start..end)?, start })
    }
}
