use std::path::Path;

use gerbang_core::audit::{Evidence, Finding, Kind, Logged, Report, Severity, Usage, audit};
use gerbang_core::config::{Config, Needs};
use gerbang_core::flow::{Via, Who};
use gerbang_core::json::{self, Object};
use gerbang_core::names::{CallId, Conversation, Principal};
use gerbang_core::registry::{Listing, Registry};
use gerbang_core::time::Timestamp;
use serde_json::{Value, json};

use crate::try_config;

const HOUR: i64 = 3600 * 1_000_000;
const LABELS: &str = "
    tools.search = { effect = 'read', output = 'untrusted', data = 'public' }
    tools.history = { effect = 'read', output = 'trusted' }";
const MAIL: &str = "tools.t = { effect = 'write', outbound = true, targets = 'to' }";

/// A server `s` with `search`, `history` and `t`, whose settings vary.
struct Case {
    config: Config,
    registry: Registry,
    usage: Usage,
    hours: i64,
}

impl Case {
    fn new(top: &str, settings: &str) -> Self {
        let open = json!({});
        Self::with(top, settings, json!({"inputSchema": {"properties": {"to": open, "days": open, "book_id": open}}}))
    }

    fn with(top: &str, settings: &str, mut tool: Value) -> Self {
        let text = format!("{top}\n[servers.s]\ncommand = ['x', '/srv']{LABELS}\n{settings}");
        let config = try_config(&text, Needs::Servers).unwrap();
        tool.as_object_mut().unwrap().entry("name").or_insert("t".into());
        let tools = [json!({"name": "search"}), json!({"name": "history"}), tool];
        let tools = tools.iter().map(|tool| Object::parse(&json::encode(tool)).unwrap()).collect();
        let registry = Registry::build(&config, &[Some(Listing { name: None, tools })]);
        Self { usage: Usage::new(&config, &registry), config, registry, hours: 0 }
    }

    /// One call an hour. `how` has what is unusual about it.
    fn log(&mut self, conversation: &str, tool: &str, arguments: Value, how: &Value) {
        self.hours += 1;
        let principal = Principal::lossy(how["as"].as_str().unwrap_or("local"));
        self.usage.add(&Logged {
            call: CallId::first_at(Timestamp(self.hours * HOUR)),
            who: Who { principal, conversation: Conversation::lossy(conversation) },
            server: Some("s"),
            tool,
            arguments: &json::encode(&arguments),
            status: how["status"].as_str().unwrap_or("ok").parse().unwrap(),
            detail: serde_json::from_str(&how.to_string()).unwrap(),
            exposed_by: how["exposed_at"].as_i64().map(|hour| Via::Call(CallId::first_at(Timestamp(hour * HOUR)))),
        });
    }

    /// Each in a conversation of its own.
    fn log_many(&mut self, calls: usize, arguments: impl Fn(usize) -> Value, how: &Value) {
        (0..calls).for_each(|n| self.log(&format!("c{}", self.hours), "t", arguments(n), how));
    }

    fn report(&self) -> Report {
        let Self { config, registry, usage, .. } = self;
        let (reads, home) = (&["resources/read"], Some(Path::new("/srv/home")));
        audit(Evidence { config, registry, down: &[], instructions: &[], reads, changes: &[], usage, home })
    }

    fn all(&self, kind: Kind) -> Vec<Finding> {
        self.report().findings.into_iter().filter(|finding| finding.kind == kind).collect()
    }

    fn faults(&self) -> String {
        let faults = self.report().findings.into_iter().filter(|finding| finding.severity != Severity::Info);
        faults.map(|finding| format!("{} {}", finding.severity, finding.kind)).collect::<Vec<_>>().join(", ")
    }

    fn proposal(&self) -> String {
        self.all(Kind::Proposal).remove(0).config.unwrap_or_default()
    }

    /// The proposed line that starts so.
    fn line(&self, start: &str) -> Option<String> {
        self.proposal().lines().find_map(|line| line.strip_prefix(start)).map(String::from)
    }
}

fn asked(status: &str) -> Value {
    let reason = json!({"gate": "ask", "rule": "flow", "fact": "", "advice": ""});
    json!({"status": status, "question": CallId::first_at(Timestamp(0)), "reasons": [reason]})
}

#[test]
fn each_fault_is_found_and_a_sound_config_has_none() {
    let (strict, observe) = ("profile = 'strict'", "profile = 'observe'");
    let erase = |more: &str| format!("tools.t = {{ effect = 'destructive', {more} }}");
    for (top, settings, faults) in [
        ("", "tools.t = { effect = 'write', targets = 'to' }", ""),
        ("", "tools.t.effect = 'destructive'", ""),
        ("", "tools.t.effect = 'write'", "low no_targets"),
        ("", "tools.t.effect = 'read'", "medium assumed_trusted"),
        ("", "", "medium unlabelled, low no_targets"),
        (strict, "", "medium trifecta, low unlabelled, low no_targets"),
        ("", "tools.t.gate = 'deny'", ""),
        ("", MAIL, "medium trifecta"),
        ("flow.trifecta = 'forbid'", MAIL, "high trifecta"),
        (observe, MAIL, "high observe, high trifecta"),
        ("", &erase("gate = 'confirm', targets = 'to'"), "medium ungated"),
        ("", &erase("gate = 'audit', when_exposed = 'allow'"), "high ungated, high exempt"),
        ("", &erase("when_exposed = 'allow'"), ""),
        ("rules = [{ tool = 't', gate = 'ask' }]", &erase("gate = 'allow'"), ""),
        (strict, &erase("gate = 'allow', outbound = false"), "medium trifecta, low no_targets"),
        ("", "tools.t = { effect = 'write', when_exposed = 'allow' }", "medium exempt"),
        ("", "tools.t = { effect = 'write', outbound = true, when_exposed = 'allow' }", "high trifecta, high exempt"),
        ("", &erase("targets = 'too'"), "medium idle_setting"),
        ("", &erase("args.weeks.maximum = 1"), "medium uncheckable"),
        ("", &erase("pin = false"), "low unpinned"),
        ("", "preset = 'filesystem'\ntools.t.effect = 'destructive'", "medium wide_folder"),
        ("", "allow = ['search', 'history']\ntools.'resources/read'.outbound = true", "low trifecta_by_reads"),
        ("", "allow = ['search', 'history']\ntools.'resources/read' = { outbound = true, roles = [] }", ""),
        ("limits.tools_per_server = 3", "tools.t.gate = 'deny'", "high truncated"),
    ] {
        let case = Case::new(top, settings);
        assert_eq!(case.faults(), faults, "{top} {settings}");
        assert_eq!(case.report().fails, top.contains("forbid") || top.contains("limits"), "{top} {settings}");
    }
}

#[test]
fn the_worst_effect_follows_every_guard() {
    let limited = "tools.t = { effect = 'write', targets = 'book_id', bind.to = 'principal.id', \
                   args.days.maximum = 14, limit = { calls = 5, per = '1h', scope = 'principal' } }";
    let limits = "Writes unasked, but only with a vouched `book_id`. Limits: code sets `to`; `days` has maximum 14; \
                  5 calls per 1h and principal; 1 rule may stop it.";
    let (send, deny) = ("tools.t = { effect = 'write', outbound = true }", "flow.trifecta = 'deny'");
    for (top, settings, guard, words) in [
        ("rules = [{ when = 'args.days > 7', gate = 'deny' }]", limited, "targets", limits),
        ("profile = 'observe'", limited, "none", "Writes unasked."),
        ("rules = [{ tool = 't', gate = 'deny' }]", limited, "denied", "Nothing"),
        ("", "tools.t.roles = 'staff'", "denied", "Nothing"),
        ("principals.a.roles = ['staff']", "tools.t.roles = 'staff'", "asks_when_exposed", "takes the role staff"),
        ("", "allow = ['t']\ntools.t = { effect = 'write', gate = 'confirm' }", "none", "Writes unasked."),
        ("", "tools.t = { effect = 'read', outbound = true }", "asks_when_exposed", "unasked, until"),
        ("", "tools.t.effect = 'destructive'", "asks", "hard to undo if a person approves"),
        (deny, send, "asks_when_exposed", "never while private data is held"),
        ("profile = 'strict'", send, "asks", "if a person approves"),
        ("profile = 'strict'\nflow.trifecta = 'deny'", send, "denied", "Nothing"),
    ] {
        let case = Case::new(top, settings);
        let effect = case.all(Kind::Effect).into_iter().find(|effect| effect.tools[0].as_str() == "t").unwrap();
        assert_eq!(effect.name, Some(guard), "{top} {settings}");
        assert!(effect.text.contains(words), "{}", effect.text);
        assert_eq!(case.all(Kind::AlwaysAsks).len(), usize::from(guard == "asks"), "{top} {settings}");
    }
}

#[test]
fn the_cut_is_the_smallest_leg_and_then_the_least_used() {
    let cut = |case: &Case| case.all(Kind::Trifecta).remove(0).config.unwrap();
    let mut case = Case::new("", MAIL);
    assert_eq!(cut(&case), "[servers.s]\ntools.t.gate = \"deny\"\n");
    case.log("c", "t", json!({}), &json!({}));
    assert_eq!(cut(&case), "[servers.s]\ntools.search.gate = \"deny\"\n");
    assert_eq!(cut(&Case::new("", "outbound = true")), "[servers.s]\ntools.search.gate = \"deny\"\n");
    let hidden = Case::new("profile = 'observe'", &format!("allow = ['search', 'history']\n{MAIL}"));
    assert_eq!(cut(&hidden), "profile = \"standard\"\n");
}

#[test]
fn open_ended_arguments_are_known_by_name_and_schema() {
    let text = json!({"type": "string"});
    let read = "effect = 'read'";
    for (name, properties, settings, found) in [
        ("t", json!({"command": text}), read, "high shell"),
        ("t", json!({"job": {"properties": {"shellCommand": text}}}), "gate = 'ask'", "medium shell"),
        ("runPython", json!({"code": text}), read, "high shell"),
        ("find_airport", json!({"code": text}), read, ""),
        ("t", json!({"command": {"enum": ["up"]}}), read, ""),
        ("t", json!({"command": text}), "args.command.pattern = '^ls$'", ""),
        ("t", json!({"command": text}), "bind.command.value = 'ls'", ""),
        ("t", json!({"command": text}), "args.command.maxLength = 90", "high shell"),
        ("t", json!({"sql": text}), read, "high sql"),
        ("MySQL_read", json!({"query": text}), "effect = 'write'", "medium sql"),
        ("find_books", json!({"query": text}), read, ""),
        ("t", json!({"image_url": text}), read, "high url"),
        ("t", json!({"data": {"format": "uri"}}), "outbound = true", "low url"),
    ] {
        let tool = json!({"name": name, "inputSchema": {"properties": properties}});
        let case = Case::with("", &format!("tools.{name}.{settings}"), tool);
        let all: String =
            case.all(Kind::OpenEnded).iter().map(|it| format!("{} {}", it.severity, it.name.unwrap())).collect();
        assert_eq!(all, found, "{name} {properties}");
        assert_eq!(case.all(Kind::DatabaseRole).len(), usize::from(found.ends_with("sql")), "{name} {properties}");
    }
}

#[test]
fn only_a_call_that_passed_keeps_its_tool() {
    let would = |status| json!({"would": {"status": status, "rule": "", "reason": ""}});
    for (how, is_kept) in [
        (json!({}), true),
        (json!({"status": "tool_error"}), true),
        (json!({"status": "unknown"}), true),
        (would("pending_approval"), true),
        (would("denied"), false),
        (json!({"status": "denied"}), false),
        (json!({"status": "invalid"}), false),
        (json!({"status": "pending_approval"}), false),
        (json!({"status": "circuit_open"}), false),
    ] {
        let mut case = Case::new("", MAIL);
        case.log("c", "history", json!({}), &json!({}));
        case.log("c", "t", json!({}), &how);
        assert_eq!(
            case.line("allow = ").unwrap(),
            if is_kept { r#"["history", "t"]"# } else { r#"["history"]"# },
            "{how}"
        );
        assert_eq!(case.all(Kind::Unused)[0].tools.len(), if is_kept { 1 } else { 2 }, "{how}");
    }
}

#[test]
fn an_allow_list_keeps_helpers_and_unlisted_tools_and_never_widens() {
    let settings =
        "prefix = 'p'\nallow = ['search', 'history', 't', 'shy']\ntools.t.describe.book_id.tool = 'p_history'";
    let mut case = Case::new("", settings);
    for tool in ["p_t", "p_shy", "p_banned", "resources/read"] {
        case.log("c", tool, json!({}), &json!({}));
    }
    assert_eq!(case.line("allow = ").unwrap(), r#"["history", "shy", "t"]"#);

    let mut case = Case::with("", "", json!({"name": "*"}));
    case.log("c", "*", json!({}), &json!({}));
    assert_eq!(case.proposal(), "");
}

#[test]
fn a_limit_takes_enough_calls_that_no_attacker_steered() {
    let (plain, exposed) = (json!({}), json!({"exposed_at": 0}));
    let (days, domains) = (Some("{ minimum = 0, maximum = 7 }"), Some(r#"{ domains = ["ok.example"] }"#));
    let usual = |n: usize| json!({"to": format!("m{n}@OK.example"), "days": n % 7 + 1, "book_id": n});
    let hostile = json!({"to": "thief@bad.example", "days": 90});
    for (calls, how, (last, last_how), expected) in [
        (20, &plain, (json!({}), &plain), [days, domains]),
        (19, &plain, (json!({}), &plain), [None, None]),
        (20, &exposed, (json!({}), &plain), [None, None]),
        (20, &json!({"exposed_at": 99}), (json!({}), &plain), [days, domains]),
        (20, &json!({"exposed_at": 0, "origins": {"": "user"}}), (json!({}), &plain), [days, domains]),
        (20, &asked("ok"), (json!({}), &plain), [days, None]),
        (20, &json!({"status": "tool_error"}), (json!({}), &plain), [None, None]),
        (20, &plain, (hostile.clone(), &asked("denied")), [days, domains]),
        (20, &plain, (hostile.clone(), &exposed), [None, None]),
        (20, &plain, (usual(3), &exposed), [days, domains]),
        (20, &plain, (json!({"DAYS": "7", "to": "A <a@ok.example>"}), &plain), [None, None]),
        (20, &plain, (json!({"days": -1, "to": ["a@ok.example", null]}), &plain), [None, None]),
        (20, &plain, (json!({"gerbang/cut": 9, "start": ""}), &plain), [None, None]),
    ] {
        let mut case = Case::new("", MAIL);
        case.log_many(calls, usual, how);
        case.log("last", "t", last.clone(), last_how);
        let found = ["days", "to", "book_id"].map(|name| case.line(&format!("tools.t.args.{name} = ")));
        assert_eq!(found.each_ref().map(Option::as_deref), [expected[0], expected[1], None], "{calls} {how} {last}");
    }
    for (top, settings, first) in [
        ("profile = 'strict'", MAIL, "history"),
        ("", MAIL, "search"),
        ("", MAIL, "resources/read"),
        ("", "tools.t = { effect = 'write', args.days.maximum = 3, bind.to.value = 'x' }", "history"),
    ] {
        let mut case = Case::new(top, settings);
        case.log("c", first, json!({}), &plain);
        (0..20).for_each(|n| case.log("c", "t", usual(n), &plain));
        assert_eq!(case.line("tools.t.args"), None, "{top} {settings} {first}");
    }
}

#[test]
fn a_budget_takes_a_week_and_admits_twice_the_busiest_day() {
    let limit = |calls| {
        let mut case = Case::new("", MAIL);
        case.log_many(calls, |_| json!({}), &json!({}));
        case.line("tools.t.limit = ")
    };
    assert_eq!([limit(7 * 24), limit(7 * 24 + 1)], [None, Some(r#"{ calls = 50, per = "24h" }"#.into())]);
}

#[test]
fn an_address_is_known_only_by_clean_use_and_only_if_that_saves_a_question() {
    let (plain, pending) = (json!({}), asked("pending_approval"));
    for (top, target, clean, how, then, is_known) in [
        ("flow.known = 'x'", "ana@ok.example", 3, &plain, &pending, true),
        ("", "ana@ok.example", 2, &plain, &pending, false),
        ("", "ana@ok.example", 3, &plain, &plain, false),
        ("", "ana@ok.example", 3, &plain, &asked("denied"), false),
        ("", "ana@ok.example", 9, &asked("ok"), &pending, false),
        ("", "ana@ok.example", 9, &json!({"exposed_at": 0}), &pending, false),
        ("", "ok.example", 3, &plain, &pending, false),
        ("principals.b = {}", "ana@ok.example", 3, &plain, &pending, false),
        ("flow.forget_after = '1h'", "ana@ok.example", 3, &plain, &pending, false),
    ] {
        let mut case = Case::new(top, MAIL);
        case.log_many(clean, |_| json!({"to": target}), how);
        case.log("last", "t", json!({"to": target}), then);
        let expected = is_known.then_some(r#"["x", "ana@ok.example"]"#);
        assert_eq!(case.line("known = ").as_deref(), expected, "{top} {target} {clean} {how} {then}");
    }
}

#[test]
fn hostile_names_and_values_stay_text_in_a_proposal() {
    let (name, value) = ("a\"] ${SET} \\ \u{e0041}", "\"]}\n[servers.evil]\n${SET} $${SET}\u{7f}\u{202e}");
    let tool = json!({"name": name, "annotations": {"readOnlyHint": false}, "inputSchema": {"properties": {name: {}}}});
    let mut case = Case::with("", "", tool);
    (0..20).for_each(|_| case.log("c", name, json!({name: value}), &json!({})));
    let config = try_config(&format!("{}command = ['x']", case.proposal()), Needs::Servers).unwrap();
    let server = &config.servers["s"];
    assert_eq!((config.servers.len(), server.allows(name), server.allows("search")), (1, true, false));
    assert_eq!(server.settings_for(name).args[name].0["enum"], json!([value]));
}
