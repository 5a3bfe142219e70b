//! A host's wall clock, which may be off, and may drift and jump about.

use std::time::{Instant, SystemTime, UNIX_EPOCH};

use railstock_stock::Time;
use xxhash_rust::xxh3::xxh3_64_with_seed;

/// An unsteady clock is set this often, to within this much of the right time.
const STEP_MILLIS: u128 = 400;
const ERROR_MILLIS: u64 = 900;

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Clock {
    offset_millis: i64,
    /// The seed of its errors, and since when it has had them.
    unsteady: Option<(u64, Instant)>,
}

impl Clock {
    pub(super) fn off_by(offset_millis: i64) -> Clock {
        Clock { offset_millis, unsteady: None }
    }

    pub(super) fn unsteady() -> Clock {
        Clock { offset_millis: 0, unsteady: Some((rand::random(), Instant::now())) }
    }

    pub(super) fn now(self) -> Time {
        let right = SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_millis() as i64;
        let error = self.unsteady.map_or(0, |(seed, since)| {
            let millis = since.elapsed().as_millis();
            let draw = xxh3_64_with_seed(&(millis / STEP_MILLIS).to_le_bytes(), seed);
            let drift = (millis % STEP_MILLIS) as i64 * (seed as i8 as i64) / 1_000;
            (draw % (2 * ERROR_MILLIS)) as i64 - ERROR_MILLIS as i64 + drift
        });
        Time(right + self.offset_millis + error)
    }
}
