//! The `claims` and `results` tables.

use gerbang_core::digest::Digest;
use gerbang_core::event::{Event, Kind};
use gerbang_core::ledger::{Claim, Delivery, Fate, Intent, Notice, NoticeKind, Stage, supersedes};
use gerbang_core::names::CallId;
use gerbang_core::outcome::Status;

use super::Tx;
use super::columns::{Id, Record};
use super::tx::BATCH;
use crate::error::Fault;

impl Tx<'_> {
    /// With the transaction in the claim's own namespace.
    pub(super) fn claim(&self, call: CallId) -> Result<Option<(Self, Claim)>, Fault> {
        let row = self.one("SELECT namespace, record FROM claims WHERE call = ?", [Id(call)])?;
        Ok(row.map(|(namespace, Record(claim))| (self.within(namespace), claim)))
    }

    /// As it stands now, even if no sweep has come by.
    pub(super) fn current_claim(&self, call: CallId) -> Result<Option<Claim>, Fault> {
        self.claim(call)?.map(|(tx, claim)| tx.lapsed(claim)).transpose()
    }

    pub(super) fn latest_claim(&self, intent: &Intent) -> Result<Option<Claim>, Fault> {
        // The same arguments find their claim even if the tool's `key` has been changed since.
        let find = "SELECT record FROM claims WHERE key IN (?1, ?2) OR exact = ?2 ORDER BY +seq DESC LIMIT 1";
        let keys = [self.blind(intent.keys.effect)?, self.blind(intent.keys.exact)?];
        self.value(find, keys)?.map(|Record(claim)| self.lapsed(claim)).transpose()
    }

    pub(super) fn is_superseded(&self, claim: &Claim, intent: &Intent) -> Result<bool, Fault> {
        let find = "SELECT record FROM claims WHERE writer = ? AND call != ? ORDER BY seq DESC";
        let mut newest_first = self.sql.prepare_cached(find)?;
        for other in
            newest_first.query_map((self.writer_of(claim), Id(claim.call)), |row| row.get::<_, Record<_>>(0))?
        {
            match supersedes(&other?.0, claim, intent) {
                Some(false) => {}
                found => return Ok(found.is_some()),
            }
        }
        Ok(false)
    }

    pub(super) fn add_claim(&self, claim: &Claim, intent: &Intent) -> Result<(), Fault> {
        let insert = "INSERT INTO claims (namespace, call, key, exact, writer, is_unknown, due, record)
                      VALUES (?, ?, ?, ?, ?, 0, ?, ?)
                      ON CONFLICT (call) DO UPDATE SET due = excluded.due, record = excluded.record";
        let exact = (intent.keys.exact != intent.keys.effect).then(|| self.blind(intent.keys.exact)).transpose()?;
        let (key, due) = (self.blind(intent.keys.effect)?, claim.due().map(|due| due.0));
        self.execute(insert, (self.namespace, Id(claim.call), key, exact, self.writer_of(claim), due, Record(claim)))
            .map(drop)
    }

    pub(super) fn put_claim(&self, claim: &Claim) -> Result<(), Fault> {
        let row = (claim.stage == Stage::Unknown, claim.due().map(|due| due.0), Record(claim), Id(claim.call));
        self.execute("UPDATE claims SET is_unknown = ?, due = ?, record = ? WHERE call = ?", row).map(drop)
    }

    /// Returns whether there is such a claim and `change` says that it changed it.
    pub(super) fn change_claim(&self, call: CallId, change: impl FnOnce(&mut Claim) -> bool) -> Result<bool, Fault> {
        let Some((_, mut claim)) = self.claim(call)? else { return Ok(false) };
        if !change(&mut claim) {
            return Ok(false);
        }
        self.put_claim(&claim).map(|()| true)
    }

    pub(super) fn settle_claim(
        &self,
        call: CallId,
        fate: Fate,
        delivery: Delivery,
        result: Option<&[u8]>,
    ) -> Result<(), Fault> {
        let Some((tx, mut claim)) = self.claim(call)? else { return Ok(()) };
        let was_unknown = claim.stage == Stage::Unknown;
        if !claim.settle(fate, delivery, self.now) {
            return Ok(());
        }
        self.put_claim(&claim)?;
        match claim.stage {
            Stage::Unknown => return tx.notify(&Notice::unknown(&claim)),
            Stage::Freed { .. } => {
                _ = self.execute("UPDATE claims SET key = NULL, exact = NULL WHERE call = ?", [Id(call)])?
            }
            _ => {}
        }
        if was_unknown {
            self.withdraw_notice(call, NoticeKind::Unknown)?;
        }
        match result {
            Some(result) => {
                let body = self.common.vault.seal(&call.0.to_bytes(), result.to_vec())?;
                self.execute(
                    "INSERT OR REPLACE INTO results SELECT seq, ? FROM claims WHERE call = ?",
                    (body, Id(call)),
                )
            }
            None => {
                self.execute("DELETE FROM results WHERE claim = (SELECT seq FROM claims WHERE call = ?)", [Id(call)])
            }
        }
        .map(drop)
    }

    pub(super) fn result(&self, call: CallId) -> Result<Option<Vec<u8>>, Fault> {
        let find = "SELECT body FROM results WHERE claim = (SELECT seq FROM claims WHERE call = ?)";
        self.value(find, [Id(call)])?.map(|body| self.common.vault.open(&call.0.to_bytes(), body)).transpose()
    }

    pub(super) fn forget_claim(&self, call: CallId) -> Result<(), Fault> {
        self.withdraw_notice(call, NoticeKind::Unknown)?;
        self.execute("DELETE FROM claims WHERE call = ?", [Id(call)]).map(drop)
    }

    pub(super) fn sweep_claims(&self) -> Result<usize, Fault> {
        let find = "SELECT namespace, record FROM claims WHERE due <= ? LIMIT ?";
        let due: Vec<(i64, Record<Claim>)> = self.all(find, (self.now.0, BATCH))?;
        let count = due.len();
        for (namespace, Record(claim)) in due {
            if claim.is_open() {
                self.within(namespace).lapsed(claim)?;
            } else {
                self.execute("DELETE FROM claims WHERE call = ?", [Id(claim.call)])?;
            }
        }
        Ok(count)
    }

    /// Declares the claim `unknown` if it has lapsed.
    fn lapsed(&self, mut claim: Claim) -> Result<Claim, Fault> {
        if !claim.has_lapsed(self.now) {
            return Ok(claim);
        }
        let note = match claim.stage {
            Stage::Suspended { .. } => "The tool asked for more input, and its caller never came back.",
            _ => "Its gateway ended or stalled before the tool answered.",
        };
        let is_answered = "SELECT kind = 'answered' FROM events WHERE call = ? AND kind IN ('answered', 'started')
                           ORDER BY seq DESC LIMIT 1";
        let kind = if self.value(is_answered, [Id(claim.call)])? == Some(true) { Kind::Late } else { Kind::Answered };
        self.append(&[Event::remark(claim.call, kind, Some(Status::Unknown), note.into(), self.wall())])?;
        self.settle_claim(claim.call, Fate::Unknown, Delivery::Missed, None)?;
        claim.stage = Stage::Unknown;
        Ok(claim)
    }

    fn writer_of(&self, claim: &Claim) -> Vec<u8> {
        Digest::of([&self.namespace.to_string(), claim.principal.as_str(), claim.server.as_str()]).0[..12].to_vec()
    }
}
