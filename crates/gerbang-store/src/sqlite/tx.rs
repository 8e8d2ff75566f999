//! The statements that change a store.

use std::time::Duration;

use gerbang_core::digest::Digest;
use gerbang_core::event::Event;
use gerbang_core::json::RawValue;
use gerbang_core::names::CallId;
use gerbang_core::time::{Timestamp, micros};
use rusqlite::{Connection, OptionalExtension, Params, Row, params};

use crate::CatalogOwner;
use crate::error::Fault;
use crate::vault::Vault;

/// Keeps one pruning transaction short, so that calls do not wait behind it.
const PRUNE_BATCH: i64 = 2000;

/// An open transaction in one namespace.
pub(super) struct Tx<'a> {
    pub sql: &'a Connection,
    pub namespace: i64,
    pub vault: &'a Vault,
}

impl Tx<'_> {
    pub fn execute(&self, sql: &str, params: impl Params) -> Result<usize, Fault> {
        Ok(self.sql.prepare_cached(sql)?.execute(params)?)
    }

    pub fn one<T>(&self, sql: &str, params: impl Params) -> Result<Option<T>, Fault>
    where
        T: for<'r> TryFrom<&'r Row<'r>, Error = rusqlite::Error>,
    {
        Ok(self.sql.prepare_cached(sql)?.query_row(params, |row| T::try_from(row)).optional()?)
    }

    pub fn all<T>(&self, sql: &str, params: impl Params) -> Result<Vec<T>, Fault>
    where
        T: for<'r> TryFrom<&'r Row<'r>, Error = rusqlite::Error>,
    {
        Ok(self.sql.prepare_cached(sql)?.query_map(params, |row| T::try_from(row))?.collect::<Result<_, _>>()?)
    }

    pub fn append(&self, events: &[Event]) -> Result<(), Fault> {
        let mut insert = self.sql.prepare_cached(
            "INSERT OR IGNORE INTO events (namespace, call, kind, time, server, status, duration_us, principal,
                 conversation, tool, detail, arguments, result)
             VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
        )?;
        for event in events {
            let opening = event.opening.as_ref();
            insert.execute(params![
                self.namespace,
                event.call.to_string(),
                event.kind.as_str(),
                event.time.0,
                event.server.as_ref().map(|server| server.as_str()),
                event.status.map(|status| status.as_str()),
                event.duration.map(micros),
                opening.map(|opening| opening.principal.as_str()),
                opening.map(|opening| opening.conversation.as_str()),
                opening.map(|opening| opening.tool.as_str()),
                event.detail.as_deref().map(RawValue::get),
                opening.map(|opening| opening.arguments.get()),
                event.result.as_deref().map(RawValue::get),
            ])?;
        }
        Ok(())
    }

    pub fn seal(&self, key: Digest, state: Vec<u8>, expires: Timestamp) -> Result<(), Fault> {
        let body = self.vault.seal(&key.0, state)?;
        self.execute("INSERT OR IGNORE INTO sealed (key, expires, body) VALUES (?, ?, ?)", (key.0, expires.0, body))?;
        Ok(())
    }

    pub fn take_sealed(&self, key: Digest, taker: CallId, now: Timestamp) -> Result<Option<Vec<u8>>, Fault> {
        let take =
            "UPDATE sealed SET taker = ?2 WHERE key = ?1 AND expires > ?3 AND coalesce(taker, ?2) = ?2 RETURNING body";
        self.one(take, (key.0, taker.to_string(), now.0))?.map(|(body,)| self.vault.open(&key.0, body)).transpose()
    }

    pub fn save_catalog(&self, owner: &CatalogOwner, tools: &RawValue) -> Result<(), Fault> {
        let row = (self.namespace, owner.server.as_str(), owner.principal.as_str(), owner.endpoint.0, tools.get());
        self.execute("INSERT OR REPLACE INTO catalogs VALUES (?, ?, ?, ?, ?)", row).map(drop)
    }

    pub fn prune(&self, retain: Duration, now: Timestamp) -> Result<bool, Fault> {
        let set_retention = "UPDATE namespaces SET retain_us = ?2 WHERE id = ?1 AND retain_us IS NOT ?2";
        self.execute(set_retention, (self.namespace, micros(retain)))?;
        let expired = "DELETE FROM sealed WHERE rowid IN (SELECT rowid FROM sealed WHERE expires <= ? LIMIT ?)";
        let mut most = self.execute(expired, (now.0, PRUNE_BATCH))?;
        for (namespace, retain_us) in
            self.all::<(i64, i64)>("SELECT id, retain_us FROM namespaces WHERE retain_us > 0", [])?
        {
            let oldest_kept = CallId::first_at(Timestamp(now.0.saturating_sub(retain_us))).to_string();
            let old =
                "DELETE FROM events WHERE call IN (SELECT call FROM events WHERE call < ? AND namespace = ? LIMIT ?)";
            most = most.max(self.execute(old, (oldest_kept, namespace, PRUNE_BATCH))?);
        }
        Ok(most as i64 >= PRUNE_BATCH)
    }
}
