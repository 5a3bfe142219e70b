//! A ticket desk: a share in one `railstock dev`, with a day that no other test sells.

use std::ops::{Deref, Range};
use std::sync::{Arc, Mutex, PoisonError, Weak};

use railstock_proto::v1::Ride;

use super::railway::{Day, Files};
use super::{Api, Outcome, Server, railstock, run};

/// The server and its first free day. It is weak because a static is never dropped: the server stops
/// when its last desk closes.
static SHARED: Mutex<(Weak<Server>, i32)> = Mutex::new((Weak::new(), 0));
/// These are on sale, and a server that has none left gives way to a new one.
const DAYS: Range<i32> = 2..250;

pub(crate) struct Desk {
    pub(crate) day: Day,
    api: Api,
    server: Arc<Server>,
}

impl Desk {
    pub(crate) fn open() -> Desk {
        let mut shared = SHARED.lock().unwrap_or_else(PoisonError::into_inner);
        let (server, day) = match shared.0.upgrade() {
            Some(server) if DAYS.contains(&shared.1) => (server, shared.1),
            _ => (Arc::new(Server::dev(&Files::new())), DAYS.start),
        };
        // Each desk also owns the day after its own, for the trains that run overnight.
        *shared = (Arc::downgrade(&server), day + 2);
        Desk { day: Day::from_today(day), api: Api::new(&server.addr), server }
    }

    pub(crate) fn addr(&self) -> &str {
        &self.server.addr
    }

    pub(crate) fn ride(&self, train: &str, origin: &str, destination: &str) -> Ride {
        self.day.ride(train, origin, destination)
    }

    /// Runs a client command. Its words are split at spaces, and `DAY` is this desk's day.
    pub(crate) fn command(&self, line: &str) -> Outcome {
        let line = line.replace("DAY", &self.day.to_string());
        let words: Vec<_> = line.split(' ').collect();
        run(railstock(&words).args(["--addr", self.addr()]))
    }
}

impl Deref for Desk {
    type Target = Api;

    fn deref(&self) -> &Api {
        &self.api
    }
}

impl Drop for Desk {
    fn drop(&mut self) {
        // The last owner's drop does this in any case.
        if Arc::strong_count(&self.server) > 1 {
            self.server.review_log();
        }
    }
}
