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
    let event = Scribe::new(config.secrets(&[]), 200).event(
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

#[test]
fn a_pair_is_secret_whatever_the_order_of_its_fields() {
    for pair in [
        r##"{"value":"#","name":"API_KEY"}"##,
        r##"[{"value":"#","Key":"password"},{"value":"kept","name":"A"}]"##,
        r##"{"name":"API_KEY","meta":{"name":"other","value":"kept"},"value":"#"}"##,
        r##"{"value":"#","name":"API_KEY","key":"other"}"##,
        r##"{"value":"#","name":"t\u006fken"}"##,
        r##"["{\"value\":\"#\",\"name\":\"token\"}"]"##,
        r##"{"value":"kept","inner":{"name":"API_KEY"}}"##,
    ] {
        assert_eq!(logged(&pair.replace('#', "hunter2"), "{}").0, pair);
    }
    let (arguments, result) =
        logged(r#"{"value":{"token":"first","b":"second"},"name":"secret"}"#, r#""first second""#);
    assert_eq!((&*arguments, &*result), (r##"{"value":"#","name":"secret"}"##, r##""# #""##));
}

#[test]
fn a_secret_goes_however_it_is_escaped() {
    let quoted = |text: &str| serde_json::Value::from(text).to_string();
    for spelling in [r"caf\u00e9/\ud83d\udd11", r"caf\u00E9\/🔑", r"\u0063afé/🔑"] {
        for around in [r#"{"got":"é\n<>!"}"#, r#"Error: bad key "<>" in C:\users"#] {
            let (mut echo, mut expected) = (around.replace("<>", spelling), around.replace("<>", "#"));
            for _ in 0..3 {
                (echo, expected) = (quoted(&echo), quoted(&expected));
                assert_eq!(logged(r#"{"password":"café/🔑"}"#, &echo).1, expected);
            }
        }
    }
}

#[test]
fn a_secret_goes_as_a_number_and_as_a_key() {
    let (_, result) =
        logged(r#"{"passcode":482913,"token":"hunter2"}"#, r#"{"tried":[482913,7],"hunter2":{"from-the-config":1}}"#);
    assert_eq!(result, r##"{"tried":["#",7],"#":{"#":1}}"##);
}
