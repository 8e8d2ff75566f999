//! Where Gerbang keeps what must outlive it. This crate is internal: only `gerbang` is public Rust API.

mod error;
mod query;
mod sqlite;
mod vault;

use std::time::Duration;

use async_trait::async_trait;
pub use error::StoreError;
use gerbang_core::digest::Digest;
use gerbang_core::event::Event;
use gerbang_core::json::Json;
use gerbang_core::names::{CallId, Principal, ServerName};
use gerbang_core::time::Timestamp;
pub use query::{CallRow, EventRow, Filter, Sample};
pub use sqlite::{FORMAT_VERSION, Location, SqliteStore};

pub type Result<T> = std::result::Result<T, StoreError>;

/// What the pipeline needs of a store. Each method is one whole transaction, and may be repeated with the
/// same arguments to the same effect, because a commit can succeed unseen.
#[async_trait]
pub trait Store: Send + Sync {
    /// Queues an event. It is written within moments, in a batch, and at the latest by [`Store::flush`].
    fn record(&self, event: Event);

    /// Waits while the queue of events is too long, and fails if it stays so.
    async fn room(&self) -> Result<()>;

    /// Writes an event to disk before it returns.
    async fn commit(&self, event: Event) -> Result<()>;

    /// Commits `event` and keeps `state`, encrypted, until it expires.
    async fn suspend(&self, event: Event, key: Digest, state: Vec<u8>, expires: Timestamp) -> Result<()>;

    /// The state kept under `key`, for the first `taker` that asks and no other.
    async fn resume(&self, key: Digest, taker: CallId, now: Timestamp) -> Result<Option<Vec<u8>>>;

    /// Keeps a server's tool list, so that names stay the same while the server is down.
    async fn save_catalog(&self, owner: CatalogOwner, tools: Json) -> Result<()>;

    async fn catalog(&self, owner: CatalogOwner) -> Result<Option<Json>>;

    /// Notes that this namespace keeps its log for `retain`, and deletes a batch of what has expired in any
    /// namespace. Returns whether there may be more.
    async fn prune(&self, retain: Duration, now: Timestamp) -> Result<bool>;

    async fn flush(&self) -> Result<()>;
}

/// Whose tool list it is. A list is forgotten when the server's command or URL changes.
#[derive(Clone, Debug)]
pub struct CatalogOwner {
    pub server: ServerName,
    pub principal: Principal,
    pub endpoint: Digest,
}

/// Reads the log.
#[async_trait]
pub trait History: Send + Sync {
    /// Up to `limit` calls after the one named, oldest first.
    async fn calls(&self, filter: Filter, after: Option<CallId>, limit: usize) -> Result<Vec<CallRow>>;

    /// The call just before the last `count` that match, if there is one.
    async fn before_last(&self, filter: Filter, count: usize) -> Result<Option<CallId>>;

    /// The position of the newest event.
    async fn end(&self) -> Result<i64>;

    /// The calls that were answered, or got a late result, by the events after `position` up to `end`.
    async fn changed(&self, filter: Filter, position: i64, end: i64) -> Result<Vec<CallRow>>;

    /// Like [`History::calls`], with only what statistics need.
    async fn samples(&self, filter: Filter, after: Option<CallId>, limit: usize) -> Result<Vec<Sample>>;

    /// A call and its events, in whichever namespace it was made.
    async fn call(&self, call: CallId) -> Result<Option<(CallRow, Vec<EventRow>)>>;

    /// The last `limit` events about servers, oldest first.
    async fn server_events(&self, filter: Filter, limit: usize) -> Result<Vec<EventRow>>;
}
