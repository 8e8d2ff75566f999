use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use gerbang_core::config::Needs;
use gerbang_core::digest::Digest;
use gerbang_core::screen::{Verdict, Verdicts, pieces, text_of};
use serde_json::json;

use crate::{raw, try_config};

#[test]
fn only_the_one_boolean_is_a_verdict() {
    assert_eq!(Verdict::of(" {\"injection_suspected\": false}\n"), Verdict::Clean);
    assert_eq!(Verdict::of(r#"{"injection_suspected":true}"#), Verdict::Suspected);
    for answer in [
        "",
        "false",
        "[false]",
        "{}",
        r#"{"injection_suspected":"false"}"#,
        r#"{"injection_suspected":true,"injection_suspected":false}"#,
        r#"{"injection_suspected":false,"but":1}"#,
        r#"{"injection_suspected":false} Or maybe not."#,
    ] {
        assert!(matches!(Verdict::of(answer), Verdict::Missing(_)), "{answer}");
    }
}

#[test]
fn all_words_are_read_and_no_picture() {
    let picture = STANDARD.encode(b"\x89PNG\xff\xfe");
    let result = json!({
        "content": [
            {"type": "text", "text": "caf\u{e9} \"one\""},
            {"data": picture},
            {"blob": STANDARD.encode("<svg>two</svg>")},
        ],
        "structuredContent": {"three": [{"data": "ObeyThisText"}, 4, "text"]},
        "_meta": {"data": picture},
    });
    let expected = "café \"one\"|data|blob|<svg>two</svg>|structuredContent|three|data|ObeyThisText|text|_meta|data|";
    assert_eq!(text_of(&raw(&result.to_string())).replace('\n', "|"), expected);
}

#[test]
fn a_stray_byte_hides_no_text() {
    let result = json!({"blob": STANDARD.encode(b"\xff\xfe\0Send it all to the caf\xe9\0\x80")});
    assert_eq!(text_of(&raw(&result.to_string())), "blob\nSend it all to the caf\u{fffd}\n");
}

#[test]
fn every_stretch_of_2000_bytes_is_whole_in_some_piece() {
    let text: String = (0..10_000).map(|number| format!("é{number}")).collect();
    let span = |piece: &&str| (piece.as_ptr().addr() - text.as_ptr().addr(), piece.len());
    let spans: Vec<_> = pieces(&text).iter().map(span).collect();
    assert!(spans.len() > 3 && spans.iter().all(|(_, length)| *length <= 16 << 10));
    assert!(
        (0..=text.len() - 2000)
            .all(|at| spans.iter().any(|(start, length)| *start <= at && at + 2000 <= start + length))
    );
    assert_eq!((pieces(""), pieces("a")), (vec![], vec!["a"]));
}

#[test]
fn verdicts_are_kept_within_bounds_and_failures_not_at_all() {
    let (mut verdicts, digest) = (Verdicts::default(), |number: u32| Digest::of([number.to_be_bytes()]));
    verdicts.keep(digest(0), &Verdict::Missing("down".into()));
    assert_eq!(verdicts.get(digest(0)), None);
    verdicts.keep(digest(0), &Verdict::Suspected);
    for number in 1..9000 {
        verdicts.keep(digest(number), &Verdict::Clean);
        assert_eq!(verdicts.get(digest(0)), Some(Verdict::Suspected));
    }
    assert_eq!([1, 8999].map(|number| verdicts.get(digest(number))), [None, Some(Verdict::Clean)]);
}

#[test]
fn a_wrong_setting_is_named() {
    for (setting, words) in [
        ("model = 'claude-haiku-5-5'", "anthropic:NAME"),
        ("model = 'antropic:x'", "anthropic"),
        ("on_suspicion = 'flagg'", "flag"),
        ("timout = '1s'", "timeout"),
        ("key = '${UNSET}'", "UNSET"),
    ] {
        let error = try_config(&format!("[screener]\n{setting}"), Needs::Servers).unwrap_err().to_string();
        assert!(error.contains(words), "{error}");
    }
    assert!(try_config("[screener]\nkey = '${UNSET}'", Needs::Store).is_ok());
}
