//! The pipeline with a scripted runner and a clock that the tests move.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use async_trait::async_trait;
use futures_util::future::BoxFuture;
use gerbang_core::call::{Arguments, Call};
use gerbang_core::config::{self, Needs};
use gerbang_core::digest::Digest;
use gerbang_core::event::{Event, Kind};
use gerbang_core::json::{self, Json, Object};
use gerbang_core::names::{CallId, Principal, ToolName};
use gerbang_core::outcome::{Refusal, Status, text_result};
use gerbang_core::registry::{Registry, Tool};
use gerbang_core::time::Timestamp;
use gerbang_store::{CatalogOwner, Result, Store};
use parking_lot::Mutex;
use tokio::time::{Instant, sleep};
use tokio_util::sync::CancellationToken;

use super::{Answer, Clock, Permit, Pipeline, Ran, Request, Runner, Subject};

/// One tool, `t`, that takes `takes` to answer, with the clock and the log around it.
struct Bench {
    registry: Registry,
    takes: Duration,
    start: Instant,
    cancel: CancellationToken,
    finished: Arc<AtomicUsize>,
    /// Each event's kind and status, and whether it was committed and not only queued.
    events: Mutex<Vec<(Kind, Status, bool)>>,
}

async fn call(settings: &str, takes_seconds: u64, cancel_after: Option<u64>) -> (Answer, Arc<Bench>) {
    let text = format!("[servers.s]\ncommand = ['x']\n[servers.s.tools.t]\n{settings}");
    let config = config::parse(&text, "gerbang.toml".as_ref(), Needs::Servers, &|_| None).unwrap();
    let registry = Registry::build(&config, &[Some([Object::new().with("name", "t")].into())]);
    registry.tools().for_each(|tool| assert_eq!(tool.wall.problem(), None));
    let bench = Arc::new(Bench {
        registry,
        takes: Duration::from_secs(takes_seconds),
        start: Instant::now(),
        cancel: CancellationToken::new(),
        finished: Arc::default(),
        events: Mutex::default(),
    });
    if let Some(seconds) = cancel_after {
        let cancel = bench.cancel.clone();
        tokio::spawn(async move { (sleep(Duration::from_secs(seconds)).await, cancel.cancel()) });
    }
    let request = Request {
        principal: Principal::local(),
        conversation: "c".parse().unwrap(),
        subject: Subject::Tool("t".parse().unwrap()),
        arguments: Arguments { json: json::empty_object(), origins: Default::default() },
        continues: None,
        fallback_for: None,
    };
    (Pipeline::new(&config, bench.clone(), bench.clone()).call(request, &*bench).await, bench)
}

impl Bench {
    /// How often the tool ran to its end, and the log, a day later.
    async fn in_the_end(&self) -> (usize, Vec<(Kind, Status, bool)>) {
        sleep(Duration::from_secs(24 * 3600)).await;
        (self.finished.load(SeqCst), self.events.lock().clone())
    }
}

const STARTED: (Kind, Status, bool) = (Kind::Started, Status::Running, true);

#[tokio::test(start_paused = true)]
async fn a_read_gets_thirty_seconds_and_is_then_cancelled() {
    let (answer, bench) = call("effect = 'read'", 31, None).await;
    assert_eq!(
        (answer.outcome.status, answer.outcome.fallback, bench.start.elapsed().as_secs()),
        (Status::Timeout, true, 30)
    );
    assert_eq!(bench.in_the_end().await, (0, vec![(Kind::Answered, Status::Timeout, false)]));
}

#[tokio::test(start_paused = true)]
async fn a_write_is_committed_before_it_is_sent_and_before_it_is_answered() {
    let (_, bench) = call("", 1, None).await;
    assert_eq!(*bench.events.lock(), [STARTED, (Kind::Answered, Status::Ok, true)]);
}

#[tokio::test(start_paused = true)]
async fn a_write_outlives_its_timeout_and_its_caller() {
    for (cancel_after, told) in [(None, Status::Timeout), (Some(5), Status::Cancelled)] {
        let (_, bench) = call("", 599, cancel_after).await;
        assert_eq!(
            bench.in_the_end().await,
            (1, vec![STARTED, (Kind::Answered, told, true), (Kind::Late, Status::Ok, true)])
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_write_that_stays_silent_is_abandoned_as_unknown() {
    let (finished, events) = call("", 601, None).await.1.in_the_end().await;
    assert_eq!((finished, events[2]), (0, (Kind::Late, Status::Unknown, true)));
}

#[tokio::test(start_paused = true)]
async fn a_fallback_has_no_fallback() {
    let (answer, bench) = call("effect = 'read'\nfallback.tool = 't'", 31, None).await;
    assert_eq!(
        (answer.outcome.status, bench.start.elapsed().as_secs(), bench.events.lock().len()),
        (Status::Timeout, 60, 2)
    );
}

impl Clock for Bench {
    fn now(&self) -> Timestamp {
        Timestamp(0).plus(self.start.elapsed())
    }
}

#[async_trait]
impl Runner for Bench {
    async fn find(&self, name: &ToolName) -> std::result::Result<Arc<Tool>, Refusal> {
        self.registry.find(name.as_str()).cloned().ok_or_else(|| self.registry.refuse(name.as_str()))
    }

    fn settling(&self, _: &Tool) -> Option<BoxFuture<'static, ()>> {
        None
    }

    fn run(&self, permit: &Permit, _: &Call) -> BoxFuture<'static, Ran> {
        assert_eq!(self.events.lock().contains(&STARTED), !permit.tool().labels.is_read());
        let (takes, finished) = (self.takes, self.finished.clone());
        Box::pin(async move {
            sleep(takes).await;
            finished.fetch_add(1, SeqCst);
            Ran::Answered(text_result("done"))
        })
    }

    fn cancellation(&self) -> &CancellationToken {
        &self.cancel
    }

    fn waited(&self) -> Duration {
        Duration::ZERO
    }
}

/// A real store's thread would let the paused clock run ahead of it.
#[async_trait]
impl Store for Bench {
    fn record(&self, event: Event) {
        self.events.lock().push((event.kind, event.status.unwrap(), false));
    }

    async fn commit(&self, event: Event) -> Result<()> {
        self.events.lock().push((event.kind, event.status.unwrap(), true));
        Ok(())
    }

    async fn room(&self) -> Result<()> {
        Ok(())
    }

    async fn suspend(&self, event: Event, _: Digest, _: Vec<u8>, _: Timestamp) -> Result<()> {
        self.commit(event).await
    }

    async fn resume(&self, _: Digest, _: CallId, _: Timestamp) -> Result<Option<Vec<u8>>> {
        Ok(None)
    }

    async fn save_catalog(&self, _: CatalogOwner, _: Json) -> Result<()> {
        Ok(())
    }

    async fn catalog(&self, _: CatalogOwner) -> Result<Option<Json>> {
        Ok(None)
    }

    async fn prune(&self, _: Duration, _: Timestamp) -> Result<bool> {
        Ok(false)
    }

    async fn flush(&self) -> Result<()> {
        Ok(())
    }
}
