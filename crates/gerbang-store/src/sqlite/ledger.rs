//! The pipeline's transactions.

use std::sync::Arc;

use async_trait::async_trait;
use gerbang_core::digest::Digest;
use gerbang_core::event::Event;
use gerbang_core::gate::Gate;
use gerbang_core::ledger::{Answerer, Board, Fate, Kept, Question, Reply, Standing, Verdict};
use gerbang_core::names::{CallId, Conversation, Principal};
use gerbang_core::screen;
use gerbang_core::time::Timestamp;

use super::tx::BATCH;
use super::{SqliteStore, Tx};
use crate::Durability::{Disk, Process};
use crate::error::Fault;
use crate::{Admission, Awaited, KeptResult, Ledger, Result, Settlement};

#[async_trait]
impl Ledger for SqliteStore {
    fn now(&self) -> Timestamp {
        self.common.now()
    }

    fn wall(&self) -> Timestamp {
        self.common.clock.wall()
    }

    fn record(&self, event: Event) {
        self.writer.record(event);
    }

    async fn room(&self) -> Result<()> {
        self.writer.room().await.map_err(|fault| fault.at(&self.common.path))
    }

    fn board(&self) -> Arc<Board> {
        self.watch.lock().board(&self.common)
    }

    async fn admit(&self, admission: Admission) -> Result<(Verdict, Option<Vec<u8>>)> {
        let is_plain = admission.started.is_none() && admission.intent.ruling.gate == Gate::Allow;
        self.write(if is_plain { Process } else { Disk }, move |tx| tx.admit(&admission)).await
    }

    async fn is_open(&self, awaited: Awaited) -> Result<bool> {
        self.read(move |tx| {
            Ok(match awaited {
                Awaited::Claim(call) => tx.claim(call)?.is_some_and(|(_, claim)| claim.is_in_flux(tx.now)),
                Awaited::Question(call) => {
                    tx.question(call)?.is_some_and(|(_, question)| question.standing(tx.now) == &Standing::Waiting)
                }
            })
        })
        .await
    }

    async fn settle(&self, settlement: Arc<Settlement>) -> Result<()> {
        let has_switched = self.write(settlement.durability, move |tx| tx.settle(&settlement)).await?;
        if has_switched {
            self.watch.lock().expire();
        }
        Ok(())
    }

    fn note_delivery(&self, claims: Vec<CallId>, to: CallId, written: Option<Timestamp>) {
        self.writer.later(move |tx| {
            claims
                .iter()
                .try_for_each(|call| tx.change_claim(*call, |claim| claim.note_delivery(to, written)).map(drop))
        });
    }

    async fn renew(&self, claims: Vec<CallId>) -> Result<bool> {
        self.write(Process, move |tx| {
            tx.mark_time()?;
            claims.iter().try_fold(true, |all, call| Ok(tx.change_claim(*call, |claim| claim.renew(tx.now))? && all))
        })
        .await
    }

    async fn sweep(&self) -> Result<bool> {
        let any = "SELECT 1 FROM claims WHERE due <= ?1 UNION ALL SELECT 1 FROM questions WHERE due <= ?1 LIMIT 1";
        if self.read(move |tx| tx.value::<i64>(any, [tx.now.0])).await?.is_none() {
            return Ok(false);
        }
        self.write(Process, |tx| Ok(tx.sweep_claims()?.max(tx.sweep_questions()?) as i64 >= BATCH)).await
    }

    async fn ticket(&self, call: CallId, principal: Principal, conversation: Conversation) -> Result<Option<Kept>> {
        self.read(move |tx| tx.kept(tx.ticket_key(call, &principal, &conversation)?)).await
    }

    async fn resume(&self, key: Digest, taker: CallId) -> Result<Option<Vec<u8>>> {
        self.write(Disk, move |tx| tx.take_sealed(key, taker)).await
    }

    async fn standing(&self, text: Digest) -> Result<Option<screen::Standing>> {
        self.read(move |tx| tx.standing(text)).await
    }

    async fn uncollected(&self, request: Digest) -> Result<Option<KeptResult>> {
        self.read(move |tx| tx.uncollected(request)).await
    }

    async fn answer(&self, call: CallId, reply: Reply, by: Answerer) -> Result<std::result::Result<Question, String>> {
        self.write(Disk, move |tx| tx.answer(call, &reply, &by)).await
    }
}

impl Tx<'_> {
    /// Returns whether a breaker changed.
    fn settle(&self, settlement: &Settlement) -> std::result::Result<bool, Fault> {
        let Settlement { event, claims, fate, delivery, result, health, sealed, screening, .. } = settlement;
        self.append(std::slice::from_ref(event))?;
        match *fate {
            Some(Fate::NeverSent) => self.undo(event.call, true)?,
            Some(fate) => {
                claims.iter().try_for_each(|call| self.settle_claim(*call, fate, *delivery, result.as_deref()))?
            }
            None => {}
        }
        sealed.iter().try_for_each(|sealed| self.seal(sealed))?;
        screening.iter().try_for_each(|screening| self.note_screening(screening))?;
        health.as_ref().map_or(Ok(false), |health| self.note_health(health))
    }

    /// As if the call had not been let through: its key, budgets, ticket and approval are free again. `may_run`
    /// says whether Gerbang may still run that approval by itself.
    pub(super) fn undo(&self, call: CallId, may_run: bool) -> std::result::Result<(), Fault> {
        self.forget_claim(call)?;
        self.refund(call)?;
        self.return_ticket(call)?;
        self.return_approval(call, may_run)
    }
}
