//! The machine's clocks. The store makes its steady clock of them, and everyone else asks the store.

use std::sync::LazyLock;
use std::time::{Duration, SystemTime};

use gerbang_core::ledger::steady::Reading;
use gerbang_core::time::Timestamp;
use rustix::time::{ClockId, clock_gettime};

/// Both go on counting while the machine sleeps.
#[cfg(target_os = "linux")]
const UPTIME: ClockId = ClockId::Boottime;
#[cfg(not(target_os = "linux"))]
const UPTIME: ClockId = ClockId::Monotonic;

/// A container may have an uptime of its own. Only Linux has these files.
static BOOT: LazyLock<String> = LazyLock::new(|| {
    let files = ["/proc/sys/kernel/random/boot_id", "/proc/self/timens_offsets"];
    let text = files.map(|file| std::fs::read_to_string(file).unwrap_or_default()).concat();
    text.split_whitespace().collect::<Vec<_>>().join(" ")
});

pub trait Clock: Send + Sync {
    /// The time of day, which may jump.
    fn wall(&self) -> Timestamp;

    fn uptime(&self) -> Duration;

    /// Differs whenever the uptime has started again.
    fn boot(&self) -> String {
        String::new()
    }

    fn read(&self) -> Reading {
        Reading { wall: self.wall(), uptime: self.uptime(), boot: self.boot() }
    }
}

pub struct SystemClock;

impl Clock for SystemClock {
    fn wall(&self) -> Timestamp {
        SystemTime::now().into()
    }

    fn uptime(&self) -> Duration {
        clock_gettime(UPTIME).try_into().unwrap_or_default()
    }

    fn boot(&self) -> String {
        BOOT.clone()
    }
}
