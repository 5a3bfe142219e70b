//! The time that a leader stamps into log entries.

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};
use std::time::{SystemTime, UNIX_EPOCH};

use railstock_stock::Time;

/// The system's clock, moved by an offset. Clones tell the same time.
#[derive(Clone, Debug, Default)]
pub struct Clock {
    offset_millis: Arc<AtomicI64>,
    replaying: bool,
}

impl Clock {
    pub fn offset_by(millis: i64) -> Clock {
        Clock { offset_millis: Arc::new(millis.into()), replaying: false }
    }

    /// A clock that runs from an instant, or from where the stored one stopped if that is later.
    pub fn replaying_from(unix_millis: i64) -> Clock {
        Clock { replaying: true, ..Clock::offset_by(unix_millis - system_millis()) }
    }

    pub(crate) fn now(&self) -> Time {
        Time(system_millis().saturating_add(self.offset_millis.load(Ordering::Relaxed)))
    }

    pub(crate) fn resume_from(&self, stored: Time) {
        if self.replaying {
            self.offset_millis.fetch_max(stored.0 - system_millis(), Ordering::Relaxed);
        }
    }

    pub(crate) fn is_replaying(&self) -> bool {
        self.replaying
    }
}

fn system_millis() -> i64 {
    SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |since| since.as_millis() as i64)
}
