//! One tool: its definition, labels, settings and wall.

use std::sync::Arc;

use serde_json::Value;

use crate::config::{ServerConfig, ToolSettings, tool_key};
use crate::gate::Gate;
use crate::json::{Object, RawValue};
use crate::labels::{Effect, Labels};
use crate::names::{ServerName, ToolName};
use crate::outcome::{Refusal, Status};
use crate::presets::Preset;
use crate::redact;
use crate::wall::{self, Checked, Fault, Problem, Wall};

pub struct Tool {
    /// The name it is offered under.
    pub name: ToolName,
    pub server: ServerName,
    /// The name its server knows it by.
    pub upstream: ToolName,
    /// As the client sees it: the server's definition, whole, under the offered name.
    pub definition: Object,
    pub labels: Labels,
    pub settings: Arc<ToolSettings>,
    pub preset: Option<&'static Preset>,
    pub allowed: bool,
    pub wall: Wall,
}

impl Tool {
    pub fn new(
        server: &ServerName,
        config: &ServerConfig,
        preset: Option<&'static Preset>,
        upstream: ToolName,
        definition: Object,
        nesting: usize,
    ) -> Self {
        let own_table = config.tools.iter().find(|(glob, _)| glob.as_str() == upstream.as_str());
        let must_exist = own_table.into_iter().flat_map(|(_, settings)| settings.args.keys().cloned()).collect();
        let configured = config.settings_for(upstream.as_str());
        let mut shipped = preset.map(|preset| preset.settings_for(upstream.as_str())).unwrap_or_default();
        let labels = Labels::resolve(&configured, &shipped, &definition.get("annotations").unwrap_or_default());
        // The operator's own gate is the last word.
        shipped.overwrites.take_if(|_| configured.gate.is_some());
        let settings = Arc::new(shipped.overridden_by(&configured));
        let schema = definition.get::<Option<&RawValue>>("inputSchema").flatten().map(RawValue::to_owned);
        Self {
            name: upstream.clone(),
            server: server.clone(),
            labels,
            preset,
            allowed: config.allows(upstream.as_str()),
            wall: Wall::new(schema, settings.clone(), must_exist, nesting),
            upstream,
            definition,
            settings,
        }
    }

    /// Stands for a request such as `resources/read`, which goes through the pipeline as a read.
    pub fn read(server: &ServerName, config: &ServerConfig, method: &str, nesting: usize) -> Self {
        let ToolSettings { output, data, timeout, breaker, .. } = config.settings_for(method);
        // Applications make these requests, and may repeat them as often as they like.
        let (effect, polling) = (Some(Effect::Read), Some(true));
        let settings = Arc::new(ToolSettings { effect, output, data, timeout, breaker, polling, ..Default::default() });
        Self {
            name: ToolName::lossy(method),
            server: server.clone(),
            upstream: ToolName::lossy(method),
            definition: Object::new(),
            labels: Labels::resolve(&settings, &ToolSettings::default(), &Object::new()),
            preset: None,
            allowed: true,
            wall: Wall::new(None, settings.clone(), Vec::new(), nesting),
            settings,
        }
    }

    pub(super) fn named(mut self, name: ToolName) -> Self {
        if name != self.upstream {
            self.definition.set("name", &name);
        }
        Self { name, ..self }
    }

    /// The dotted key of one of this tool's settings.
    pub fn key(&self, setting: &str) -> String {
        format!("{}.{setting}", tool_key(&self.server, self.upstream.as_str()))
    }

    /// The gate for any arguments. Some may meet a stricter one.
    pub fn gate(&self) -> Gate {
        let by_effect = if self.labels.effect.value == Effect::Destructive { Gate::Ask } else { Gate::Allow };
        self.settings.gate.unwrap_or(by_effect)
    }

    /// Repairs and validates arguments. The refusal lists every fault.
    pub fn check(&self, arguments: &RawValue) -> (Checked, Option<Refusal>) {
        let mut checked = match self.wall.check(arguments) {
            Ok(checked) => checked,
            Err(problem) => return (Checked::default(), Some(self.cannot_check(problem))),
        };
        if !self.labels.is_read() && redact::carries_marker(arguments) {
            let expected =
                format!("they hold {}, which stands for a hidden secret and is not its value", redact::MARKER);
            checked.faults.add(Fault::new("", "redacted", expected));
        }
        let refusal = (!checked.faults.is_empty()).then(|| self.invalid(&checked));
        (checked, refusal)
    }

    /// Whether clients would accept a success with this `structuredContent` from the tool.
    pub fn fits_output(&self, structured: Option<&Value>) -> bool {
        self.definition
            .raw("outputSchema")
            .is_none_or(|schema| structured.is_some_and(|value| wall::fits(schema, value)))
    }

    pub fn not_allowed(&self) -> Refusal {
        let rule = format!("servers.{}.allow", self.server);
        let advice = format!("Add \"{}\" to `{rule}`.", self.upstream);
        Refusal::new(Status::Denied, rule, format!("`{}` is not allowed.", self.name)).advise(advice)
    }

    pub fn cannot_check(&self, problem: &Problem) -> Refusal {
        let reason = format!("`{}` did not run, because its arguments cannot be checked.", self.name);
        let (rule, fix) = match problem {
            Problem::Schema(_) => {
                ("schema".into(), format!("`{} = false` runs it with no schema check", self.key("validate")))
            }
            Problem::Limit { argument, .. } => (format!("args.{argument}"), format!("Correct `{}`", self.key("args"))),
        };
        let problem = problem.to_string();
        Refusal::new(Status::Denied, rule, reason).advise(format!(
            "For `{}`, {}. {fix}.",
            self.name,
            problem.trim_end_matches('.')
        ))
    }

    fn invalid(&self, checked: &Checked) -> Refusal {
        let faults = checked.faults.listed.clone();
        let (mut rules, mut advice) = (Vec::new(), Vec::new());
        for fault in &faults {
            let (rule, fix) = match (&fault.limit, fault.kind.as_str()) {
                (Some(argument), _) => {
                    let rule = format!("args.{argument}");
                    (rule.clone(), format!("The limit is `{}`.", self.key(&rule)))
                }
                (None, "malformed") => ("arguments".into(), "The caller must send other JSON.".into()),
                (None, "redacted") => {
                    ("redaction".into(), "The caller must send the real value, or leave it out.".into())
                }
                (None, "too_costly") => (
                    "schema".into(),
                    format!("The schema is too costly to check. `{} = false` skips it.", self.key("validate")),
                ),
                (None, _) => {
                    let off = self.key("validate");
                    (
                        "schema".into(),
                        format!("The schema is the server's own. If it is wrong, `{off} = false` skips it."),
                    )
                }
            };
            if !rules.contains(&rule) {
                rules.push(rule);
                advice.push(fix);
            }
        }
        let which = if checked.faults.has_more { "; these are the first faults" } else { "" };
        let reason = format!("`{}` did not run. Its arguments were refused{which}:", self.name);
        Refusal { faults, ..Refusal::new(Status::Invalid, rules.join(" and "), reason).advise(advice.join(" ")) }
    }
}
