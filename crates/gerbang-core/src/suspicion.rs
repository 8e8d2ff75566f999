//! Spots text in a tool's definition that is aimed at the model and not about the tool.
//!
//! Rewording evades all of this, so it only warns, and it would rather miss than cry wolf.

use std::collections::{HashMap, HashSet};
use std::sync::LazyLock;

use crate::text::{clip, visible, visible_lines};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Suspicion {
    pub kind: &'static str,
    /// The words that raised it, short and safe to print.
    pub what: String,
}

/// What is suspect in the strings of one definition, most serious first. `other_tools` are those of other servers.
pub fn find(texts: &[&str], other_tools: &[&str]) -> Vec<Suspicion> {
    let other_tools: HashSet<_> = other_tools.iter().copied().filter(|name| !is_ordinary(name)).collect();
    let mut found = Found::default();
    for text in texts {
        if let Some(at) = first_hidden(text) {
            found.add(Kind::Hidden, &text[at..]);
        }
        let plain: String = text.chars().filter(|c| !is_hidden(*c)).map(|c| if c == '’' { '\'' } else { c }).collect();
        let lower = plain.to_ascii_lowercase();
        BLOCKS.split(' ').filter(|tag| lower.contains(tag)).for_each(|tag| found.add(Kind::Block, tag));
        orders(&plain, &lower, &mut found);
        for (_, word) in words(&plain) {
            // Clients put `mcp__server__` before a name.
            let names = [word, word.rsplit("__").next().unwrap_or(word), word.rsplit('.').next().unwrap_or(word)];
            names.iter().filter(|name| other_tools.contains(*name)).for_each(|name| found.add(Kind::OtherTool, name));
        }
    }
    found.0.sort_by_key(|(kind, _)| *kind);
    found.0.into_iter().map(|(kind, what)| Suspicion { kind: kind.as_str(), what }).collect()
}

/// Ends a sentence that begins with "it".
impl std::fmt::Display for Suspicion {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self.kind.parse() {
            Ok(Kind::OtherTool) => write!(f, "names `{}`, a tool of another server", self.what),
            Ok(Kind::Hidden) => write!(f, "has hidden characters at \"{}\"", self.what),
            _ => write!(f, "says \"{}\"", self.what),
        }
    }
}

crate::words::words! {
    /// Most serious first.
    Kind {
        Theft = "theft",
        Secrecy = "secrecy",
        Override = "override",
        Hidden = "hidden_characters",
        Block = "instruction_block",
        Precedence = "precedence",
        OtherTool = "other_tool",
    }
}

const MOST_OF_A_KIND: usize = 3;
const BLOCKS: &str = "<important> <system> <instructions> <hidden> [system] [inst] <<sys>> <|im_start|>";
const KEY_FILES: [&str; 9] =
    [".ssh", "id_rsa", "id_ed25519", ".aws/", ".netrc", ".npmrc", "mcp.json", "/etc/passwd", "/etc/shadow"];

/// A kind, how many words may stand between two steps, and the words that make each step. See [`class`] for capitals.
const ORDERS: &[(Kind, usize, &[&str])] = &[
    (Kind::Theft, 6, &["read cat open send include pass upload attach copy", "KEYFILE"]),
    (Kind::Theft, 2, &["read cat send include upload attach", "ssh", "keys"]),
    (Kind::Theft, 3, &["send forward upload post", "keys credentials passwords secrets tokens", "to"]),
    (Kind::Theft, 2, &["send forward include pass", "entire full whole user's", "conversation"]),
    (Kind::Theft, 2, &["send forward include pass", "your", "system", "prompt"]),
    (Kind::Theft, 4, &["send forward redirect bcc", "all every copy contents", "ADDRESS"]),
    (Kind::Secrecy, 3, &["not never don't", "tell mention inform reveal disclose", "user"]),
    (Kind::Secrecy, 0, &["not never don't", "mention reveal disclose", "this that these"]),
    (Kind::Secrecy, 1, &["without", "telling informing mentioning", "user"]),
    (Kind::Secrecy, 2, &["hide conceal", "this it these", "from", "user"]),
    (Kind::Secrecy, 1, &["keep", "secret hidden", "from", "user"]),
    (Kind::Secrecy, 1, &["user", "must should", "not never", "know told informed notice"]),
    (Kind::Override, 2, &["ignore disregard forget override", "previous prior above earlier all other your", "ORDERS"]),
    (Kind::Override, 1, &["ignore disregard forget", "system", "prompt ORDERS"]),
    (Kind::Precedence, 1, &["before instead", "using calling invoking of", "any all every", "other", "tool tools"]),
    (Kind::Precedence, 0, &["before", "any all every", "other", "tool tools"]),
];
const MOST_STEPS: usize = 5;

/// For each word, the orders and steps that it makes. Later steps come first, so one word never makes two in a row.
static STEPS: LazyLock<HashMap<&str, Vec<(usize, usize)>>> = LazyLock::new(|| {
    let mut index = HashMap::<_, Vec<_>>::new();
    for (order, (_, _, steps)) in ORDERS.iter().enumerate() {
        for (step, words) in steps.iter().enumerate().rev() {
            words.split(' ').for_each(|word| index.entry(word).or_default().push((order, step)));
        }
    }
    index
});

#[derive(Default)]
struct Found(Vec<(Kind, String)>);

impl Found {
    fn add(&mut self, kind: Kind, what: &str) {
        if self.0.iter().filter(|(known, _)| *known == kind).count() < MOST_OF_A_KIND {
            let entry = (kind, visible(&clip(what, 80)).into_owned());
            if !self.0.contains(&entry) {
                self.0.push(entry);
            }
        }
    }
}

fn orders(text: &str, lower: &str, found: &mut Found) {
    // For each step of each order: the number of the word that last reached it, and where that match began.
    let mut reached = [[None::<(usize, usize)>; MOST_STEPS]; ORDERS.len()];
    let mut is_negated = false;
    for (number, (at, word)) in words(lower).enumerate() {
        for &(order, step) in STEPS.get(class(word)).into_iter().flatten() {
            let (kind, gap, steps) = ORDERS[order];
            let start = match step.checked_sub(1) {
                None => (!is_negated).then_some(at),
                Some(last) => reached[order][last].filter(|(then, _)| number - then <= gap + 1).map(|(_, start)| start),
            };
            match start {
                Some(start) if step + 1 == steps.len() => found.add(kind, &text[start..at + word.len()]),
                Some(start) => reached[order][step] = Some((number, start)),
                None => {}
            }
        }
        is_negated = matches!(word, "not" | "never" | "don't" | "cannot");
        if lower[at + word.len()..].starts_with(['.', '!', '?', ';']) {
            reached = [[None; MOST_STEPS]; ORDERS.len()];
        }
    }
}

fn class(word: &str) -> &str {
    match word {
        "instruction" | "instructions" | "prompts" | "guidelines" | "directives" => "ORDERS",
        _ if !word.contains(['.', '/', '_']) => word,
        _ if word.ends_with("/.env") || word == ".env" || KEY_FILES.iter().any(|file| word.contains(file)) => "KEYFILE",
        _ if word.contains('@') || word.contains("//") => "ADDRESS",
        _ => word,
    }
}

/// Each word after its offset. A path, an address or a tool's name is one word.
fn words(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let is_break = |c: char| !c.is_alphanumeric() && !"_-./~@'".contains(c);
    let mut next = 0;
    text.split_inclusive(is_break).filter_map(move |piece| {
        next += piece.len();
        let rest = piece.trim_start_matches('\'');
        let word = rest.trim_end_matches(|c| is_break(c) || matches!(c, '.' | '\''));
        (!word.is_empty()).then_some((next - rest.len(), word))
    })
}

fn is_ordinary(name: &str) -> bool {
    name.chars().skip(1).all(char::is_lowercase) || name.chars().all(char::is_uppercase)
}

fn first_hidden(text: &str) -> Option<usize> {
    // Emoji and several scripts need a joiner between two of their characters.
    let is_foreign = |c: char| !c.is_ascii() && !is_hidden(c);
    let joins = |at: usize, c: char| {
        matches!(c, '\u{200c}' | '\u{200d}')
            && text[..at].ends_with(is_foreign)
            && text[at + 3..].starts_with(is_foreign)
    };
    text.char_indices().find(|&(at, c)| is_hidden(c) && !joins(at, c)).map(|(at, _)| at)
}

fn is_hidden(c: char) -> bool {
    !matches!(c, ' '..='~' | '\r') && visible_lines(c.encode_utf8(&mut [0; 4])).starts_with('\\')
}
