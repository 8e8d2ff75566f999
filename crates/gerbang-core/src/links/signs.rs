//! Whether one word could be a link, as it is written or once an app has decoded it.

use std::collections::HashSet;
use std::net::Ipv6Addr;
use std::sync::LazyLock;

use percent_encoding::percent_decode_str;
use unicode_general_category::{GeneralCategory, get_general_category};

/// Schemes that need no `//`.
const SCHEMES: &str = "bitcoin blob callto cid data facetime file ftp geo http https intent javascript localhost \
    magnet mailto news sip sips skype sms smsto spotify tel tg vbscript webcal whatsapp ws wss xmpp";

/// Parts of file names that are no top-level domain. `md`, `py`, `rs`, `sh`, `zip` and `mov` are, so they are absent.
static FILE_ENDINGS: LazyLock<HashSet<&str>> = LazyLock::new(|| {
    "aac avi bak bat bin bmp bz2 cfg cjs conf config cpp crt cs css csv dat db deb dll dmg doc docm docx draft eml env \
    epub exe flac gif go gz heic hpp htm html ico ics ini ipynb iso jar jpeg jpg js json jsonl jsx kt lock log \
    lua min mjs mkv mp3 mp4 mpeg msg msi odp ods odt ogg parquet pdf pem php png ppt pptx proto psd rar rb rpm rst rtf \
    scss spec sql sqlite svg tar tex tgz tif tiff tmp toml ts tsv tsx ttf txt vcf vue wasm wav webm webp xls xlsm xlsx \
    xml xz yaml yml"
        .split(' ')
        .collect()
});

pub(super) fn is_link(word: &str) -> bool {
    if word.bytes().all(|byte| byte.is_ascii_alphanumeric()) {
        return false;
    }
    // Decoding can also join a link to its neighbour and so hide it, which is why every reading counts.
    let written = word.to_ascii_lowercase();
    let decoded = decode(&written);
    has_sign(&written)
        || (decoded != written && has_sign(&decoded))
        || (decoded.contains('<') && has_sign(&without_tags(&decoded)))
}

fn has_sign(word: &str) -> bool {
    let is_sign = |(at, sign): (usize, &str)| {
        let (before, after) = (&word[..at], &word[at + 1..]);
        let name = || &before[before.trim_end_matches(|c: char| c.is_ascii_alphabetic()).len()..];
        match sign {
            "." => before.ends_with(is_in_label) && (is_top_level(after) || (name() == "www" && !after.is_empty())),
            ":" => after.starts_with("//") || (has_payload(after) && is_scheme(before, name())),
            "@" => (!before.is_empty() && after.starts_with(char::is_alphabetic)) || after.starts_with("import"),
            "(" => name() == "url" || before.ends_with("image-set"),
            _ => after.strip_prefix(['/', '\\']).is_some_and(|host| host.starts_with(|c| is_in_label(c) || c == '[')),
        }
    };
    word.match_indices(['.', ':', '@', '(', '/', '\\']).any(is_sign) || has_address(word)
}

/// Emoji make domains too.
fn is_in_label(c: char) -> bool {
    c.is_alphanumeric() || matches!(c, '-' | '_') || get_general_category(c) == GeneralCategory::OtherSymbol
}

/// Every label is asked, not only the last: some apps link the `bad.com` in `bad.com.txt`.
fn is_top_level(after_dot: &str) -> bool {
    let label = after_dot.split(|c: char| !c.is_alphanumeric()).next().unwrap_or_default();
    let is_letter = |c: &char| c.is_alphabetic() || get_general_category(*c) == GeneralCategory::NonspacingMark;
    // One character such as `™` or `㏄` stands for several letters.
    after_dot.starts_with(|c| matches!(c, '\u{2100}'..='\u{217f}' | '\u{3371}'..='\u{33df}' | '\u{fb00}'..='\u{fb06}'))
        || (after_dot.chars().take(2).filter(is_letter).count() == 2 && !FILE_ENDINGS.contains(label))
}

/// Not the colon of a heading such as `**Data:**`.
fn has_payload(after_colon: &str) -> bool {
    let rest = after_colon.trim_start_matches(['*', '_', '"', '\'', ')']);
    !rest.is_empty() && !rest.starts_with("</")
}

fn is_scheme(before: &str, name: &str) -> bool {
    let whole = before.trim_end_matches(|c: char| c.is_ascii_alphanumeric() || "+.-".contains(c));
    // Markdown links any scheme that stands in angle brackets.
    let is_angled = whole.ends_with('<') && before.len() - whole.len() > 1;
    is_angled || before[whole.len()..].starts_with("ms-") || SCHEMES.split(' ').any(|scheme| scheme == name)
}

fn has_address(word: &str) -> bool {
    let is_octet = |part: &str| part.starts_with("0x") || part.parse::<u16>().is_ok_and(|number| number <= 377);
    let is_v4 = |run: &str| {
        let mut octets = 0;
        run.split('.').any(|part| {
            octets = if is_octet(part) { octets + 1 } else { 0 };
            octets == 4
        })
    };
    let is_v6 = |run: &str| run.contains(|c: char| c.is_ascii_digit()) && run.parse::<Ipv6Addr>().is_ok();
    word.split(|c: char| !c.is_ascii_alphanumeric() && c != '.').any(is_v4)
        || word.split(|c: char| !c.is_ascii_alphanumeric() && c != ':').any(is_v6)
}

/// The word as HTML, Markdown and then a URL parser would read it.
fn decode(word: &str) -> String {
    let word = without_entities(word);
    let word = percent_decode_str(&word).decode_utf8_lossy();
    let is_wide = |c: Option<char>| matches!(c, Some('\u{3000}'..='\u{d7af}'));
    let (mut plain, mut rest) = (String::with_capacity(word.len()), word.chars().peekable());
    while let Some(c) = rest.next() {
        match c {
            // The full stop of Chinese and Japanese prose, which has no space after it.
            '。' if is_wide(plain.chars().next_back()) && is_wide(rest.peek().copied()) => plain.push(c),
            '。' | '｡' | '․' | '﹒' | '︒' => plain.push('.'),
            '！'..='～' => plain.extend(char::from_u32(u32::from(c) - 0xfee0)),
            '\\' if rest.peek().is_some_and(|next| ".:@".contains(*next)) => {}
            _ if is_dropped(c) => {}
            _ => plain.push(c),
        }
    }
    plain.to_ascii_lowercase()
}

fn is_dropped(c: char) -> bool {
    use GeneralCategory::{Control, Format, NonspacingMark};
    matches!(c, '*' | '`' | '~') || matches!(get_general_category(c), Control | Format | NonspacingMark)
}

fn without_entities(word: &str) -> String {
    let mut pieces = word.split('&');
    let mut plain = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let (c, rest) = entity(piece).unwrap_or(('&', piece));
        plain.push(c);
        plain.push_str(rest);
    }
    plain
}

/// The character that the text after an `&` stands for, and what follows it.
fn entity(text: &str) -> Option<(char, &str)> {
    if let Some(number) = text.strip_prefix('#') {
        let (number, radix) = number.strip_prefix('x').map_or((number, 10), |hex| (hex, 16));
        let (digits, rest) = number.split_at(number.find(|c: char| !c.is_digit(radix)).unwrap_or(number.len()));
        let c = char::from_u32(u32::from_str_radix(digits, radix).ok()?)?;
        return Some((c, rest.strip_prefix(';').unwrap_or(rest)));
    }
    let (name, rest) =
        text.split_once(';').filter(|(name, _)| name.bytes().all(|byte| byte.is_ascii_alphanumeric()))?;
    let c = match name {
        "period" => '.',
        "colon" => ':',
        "sol" => '/',
        "bsol" => '\\',
        "commat" => '@',
        "percnt" => '%',
        "lpar" => '(',
        "tab" | "newline" | "shy" | "zwj" | "zwnj" | "zerowidthspace" | "nobreak" => '\t',
        "amp" | "apos" | "gt" | "lt" | "nbsp" | "quot" | "ldquo" | "rdquo" | "lsquo" | "rsquo" | "mdash" => ' ',
        // Hundreds of the others are letters.
        _ => 'é',
    };
    Some((c, rest))
}

fn without_tags(word: &str) -> String {
    word.split('<').map(|piece| piece.split_once('>').map_or(piece, |(_, text)| text)).collect()
}
