use std::time::SystemTime;

use gerbang_core::time::Timestamp;

/// The time of day. Deadlines use the runtime's monotonic timer instead.
pub trait Clock: Send + Sync {
    fn now(&self) -> Timestamp;
}

pub struct SystemClock;

impl Clock for SystemClock {
    fn now(&self) -> Timestamp {
        SystemTime::now().into()
    }
}
