//! Tells the operator what a sandbox refused, and what would allow it.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

/// A program that tries again and again does not crowd other notes out.
const REPEAT_AFTER: Duration = Duration::from_secs(60);
const MOST_REMEMBERED: usize = 1000;

#[derive(Clone)]
pub struct Notes {
    pub(crate) wording: Wording,
    sink: Arc<Sink>,
    said: Arc<Mutex<(Instant, HashSet<String>)>>,
}

type Sink = dyn Fn(Topic, &str) + Send + Sync;

/// Each is rationed apart, so that a program cannot hide one kind of note in a flood of another.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Topic {
    EgressAllowed,
    EgressDenied,
    FileDenied,
    FileAppeared,
}

/// How the sandbox was set up, and so how a fix is written.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Wording {
    Config,
    Flags,
}

impl Notes {
    pub fn new(wording: Wording, sink: impl Fn(Topic, &str) + Send + Sync + 'static) -> Self {
        Self { wording, sink: Arc::new(sink), said: Arc::new(Mutex::new((Instant::now(), HashSet::new()))) }
    }

    pub(crate) fn say(&self, topic: Topic, note: String) {
        let mut said = self.said.lock();
        if said.0.elapsed() > REPEAT_AFTER || said.1.len() >= MOST_REMEMBERED {
            *said = (Instant::now(), HashSet::new());
        }
        if said.1.insert(note.clone()) {
            drop(said);
            (self.sink)(topic, &note);
        }
    }
}

impl Wording {
    pub(crate) fn key(self, key: &str) -> String {
        match self {
            Self::Config => format!("sandbox.{key}"),
            Self::Flags => format!("--{key}"),
        }
    }

    pub(crate) fn line(self, key: &str, entry: &str) -> String {
        match self {
            Self::Config => format!("{} = [{}]", self.key(key), serde_json::Value::from(entry.replace("${", "$${"))),
            Self::Flags => format!("{} {entry}", self.key(key)),
        }
    }
}
