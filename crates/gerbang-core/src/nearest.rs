//! Finds the valid name that a mistyped one most likely meant.

/// Comparing costs the product of two lengths, and no real name is longer than this.
const LONGEST: usize = 128;

/// The candidate closest to `given`, ignoring case and punctuation, if any is close.
pub fn nearest<'a>(given: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let given = fold(given);
    let mut best = None;
    let mut best_score = 0.45;
    for candidate in candidates {
        let folded = fold(candidate);
        let mut score = strsim::normalized_damerau_levenshtein(&given, &folded);
        let (short, long) = if given.len() < folded.len() { (&given, &folded) } else { (&folded, &given) };
        if short.len() > 1 && long.contains(short.as_str()) {
            score = 0.5 + score / 2.0;
        }
        if score > best_score {
            (best, best_score) = (Some(candidate), score);
        }
    }
    best
}

/// The message for a `what` (a key, a value) that is none of `valid`.
pub fn unknown(what: &str, given: &str, valid: &[&str]) -> String {
    let hint = nearest(given, valid.iter().copied()).map(|name| format!(" Did you mean `{name}`?"));
    format!("unknown {what} `{given}`.{} Valid here: {}", hint.unwrap_or_default(), valid.join(", "))
}

fn fold(name: &str) -> String {
    name.chars().take(LONGEST).filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_what_was_meant_and_invents_nothing() {
        let names = ["path", "edits", "dryRun", "timeout", "days"];
        for (given, meant) in [
            ("dry_run", Some("dryRun")),
            ("DRYRUN", Some("dryRun")),
            ("timeuot", Some("timeout")),
            ("file_path", Some("path")),
            ("dasy", Some("days")),
            ("colour", None),
            ("", None),
        ] {
            assert_eq!(nearest(given, names), meant, "{given}");
        }
    }
}
