//! Reads JSON's or a URL's escapes in any text, and finds the way back to where a character was spelt.

/// One way of escaping. A character that starts no valid escape stands for itself.
#[derive(Clone, Copy)]
pub(super) struct Escapes {
    lead: char,
    /// The length of the escape that a text starts with, and its character.
    read: fn(&str) -> Option<(usize, char)>,
}

pub(super) const JSON: Escapes = Escapes { lead: '\\', read: backslash };
pub(super) const URL: Escapes = Escapes { lead: '%', read: percent };

impl Escapes {
    /// The text with one level of escapes read, or `None` if it has none.
    pub fn unescape(self, text: &str) -> Option<String> {
        let (mut plain, mut copied) = (String::new(), 0);
        for at in memchr::memchr_iter(self.lead as u8, text.as_bytes()) {
            if let Some((length, character)) = (self.read)(&text[at..]).filter(|_| at >= copied) {
                plain.push_str(&text[copied..at]);
                plain.push(character);
                copied = at + length;
            }
        }
        (copied > 0).then(|| plain + &text[copied..])
    }

    /// Turns ascending offsets into `unescape(text)` into offsets into `text`.
    pub fn locate<'a>(self, text: &str, offsets: impl Iterator<Item = &'a mut usize>) {
        let next = |rest: &str| (self.read)(rest).or_else(|| rest.chars().next().map(|own| (own.len_utf8(), own)));
        let (mut spelt, mut plain) = (0, 0);
        for offset in offsets {
            while plain < *offset
                && let Some((length, character)) = next(&text[spelt..])
            {
                (spelt, plain) = (spelt + length, plain + character.len_utf8());
            }
            *offset = spelt;
        }
    }
}

fn backslash(text: &str) -> Option<(usize, char)> {
    let unit = |at: usize| u16::from_str_radix(text.get(at..at + 6)?.strip_prefix("\\u")?, 16).ok();
    let character = match text.strip_prefix('\\')?.chars().next()? {
        'u' => {
            let character = char::decode_utf16([unit(0)?].into_iter().chain(unit(6))).next()?.ok()?;
            return Some((6 * character.len_utf16(), character));
        }
        'b' => '\u{8}',
        'f' => '\u{c}',
        'n' => '\n',
        'r' => '\r',
        't' => '\t',
        own @ ('"' | '\\' | '/') => own,
        _ => return None,
    };
    Some((2, character))
}

fn percent(text: &str) -> Option<(usize, char)> {
    let byte = |index: usize| u8::from_str_radix(text.get(3 * index..3 * index + 3)?.strip_prefix('%')?, 16).ok();
    let mut bytes = [byte(0)?, 0, 0, 0];
    let length = (bytes[0].leading_ones() as usize).clamp(1, bytes.len());
    for (index, following) in bytes.iter_mut().enumerate().take(length).skip(1) {
        *following = byte(index)?;
    }
    Some((3 * length, str::from_utf8(&bytes[..length]).ok()?.chars().next()?))
}
