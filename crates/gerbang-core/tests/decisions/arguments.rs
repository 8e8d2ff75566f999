//! No URL here is contacted or looked up, and no path is opened.

use gerbang_core::config::Needs;
use gerbang_core::flow::non_public;
use gerbang_core::json::{self, Object};
use gerbang_core::registry::{Listing, Registry};
use serde_json::{Value, json};

use crate::try_config;
use crate::wall::tool;

fn faults(settings: &str, arguments: Value) -> String {
    let (checked, _) = tool(&json!({}), settings).check(&json::encode(&arguments));
    checked.faults.listed.iter().map(ToString::to_string).collect()
}

#[test]
fn a_url_must_be_at_a_listed_host_to_every_parser() {
    let hosts =
        "args.url.hosts = ['ok.example', '*.cdn.example', 'docs.example/guide', 'localhost', 'http://10.0.0.1:81']";
    for (url, words) in [
        ("https://OK.example.:443/a?b=https://c#d", ""),
        ("https://a.b.cdn.example", ""),
        ("https://docs.example/guide/a", ""),
        ("http://10.0.0.1:81/", ""),
        ("http://ok.example/", "under https://ok.example or https://*.cdn.example or"),
        ("https://ok.example:8443/", "another"),
        ("https://ok.example.bad.example/", "another"),
        ("https://docs.example/guides", "another"),
        ("https://docs.example/guide/%2e%2e/admin", "another"),
        ("https://localhost/", "not public"),
        ("http://10.0.0.1:82/", "not public"),
        ("https://[::ffff:10.0.0.1]/", "not public"),
        ("https://167772161/", "unusual"),
        ("https://ok.example@bad.example/", "user name"),
        ("https://bad.example\\.cdn.example/", "no valid host"),
        ("https://ok.example/ https://bad.example/", "space"),
        ("ok.example", "https://"),
        ("", "https://"),
    ] {
        let found = faults(hosts, json!({"url": url}));
        assert!(found.contains(words) && found.is_empty() == words.is_empty(), "{url}: {found}");
        assert!(!found.contains("bad.example"), "{found}");
    }
}

#[test]
fn each_check_reaches_items_and_nested_arguments_and_takes_only_text() {
    for (check, good, bad) in
        [("hosts = 'ok.example'", "https://ok.example", "x"), ("sql = 'Read-Only'", "select 1", "x")]
    {
        let settings = format!("args.'jobs.it'.{check}");
        assert_eq!(faults(&settings, json!({"jobs": [{"it": [good]}, {"it": null}, {}]})), "");
        for (jobs, place) in [
            (json!([{"it": good}, {"IT": [good, bad]}]), "`jobs[1].IT[1]`"),
            (json!(json!({"it": bad}).to_string()), "`jobs.it`"),
            (json!({"it": 1}), "`jobs.it`"),
        ] {
            assert!(faults(&settings, json!({"jobs": jobs})).starts_with(place), "{check} {jobs}");
        }
    }
    for check in ["hosts = '*'", "sql = 'read-only'", "within = '.'"] {
        let found = faults(&format!("args.it = {{ {check}, minProperties = 1 }}"), json!({"it": {"a": "b"}}));
        assert!(found.contains("expected a string"), "{check}: {found}");
    }
}

#[test]
fn every_confined_path_is_handed_back_and_is_a_path_for_the_flow() {
    let tool = tool(&json!({}), "paths = 'other'\nargs.'edits.path'.within = ['work']");
    let arguments = json!({"edits": [{"path": ["a", "b"]}, "{\"PATH\": \"c\"}"], "other": "d"});
    let (checked, _) = tool.check(&json::encode(&arguments));
    assert_eq!(checked.confined.iter().map(|it| it.path.as_str()).collect::<Vec<_>>(), ["a", "b", "c"]);
    assert_eq!(tool.settings.paths(), ["other", "edits.path"]);
}

#[test]
fn a_check_that_cannot_work_is_refused_as_the_config_loads() {
    for (check, hint) in [
        ("host = ['a.example']", "Did you mean `hosts`?"),
        ("hosts = []", "is a list"),
        ("hosts = ['a.example:8080']", "no scheme"),
        ("hosts = ['tcp://a.example:5432']", "admits no URL"),
        ("within = [1]", "is a list"),
        ("within = ['']", "is empty"),
        ("within = ['~/notes']", "${HOME}"),
        ("within = ['notes/*']", "no wildcards"),
        ("sql = 'readonly'", "Did you mean `read-only`?"),
        ("sql = true", "read-only"),
        ("not = { within = ['notes'] }", "`within`"),
    ] {
        let text = format!("[servers.s]\ncommand = ['x']\ntools.t.args.it = {{ {check} }}");
        let error = try_config(&text, Needs::Servers).unwrap_err().to_string();
        assert!(error.contains(hint) && error.contains(":3"), "{check}: {error}");
    }
}

#[test]
fn the_fetch_preset_asks_about_what_is_not_plainly_public() {
    let known = "flow.known = ['LocalHost:3000', 'wiki', 'http://[::1]:81', 'http://10.0.0.1/status']";
    let asks = |settings: &str, url: &str| {
        let text = format!("{known}\n[servers.s]\ncommand = ['mcp-server-fetch']\n{settings}");
        let config = try_config(&text, Needs::Servers).unwrap();
        let tools = [Object::new().with("name", "fetch")].into();
        let registry = Registry::build(&config, &[Some(Listing { name: None, tools })]);
        !non_public(registry.find("fetch").unwrap(), &json!({"url": url}), &config.flow.known).is_empty()
    };
    let free = "https://a.example/ http://a.example:8080/a@b http://8.8.8.8/ http://localhost:3000/a https://wiki/a \
                http://[::1]:81/ http://10.0.0.1/status";
    let asked = "http://localhost/ http://localhost:3001/ http://wiki:81/ http://10.0.0.1/admin http://169.254.169.254/ \
                 http://0x7f.1/ http://2130706433/ http://0/ http://[::ffff:7f00:1]/ http://[fe80::1%25eth0]/ \
                 http://①②⑦.0.0.1/ http://%6cocalhost/ http://a.example@127.0.0.1/ http://wiki@10.0.0.1/ http://db.internal./ \
                 http:/127.0.0.1/ http:///127.0.0.1/ file:///etc/hostname a.example";
    free.split(' ').for_each(|url| assert!(!asks("", url), "{url}"));
    asked.split(' ').for_each(|url| assert!(asks("", url), "{url}"));
    assert!(asks("tools.fetch.when_exposed = 'allow'", "http://localhost/"));
    assert!(!asks("tools.fetch.args.url.hosts = 'http://localhost:80'", "http://localhost/"));
}
