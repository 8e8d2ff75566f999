//! The first move: decide whether a call may run, and with exactly which arguments.

use std::sync::Arc;
use std::time::Duration;

use gerbang_core::call::Call;
use gerbang_core::json::{self, Json};
use gerbang_core::outcome::{Refusal, Status};
use gerbang_core::registry::Tool;
use gerbang_core::time::spell;
use gerbang_core::wall::Checked;
use gerbang_store::StoreError;
use tokio::time::{Instant, timeout};

use super::capacity::Slot;
use super::settle::Ending;
use super::{Pipeline, Request, Runner, Subject};

/// Proof that the guards have passed a call. Only this module can make one, and a runner needs one.
pub struct Permit {
    tool: Arc<Tool>,
    /// What is left of the tool's timeout.
    time: Duration,
    /// The arguments as the caller sent them, which it repeats to continue the call.
    given: Json,
    server_state: Option<Json>,
    _slot: Slot,
}

impl Permit {
    pub fn tool(&self) -> &Arc<Tool> {
        &self.tool
    }

    /// The server's own `requestState`, when this continues a call.
    pub fn server_state(&self) -> Option<&Json> {
        self.server_state.as_ref()
    }

    pub(super) fn time(&self) -> Duration {
        self.time
    }

    pub(super) fn given(&self) -> &Json {
        &self.given
    }
}

impl Pipeline {
    pub(super) async fn admit(&self, call: &mut Call, request: Request, runner: &dyn Runner) -> Result<Permit, Ending> {
        let Request { subject, arguments: given, continues, .. } = request;
        // A call that could not be recorded does not run.
        if !self.is_observing() {
            self.store.room().await.map_err(|error| Ending::Refused(store_refusal(&error)))?;
        }
        let server_state = match continues {
            Some(state) => Box::pin(self.resume(call, &state)).await?,
            None => None,
        };
        let found = runner.cancellation().run_until_cancelled(self.look_up(call, &subject, runner)).await;
        let (tool, time, slot) = found.ok_or(Ending::Cancelled(None))??;
        if !tool.allowed {
            self.refuse(call, tool.not_allowed()).map_err(Ending::Refused)?;
        }
        // A continued call passes again, because the tool may have changed meanwhile.
        let (checked, refusal) = check(&tool, &call.arguments.json).await;
        if !checked.repairs.is_empty() {
            if refusal.is_none() && !self.is_observing() {
                call.arguments.json = json::encode(&checked.value);
            }
            call.detail.repairs = checked.repairs;
        }
        if let Some(refusal) = refusal {
            self.refuse(call, refusal).map_err(Ending::Refused)?;
        }
        Ok(Permit { tool, time, given: given.json, server_state, _slot: slot })
    }

    /// Finds the tool as its server defines it now. Waiting for the server counts against the tool's timeout.
    async fn look_up(
        &self,
        call: &mut Call,
        subject: &Subject,
        runner: &dyn Runner,
    ) -> Result<(Arc<Tool>, Duration, Slot), Ending> {
        let find = async || match subject {
            Subject::Tool(name) => runner.find(name).await.map_err(Ending::NotFound),
            Subject::Read(read) => Ok(read.clone()),
        };
        let mut tool = find().await?;
        let continued_on = call.server.replace(tool.server.clone()).filter(|_| call.opened);
        call.detail.effect = Some(tool.labels.effect.value);
        let slot = self.capacity.take(&tool.server, call.arguments.json.get().len()).map_err(Ending::Refused)?;
        let mut time = tool.settings.timeout();
        if let Some(settling) = runner.settling(&tool) {
            let started = Instant::now();
            if self.is_observing() {
                settling.await;
            } else if timeout(time, settling).await.is_err() {
                return Err(Ending::NotSent(tool, format!("it was not ready within {}", spell(time))));
            }
            time = time.saturating_sub(started.elapsed());
            tool = find().await?;
            (call.server, call.detail.effect) = (Some(tool.server.clone()), Some(tool.labels.effect.value));
        }
        if continued_on.is_some_and(|server| server != tool.server) {
            return Err(Ending::NotFound(super::continuation::unknown_state()));
        }
        Ok((tool, time, slot))
    }

    /// Under `observe` the refusal is only noted, and the call goes on.
    fn refuse(&self, call: &mut Call, refusal: Refusal) -> Result<(), Refusal> {
        // Arguments with no single reading are a malformed request, which nothing lets through.
        let is_malformed = refusal.faults.iter().any(|fault| fault.kind == "malformed");
        if self.is_observing() && !is_malformed {
            call.detail.would.get_or_insert(refusal);
            return Ok(());
        }
        Err(refusal)
    }
}

/// A check that may be slow runs on another thread, where it holds up no other call.
async fn check(tool: &Arc<Tool>, arguments: &Json) -> (Checked, Option<Refusal>) {
    if tool.wall.is_quick(arguments) {
        return tool.check(arguments);
    }
    let (own_tool, arguments) = (tool.clone(), arguments.clone());
    let limit = tool.settings.timeout().max(Duration::from_secs(5));
    let checked = timeout(limit, tokio::task::spawn_blocking(move || own_tool.check(&arguments))).await;
    checked.ok().and_then(Result::ok).unwrap_or_else(|| {
        let reason =
            format!("`{}` did not run. Its arguments could not be checked within {}.", tool.name, spell(limit));
        (Checked::default(), Some(Refusal::new(Status::Invalid, "schema", reason)))
    })
}

pub(super) fn store_refusal(error: &StoreError) -> Refusal {
    let reason = format!("The call did not run, because it cannot be recorded: Gerbang's store {}.", error.fault);
    Refusal::new(Status::Unavailable, "store", reason).advise(error.to_string())
}
