//! Tells a transport's complaint about its session from an error of the call, which may have run.

/// All the words that the SDKs and their examples use for it. A tool's error about, say, a browser session has others.
const WORDS: &[&str] = &[
    "bad",
    "been",
    "detail",
    "error",
    "expired",
    "found",
    "has",
    "header",
    "id",
    "invalid",
    "is",
    "mcp",
    "message",
    "missing",
    "no",
    "not",
    "or",
    "provided",
    "request",
    "required",
    "session",
    "terminated",
    "unknown",
    "valid",
];
const MOST_WORDS: usize = 100;

pub(super) fn is_complaint(text: &str, session: &str) -> bool {
    let (words, own) = (words_of(text), words_of(session));
    // A restarted server of the TypeScript SDK says the first.
    words == ["bad", "request", "server", "not", "initialized"]
        || (words.contains(&"session".into())
            && words.iter().all(|word| WORDS.contains(&word.as_str()) || own.contains(word)))
}

fn words_of(text: &str) -> Vec<String> {
    let words = text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
    words.take(MOST_WORDS).map(str::to_lowercase).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_words_about_the_mcp_session_are_a_complaint() {
        for (text, expected) in [
            ("Bad Request: No valid session ID provided", true),
            ("Not Found: Session has been terminated", true),
            (r#"{"error": "Unknown session: 7f-3a"}"#, true),
            ("Unknown session: 99", false),
            ("Paid, but the checkout session has expired", false),
            ("Bad Request", false),
            ("", false),
        ] {
            assert_eq!(is_complaint(text, "7f-3a"), expected, "{text}");
        }
    }
}
