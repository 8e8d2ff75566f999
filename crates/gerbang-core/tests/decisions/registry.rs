use gerbang_core::config::Needs;
use gerbang_core::json::Object;
use gerbang_core::labels::{Data, Effect, Output, Source};
use gerbang_core::outcome::Status;
use gerbang_core::registry::{Listing, Registry};
use serde_json::{Value, json};

use crate::{server, try_config};

fn catalog(names: &[&str]) -> Option<Listing> {
    Some(Listing { name: None, tools: names.iter().map(|name| Object::new().with("name", name)).collect() })
}

fn two_servers(z: &str, a: &str, catalogs: [&[&str]; 2]) -> Registry {
    let text = format!("[servers.z]\ncommand = ['x']\n{z}\n[servers.a]\ncommand = ['x']\n{a}");
    Registry::build(&try_config(&text, Needs::Servers).unwrap(), &catalogs.map(catalog))
}

fn names(registry: &Registry) -> Vec<String> {
    registry
        .tools()
        .map(|tool| format!("{}={}.{}", tool.definition.get::<String>("name").unwrap(), tool.server, tool.upstream))
        .collect()
}

#[test]
fn the_first_server_keeps_a_name_unless_the_config_says_otherwise() {
    let find: [&[&str]; 2] = [&["find"], &["find"]];
    assert_eq!(names(&two_servers("", "", find)), ["find=z.find", "a_find=a.find"]);
    assert_eq!(names(&two_servers("prefix = 'zed'", "", find)), ["zed_find=z.find", "find=a.find"]);
    assert_eq!(names(&two_servers("", "rename.find = 'seek'", find)), ["find=z.find", "seek=a.find"]);
    assert_eq!(names(&two_servers("", "rename.get = 'find'", [&["find"], &["get"]])), ["z_find=z.find", "find=a.get"]);
    assert_eq!(names(&two_servers("allow = []", "", find)), ["find=a.find"]);
}

#[test]
fn a_generated_name_fits_clients_and_takes_no_real_one() {
    let (long, longer) = ("x".repeat(64), "x".repeat(63) + "y");
    let registry = two_servers("", "", [&[&long, &longer, "find"], &[&long, &longer, "find", "a_find"]]);
    let offered: Vec<_> = registry.tools().skip(3).map(|tool| tool.name.as_str()).collect();
    assert_eq!((offered.len(), offered[0].len(), offered[1].len(), offered[3]), (4, 64, 64, "a_find"));
    assert!(offered[2].starts_with("a_find_") && offered[0] != offered[1]);
}

#[test]
fn a_hidden_tool_looks_unknown_to_the_model_but_not_to_the_operator() {
    let registry = Registry::build(&server("allow = ['g*']\ntools.gte.timeout = '1s'"), &[catalog(&["get", "drop"])]);
    let (hidden, unknown) = (registry.refuse("drop"), registry.refuse("gett"));
    assert_eq!(
        (hidden.status, hidden.reason.as_str(), hidden.rule.as_str()),
        (Status::Denied, "Unknown tool: drop.", "servers.s.allow")
    );
    assert_eq!(unknown.reason, "Unknown tool: gett. The nearest is `get`.");
    assert_eq!(registry.warnings, ["servers.s.tools names `gte`, which matches no tool. Did you mean `get`?"]);
}

#[test]
fn labels_come_from_the_config_then_from_stated_annotations() {
    let labels = |settings: &str, annotations: Value| {
        let tool = Object::new().with("name", "t").with("annotations", &annotations);
        Registry::build(&server(settings), &[Some(Listing { name: None, tools: [tool].into() })])
            .find("t")
            .unwrap()
            .labels
    };
    let bare = labels("", json!({}));
    assert_eq!(
        (bare.effect.value, bare.output.value, bare.data.value),
        (Effect::Write, Output::Trusted, Data::Private)
    );
    assert!(!bare.is_labelled() && !bare.outbound.value);

    let stated = json!({"readOnlyHint": true, "destructiveHint": true, "openWorldHint": true, "idempotentHint": true});
    let read = labels("", stated.clone());
    assert_eq!(
        (read.effect.value, read.effect.source, read.output.value),
        (Effect::Read, Source::Annotation, Output::Untrusted)
    );
    assert!(read.outbound.value && read.repeatable.value && read.data.source == Source::Profile);
    assert_eq!(labels("", json!({"destructiveHint": true})).effect.value, Effect::Destructive);

    let overruled = labels(
        "outbound = false\ntools.t.effect = 'write'\ntools.'*' = { effect = 'destructive', data = 'secret' }",
        stated,
    );
    assert_eq!((overruled.effect.value, overruled.effect.source), (Effect::Write, Source::Config));
    assert_eq!((overruled.data.value, overruled.outbound.value), (Data::Secret, false));
}
