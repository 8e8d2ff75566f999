//! Tells the operator about servers and tools, on stderr and in the log.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use gerbang_core::registry::{Listing, Registry};
use gerbang_core::text::clip;
use gerbang_mcp::upstream::Observer;
use gerbang_store::{ListingOwner, Store};
use parking_lot::Mutex;

use crate::pipeline::Pipeline;

/// A server that prints without pause cannot fill the store.
const EVENTS_PER_MINUTE: u32 = 60;
const MOST_WARNINGS: usize = 10_000;

pub(super) struct Reporter {
    pipeline: Arc<Pipeline>,
    store: Arc<dyn Store>,
    owner: ListingOwner,
    /// When the current minute began, and its events so far.
    minute: Mutex<(Instant, u32)>,
}

impl Reporter {
    pub fn new(pipeline: Arc<Pipeline>, store: Arc<dyn Store>, owner: ListingOwner) -> Self {
        Self { pipeline, store, owner, minute: Mutex::new((Instant::now(), 0)) }
    }
}

impl Observer for Reporter {
    fn event(&self, note: &str) {
        let mut minute = self.minute.lock();
        if minute.0.elapsed() > Duration::from_secs(60) {
            *minute = (Instant::now(), 0);
        }
        minute.1 = minute.1.saturating_add(1);
        let note = match minute.1 {
            EVENTS_PER_MINUTE => "has too much to report. The rest of this minute is left out",
            count if count < EVENTS_PER_MINUTE => note,
            _ => return,
        };
        log::warn!("server {}: {}", self.owner.server, self.pipeline.scrub(note));
        self.pipeline.note(&self.owner.server, note);
    }

    fn stderr(&self, line: &str) {
        log::debug!("[{}] {}", self.owner.server, self.pipeline.scrub(line));
    }

    fn catalog(&self, listing: &Listing) {
        let (store, owner, listing) = (self.store.clone(), self.owner.clone(), listing.clone());
        self.pipeline.tasks.spawn(async move { store.save_listing(owner, listing).await });
    }
}

/// Says each thing once, however often registries are rebuilt.
#[derive(Default)]
pub(super) struct Warnings(Mutex<HashSet<String>>);

impl Warnings {
    pub fn review(self: &Arc<Self>, registry: &Arc<Registry>) {
        registry.warnings.iter().for_each(|warning| self.say(log::Level::Warn, warning.clone()));
        let unlabelled: Vec<_> =
            registry.tools().filter(|tool| !tool.labels.is_labelled()).map(|tool| tool.name.as_str()).collect();
        if !unlabelled.is_empty() {
            let names = unlabelled.join(", ");
            self.say(
                log::Level::Info,
                format!("these tools have no `effect`, so each counts as a write: {}", clip(&names, 2000)),
            );
        }
        // This compiles every schema, which no client should wait for.
        let (warnings, registry) = (self.clone(), registry.clone());
        tokio::task::spawn_blocking(move || {
            for tool in registry.tools() {
                let advice = tool.wall.problem().and_then(|problem| tool.cannot_check(problem).advice);
                advice
                    .into_iter()
                    .for_each(|advice| warnings.say(log::Level::Info, format!("calls will be refused. {advice}")));
            }
        });
    }

    fn say(&self, level: log::Level, warning: String) {
        let mut said = self.0.lock();
        if said.len() < MOST_WARNINGS && !said.contains(&warning) {
            log::log!(level, "{warning}");
            said.insert(warning);
        }
    }
}
