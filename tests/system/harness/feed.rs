//! A follower of WatchBookings, which keeps a copy of every booking through all the faults. At the
//! end its copy must be what ListBookings gives.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use futures::{StreamExt, stream};
use prost::Message;
use railstock_proto::v1::{Booking, WatchBookingsRequest, WatchBookingsResponse};
use tokio::task::JoinSet;
use tokio::time::sleep;
use tonic::{Status, Streaming};

use super::calls::{RunNumber, reason};
use super::client::RETRY_PAUSE;
use super::history::LEGS;
use super::target::Likeness;
use crate::support::Api;

/// It then resumes on the next router, so that cursors are tried even where nothing fails.
const RESPONSES_PER_STREAM: usize = 100;
const RUNS_LISTED_AT_ONCE: usize = 16;

/// Tells which runs some clients have taken so far.
type Runs = Box<dyn Fn() -> Vec<RunNumber> + Send>;

pub(super) struct Follower {
    shared: Arc<Shared>,
    /// Dropping it stops the task.
    _task: JoinSet<()>,
}

struct Shared {
    routers: Vec<Api>,
    runs: Mutex<Vec<Runs>>,
    replica: Mutex<Replica>,
}

struct Replica {
    is_alike: Likeness,
    /// The highest version of each, encoded because there are many.
    bookings: HashMap<String, (u64, Vec<u8>)>,
    figures: Figures,
    breaches: Vec<String>,
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Figures {
    pub(super) events: usize,
    pub(super) resumptions: usize,
    pub(super) expiries: usize,
}

impl Follower {
    /// Returns once no later write can be missed.
    pub(super) async fn start(routers: Vec<Api>, is_alike: Likeness) -> Follower {
        let replica = Mutex::new(Replica::new(is_alike));
        let shared = Arc::new(Shared { routers, runs: Mutex::default(), replica });
        let cursor = shared.present().await;
        Follower { _task: JoinSet::from_iter([shared.clone().follow(cursor)]), shared }
    }

    /// Adds to the runs that it lists.
    pub(super) fn cover(&self, runs: impl Fn() -> Vec<RunNumber> + Send + 'static) {
        self.shared.runs.lock().unwrap().push(Box::new(runs));
    }

    pub(super) fn figures(&self) -> Figures {
        self.shared.replica.lock().unwrap().figures
    }

    /// A line for each breach, once nothing changes any more and it has had `patience` to catch up.
    pub(super) async fn breaches(&self, patience: Duration) -> Vec<String> {
        let mut listed = Replica::new(self.shared.replica.lock().unwrap().is_alike);
        self.shared.list(|booking| listed.keep(booking)).await;
        let deadline = Instant::now() + patience;
        loop {
            let breaches = self.shared.replica.lock().unwrap().compare(&listed);
            if breaches.is_empty() || Instant::now() > deadline {
                return breaches;
            }
            sleep(10 * RETRY_PAUSE).await;
        }
    }
}

async fn watch(router: &Api, cursor: &str) -> Result<Streaming<WatchBookingsResponse>, Status> {
    let request = WatchBookingsRequest { cursor: cursor.into() };
    Ok(router.inventory().watch_bookings(request).await?.into_inner())
}

impl Shared {
    async fn follow(self: Arc<Shared>, mut cursor: String) {
        for turn in 0.. {
            let outcome = self.read(&self.routers[turn % self.routers.len()], &mut cursor).await;
            match outcome.as_ref().err().and_then(|status| Some((reason(status)?, status))) {
                None => sleep(RETRY_PAUSE).await,
                Some((reason, status))
                    if reason == "CURSOR_EXPIRED" && status.message().contains("drained") =>
                {
                    self.replica.lock().unwrap().figures.expiries += 1;
                    cursor = self.present().await;
                    self.list(|booking| self.replica.lock().unwrap().keep(booking)).await;
                }
                Some((_, status)) => {
                    let breach = format!("the feed failed: {status}");
                    return self.replica.lock().unwrap().breaches.push(breach);
                }
            }
        }
    }

    async fn read(&self, router: &Api, cursor: &mut String) -> Result<(), Status> {
        let mut responses = watch(router, cursor).await?.take(RESPONSES_PER_STREAM);
        self.replica.lock().unwrap().figures.resumptions += 1;
        while let Some(response) = responses.next().await.transpose()? {
            let mut replica = self.replica.lock().unwrap();
            replica.figures.events += response.bookings.len();
            let on_shuttles = response.bookings.into_iter().filter(|it| it.train.starts_with('S'));
            on_shuttles.for_each(|booking| replica.keep(booking));
            *cursor = response.cursor;
        }
        Ok(())
    }

    /// A cursor for now.
    async fn present(&self) -> String {
        let mut turn = 0;
        loop {
            if let Ok(mut responses) = watch(&self.routers[turn], "").await
                && let Ok(Some(first)) = responses.message().await
            {
                return first.cursor;
            }
            sleep(RETRY_PAUSE).await;
            turn = (turn + 1) % self.routers.len();
        }
    }

    async fn list(&self, mut keep: impl FnMut(Booking)) {
        let runs: Vec<_> = self.runs.lock().unwrap().iter().flat_map(|runs| runs()).collect();
        let lists = stream::iter(runs).map(|run| self.bookings_of(run));
        let mut lists = lists.buffer_unordered(RUNS_LISTED_AT_ONCE);
        while let Some(bookings) = lists.next().await {
            bookings.into_iter().for_each(&mut keep);
        }
    }

    async fn bookings_of(&self, run: RunNumber) -> Vec<Booking> {
        let mut turn = 0;
        loop {
            match self.routers[turn].try_bookings(&run.ride(&(0..LEGS))).await {
                Ok(bookings) => return bookings,
                Err(status) => assert_eq!(reason(&status), None, "{status}"),
            }
            sleep(RETRY_PAUSE).await;
            turn = (turn + 1) % self.routers.len();
        }
    }
}

fn agree(is_alike: Likeness, one: &[u8], other: &[u8]) -> bool {
    one == other || is_alike(&Booking::decode(one).unwrap(), &Booking::decode(other).unwrap())
}

impl Replica {
    fn new(is_alike: Likeness) -> Replica {
        let (bookings, figures, breaches) = Default::default();
        Replica { is_alike, bookings, figures, breaches }
    }

    fn keep(&mut self, booking: Booking) {
        let new = (booking.version, booking.encode_to_vec());
        let kept = self.bookings.entry(booking.id.clone()).or_default();
        if kept.0 < new.0 {
            *kept = new;
        } else if kept.0 == new.0 && !agree(self.is_alike, &kept.1, &new.1) {
            self.breaches.push(format!("one version has two forms: {booking:?}"));
        }
    }

    fn compare(&self, listed: &Replica) -> Vec<String> {
        let show = |replica: &Replica, id: &str| {
            replica.bookings.get(id).map(|(_, bytes)| Booking::decode(&bytes[..]).unwrap())
        };
        let unlisted = self.bookings.keys().filter(|id| !listed.bookings.contains_key(*id));
        let differing = listed.bookings.iter().filter(|(id, (_, bytes))| {
            self.bookings.get(*id).is_none_or(|(_, own)| !agree(self.is_alike, own, bytes))
        });
        let differences = unlisted.chain(differing.map(|(id, _)| id)).map(|id| {
            format!("the feed gave {:?}, and the list {:?}", show(self, id), show(listed, id))
        });
        self.breaches.iter().cloned().chain(differences).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::harness::assert_no_breach;
    use crate::support::{PATIENCE, Testbed, sale};

    #[tokio::test(flavor = "multi_thread")]
    async fn a_follower_catches_up_after_its_cursor_expires_and_one_with_a_gap_is_caught() {
        let mut bed = Testbed::selling(&[("a", 1), ("b", 1)]).await;
        let runs = || Vec::from_iter((0..24).map(RunNumber));
        let (apis, its_router) = (bed.apis(), bed.routers()[1]);
        let follower = Follower::start(apis[1..].into(), Booking::eq).await;
        follower.cover(runs);

        bed.kill(&[its_router]);
        for run in runs() {
            apis[0].book(sale(&run.ride(&(0..LEGS)))).await.unwrap();
        }
        let latecomer = Follower::start(apis[..1].into(), Booking::eq).await;
        latecomer.cover(runs);
        assert_eq!(latecomer.breaches(Duration::ZERO).await.len(), runs().len());

        bed.drain("b");
        bed.settle().await;
        bed.retire(bed.replicas("b")[0]);
        bed.start(its_router);
        assert_no_breach(&follower.breaches(PATIENCE).await);
        assert_eq!(follower.figures().expiries, 1);
    }
}
