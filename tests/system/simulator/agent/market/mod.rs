//! The agent's part as rival sellers, and as the staff who set rules for them, on two more trains.
//!
//! It calls routers that ask for tokens. Each step begins with a `snapshot` of a run, from which a
//! model that shares no code with the stock says what every answer must be.
//!
//! | File | Job |
//! |---|---|
//! | `callers`, `trains`, `rules` | Who calls, about which runs, and the rules that they draw |
//! | `sales`, `counts`, `staff` | Steps that book, that count, and that change runs |
//! | `privacy`, `feeds` | Steps that look for another seller's bookings |
//! | `audit`, `history` | What must hold of a run at any time |

mod audit;
mod callers;
mod counts;
mod feeds;
mod history;
mod privacy;
mod rules;
mod sales;
mod snapshot;
mod staff;
mod trains;

use std::collections::BTreeMap;
use std::time::SystemTime;

use railstock_proto::api::{Booking, GetTimetableRequest, RunId};
use rand::seq::{IndexedRandom, IteratorRandom};
use rand::{random_bool, rng};
use tonic::transport::Channel;

pub(in crate::simulator) use self::callers::{NAMELESS_SELLER, NO_CAPS, tokens};
use self::callers::{Routers, STAFF};
use self::feeds::Reader;
use self::history::History;
use self::sales::Order;
use self::trains::Run;
use super::SLACK;
use crate::simulator::libc_shims::skip;
use crate::support::eventually;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Step {
    Sell,
    Retry,
    Amend,
    /// A journey, or a change of ticket.
    Link,
    /// A seller takes counts, and orders one more than is left.
    Count,
    /// A seller makes every call on another's booking.
    Pry,
    ReadFeeds,
    Update,
    UpdateAll,
    /// Time passes, until a rule has started or lapsed, or a hold has run out.
    Wait,
}

use Step::*;

const STEPS: [(Step, u32); 10] = [
    (Sell, 10),
    (Retry, 3),
    (Amend, 5),
    (Link, 3),
    (Count, 6),
    (Pry, 4),
    (ReadFeeds, 1),
    (Update, 8),
    (UpdateAll, 1),
    (Wait, 1),
];

#[derive(Default)]
pub(in crate::simulator) struct Market {
    routers: Routers,
    may_wait: bool,
    /// Whether the timetable has its trains leave half an hour late.
    is_retimed: bool,
    /// The runs that it has opened, until the day on which they leave.
    runs: BTreeMap<Run, Record>,
    /// Each booking that it has made, as it was last seen.
    bookings: BTreeMap<String, Booking>,
    /// One for each seller, or none before the first step.
    readers: Vec<Reader>,
    /// It numbers requests.
    serial: u32,
    focus: Option<Run>,
}

/// What callers have been told about one run.
#[derive(Default)]
struct Record {
    id: RunId,
    orders: Vec<Order>,
    refused_passengers: u64,
    history: History,
}

impl Market {
    pub(super) fn new(may_wait: bool) -> Market {
        Market { may_wait, ..Market::default() }
    }

    /// For a cluster that is new, and has been given its timetable.
    pub(in crate::simulator) async fn connect(&mut self, routers: &[Channel]) {
        (self.routers, self.readers) = (Routers::new(routers), Vec::new());
        for router in self.routers.of(STAFF) {
            eventually("the router has a timetable", async || {
                let summary = router.call(GetTimetableRequest::default()).await.ok()?.timetable;
                summary.filter(|it| it.version > 0)
            })
            .await;
        }
    }

    pub(super) async fn take_step(&mut self) {
        self.retire_runs();
        if self.readers.is_empty() {
            self.open_feeds().await;
        }
        if Run::on_sale().any(|run| !self.runs.contains_key(&run)) {
            return self.update_all().await;
        }
        let weight = |(step, weight): &(Step, u32)| match step {
            Wait if !self.may_wait => 0,
            _ => *weight,
        };
        let (step, _) = *STEPS.choose_weighted(&mut rng(), weight).unwrap();
        let kept = self.focus.filter(|run| self.runs.contains_key(run) && random_bool(0.8));
        let run = *self.focus.insert(kept.or(Run::on_sale().choose(&mut rng())).unwrap());
        tracing::info!(?step, ?run, "the market");
        match step {
            Sell => self.sell(run).await,
            Retry => self.retry(run).await,
            Amend => self.amend(run).await,
            Link => self.link(run).await,
            Count => self.sell_what_is_counted(run).await,
            Pry => self.pry(run).await,
            ReadFeeds => self.read_feeds().await,
            Update => {
                self.update(run).await;
                self.audit(run).await;
            }
            UpdateAll => self.update_all().await,
            Wait => self.wait(run).await,
        }
    }

    /// The agent's own trains show what happens around a departure.
    fn retire_runs(&mut self) {
        self.runs.retain(|run, _| Run::on_sale().any(|it| it == *run));
    }

    async fn wait(&mut self, run: Run) {
        let snapshot = self.look(run).await;
        let waits = snapshot.timers().filter_map(|it| it.duration_since(SystemTime::now()).ok());
        waits.min().inspect(|wait| skip(*wait + 2 * SLACK));
    }

    fn next_serial(&mut self) -> u32 {
        self.serial += 1;
        self.serial
    }

    fn id(&self, run: Run) -> Option<RunId> {
        Some(self.runs[&run].id.clone())
    }

    fn record(&mut self, run: Run) -> &mut Record {
        self.runs.get_mut(&run).unwrap()
    }
}
