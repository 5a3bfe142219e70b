//! A host's wall clock, which may be off, and may drift.

use std::time::{Instant, SystemTime, UNIX_EPOCH};

use railstock_stock::Time;

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Clock {
    offset_millis: i64,
    /// How much it gains in each second, and since when.
    drift: Option<(i64, Instant)>,
}

impl Clock {
    pub(super) fn off_by(offset_millis: i64, millis_per_second: i64) -> Clock {
        Clock { offset_millis, drift: Some((millis_per_second, Instant::now())) }
    }

    pub(super) fn now(self) -> Time {
        let right = SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_millis() as i64;
        let gained =
            self.drift.map(|(rate, since)| rate * since.elapsed().as_millis() as i64 / 1_000);
        Time(right + self.offset_millis + gained.unwrap_or(0))
    }
}
