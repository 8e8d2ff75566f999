//! Stops sending to a tool that keeps failing, and finds out when it works again.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{Intent, Notice, NoticeKind};
use crate::config::{BreakerScope, BreakerSettings};
use crate::names::{CallId, Principal, ServerName, ToolName};
use crate::outcome::{Refusal, Status};
use crate::registry::Tool;
use crate::time::{Timestamp, spell, spell_up};

/// An open breaker that no call has met for this long is forgotten.
const FORGOTTEN_AFTER: Duration = Duration::from_secs(7 * 24 * 3600);

/// A breaker that has counted a failure. One with nothing to its name has no record.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Breaker {
    pub name: String,
    /// For each of the last failures in a row, the time since the one before during which neither was running.
    gaps: Vec<Duration>,
    last_failure: Timestamp,
    pub open_until: Option<Timestamp>,
    probe: Option<CallId>,
    pub cause: String,
}

#[derive(Debug, PartialEq)]
pub enum Passage {
    Free,
    /// One call may try.
    Probe,
    Barred(Refusal),
}

/// What one call showed about its tool.
#[derive(Clone, Debug)]
pub struct Health {
    pub breaker: String,
    pub settings: BreakerSettings,
    pub call: CallId,
    pub server: ServerName,
    pub tool: ToolName,
    pub began: Timestamp,
    /// `None` if the tool worked.
    pub failure: Option<String>,
    /// Its caller gave up, so it shows nothing.
    pub is_cancelled: bool,
}

impl Breaker {
    /// `None` if the tool has no breaker.
    pub fn name_for(tool: &Tool, principal: &Principal) -> Option<String> {
        let Tool { server, upstream, settings, .. } = tool;
        settings.breaker.is_on().then(|| match settings.breaker.scope() {
            BreakerScope::Tool => format!("{server}.{upstream}"),
            BreakerScope::Server => server.to_string(),
            BreakerScope::Principal => format!("{server}.{upstream} for {principal}"),
        })
    }

    pub fn passage(&self, tool: &Tool, now: Timestamp) -> Passage {
        match self.open_until {
            None => Passage::Free,
            Some(until) if until <= now => Passage::Probe,
            Some(until) => {
                let next = match self.probe {
                    Some(_) => "One call is now testing it".into(),
                    None => format!("One call will be let through in {}", spell_up(until.since(now))),
                };
                let reason = format!("`{}` did not run, because calls have kept failing. {next}.", tool.name);
                let advice = format!("The last failure: {} The settings are `{}`.", self.cause, tool.key("breaker"));
                Passage::Barred(Refusal::new(Status::CircuitOpen, "breaker", reason).advise(advice))
            }
        }
    }

    /// A probe that never reports back, because its gateway died, holds it no longer than this.
    pub(super) fn probed_by(&self, intent: &Intent, now: Timestamp) -> Self {
        Self { probe: Some(intent.call), open_until: Some(now.plus(intent.tool.settings.timeout())), ..self.clone() }
    }

    pub fn due(&self) -> Timestamp {
        self.open_until.unwrap_or(self.last_failure).plus(FORGOTTEN_AFTER)
    }

    /// The breaker after a call, and the notice if that call opened it.
    pub fn after(before: Option<Self>, health: &Health, now: Timestamp) -> (Option<Self>, Option<Notice>) {
        // A call that was sent before the breaker opened says nothing new.
        let is_stale =
            |breaker: &&Self| breaker.probe != Some(health.call) && breaker.open_until.is_some_and(|until| now < until);
        if let Some(open) = before.as_ref().filter(is_stale) {
            return (Some(open.clone()), None);
        }
        if health.is_cancelled {
            let release = |it: Self| {
                if it.probe == Some(health.call) { Self { probe: None, open_until: Some(now), ..it } } else { it }
            };
            return (before.map(release), None);
        }
        let Some(cause) = health.failure.clone() else { return (None, None) };
        let (settings, was_open) = (health.settings, before.as_ref().is_some_and(|it| it.open_until.is_some()));
        let gap = before.as_ref().map_or(Duration::ZERO, |before| health.began.since(before.last_failure));
        let mut gaps = before.map(|before| before.gaps).unwrap_or_default();
        gaps.push(gap);
        gaps.drain(..gaps.len().saturating_sub(settings.failures()));
        let opens = gaps.len() == settings.failures() && gaps.iter().skip(1).sum::<Duration>() <= settings.within();
        let notice = (opens && !was_open).then(|| {
            let text = format!(
                "The breaker of {} opened after {} failures. One call is let through every {}. The last: {cause}",
                health.breaker,
                gaps.len(),
                spell(settings.cooldown())
            );
            Notice::new(NoticeKind::Breaker, health.call, &health.server, &health.tool, text)
        });
        let open_until = (opens || was_open).then(|| now.plus(settings.cooldown()));
        (Some(Self { name: health.breaker.clone(), gaps, last_failure: now, open_until, probe: None, cause }), notice)
    }
}
