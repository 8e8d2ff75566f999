//! A clock that does not jump, on which every lease, window and expiry is measured.
//!
//! It is the machine's uptime plus an origin that all gateways on a store share. Only the time for which the machine
//! was off has to be taken from the wall clock.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::time::Timestamp;

/// What the machine's clocks show at one moment.
#[derive(Clone, Debug)]
pub struct Reading {
    pub wall: Timestamp,
    pub uptime: Duration,
    /// Differs whenever `uptime` has started again.
    pub boot: String,
}

/// The store's last record of the clocks.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Mark {
    boot: String,
    pub origin: Timestamp,
    steady: Timestamp,
    wall: Timestamp,
}

impl Mark {
    pub fn new(origin: Timestamp, reading: Reading) -> Self {
        Self { boot: reading.boot, origin, steady: origin.plus(reading.uptime), wall: reading.wall }
    }

    /// Whether its origin still holds. Not every system names its boots, but none turns its uptime back.
    pub fn is_of_this_boot(&self, reading: &Reading) -> bool {
        self.boot == reading.boot && self.origin.plus(reading.uptime) >= self.steady
    }

    pub fn following(last: Option<Self>, reading: Reading) -> Self {
        let origin = match last {
            Some(last) if last.is_of_this_boot(&reading) => last.origin,
            Some(last) => last.steady.plus(reading.wall.since(last.wall)).minus(reading.uptime),
            None => reading.wall.minus(reading.uptime),
        };
        Self::new(origin, reading)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_time_that_really_passed_counts() {
        let read = |wall: i64, uptime, boot: &str| Reading {
            wall: Timestamp(wall * 1_000_000),
            uptime: Duration::from_secs(uptime),
            boot: boot.into(),
        };
        let mut mark = None;
        for (reading, steady) in [
            (read(1000, 10, "a"), 1000),
            (read(900_000, 20, "a"), 1010),
            // A restart of 50 s, after the wall clock has jumped.
            (read(900_050, 5, "b"), 1060),
            (read(7, 6, "b"), 1061),
            // A restart that turns the wall clock back, on a system that does not name its boots.
            (read(2, 1, "b"), 1061),
        ] {
            let next = Mark::following(mark, reading);
            assert_eq!(next.steady.0, steady * 1_000_000);
            mark = Some(next);
        }
    }
}
