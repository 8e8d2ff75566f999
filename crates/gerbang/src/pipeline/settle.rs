//! The third move: say what became of a call, to its caller and in the log.

use std::sync::Arc;

use gerbang_core::call::Call;
use gerbang_core::event::{Event, Kind};
use gerbang_core::json::{self, Json, Object};
use gerbang_core::labels::Effect;
use gerbang_core::outcome::{Outcome, Refusal, Status};
use gerbang_core::registry::Tool;
use gerbang_core::time::spell;
use tokio::time::timeout_at;

use super::run::Unfinished;
use super::{Answer, Body, Permit, Pipeline, Ran, Runner};

/// How the first two moves ended.
pub(super) enum Ending {
    NotFound(Refusal),
    Refused(Refusal),
    NotSent(Arc<Tool>, String),
    Ran(Permit, Ran),
    TimedOut(Box<Unfinished>),
    Cancelled(Option<Box<Unfinished>>),
}

impl Pipeline {
    pub(super) async fn settle(self: &Arc<Self>, mut call: Call, ending: Ending, runner: &dyn Runner) -> Answer {
        // `may_fall_back` is the tool, if it is a read or was provably not sent.
        let (body, may_fall_back, unfinished) = match ending {
            Ending::NotFound(refusal) => (Body::NotFound(refusal), None, None),
            Ending::Refused(refusal) => (Body::Refused(refusal), None, None),
            Ending::NotSent(tool, cause) => (conclude(&tool, Ran::NotSent(cause)), Some(tool), None),
            Ending::Ran(permit, Ran::NeedsInput(result)) => return Box::pin(self.suspend(call, &permit, result)).await,
            Ending::Ran(permit, ran) => {
                let harmless = permit.tool().labels.is_read() || matches!(ran, Ran::NotSent(_));
                (conclude(permit.tool(), ran), harmless.then(|| permit.tool().clone()), None)
            }
            Ending::TimedOut(unfinished) => {
                let tool = unfinished.permit.tool().clone();
                (Body::Refused(timed_out(&tool)), tool.labels.is_read().then_some(tool), Some(unfinished))
            }
            Ending::Cancelled(unfinished) => (
                Body::Refused(Refusal::new(Status::Cancelled, "caller", "The caller gave the call up.")),
                None,
                unfinished,
            ),
        };
        // A read is cancelled here. A write is left running: stopping it halfway could do more harm than finishing.
        let unfinished =
            unfinished.filter(|unfinished| !unfinished.permit.tool().labels.is_read() && !self.is_observing());
        let mut answer = self.answer(&mut call, body);
        if let Some(tool) = may_fall_back.filter(|_| answer.outcome.status.is_degraded() && !self.is_observing()) {
            Box::pin(self.fall_back(&mut call, &tool, &mut answer, runner)).await;
        }
        self.record(&mut call, Kind::Answered, &answer).await;
        if let Some(unfinished) = unfinished {
            self.tasks.spawn(self.clone().follow(call, *unfinished));
        }
        answer
    }

    /// Logs what becomes of a write that was left running.
    async fn follow(self: Arc<Self>, mut call: Call, unfinished: Unfinished) {
        let Unfinished { permit, running, sent_at } = unfinished;
        let (tool, abandon) = (permit.tool(), permit.tool().settings.abandon());
        let ran = timeout_at(sent_at + abandon, running).await;
        let ran = ran.unwrap_or_else(|_| Ran::Lost(format!("it was still silent after {} (abandon)", spell(abandon))));
        call.detail.refusal = None;
        let answer = self.answer(&mut call, conclude(tool, ran));
        self.record(&mut call, Kind::Late, &answer).await;
    }

    pub(super) fn answer(&self, call: &mut Call, mut body: Body) -> Answer {
        let status = match &mut body {
            Body::Result(result) if result.get("isError") == Some(true) => Status::ToolError,
            Body::Result(_) => Status::Ok,
            Body::Rejected(_) => Status::ToolError,
            Body::Refused(refusal) | Body::NotFound(refusal) => {
                call.detail.refusal = Some(refusal.clone());
                refusal.status
            }
        };
        let faults = call.detail.refusal.as_ref().map(|refusal| refusal.faults.clone()).unwrap_or_default();
        Answer { outcome: Outcome { faults, ..Outcome::new(call.id, status) }, body }
    }

    /// The end of a write is on disk before its caller hears of it. Everything else is batched.
    pub(super) async fn record(&self, call: &mut Call, kind: Kind, answer: &Answer) {
        let event = self.event(call, kind, answer);
        let is_write = call.opened && call.detail.effect != Some(Effect::Read) && !self.is_observing();
        call.opened = true;
        // If the store fails now, the tool has acted all the same. The caller gets its result, and the event waits.
        if !is_write || self.store.commit(event.clone()).await.is_err() {
            self.store.record(event);
        }
    }

    pub(super) fn event(&self, call: &Call, kind: Kind, answer: &Answer) -> Event {
        let result: Json = match &answer.body {
            Body::Result(result) => result.to_json(),
            Body::Rejected(error) => Object::new().with("error", error).to_json(),
            Body::Refused(refusal) | Body::NotFound(refusal) => json::encode(&refusal.to_result(call.id)),
        };
        self.scribe.event(call, kind, answer.outcome.status, Some(&result), self.clock.now())
    }
}

/// The cause goes to the operator alone: it may quote the server's stderr, or name paths and hosts.
fn conclude(tool: &Tool, ran: Ran) -> Body {
    let Tool { name, server, .. } = tool;
    let failed = |status, reason: String, cause: &str| {
        Body::Refused(
            Refusal::new(status, format!("servers.{server}"), reason).advise(format!("Server {server}: {cause}.")),
        )
    };
    let unknown = |cause: &str| {
        let reason = format!(
            "`{name}` was sent, but server {server} failed before it answered. It may or may not have taken effect."
        );
        failed(Status::Unknown, reason, cause)
    };
    match ran {
        Ran::Answered(result) => Body::Result(result),
        Ran::Rejected(error) => Body::Rejected(error),
        Ran::NotSent(cause) => failed(
            Status::Unavailable,
            format!("`{name}` did not run, because server {server} is unavailable."),
            &cause,
        ),
        Ran::Lost(cause) if tool.labels.is_read() => failed(
            Status::Unavailable,
            format!("`{name}` has no result, because server {server} failed before it answered."),
            &cause,
        ),
        Ran::Lost(cause) => unknown(&cause),
        Ran::NeedsInput(_) => unknown("it asked for input after its caller had gone"),
        Ran::TooLarge => {
            let reason = format!("`{name}` ran, but its result is too large to pass on.");
            Body::Refused(Refusal::new(Status::Withheld, "limits.message", reason).advise("Raise `limits.message`."))
        }
    }
}

pub(super) fn timed_out(tool: &Tool) -> Refusal {
    let fate = if tool.labels.is_read() { "It was cancelled" } else { "It is still running, and may yet take effect" };
    let reason = format!("`{}` did not answer within {}. {fate}.", tool.name, spell(tool.settings.timeout()));
    Refusal::new(Status::Timeout, "timeout", reason).advise(format!("Raise `{}`.", tool.key("timeout")))
}
