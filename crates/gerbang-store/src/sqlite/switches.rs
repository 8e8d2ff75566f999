//! The `switches` table, which holds breakers and pauses, and a gateway's copy of it.

use std::sync::Arc;
use std::time::Duration;

use gerbang_core::ledger::{Board, Breaker, Health, Intent, Pause};
use gerbang_core::time::Timestamp;
use rusqlite::Connection;

use super::columns::Record;
use super::{Common, Tx};
use crate::error::Fault;

/// The namespace of a pause that holds for the whole store.
pub(super) const EVERY_NAMESPACE: i64 = 0;
/// Shorter than it takes to start a command and then make a call.
const FRESH: Duration = Duration::from_millis(1);

pub(super) struct Watch {
    connection: Connection,
    version: i64,
    fresh_until: Timestamp,
    board: Arc<Board>,
}

impl Watch {
    pub fn new(connection: Connection, common: &Common) -> Result<Self, Fault> {
        let mut watch = Self { connection, version: 0, fresh_until: Timestamp::default(), board: Arc::default() };
        watch.refresh(common)?;
        // From now on it is used on the threads that serve calls, which must never wait for a lock.
        watch.connection.busy_timeout(Duration::ZERO)?;
        Ok(watch)
    }

    /// If the store cannot be read, the last board stands. No write relies on it.
    pub fn board(&mut self, common: &Common) -> Arc<Board> {
        if self.fresh_until <= common.now() {
            _ = self.refresh(common);
        }
        self.board.clone()
    }

    /// For a read so short that handing it to another thread would take longer. It fails if it would have to wait.
    pub fn glance<T>(&self, common: &Common, read: impl FnOnce(&Tx<'_>) -> Result<T, Fault>) -> Result<T, Fault> {
        read(&Tx::new(&self.connection, common))
    }

    pub fn expire(&mut self) {
        self.fresh_until = Timestamp::default();
    }

    fn refresh(&mut self, common: &Common) -> Result<(), Fault> {
        let tx = Tx::new(&self.connection, common);
        self.fresh_until = tx.now.plus(FRESH);
        let (version, conversations, pins) = tx.one("SELECT * FROM switches_version", [])?.unwrap_or_default();
        if version != self.version {
            let find = "SELECT name, record FROM switches WHERE namespace = ? AND kind = 'breaker'";
            let breakers = tx.all(find, [tx.namespace])?.into_iter().map(|(name, Record(breaker))| (name, breaker));
            (self.board, self.version) =
                (Arc::new(Board { conversations, pins, pauses: tx.pauses()?, breakers: breakers.collect() }), version);
        }
        Ok(())
    }
}

impl Tx<'_> {
    pub(super) fn pauses(&self) -> Result<Vec<Pause>, Fault> {
        let find = "SELECT record FROM switches WHERE namespace IN (?, ?) AND kind = 'pause'";
        Ok(self.all(find, (self.namespace, EVERY_NAMESPACE))?.into_iter().map(|(Record(pause),)| pause).collect())
    }

    pub(super) fn breaker_of(&self, intent: &Intent) -> Result<Option<Breaker>, Fault> {
        Breaker::name_for(&intent.tool, &intent.principal).map_or(Ok(None), |name| self.breaker(&name))
    }

    pub(super) fn put_breaker(&self, breaker: &Breaker) -> Result<(), Fault> {
        let row = (self.namespace, &breaker.name, breaker.due().0, Record(breaker));
        self.execute("INSERT OR REPLACE INTO switches VALUES (?, 'breaker', ?, ?, ?)", row).map(drop)
    }

    /// Returns whether the breaker changed.
    pub(super) fn note_health(&self, health: &Health) -> Result<bool, Fault> {
        let before = self.breaker(&health.breaker)?;
        let (after, notice) = Breaker::after(before.clone(), health, self.now);
        match &after {
            _ if after == before => return Ok(false),
            Some(breaker) => self.put_breaker(breaker)?,
            None => {
                let delete = "DELETE FROM switches WHERE namespace = ? AND kind = 'breaker' AND name = ?";
                self.execute(delete, (self.namespace, &health.breaker))?;
                if before.is_some_and(|breaker| breaker.open_until.is_some()) {
                    self.end_outage(&health.server)?;
                }
            }
        }
        notice.iter().try_for_each(|notice| self.notify(notice)).map(|()| true)
    }

    fn breaker(&self, name: &str) -> Result<Option<Breaker>, Fault> {
        let find = "SELECT record FROM switches WHERE namespace = ? AND kind = 'breaker' AND name = ?";
        Ok(self.value(find, (self.namespace, name))?.map(|Record(breaker)| breaker))
    }
}
