//! The one thread that writes. Whatever is waiting when it wakes goes into one commit.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use gerbang_core::event::Event;
use parking_lot::{Condvar, Mutex};
use rusqlite::{Connection, TransactionBehavior};
use tokio::sync::oneshot;

use super::Tx;
use super::open::BUSY_TIMEOUT;
use crate::error::Fault;
use crate::vault::Vault;

/// How long events gather before they are written.
const BATCH_WINDOW: Duration = Duration::from_millis(50);
const RETRY_AFTER: Duration = Duration::from_millis(500);
/// Past this many bytes of unwritten events, new calls wait.
const FULL_BACKLOG: usize = 32 << 20;

/// Whether a commit must survive a power cut. Every commit survives the process's death.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Durability {
    Process,
    Disk,
}

pub(super) struct Writer(Arc<Shared>);

#[derive(Default)]
struct Shared {
    queue: Mutex<Queue>,
    wake: Condvar,
    backlog: AtomicUsize,
    /// Why the last commit failed.
    failure: Mutex<Option<Fault>>,
}

#[derive(Default)]
struct Queue {
    events: Vec<Event>,
    jobs: Vec<(Durability, Box<dyn Job>)>,
    closed: bool,
}

trait Job: Send {
    fn run(&mut self, tx: &Tx<'_>) -> Result<(), Fault>;
    fn finish(self: Box<Self>, commit: Result<(), Fault>);
}

struct Transaction<F, T> {
    work: Option<F>,
    value: Result<T, Fault>,
    reply: oneshot::Sender<Result<T, Fault>>,
}

impl<F: FnOnce(&Tx<'_>) -> Result<T, Fault> + Send, T: Send> Job for Transaction<F, T> {
    fn run(&mut self, tx: &Tx<'_>) -> Result<(), Fault> {
        if let Some(work) = self.work.take() {
            self.value = work(tx);
        }
        self.value.as_ref().map(drop).map_err(Fault::clone)
    }

    fn finish(self: Box<Self>, commit: Result<(), Fault>) {
        _ = self.reply.send(commit.and(self.value));
    }
}

pub(super) struct Context {
    pub connection: Connection,
    pub namespace: i64,
    pub vault: Vault,
    pub path: PathBuf,
}

impl Writer {
    pub fn start(context: Context) -> Result<Self, Fault> {
        let shared = Arc::new(Shared::default());
        let for_thread = shared.clone();
        std::thread::Builder::new().name("store".into()).spawn(move || for_thread.write_until_closed(context))?;
        Ok(Self(shared))
    }

    pub fn record(&self, event: Event) {
        // New calls are refused long before this. Only a flood of those refusals is lost.
        if self.0.backlog.load(Relaxed) > 8 * FULL_BACKLOG {
            return;
        }
        self.0.backlog.fetch_add(event.size(), Relaxed);
        let mut queue = self.0.queue.lock();
        queue.events.push(event);
        if queue.events.len() == 1 {
            self.0.wake.notify_one();
        }
    }

    /// Whether every recorded event has been written.
    pub fn is_idle(&self) -> bool {
        self.0.backlog.load(Relaxed) == 0
    }

    pub async fn room(&self) -> Result<(), Fault> {
        let mut waited = Duration::ZERO;
        while self.0.backlog.load(Relaxed) > FULL_BACKLOG {
            if let Some(fault) = self.0.failure.lock().clone().or((waited > BUSY_TIMEOUT).then_some(Fault::Behind)) {
                return Err(fault);
            }
            tokio::time::sleep(BATCH_WINDOW).await;
            waited += BATCH_WINDOW;
        }
        Ok(())
    }

    /// Runs `work` as a transaction of its own, after every event recorded so far, and waits for its commit.
    pub async fn transact<T: Send + 'static>(
        &self,
        durability: Durability,
        work: impl FnOnce(&Tx<'_>) -> Result<T, Fault> + Send + 'static,
    ) -> Result<T, Fault> {
        let stopped = || Fault::Other("its writer has stopped".into());
        let (reply, done) = oneshot::channel();
        let job = Transaction { work: Some(work), value: Err(Fault::Behind), reply };
        self.0.queue.lock().jobs.push((durability, Box::new(job)));
        self.0.wake.notify_one();
        done.await.map_err(|_| stopped())?
    }
}

impl Drop for Writer {
    fn drop(&mut self) {
        self.0.queue.lock().closed = true;
        self.0.wake.notify_one();
    }
}

impl Shared {
    fn write_until_closed(&self, mut context: Context) {
        let mut events = Vec::new();
        loop {
            let Queue { events: fresh, mut jobs, closed } = self.next_batch(!events.is_empty());
            events.extend(fresh);
            let outcome = context.commit(&events, &mut jobs);
            if outcome.is_ok() {
                self.backlog.fetch_sub(std::mem::take(&mut events).iter().map(Event::size).sum(), Relaxed);
            }
            let before = std::mem::replace(&mut *self.failure.lock(), outcome.clone().err());
            match (before, &outcome) {
                (None, Err(fault)) => log::error!("{}. Until then no write runs", fault.clone().at(&context.path)),
                (Some(_), Ok(())) => log::info!("the store works again"),
                _ => {}
            }
            jobs.into_iter().for_each(|(_, job)| job.finish(outcome.clone()));
            if closed {
                return;
            }
        }
    }

    /// A job is taken at once. Events alone wait a moment for more, or longer after a failure.
    fn next_batch(&self, retrying: bool) -> Queue {
        let mut queue = self.queue.lock();
        let is_urgent = |queue: &Queue| queue.closed || !queue.jobs.is_empty();
        self.wake.wait_while(&mut queue, |queue| !retrying && !is_urgent(queue) && queue.events.is_empty());
        let deadline = Instant::now() + if retrying { RETRY_AFTER } else { BATCH_WINDOW };
        self.wake.wait_while_until(&mut queue, |queue| !is_urgent(queue), deadline);
        std::mem::take(&mut queue)
    }
}

impl Context {
    fn commit(&mut self, events: &[Event], jobs: &mut [(Durability, Box<dyn Job>)]) -> Result<(), Fault> {
        let synchronous = match jobs.iter().map(|(durability, _)| *durability).max() {
            Some(Durability::Disk) => "FULL",
            Some(Durability::Process) => "NORMAL",
            None if events.is_empty() => return Ok(()),
            None => "NORMAL",
        };
        self.connection.pragma_update(None, "synchronous", synchronous)?;
        let transaction = self.connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
        let tx = Tx { sql: &transaction, namespace: self.namespace, vault: &self.vault };
        tx.append(events)?;
        for (_, job) in jobs {
            tx.execute("SAVEPOINT job", [])?;
            if let Err(fault) = job.run(&tx) {
                // After some errors SQLite has already rolled everything back, and the savepoint is gone.
                tx.execute("ROLLBACK TO job", []).map_err(|_| fault)?;
            }
            tx.execute("RELEASE job", [])?;
        }
        Ok(transaction.commit()?)
    }
}
