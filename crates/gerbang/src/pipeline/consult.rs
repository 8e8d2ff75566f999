//! The steps of admission that depend on other calls: loops, duplicates, breakers, budgets and held calls.

use std::sync::Arc;

use gerbang_core::call::Call;
use gerbang_core::config::Fallback;
use gerbang_core::event::Kind;
use gerbang_core::gate::{Gate, Ruling};
use gerbang_core::ledger::{self, Charge, Entrance, Intent, Kept, Keys, Notice, Passage, Verdict};
use gerbang_core::outcome::{Refusal, Status};
use gerbang_core::registry::Tool;
use gerbang_core::{json, redact, wording};
use gerbang_store::{Admission, Asking};
use serde_json::Value;

use super::admit::store_refusal;
use super::settle::Ending;
use super::wait::{Wait, Waits};
use super::{Flight, Lease, Pipeline, Runner, conclusion};

/// A call whose tool, arguments and gate are known.
pub(super) struct Candidate<'a> {
    pub tool: &'a Arc<Tool>,
    pub arguments: Value,
    pub ruling: Ruling,
    /// Its server is down.
    pub obstacle: Option<Refusal>,
}

pub(super) enum Clearance {
    Go { lease: Option<Arc<Lease>>, obstacle: Option<Refusal> },
    Wait(Box<Wait>),
}

impl Pipeline {
    pub(super) async fn consult(
        &self,
        flight: &mut Flight,
        candidate: Candidate<'_>,
        waits: &Waits,
        runner: &dyn Runner,
    ) -> Result<Clearance, Ending> {
        let Candidate { tool, arguments, ruling, .. } = &candidate;
        let canonical = json::canonical(arguments);
        let mut charges = Vec::new();
        if !flight.is_continued {
            self.check_loops(flight, tool, &canonical)?;
            match ledger::charges(&flight.call, tool, &self.config.budgets, arguments) {
                Ok(due) => charges = due,
                Err(refusal) => self.refuse(&mut flight.call, refusal)?,
            }
        }
        let is_read = tool.labels.is_read();
        if self.is_observing() || (is_read && flight.is_continued) {
            if !is_read {
                self.store.record(self.scribe.event(
                    &flight.call,
                    Kind::Started,
                    Status::Running,
                    None,
                    self.store.wall(),
                ));
                flight.call.opened = true;
            }
            return Ok(Clearance::Go { lease: None, obstacle: candidate.obstacle });
        }
        // A plain read costs no transaction, unless it is to be a breaker's probe.
        if is_read && ruling.gate == Gate::Allow && charges.is_empty() && flight.entrance == Entrance::Direct {
            match self.passage(&flight.call, tool) {
                Passage::Free => return Ok(Clearance::Go { lease: None, obstacle: candidate.obstacle }),
                Passage::Barred(refusal) => return Ok(Clearance::Go { lease: None, obstacle: Some(refusal) }),
                Passage::Probe => {}
            }
        }
        // Whatever it has waited for, the store now says anew whose duplicate it is.
        flight.call.detail.duplicate_of = None;
        let admission = self.admission(flight, &candidate, &canonical, charges, waits, runner);
        Box::pin(self.ask_store(flight, candidate, admission)).await
    }

    /// The refusal of an open breaker.
    pub(super) fn barrier(&self, call: &Call, tool: &Tool) -> Option<Refusal> {
        if let Passage::Barred(refusal) = self.passage(call, tool) { Some(refusal) } else { None }
    }

    fn passage(&self, call: &Call, tool: &Tool) -> Passage {
        let board = self.store.board();
        board.breaker(tool, &call.principal).map_or(Passage::Free, |breaker| breaker.passage(tool, self.store.now()))
    }

    fn check_loops(&self, flight: &mut Flight, tool: &Tool, canonical: &str) -> Result<(), Refusal> {
        if flight.print.is_some() || tool.definition.is_empty() {
            return Ok(());
        }
        let loops = self.loops.lock();
        let print = *flight.print.insert(loops.print(&flight.call, canonical));
        loops.refusal(print, tool, flight.arrived).map_or(Ok(()), |refusal| self.refuse(&mut flight.call, refusal))
    }

    fn admission(
        &self,
        flight: &Flight,
        Candidate { tool, arguments, ruling, obstacle }: &Candidate<'_>,
        canonical: &str,
        charges: Vec<Charge>,
        waits: &Waits,
        runner: &dyn Runner,
    ) -> Box<Admission> {
        let (call, now) = (&flight.call, self.store.wall());
        let intent = Intent {
            call: call.id,
            arrived: flight.arrived,
            principal: call.principal.clone(),
            conversation: call.conversation.clone(),
            tool: Arc::clone(tool),
            ruling: *ruling,
            keys: Keys::new(&call.principal, tool, arguments, canonical, call.detail.host_key.as_deref()),
            charges,
            approvals: self.config.approvals.clone(),
            entrance: flight.entrance,
            joined: waits.joined,
            was_held: waits.was_held(),
            obstacle: obstacle.clone(),
            has_stand_in: matches!(tool.settings.fallback, Some(Fallback::Tool { .. })) && flight.stands_in.is_none(),
            can_continue: runner.can_continue(),
        };
        let is_audited = !tool.labels.is_read() || ruling.gate > Gate::Allow;
        let may_ask = ruling.gate == Gate::Ask || (tool.settings.once.is_some() && flight.entrance != Entrance::Direct);
        let held = || self.scribe.event(call, Kind::Held, Status::PendingApproval, None, now);
        Box::new(Admission {
            intent,
            started: is_audited.then(|| self.scribe.event(call, Kind::Started, Status::Running, None, now)),
            kept: Kept {
                tool: call.tool.clone(),
                arguments: call.arguments.clone(),
                host_key: call.detail.host_key.clone(),
            },
            asking: may_ask.then(|| (self.wording(call, tool, arguments), held())),
            notice: (ruling.gate == Gate::Warn)
                .then(|| Notice::warn(call.id, &call.principal, &tool.server, &tool.name)),
        })
    }

    fn wording(&self, call: &Call, tool: &Tool, arguments: &Value) -> Asking {
        let whole = wording::question(tool, &call.principal, arguments);
        // A secret's echoes stay, or a model could hide any argument by giving its value as a `token` too.
        let by_name = json::parse(&redact::by_name(&call.arguments.json, &mut Vec::new()), self.config.limits.nesting);
        let redacted = wording::question(tool, &call.principal, &by_name.unwrap_or_default());
        Asking { is_sendable: self.scribe.scrub(call, &redacted) == redacted, whole, redacted }
    }

    async fn ask_store(
        &self,
        flight: &mut Flight,
        candidate: Candidate<'_>,
        admission: Box<Admission>,
    ) -> Result<Clearance, Ending> {
        let Candidate { tool, ruling, .. } = candidate;
        let (is_audited, asked_at) = (admission.started.is_some(), self.store.now());
        let question = admission.asking.as_ref().map(|(wording, _)| wording.whole.clone());
        let (verdict, result) = self.store.admit(*admission).await.map_err(|error| store_refusal(&error))?;
        flight.is_consulted = true;
        let call = &mut flight.call;
        match verdict {
            Verdict::Run { obstacle, approved_in } => {
                call.opened |= is_audited;
                call.detail.question = approved_in.or(call.detail.question);
                let lease = (!tool.labels.is_read()).then(|| self.leases.hold(call.id, asked_at));
                Ok(Clearance::Go { lease, obstacle })
            }
            Verdict::Wait(first) => Ok(Clearance::Wait(Wait::Claim(first).into())),
            Verdict::Pending(asker, cause) => {
                (call.opened, call.detail.question) = (call.opened || asker == call.id, Some(asker));
                let pending =
                    Ruling { gate: Gate::Ask, cause }.refusal(tool, call.id).unwrap_or_else(conclusion::cancelled);
                Ok(Clearance::Wait(Wait::Question { asker, text: question.unwrap_or_default(), cause, pending }.into()))
            }
            Verdict::Replay(first) => {
                call.detail.duplicate_of = Some(first.call);
                Err(Ending::Replayed(Box::new((conclusion::replay(tool, call.id, &first, result), first))))
            }
            Verdict::Unknown(first) => {
                call.detail.duplicate_of = Some(first.call);
                Err(conclusion::still_unknown(&first).into())
            }
            Verdict::Confirm => Err(ruling.refusal(tool, call.id).unwrap_or_else(conclusion::cancelled).into()),
            Verdict::Denied(asker, refusal) => {
                call.detail.question = Some(asker);
                Err(refusal.into())
            }
            Verdict::Refuse(refusal) if refusal.status.is_degraded() => Err(Ending::Obstructed(tool.clone(), refusal)),
            Verdict::Refuse(refusal) => Err(refusal.into()),
        }
    }
}
