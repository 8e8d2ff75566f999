//! One pass over a text that finds known values and token shapes, as they are and in base64.
//!
//! Each spelling of each is known by its first three bytes. A bit table of those rules out nearly every position, and
//! only what follows the others is compared, or decoded. An automaton for as many spellings would take half a
//! megabyte, or run at a fraction of the speed.

use std::borrow::Cow;
use std::ops::Range;

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, URL_SAFE};

use super::shapes::{Edges, SHAPES, Shape};

const KNOWN_VALUE: &str = "a secret of the config";

pub(super) struct Sieve {
    needles: Vec<Needle>,
    /// Sorted by `first`.
    anchors: Vec<Anchor>,
    table: Box<[u8; 1 << 13]>,
}

#[derive(Clone, Copy)]
pub(super) struct Find {
    pub span: [usize; 2],
    pub name: &'static str,
    pub is_base64: bool,
}

/// A shape's prefix, or with no shape a whole value.
struct Needle(Cow<'static, str>, Option<&'static Shape>);

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Anchor {
    first: u32,
    needle: usize,
    /// In base64: how many bytes stand before the needle in its group of three.
    alignment: Option<usize>,
}

impl Sieve {
    pub fn new(values: impl Iterator<Item = String>) -> Self {
        let prefixes = |shape: &'static Shape| shape.prefixes.iter().map(move |it| Needle((*it).into(), Some(shape)));
        let needles: Vec<_> =
            values.map(|value| Needle(value.into(), None)).chain(SHAPES.iter().flat_map(prefixes)).collect();
        let mut anchors = Vec::new();
        for (needle, Needle(text, _)) in needles.iter().enumerate() {
            let mut add = |spelling: &[u8], alignment| {
                let first = spelling.iter().take(3).fold(0, |window, byte| slide(window, *byte));
                anchors.push(Anchor { first, needle, alignment });
            };
            add(text.as_bytes(), None);
            // The digits that share bits with the bytes before the needle are left out.
            for (alignment, shared) in [0, 2, 3].into_iter().enumerate() {
                let aligned: Vec<_> = std::iter::repeat_n(0, alignment).chain(text.bytes().take(3)).collect();
                for digits in [STANDARD.encode(&aligned), URL_SAFE.encode(&aligned)] {
                    add(digits.as_bytes().get(shared..).unwrap_or_default(), Some(alignment));
                }
            }
        }
        anchors.sort_unstable();
        anchors.dedup();
        let mut table = Box::new([0; _]);
        anchors.iter().map(|anchor| slot(anchor.first)).for_each(|slot| table[slot / 8] |= 1 << (slot % 8));
        Self { needles, anchors, table }
    }

    pub fn search(&self, text: &[u8], finds: &mut Vec<Find>) {
        let (mut window, mut at) = (0, 0);
        while at < text.len() {
            let byte = text[at];
            at += 1;
            if is_line_break(byte) {
                continue;
            }
            window = slide(window, byte);
            let slot = slot(window);
            if self.table[slot / 8] & (1 << (slot % 8)) != 0
                && let Some(find) = self.longest(text, at, window)
            {
                finds.push(find);
                (window, at) = (0, at.max(find.span[1]));
            }
        }
    }

    /// Of the secrets that start with `window`, which ends at `end`.
    #[cold]
    fn longest(&self, text: &[u8], end: usize, window: u32) -> Option<Find> {
        let from = self.anchors.partition_point(|anchor| anchor.first < window);
        let anchors = self.anchors[from..].iter().take_while(|anchor| anchor.first == window);
        anchors.filter_map(|anchor| self.confirm(text, end, anchor)).max_by_key(|find| find.span[1])
    }

    fn confirm(&self, text: &[u8], end: usize, anchor: &Anchor) -> Option<Find> {
        let needle = &self.needles[anchor.needle];
        let back = |count: usize| (0..end).rev().filter(|at| !is_line_break(text[*at])).nth(count - 1);
        let span = match anchor.alignment {
            None => {
                let start = back(3)?;
                let secret = needle.secret(text[start..].iter().copied(), Edges::Count(&text[..start]))?;
                [start + secret.start, start + secret.end]
            }
            Some(alignment) => {
                let (start, foreign_bits) = (back(if alignment == 0 { 3 } else { 4 })?, 2 * alignment);
                let digits = || (start..text.len()).filter(|at| !is_line_break(text[*at]));
                let secret = needle.secret(decode(digits().map(|at| text[at]), foreign_bits), Edges::Ignore)?;
                let digit_of = |bit: usize| digits().nth((foreign_bits + bit) / 6);
                [digit_of(8 * secret.start)?, digit_of(8 * secret.end - 1)? + 1]
            }
        };
        Some(Find {
            span,
            name: needle.1.map_or(KNOWN_VALUE, |shape| shape.name),
            is_base64: anchor.alignment.is_some(),
        })
    }
}

impl Needle {
    fn secret(&self, mut bytes: impl Iterator<Item = u8>, edges: Edges<'_>) -> Option<Range<usize>> {
        let Self(text, shape) = self;
        text.bytes().all(|byte| bytes.next() == Some(byte)).then_some(())?;
        shape.map_or(Some(0..text.len()), |shape| shape.secret(text.len(), bytes, edges))
    }
}

/// The bytes of base64 in either alphabet, but for its first bits, up to the first character that is no digit.
fn decode(digits: impl Iterator<Item = u8>, foreign_bits: usize) -> impl Iterator<Item = u8> {
    let value = |digit: u8| match digit {
        b'A'..=b'Z' => Some(digit - b'A'),
        b'a'..=b'z' => Some(digit - b'a' + 26),
        b'0'..=b'9' => Some(digit - b'0' + 52),
        b'+' | b'-' => Some(62),
        b'/' | b'_' => Some(63),
        _ => None,
    };
    let (mut bits, mut count) = (0_u32, -(foreign_bits as i32));
    let bytes = digits.map_while(value).filter_map(move |value| {
        (bits, count) = (bits << 6 | u32::from(value), count + 6);
        (count >= 8).then(|| {
            count -= 8;
            (bits >> count) as u8
        })
    });
    bytes.fuse()
}

/// Base64 is often wrapped.
#[inline(always)]
fn is_line_break(byte: u8) -> bool {
    byte == b'\n' || byte == b'\r'
}

#[inline(always)]
fn slide(window: u32, byte: u8) -> u32 {
    (window << 8 | byte as u32) & 0xff_ffff
}

#[inline(always)]
fn slot(window: u32) -> usize {
    (window.wrapping_mul(0x9e37_79b1) >> 16) as usize
}
