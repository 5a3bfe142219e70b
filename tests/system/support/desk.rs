//! A ticket desk: a share in one `railstock dev`, with a day that no other test sells.

use std::ops::Deref;
use std::sync::atomic::{AtomicI32, Ordering};
use std::sync::{Arc, Mutex, PoisonError, Weak};

use railstock_proto::v1::Ride;

use super::railway::{Day, Files};
use super::{Api, Outcome, Server, railstock, run};

/// Weak, because a static is never dropped: the server stops when its last desk closes.
static SERVER: Mutex<Weak<Server>> = Mutex::new(Weak::new());
/// Each desk also owns the day after its own, for the trains that run overnight.
static NEXT_DAY: AtomicI32 = AtomicI32::new(2);

pub(crate) struct Desk {
    pub(crate) day: Day,
    api: Api,
    server: Arc<Server>,
}

impl Desk {
    pub(crate) fn open() -> Desk {
        let server = shared_server();
        let api = Api::new(&server.addr);
        Desk { day: Day::from_today(NEXT_DAY.fetch_add(2, Ordering::Relaxed)), api, server }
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

fn shared_server() -> Arc<Server> {
    let mut shared = SERVER.lock().unwrap_or_else(PoisonError::into_inner);
    shared.upgrade().unwrap_or_else(|| {
        let server = Arc::new(Server::dev(&Files::new()));
        *shared = Arc::downgrade(&server);
        server
    })
}
