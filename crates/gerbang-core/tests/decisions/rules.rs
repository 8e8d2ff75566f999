use gerbang_core::json::Object;
use gerbang_core::registry::{Listing, Registry};
use gerbang_core::rules::{Rule, Scene};
use serde_json::{Value, json};

use crate::server;

const CASE: &str = "a key differs only in letter case from one that the rule reads";
const INEXACT: &str = "a number is too large or has too many digits to be compared exactly";
const ARITHMETIC: &str = "a calculation overflows or divides by zero";
const COSTLY: &str = "the rule takes more than 20000000 steps on these arguments";

fn load(table: &str) -> Result<Rule, String> {
    toml::from_str(table).map_err(|error| error.message().to_owned())
}

fn when(condition: &str) -> Result<Rule, String> {
    load(&format!("gate = 'deny'\nwhen = {}", json!(condition)))
}

fn run(condition: &str, args: &Value) -> Result<bool, String> {
    when(condition).unwrap().matches(&Scene {
        args,
        principal: &json!({"id": "A-9", "roles": ["member"], "fields": {"limit": 7}}),
        tool: &json!({"name": "borrow", "effect": "write"}),
        conversation: &json!({"exposed": true, "data": "private"}),
    })
}

fn check(cases: &[(&str, &str, Result<bool, &str>)]) {
    for (condition, args, expected) in cases {
        let outcome = run(condition, &serde_json::from_str(args).unwrap());
        assert_eq!(outcome, expected.map_err(str::to_owned), "{condition} on {args}");
    }
}

#[test]
fn a_rule_covers_tools_by_either_name_and_by_server() {
    let listing = Listing { name: None, tools: [Object::new().with("name", "borrow")].into() };
    let registry = Registry::build(&server("prefix = 'lib'"), &[Some(listing)]);
    for (keys, covers) in [
        ("", true),
        ("tool = 'bor*'", true),
        ("tool = ['x', 'lib_borrow']\nserver = 's'", true),
        ("tool = 'x'", false),
        ("server = 't'", false),
    ] {
        let rule = load(&format!("gate = 'ask'\n{keys}")).unwrap();
        assert_eq!(rule.covers(registry.find("lib_borrow").unwrap()), covers, "{keys}");
    }
}

#[test]
fn a_table_and_its_examples_are_checked_at_load() {
    let example = |fields: &str| {
        format!("gate = 'ask'\nwhen = 'args.n > 7 && size(principal.roles) == 0'\nexamples = [{{ {fields} }}]")
    };
    assert!(load(&example("args.n = 7.5, matches = true")).is_ok());
    assert!(load(&example("args.n = 8, principal.roles = ['staff'], matches = false")).is_ok());
    for (table, start) in [
        ("when = 'true'".into(), "a rule needs a `gate`"),
        ("gate = 'allow'".into(), "a rule can only tighten"),
        ("gate = 'ask'\ntool = []".into(), "`tool = []` covers no tool"),
        ("gate = 'ask'\nif = 'true'".into(), "unknown field `if`"),
        (example("args.n = 8"), "missing field `matches`"),
        (example("args.n = 7, matches = true"), "example 1: it says `matches = true`, but `when` is false"),
        (example("matches = false"), "example 1: `when` fails, which would deny the call: the key `n` is missing"),
        (example("principal.role = [], matches = true"), "example 1: unknown principal field `role`. Did you mean"),
    ] {
        let error = load(&table).unwrap_err();
        assert!(error.starts_with(start), "{table}: {error}");
    }
}

#[test]
fn a_mistyped_condition_is_refused_with_the_fix() {
    for (condition, start) in [
        (" ", "`when` is empty"),
        ("args.n >", "`when` is not valid CEL at its line 1, column 9"),
        ("args.?n", "`when` is not valid CEL"),
        ("arg.n > 1", "unknown variable `arg`. Did you mean `args`?"),
        ("[1].all(x, true) && x", "unknown variable `x`"),
        ("has(tool.efect)", "unknown tool field `efect`. Did you mean `effect`?"),
        ("conversation['exposd']", "unknown conversation field `exposd`. Did you mean `exposed`?"),
        ("tool.effect in ['read', 'wirte']", "unknown tool.effect value `wirte`. Did you mean `write`?"),
        ("args.s.startswith('a')", "unknown function `startswith`. Did you mean `startsWith`?"),
        ("has(args)", "`has` is written like `has(args.name)`"),
        ("args.s.matches(args.p)", "`matches` is written like"),
        ("args.s.matches('(?=a)')", "`(?=a)` is not a regular expression for `matches`: look-around"),
        ("args.s.matches('(a{99}){99}')", "`(a{99}){99}` spells out to more than 2000 positions"),
        ("args.s == b'a'", "rules have no bytes"),
        ("args.n > 1e99", INEXACT),
    ] {
        let error = when(condition).unwrap_err();
        assert!(error.starts_with(start), "{condition}: {error}");
    }
}

#[test]
fn no_condition_overflows_the_stack() {
    for (open, close) in
        [("(", ")"), ("[", "]"), ("{1:", "}"), ("size(", ")"), ("true?1:", ""), ("1+", ""), ("[1].all(x,", ")")]
    {
        let nested = |depth: usize| format!("{}1{}", open.repeat(depth), close.repeat(depth));
        assert!(when(&nested(20)).is_ok(), "{open}");
        let error = when(&nested(4095 / (open.len() + close.len()))).unwrap_err();
        assert_eq!(error, "`when` nests more than 24 deep. Split it into several rules", "{open}");
    }
    for piece in ["(", "[", "!", "-", "a.", "a[", "'", "é", "a?"] {
        assert!(when(&piece.repeat(2000)).is_err(), "{piece}");
    }
    assert_eq!(run(&format!("{}true{}", "[1].all(x,".repeat(22), ")".repeat(22)), &json!({})), Ok(true));
    assert_eq!(run(&("false||".repeat(580) + "true"), &json!({})), Ok(true));
    assert!(when(&"1".repeat(4097)).unwrap_err().starts_with("`when` is longer than 4096 bytes"));
}

#[test]
fn conditions_mean_what_they_mean_in_cel() {
    let args = json!({"n": -7, "s": "Héllo", "l": ["a", "b"], "o": {"k": [true, null]}});
    let mut context = cel::Context::default();
    context.add_variable("args", cel::Program::compile(&args.to_string()).unwrap().execute(&context).unwrap()).unwrap();
    for (condition, expected) in [
        ("args.n * 2 - 1 == -15 && args.n % 4 == -3 && -args.n >= 7u", Some(true)),
        ("size(args.s) == 5 && args.l.size() == 2 && size(args.o) <= 1", Some(true)),
        ("args.s.contains('ll') && args.s.startsWith('H') && !args.s.endsWith('H') && args.s < 'I'", Some(true)),
        (r"args.s.matches('^\\w+\\b') && !args.s.matches('^h')", Some(true)),
        ("args.l + ['c'] == ['a', 'b', 'c'] && args.l[1] + 'x' == 'bx'", Some(true)),
        ("args.o == {'k': [true, null]} && args.o != {'k': [true]} && {1: 2}[1] == 2", Some(true)),
        ("'a' in args.l && 'k' in args.o && !('z' in args.l) && !has(args.o.z)", Some(true)),
        ("args.l.exists_one(x, x == 'a') && args.o.all(k, k == 'k') && ![].exists(x, true)", Some(true)),
        ("args.l.filter(x, x > 'a').map(x, args.l.map(y, x + y)) == [['ba', 'bb']]", Some(true)),
        ("[1].all(args, [2].all(args, args == 2) && args == 1)", Some(true)),
        ("int('12') == 12 && int(-1.9) == -1 && double('1.5') == 1.5 && string(args.n) == '-7'", Some(true)),
        ("args.n > 0 ? args.z : args.n == '-7'", Some(false)),
        ("args.z && false", Some(false)),
        ("args.z || true", Some(true)),
        ("['a', 1].exists(x, x > 0)", Some(true)),
        ("['a', 1].all(x, x > 0)", None),
        ("args.z || false", None),
        ("args.l[2] == 'a'", None),
    ] {
        assert_eq!(run(condition, &args).ok(), expected, "{condition}");
        let reference = cel::Program::compile(condition).unwrap().execute(&context);
        assert_eq!(reference.ok(), expected.map(cel::Value::Bool), "{condition}");
    }
}

#[test]
fn numbers_are_exact() {
    check(&[
        ("args.n + 1 > 8", r#"{"n": 8}"#, Ok(true)),
        ("args.n + 1 > 8", r#"{"n": 7.0}"#, Ok(false)),
        ("args.n + 1 > principal.fields.limit", r#"{"n": 6.01}"#, Ok(true)),
        ("args.n > 100", r#"{"n": 99.5}"#, Ok(false)),
        ("args.n == 1 && args.n in [1.0] && [0, 5][args.n] == 5", r#"{"n": 10.0e-1}"#, Ok(true)),
        ("args.n + 0.2 == 0.3 && string(args.n) == '0.1'", r#"{"n": 0.1}"#, Ok(true)),
        ("args.n < -0.33 && args.n > -1 / 3 && args.n < 1 / -4", r#"{"n": -0.333}"#, Ok(true)),
        ("args.n / 100 > 5", r#"{"n": 550}"#, Ok(true)),
        ("args.n > 9007199254740992.0", r#"{"n": 9007199254740993}"#, Ok(true)),
        ("args.n > 100", r#"{"n": 18446744073709551616}"#, Ok(true)),
        ("args.n > 100", r#"{"n": 100.00000000000000000001}"#, Err(INEXACT)),
        ("args.n >= 100", r#"{"n": 99.999999999999999}"#, Err(INEXACT)),
        ("args.n > 100", r#"{"n": 1e400}"#, Err(INEXACT)),
        ("args.n > 0", r#"{"n": 1e-400}"#, Err(INEXACT)),
        ("has(args.n) && args.m == 1", r#"{"n": 1e400, "m": 1}"#, Ok(true)),
        ("args.n * args.n > 0", r#"{"n": 1e30}"#, Err(ARITHMETIC)),
        ("1 / args.n > 0", r#"{"n": -0.0}"#, Err(ARITHMETIC)),
    ]);
}

#[test]
fn a_key_in_another_letter_case_is_an_error() {
    check(&[
        ("has(args.force)", r#"{"Force": true}"#, Err(CASE)),
        ("'force' in args.o", r#"{"o": {"FORCE": true}}"#, Err(CASE)),
        ("args.days > 7", r#"{"days": 1, "dayſ": 90}"#, Err(CASE)),
        ("args == {'force': true}", r#"{"Force": true}"#, Err(CASE)),
        ("has(args.force)", r#"{"a": 1, "A": 2}"#, Ok(false)),
        ("args.exists(k, k.trim().lowerAscii() == 'force')", r#"{" Force": 1}"#, Ok(true)),
    ]);
}

#[test]
fn an_error_names_its_cause_and_no_value() {
    let args = r#"{"s": "hunter2"}"#;
    check(&[
        ("args.s", args, Err("the rule needs true or false, and got text")),
        ("args.s > 7", args, Err("`>` does not apply to text and a number")),
        ("args.s.all(x, true)", args, Err("`all` does not apply to text")),
        ("int(args.s) > 7", args, Err("text cannot be read as an exact number")),
        ("args[args.s]", args, Err("a key or position that the rule looks up is missing")),
        ("args.n > 7", args, Err("the key `n` is missing. If it is optional, test it first with `has()`")),
    ]);
}

#[test]
fn cost_is_bounded_and_large_honest_calls_fit() {
    let args = json!({"l": vec!["a@b.c"; 10_000], "s": "a".repeat(1 << 20)});
    for (condition, expected) in [
        ("args.l.all(x, x.endsWith('b.c') && !(x in ['p', 'q']))", Ok(true)),
        (r"args.s.matches('(?i)\\b(drop|truncate)\\s+table\\b')", Ok(false)),
        ("args.l.all(x, args.l.all(y, args.s == args.s)) || true", Err(COSTLY)),
        ("size(args.l.map(x, args.s + x)) > 0", Err(COSTLY)),
        ("size(args.l.map(x, args.l + args.l)) > 0", Err(COSTLY)),
        ("args.s.matches('[ab]{1000}c')", Err(COSTLY)),
    ] {
        assert_eq!(run(condition, &args), expected.map_err(str::to_owned), "{condition}");
    }
}

#[test]
fn a_rule_knows_what_it_needs() {
    for (condition, bytes, quick, conversation) in [
        ("args.days > 7 && !('staff' in principal.roles)", 1000, true, false),
        ("args.days > 7", 1 << 20, false, false),
        ("conversation.exposed", usize::MAX, true, true),
        ("args.l.all(conversation, conversation > 0)", 50, true, false),
        ("args.l.all(x, args.l.all(y, x == y))", 50, false, false),
        ("tool.name.matches('a')", 0, false, false),
    ] {
        let rule = when(condition).unwrap();
        assert_eq!((rule.is_quick(bytes), rule.reads_conversation()), (quick, conversation), "{condition}");
        assert_eq!(std::thread::scope(|scope| scope.spawn(|| rule.when()).join().unwrap()), Some(condition));
    }
}
