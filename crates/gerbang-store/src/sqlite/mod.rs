//! The embedded store: one SQLite file, which any number of gateways on one machine may share.

mod history;
mod open;
mod tx;
mod writer;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use gerbang_core::digest::Digest;
use gerbang_core::event::Event;
use gerbang_core::json::Json;
use gerbang_core::names::CallId;
use gerbang_core::time::Timestamp;
pub use open::FORMAT_VERSION;
use parking_lot::Mutex;
use rusqlite::{Connection, OptionalExtension};
use tx::Tx;
use writer::Durability::{self, Disk, Process};
use writer::{Context, Writer};

use crate::error::Fault;
use crate::vault::Vault;
use crate::{CatalogOwner, Result, Store};

/// Where a store is, and which part of it is ours.
#[derive(Clone, Debug)]
pub struct Location {
    pub path: PathBuf,
    pub key_file: PathBuf,
    pub namespace: String,
}

pub struct SqliteStore {
    path: PathBuf,
    namespace: i64,
    writer: Writer,
    /// Reads never wait for the writer.
    reader: Arc<Mutex<Connection>>,
}

impl SqliteStore {
    /// Creates the store if there is none, and migrates it if it is older. This blocks.
    pub fn open(location: Location) -> Result<Self> {
        let Location { path, key_file, namespace } = location;
        let open = || {
            let connection = open::open(&path)?;
            let namespace = open::namespace_id(&connection, &namespace)?;
            let reader = Arc::new(Mutex::new(open::connect(&path)?));
            let writer =
                Writer::start(Context { connection, namespace, vault: Vault::new(key_file), path: path.clone() })?;
            Ok(Self { path: path.clone(), namespace, writer, reader })
        };
        open().map_err(|fault: Fault| fault.at(&path))
    }

    async fn write<T: Send + 'static>(
        &self,
        durability: Durability,
        work: impl FnOnce(&Tx<'_>) -> std::result::Result<T, Fault> + Send + 'static,
    ) -> Result<T> {
        self.writer.transact(durability, work).await.map_err(|fault| fault.at(&self.path))
    }

    async fn read<T: Send + 'static>(
        &self,
        query: impl FnOnce(&Connection) -> rusqlite::Result<T> + Send + 'static,
    ) -> Result<T> {
        let reader = self.reader.clone();
        let done = tokio::task::spawn_blocking(move || query(&reader.lock()).map_err(Fault::from)).await;
        done.unwrap_or_else(|error| Err(Fault::Other(error.to_string()))).map_err(|fault| fault.at(&self.path))
    }
}

#[async_trait]
impl Store for SqliteStore {
    fn record(&self, event: Event) {
        self.writer.record(event);
    }

    async fn room(&self) -> Result<()> {
        self.writer.room().await.map_err(|fault| fault.at(&self.path))
    }

    async fn commit(&self, event: Event) -> Result<()> {
        self.write(Disk, move |tx| tx.append(&[event])).await
    }

    async fn suspend(&self, event: Event, key: Digest, state: Vec<u8>, expires: Timestamp) -> Result<()> {
        self.write(Disk, move |tx| tx.append(&[event]).and_then(|()| tx.seal(key, state, expires))).await
    }

    async fn resume(&self, key: Digest, taker: CallId, now: Timestamp) -> Result<Option<Vec<u8>>> {
        self.write(Disk, move |tx| tx.take_sealed(key, taker, now)).await
    }

    async fn save_catalog(&self, owner: CatalogOwner, tools: Json) -> Result<()> {
        self.write(Process, move |tx| tx.save_catalog(&owner, &tools)).await
    }

    async fn catalog(&self, owner: CatalogOwner) -> Result<Option<Json>> {
        let namespace = self.namespace;
        self.read(move |sql| {
            let find =
                "SELECT tools FROM catalogs WHERE namespace = ? AND server = ? AND principal = ? AND endpoint = ?";
            let key = (namespace, owner.server.as_str(), owner.principal.as_str(), owner.endpoint.0);
            Ok(sql.query_row(find, key, |row| history::json(row, "tools")).optional()?.flatten())
        })
        .await
    }

    async fn prune(&self, retain: Duration, now: Timestamp) -> Result<bool> {
        self.write(Process, move |tx| tx.prune(retain, now)).await
    }

    async fn flush(&self) -> Result<()> {
        if self.writer.is_idle() {
            return Ok(());
        }
        self.write(Disk, |_| Ok(())).await
    }
}
