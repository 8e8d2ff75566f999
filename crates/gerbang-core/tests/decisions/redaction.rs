use gerbang_core::call::{Arguments, Call};
use gerbang_core::event::{Kind, Scribe};
use gerbang_core::names::{CallId, Principal};
use gerbang_core::outcome::Status;
use gerbang_core::redact::MARKER;
use gerbang_core::time::Timestamp;

use crate::{raw, server};

/// The arguments and the result as they would be logged, with `#` for the marker.
fn logged(arguments: &str, result: &str) -> (String, String) {
    let config = server("env = { CATALOG_KEY = 'from-the-config', REGION = 'north' }");
    let call = Call {
        id: CallId::first_at(Timestamp(0)),
        time: Timestamp(0),
        principal: Principal::local(),
        conversation: "c".parse().unwrap(),
        server: None,
        tool: "t".parse().unwrap(),
        arguments: Arguments { json: raw(arguments), origins: Default::default() },
        detail: Default::default(),
        opened: false,
    };
    let event = Scribe { known: config.secrets(), max_value: 200 }.event(
        &call,
        Kind::Answered,
        Status::Ok,
        Some(&raw(result)),
        Timestamp(1),
    );
    (event.opening.unwrap().arguments.get().replace(MARKER, "#"), event.result.unwrap().get().replace(MARKER, "#"))
}

#[test]
fn values_under_secret_names_go_and_the_rest_stays() {
    for (arguments, expected) in [
        (
            r#"{"a":[{"apiKey":"x"}],"DB_PASSWORD":1234,"X-Api-Key":"y"}"#,
            r##"{"a":[{"apiKey":"#"}],"DB_PASSWORD":"#","X-Api-Key":"#"}"##,
        ),
        (r#"{"credentials":{"user":"u","list":[1]},"n":1}"#, r##"{"credentials":"#","n":1}"##),
        (r#"{"t\u006fken":"x","token":"y"}"#, r##"{"t\u006fken":"#","token":"#"}"##),
        (r#"{"auth":"{\"secret\":\"x\"}"}"#, r##"{"auth":"{\"secret\":\"#\"}"}"##),
        (
            r#"{"env":[{"name":"API_KEY","value":"x"},{"name":"A","value":"y"}]}"#,
            r##"{"env":[{"name":"API_KEY","value":"#"},{"name":"A","value":"y"}]}"##,
        ),
    ] {
        assert_eq!(logged(arguments, "{}").0, expected);
    }
    let honest = r#"{"max_tokens":100,"secretary":"Ana","sort_key":"id","token":null,"id":9007199254740995}"#;
    assert_eq!(logged(honest, "{}").0, honest);
}

#[test]
fn a_secret_goes_wherever_the_call_repeats_it() {
    let (arguments, result) = logged(
        r#"{"Authorization":"Bearer abc\"def","note":"use abc\"def"}"#,
        r#"{"text":"bad key abc\"def, tried from-the-config in north","json":"{\"got\":\"abc\\\"def\"}"}"#,
    );
    assert_eq!(arguments, r##"{"Authorization":"#","note":"use #"}"##);
    assert_eq!(result, r##"{"text":"bad key #, tried # in north","json":"{\"got\":\"#\"}"}"##);
}

#[test]
fn a_long_value_is_cut_after_it_is_redacted() {
    let (_, result) = logged("{}", &format!(r#"{{"token":"hunter2","text":"{}"}}"#, "é".repeat(500)));
    assert!(result.starts_with(r##"{"gerbang/cut":1040,"start":"{\"token\":\"#\""##), "{result}");
}
