//! The time that a leader stamps into log entries.

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};

use railstock_net::Env;
use railstock_stock::Time;

/// The wall clock, moved by an offset. Clones tell the same time.
#[derive(Clone, Debug)]
pub struct Clock {
    env: Env,
    offset_millis: Arc<AtomicI64>,
    replaying: bool,
}

impl Clock {
    pub fn offset_by(env: &Env, millis: i64) -> Clock {
        Clock { env: env.clone(), offset_millis: Arc::new(millis.into()), replaying: false }
    }

    /// A clock that runs from an instant, or from where the stored one stopped if that is later.
    pub fn replaying_from(env: &Env, unix_millis: i64) -> Clock {
        Clock { replaying: true, ..Clock::offset_by(env, unix_millis - env.now().0) }
    }

    pub(crate) fn now(&self) -> Time {
        Time(self.env.now().0.saturating_add(self.offset_millis.load(Ordering::Relaxed)))
    }

    pub(crate) fn resume_from(&self, stored: Time) {
        if self.replaying {
            self.offset_millis.fetch_max(stored.0 - self.env.now().0, Ordering::Relaxed);
        }
    }

    pub(crate) fn is_replaying(&self) -> bool {
        self.replaying
    }
}
