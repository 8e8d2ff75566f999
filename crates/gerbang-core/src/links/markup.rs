//! Where a link starts and ends among brackets, Markdown and HTML.

use std::ops::Range;

use super::strip_end;

/// Only these end a link everywhere: a Markdown target runs on through a no-break space.
pub(super) const SPACES: [char; 4] = [' ', '\t', '\n', '\r'];

const OPENERS: &str = "\"'`([{<>“‘«";
const CLOSERS: &str = "\"'`)]}>”’».,;:!?";
const TAGS: [&str; 13] = ["a", "b", "br", "br/", "div", "em", "i", "li", "p", "span", "strong", "td", "ul"];
/// The endings of attributes that hold a URL.
const ATTRIBUTES: &str = "action background cite codebase content data href ping poster src srcdoc srcset";
/// A longer run of punctuation could spell out data.
const MOST_TRIMMED: usize = 6;

/// The targets that markup declares. They are links whatever they look like, and may hold whitespace.
pub(super) fn targets(text: &str) -> impl Iterator<Item = Range<usize>> {
    // Tags are not taken to close, since a quoted `>` closes none.
    let (mut at, mut tag_seen) = (0, false);
    std::iter::from_fn(move || {
        loop {
            let sign = at + memchr::memchr3(b'<', b'=', b']', text.as_bytes().get(at..)?)?;
            at = sign + 1;
            let after = &text[at..];
            tag_seen |= text[sign..].starts_with('<') && after.starts_with(|c: char| c.is_ascii_alphabetic());
            let target = match text.as_bytes()[sign] {
                b'=' if tag_seen && ends_in_attribute(&text[..sign]) => attribute(text, skip_spaces(text, at)),
                b']' if after.starts_with('(') => destination(text, skip_spaces(text, at + 1)),
                b']' if after.starts_with(':') => angled(text, skip_spaces(text, at + 1)),
                b'<' if after.get(..4).is_some_and(|start| start.eq_ignore_ascii_case("http")) => angled(text, sign),
                _ => None,
            };
            if let Some(target) = target.filter(|target| !target.is_empty()) {
                // A false target may end in the `href=` of a real one.
                at = at.max(target.end - 1);
                return Some(target);
            }
        }
    })
}

/// The part of a word inside the quotes, brackets, simple tags and punctuation around it.
pub(super) fn bare(word: &str) -> Range<usize> {
    let is_tag = |name: &str| TAGS.contains(&name.strip_prefix('/').unwrap_or(name));
    let mut rest = word.strip_prefix("![").unwrap_or(word);
    for _ in 0..MOST_TRIMMED {
        let after_tag = rest.strip_prefix('<').and_then(|tag| tag.split_once('>')).filter(|(name, _)| is_tag(name));
        rest = after_tag.map(|(_, after)| after).or_else(|| rest.strip_prefix(|c| OPENERS.contains(c))).unwrap_or(rest);
    }
    let start = word.len() - rest.len();
    for _ in 0..MOST_TRIMMED {
        let before_tag = rest.strip_suffix('>').and_then(|tag| tag.rsplit_once('<')).filter(|(_, name)| is_tag(name));
        let is_paired =
            |open, close| rest.ends_with(close) && rest.matches(open).count() >= rest.matches(close).count();
        if is_paired('(', ')') || is_paired('[', ']') {
            break;
        }
        rest = before_tag.map(|(text, _)| text).or_else(|| rest.strip_suffix(|c| CLOSERS.contains(c))).unwrap_or(rest);
    }
    start..start + rest.len()
}

fn ends_in_attribute(before: &str) -> bool {
    let before = before.trim_ascii_end();
    ATTRIBUTES.split(' ').any(|name| strip_end(before, name).is_some())
}

fn attribute(text: &str, start: usize) -> Option<Range<usize>> {
    match text[start..].chars().next()? {
        quote @ ('"' | '\'') => enclosed(text, start + 1, quote),
        '#' => None,
        _ => Some(start..until(text, start, |c| c == '>' || SPACES.contains(&c))),
    }
}

fn destination(text: &str, start: usize) -> Option<Range<usize>> {
    match text[start..].chars().next()? {
        '<' => angled(text, start),
        '#' | ')' => None,
        _ => {
            let bare = bare(&text[start..word_end(text, start)]);
            Some(start..start + bare.end)
        }
    }
}

fn angled(text: &str, start: usize) -> Option<Range<usize>> {
    text[start..].starts_with('<').then(|| enclosed(text, start + 1, '>'))?
}

/// Up to `close`, or to the end if it never comes. An app that shows the markup as text may read on to the next space.
fn enclosed(text: &str, start: usize, close: char) -> Option<Range<usize>> {
    if text[start..].starts_with('#') {
        return None;
    }
    let end = until(text, start, |c| c == close);
    let after = text.get(end + 1..).unwrap_or_default();
    let ends_tag = after.starts_with('>') || after.starts_with("/>");
    let next = after.chars().take(MOST_TRIMMED).find(|c| !CLOSERS.contains(*c));
    let is_free = ends_tag || next.map_or(after.len() < MOST_TRIMMED, |c| SPACES.contains(&c));
    Some(start..if is_free { end } else { word_end(text, end) })
}

fn word_end(text: &str, start: usize) -> usize {
    until(text, start, |c| SPACES.contains(&c))
}

fn skip_spaces(text: &str, start: usize) -> usize {
    until(text, start, |c| !c.is_ascii_whitespace())
}

fn until(text: &str, start: usize, is_end: impl Fn(char) -> bool) -> usize {
    text[start..].find(is_end).map_or(text.len(), |length| start + length)
}
