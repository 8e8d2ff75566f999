//! Reads JSON's escapes in any text, and finds the way back to where a character was spelt.

/// The text with one level of escapes read, or `None` if it has none.
pub(super) fn unescape(text: &str) -> Option<String> {
    let plain: String = text.contains('\\').then(|| characters(text).map(|(_, character)| character).collect())?;
    (plain.len() < text.len()).then_some(plain)
}

/// Turns ascending offsets into `unescape(text)` into offsets into `text`.
pub(super) fn locate<'a>(text: &str, offsets: impl Iterator<Item = &'a mut usize>) {
    let (mut characters, mut spelt, mut plain) = (characters(text), 0, 0);
    for offset in offsets {
        while plain < *offset
            && let Some((length, character)) = characters.next()
        {
            (spelt, plain) = (spelt + length, plain + character.len_utf8());
        }
        *offset = spelt;
    }
}

/// Each character, after the length of its spelling. A backslash that starts no escape stands for itself.
fn characters(mut text: &str) -> impl Iterator<Item = (usize, char)> {
    std::iter::from_fn(move || {
        let (length, character) = escape(text).or_else(|| text.chars().next().map(|own| (own.len_utf8(), own)))?;
        text = &text[length..];
        Some((length, character))
    })
}

fn escape(text: &str) -> Option<(usize, char)> {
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
