//! The second move: send the call, under its deadline.

use std::time::Duration;

use futures_util::future::BoxFuture;
use gerbang_core::call::Call;
use gerbang_core::event::Kind;
use gerbang_core::outcome::Status;
use tokio::time::{Instant, sleep_until};

use super::admit::store_refusal;
use super::settle::{self, Ending};
use super::{Permit, Pipeline, Ran, Runner};

/// A call that its caller no longer waits for. Dropping it cancels it.
pub(super) struct Unfinished {
    pub permit: Permit,
    pub running: BoxFuture<'static, Ran>,
    pub sent_at: Instant,
}

impl Pipeline {
    pub(super) async fn run(&self, call: &mut Call, permit: Permit, runner: &dyn Runner) -> Ending {
        // A write is on disk before the tool can act, so no crash can hide it.
        if !permit.tool().labels.is_read() {
            let started = self.scribe.event(call, Kind::Started, Status::Running, None, self.clock.now());
            if self.is_observing() {
                self.store.record(started);
            } else if let Err(error) = self.store.commit(started).await {
                return Ending::Refused(store_refusal(&error));
            }
            call.opened = true;
        }
        if runner.cancellation().is_cancelled() {
            return Ending::Cancelled(None);
        }
        let (sent_at, waited_before) = (Instant::now(), runner.waited());
        let mut running = runner.run(&permit, call);
        let mut deadline = Some(permit.time());
        loop {
            tokio::select! {
                biased;
                ran = &mut running => return Ending::Ran(permit, ran),
                () = runner.cancellation().cancelled() => return Ending::Cancelled(Some(Box::new(Unfinished { permit, running, sent_at }))),
                () = expiry(sent_at, deadline, || runner.waited() - waited_before) => {
                    if !self.is_observing() {
                        return Ending::TimedOut(Box::new(Unfinished { permit, running, sent_at }));
                    }
                    call.detail.would.get_or_insert(settle::timed_out(permit.tool()));
                    deadline = None;
                }
            }
        }
    }
}

/// The clock stops while the tool waits for the caller, as in an elicitation.
async fn expiry(start: Instant, time: Option<Duration>, waited: impl Fn() -> Duration) {
    let Some(time) = time else { return std::future::pending().await };
    let mut due = start + time;
    loop {
        sleep_until(due).await;
        let now = Instant::now();
        due = start + time + waited();
        if due <= now {
            return;
        }
        due = due.max(now + Duration::from_millis(20));
    }
}
