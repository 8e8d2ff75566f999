//! Finds refused files in a program's own error messages. The kernel reports none, so this is only a hint.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use aho_corasick::AhoCorasick;

use crate::files::{Access, View};
use crate::{Notes, Topic};

/// An error message is short, and a long result is not worth searching.
const LONGEST_MESSAGE: usize = 8 * 1024;
const MOST_PATHS_IN_ONE: usize = 4;
/// A program cannot keep Gerbang looking at the disk.
const MOST_LOOKUPS: usize = 10_000;

/// The first two say that a write was refused.
const FAILURES: [&str; 10] = [
    "read-only file system",
    "erofs",
    "no such file",
    "enoent",
    "cannot find module",
    "does not exist",
    "not found",
    "not accessible",
    "permission denied",
    "eacces",
];
static SEARCH: LazyLock<Option<AhoCorasick>> =
    LazyLock::new(|| AhoCorasick::builder().ascii_case_insensitive(true).build(FAILURES).ok());

pub struct FileDenials {
    view: View,
    notes: Notes,
    lookups: AtomicUsize,
}

impl FileDenials {
    pub(crate) fn new(view: View, notes: Notes) -> Self {
        Self { view, notes, lookups: AtomicUsize::new(0) }
    }

    /// A line of stderr, or a message of the protocol.
    pub fn search(&self, message: &[u8]) {
        let search = SEARCH.as_ref().filter(|_| message.len() <= LONGEST_MESSAGE);
        let Some(failure) = search.and_then(|search| search.find(message)) else { return };
        let is_write = failure.pattern().as_usize() < 2;
        for path in paths_in(&String::from_utf8_lossy(message)).take(MOST_PATHS_IN_ONE) {
            if self.lookups.fetch_add(1, Relaxed) < MOST_LOOKUPS
                && let Some(grant) = self.missing_grant(Path::new(path), is_write)
            {
                let (key, state) = if is_write { ("write", "cannot be written") } else { ("read", "is not") };
                let line = self.notes.wording.line(key, &grant.to_string_lossy());
                self.notes.say(Topic::FileDenied, format!(
                    "file denied, if its own error is believed: {path} {state} in the sandbox. This would allow it: {line}"
                ));
            }
        }
    }

    fn missing_grant(&self, path: &Path, is_write: bool) -> Option<PathBuf> {
        // A file that does not exist yet needs its folder, but `/etc` or `/home` is no advice.
        let folder = || path.parent()?.canonicalize().ok().filter(|folder| folder.components().count() > 2);
        let real = path.canonicalize().ok().or_else(folder)?;
        let is_lacking = match self.view.mount_of(&real) {
            None => real.parent().is_some(),
            Some((mount, Access::Scratch)) => mount != real,
            Some((_, Access::Read)) => is_write,
            Some(_) => false,
        };
        (is_lacking && !self.view.withholds(&real) && !self.view.withholds(path)).then_some(real)
    }
}

/// Absolute paths, in quotes or standing alone. One at the very start is the name of the program that complains.
fn paths_in(text: &str) -> impl Iterator<Item = &str> {
    text.match_indices('/').filter_map(|(start, _)| {
        let ends: &[char] = match text[..start].chars().next_back() {
            Some('\'' | '"' | '`' | '‘') => &['\'', '"', '`', '’', '\\'],
            Some(' ' | '(') => &[' ', ':', ',', ')', '\'', '"', '\\', '\n', '\r'],
            _ => return None,
        };
        text[start..].split(ends).next()
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_are_found_as_programs_print_them() {
        for (message, paths) in [
            ("[Errno 30] Read-only file system: '/srv/my notes/a'", &["/srv/my notes/a"][..]),
            (r#"{"text":"ENOENT: open \"/srv/a\""}"#, &["/srv/a"]),
            ("cat: /srv/a: No such file or directory", &["/srv/a"]),
            ("/bin/sh: 1: cannot create /srv/a: Read-only file system", &["/srv/a"]),
            ("https://example.org/a and b/c were not found", &[]),
        ] {
            assert_eq!(paths_in(message).collect::<Vec<_>>(), paths);
        }
    }
}
