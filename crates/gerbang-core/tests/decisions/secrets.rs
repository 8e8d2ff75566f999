//! Every token here is made up as the test runs.

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, URL_SAFE_NO_PAD};
use gerbang_core::digest::Digest;
use gerbang_core::redact::{Kinds, MARKER, Scanner};
use proptest::prelude::*;
use serde_json::json;

use crate::{raw, server};

const LETTERS: &str = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";
const ALNUM: &str = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789";
const KNOWN: &str = "ÿÿ>pa\"ss w\\rd/+?&";

fn noise(length: usize) -> Vec<u8> {
    (0..length.div_ceil(32)).flat_map(|block| Digest::of([block.to_be_bytes()]).0).take(length).collect()
}

fn random(alphabet: &str, length: usize) -> String {
    noise(length).into_iter().map(|byte| char::from(alphabet.as_bytes()[usize::from(byte) % alphabet.len()])).collect()
}

fn wrapped(text: &str, width: usize, with: &str) -> String {
    text.as_bytes().chunks(width).map(|line| str::from_utf8(line).unwrap()).collect::<Vec<_>>().join(with)
}

fn pem(label: &str, body: &str) -> String {
    format!("-----BEGIN {label}-----{body}-----END {label}-----")
}

fn scanner() -> Scanner {
    let settings = "MAX_TOKENS = '1000000000', DB_PASSWORD = 'postgres', CREDENTIALS = '/etc/Agent/key.json'";
    Scanner::new(&server(&format!("env = {{ API_KEY = '{KNOWN}', {settings} }}")).secrets(&[]))
}

/// With `#` for the marker.
fn scrubbed(scanner: &Scanner, text: &str) -> String {
    scanner.scrub_text(text, &mut Kinds::new()).replace(MARKER, "#")
}

fn tokens() -> Vec<String> {
    let alnum = |length| random(ALNUM, length);
    let digits = random("0123456789", 12);
    let parts = [
        ("AKIA", random("ABCDEFGHIJKLMNOPQRSTUVWXYZ234567", 16)),
        ("AIzaSy", alnum(31) + "-_"),
        ("dop_v1_", random("0123456789abcdef", 64)),
        ("ghp_", alnum(36)),
        ("ghs_", alnum(36)),
        ("github_pat_", format!("{}_{}", alnum(22), alnum(59))),
        ("glpat-", alnum(20)),
        ("xoxb-", format!("{digits}-{digits}-{}", alnum(24))),
        ("hooks.slack.com/services/", format!("T{}/B{}/{}", alnum(8), alnum(10), alnum(24))),
        ("sk_live_", alnum(24)),
        ("rk_live_", alnum(99)),
        ("sk-ant-", format!("api03-{}AA", alnum(93))),
        ("sk-", format!("proj-{0}T3BlbkFJ{0}", alnum(74))),
        ("sk-", format!("{0}T3BlbkFJ{0}", alnum(20))),
        ("hf_", random(LETTERS, 34)),
        ("npm_", alnum(36)),
        ("pypi-", format!("AgEIcHlwaS5vcmc{}", alnum(150))),
        ("AGE-SECRET-", format!("KEY-1{}", random("QPZRY9X8GF2TVDW0S3JN54KHCE6MUA7L", 58))),
        (KNOWN, String::new()),
    ];
    parts.into_iter().map(|(prefix, rest)| format!("{prefix}{rest}")).collect()
}

fn percent(text: &str) -> String {
    percent_encoding::utf8_percent_encode(text, percent_encoding::NON_ALPHANUMERIC).to_string()
}

#[test]
fn a_token_goes_however_it_is_escaped_and_its_neighbours_stay() {
    let scanner = scanner();
    let unicode = |text: &str| text.encode_utf16().map(|unit| format!("\\u{unit:04x}")).collect();
    let escaped = |text: &str| text.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n");
    let spellings: [&dyn Fn(&str) -> String; 7] = [
        &str::to_owned,
        &percent,
        &|text| percent(&percent(text)),
        &|text| percent(text).replace("%20", "+"),
        &|text| text.bytes().map(|byte| format!("%{byte:02x}")).collect(),
        &unicode,
        &|text| escaped(&escaped(text)),
    ];
    for token in tokens() {
        for spell in spellings {
            let [before, secret, after] = ["é\n", &token, ", 100%"].map(spell);
            assert_eq!(
                scrubbed(&scanner, &format!("{before}{secret}{after}")),
                format!("{before}#{after}"),
                "{secret}"
            );
        }
    }
}

#[test]
fn a_token_goes_in_base64_at_any_alignment() {
    let scanner = scanner();
    for (token, before) in tokens().iter().flat_map(|token| ["", "x", "é", "user:"].map(|before| (token, before))) {
        let plain = format!("{before}{token} and the rest");
        let (standard, url_safe) = (STANDARD.encode(&plain), URL_SAFE_NO_PAD.encode(&plain));
        let (start, end) = (before.len() * 8 / 6, ((before.len() + token.len()) * 8).div_ceil(6));
        for digits in [&standard, &url_safe] {
            let expected = format!("/q{}#{}", &digits[..start], &digits[end..]);
            assert_eq!(scrubbed(&scanner, &format!("/q{digits}")), expected, "{token}");
        }
        for spelt in [percent(&standard), wrapped(&standard, 2, "\r\n"), json!(wrapped(&standard, 7, "\n")).to_string()]
        {
            assert_eq!(scrubbed(&scanner, &spelt).matches('#').count(), 1, "{spelt}");
        }
    }
}

#[test]
fn a_private_key_goes_whole() {
    let (scanner, lines) = (scanner(), wrapped(&STANDARD.encode(noise(200)), 64, "\n"));
    for label in ["PRIVATE KEY", "RSA PRIVATE KEY", "OPENSSH PRIVATE KEY", "PGP PRIVATE KEY BLOCK"] {
        for body in [
            format!("\n{lines}\n"),
            format!("\nProc-Type: 4,ENCRYPTED\n\n{lines}\n"),
            format!("\n{lines}\n").replace('\n', "\\n"),
            format!("\n{lines}\n").replace('\n', "\r\n  12\t"),
        ] {
            assert_eq!(scrubbed(&scanner, &format!("a {} b", pem(label, &body))), format!("a {} b", pem(label, "#")));
            assert!(scrubbed(&scanner, &STANDARD.encode(pem(label, &body))).len() < 120);
        }
    }
    let head = format!("-----BEGIN {}-----", "PRIVATE KEY");
    assert_eq!(scrubbed(&scanner, &format!("{head}\n{}\n(cut)", &lines[..129])), format!("{head}#\n(cut)"));
    let foot = format!("-----END {}-----", "PRIVATE KEY");
    assert_eq!(scrubbed(&scanner, &format!("é\n{}\n{foot}", &lines[65..])), format!("é\n#{foot}"));
    let longest = format!("-BEGIN{:>40}----{}", "PRIVATE KEY", &lines[..64]);
    assert_eq!(scrubbed(&scanner, &longest), longest);
}

#[test]
fn an_aws_secret_is_known_by_its_name() {
    let (scanner, secret) = (scanner(), STANDARD.encode(noise(30)));
    assert_eq!(scrubbed(&scanner, &format!("aws_secret_access_key = {secret}\n")), "aws_secret_access_key = #\n");
    let result = json!({"SecretAccessKey": secret, "Digest": secret}).to_string();
    let scrubbed = scanner.scrub(&raw(&result), &mut Kinds::new()).unwrap();
    assert_eq!(scrubbed.get(), json!({"SecretAccessKey": MARKER, "Digest": secret}).to_string());
}

#[test]
fn a_blob_stays_base64() {
    let (scanner, token) = (scanner(), &tokens()[3]);
    for before in ["", "A=", "KEY="] {
        let file = |secret: &str| json!({"blob": STANDARD.encode(format!("{before}{secret}\n{secret}"))}).to_string();
        assert_eq!(scanner.scrub(&raw(&file(token)), &mut Kinds::new()).unwrap().get(), file(MARKER));
    }
}

#[test]
fn honest_text_passes() {
    let (scanner, hash, image) = (scanner(), Digest::of(["a"]).to_string(), noise(300_000));
    let key_id = &tokens()[0];
    for honest in [
        "A risk-free task-list for ASIAPACIFIC: hf_hub_download, npm_config_registry, sk-learn.".to_owned(),
        "postgres keeps 1000000000 rows, says /etc/Agent/key.json. 100% of C:\\users".into(),
        format!("{hash} 123e4567-e89b-12d3-a456-426614174000 01ARZ3NDEKTSV4RRFFQ69G5FAV"),
        format!("{}IOSFODNN7EXAMPLE aws_secret_access_key=wJalrXUtnFEMI/K7MDENG/bPxRfiCY{}KEY", "AKIA", "EXAMPLE"),
        format!("{}_{} {}_16C7e42F292c6912E7710c838347Ae178B4a", "ghp", "x".repeat(36), "gho"),
        format!("{}-your-bot-token-goes-in-this-place {}_{}", "xoxb", "sk_test", random(ALNUM, 24)),
        format!("https://bucket.example/a?X-Amz-Credential={key_id}%2F20260101&AWSAccessKeyId={key_id}"),
        format!("{} has the hash {hash}", pem("PRIVATE KEY", "\n...\n")),
        format!("It starts with -----BEGIN {}----- since commit {hash}.", "PRIVATE KEY"),
        pem("CERTIFICATE", &wrapped(&STANDARD.encode(noise(600)), 64, "\n")),
        STANDARD.encode(&image),
        URL_SAFE_NO_PAD.encode(&image),
        format!("{}{}", "AKIA", "A".repeat(16)),
    ] {
        assert!(scrubbed(&scanner, &honest) == honest, "{honest:.200}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 64, failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn scraps_of_tokens_and_escapes_are_scrubbed_without_a_fault(picks in prop::collection::vec((0..64_usize, 0..300_usize), 0..8)) {
        let mut scraps = tokens();
        scraps.push(pem("PRIVATE KEY", &STANDARD.encode(noise(100))));
        scraps.extend(scraps.clone().iter().map(|scrap| STANDARD.encode(scrap)));
        scraps.extend(["%", "%c3", "%c3%a9", "\\", "\\ud83d", "é", "\n", " "].map(String::from));
        let cut = |(index, length): (usize, usize)| scraps[index % scraps.len()].chars().take(length).collect::<String>();
        let (scanner, text) = (scanner(), picks.into_iter().map(cut).collect::<String>());
        let scrubbed = scanner.scrub(&raw(&json!({"data": text}).to_string()), &mut Kinds::new());
        let left: serde_json::Value = scrubbed.map_or(json!({"data": text}), |it| serde_json::from_str(it.get()).unwrap());
        prop_assert!(!left["data"].as_str().unwrap().contains(KNOWN));
    }
}
