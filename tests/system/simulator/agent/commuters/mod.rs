//! Callers who race each other for the same few passengers, on four small trains of one day.
//!
//! The railway keeps passengers' records, which would upset the other clients' models, so they have
//! their seeds to themselves. In each step several call at once, and the staff may change a run. No
//! model can say who wins, so the step ends with a `snapshot`, which must keep every promise.
//!
//! | File | Job |
//! |---|---|
//! | `trains` | The timetable, and the rules of sale |
//! | `orders`, `amendments`, `staff` | The calls that make bookings, that change them, and that change runs |
//! | `diary`, `snapshot` | What callers have asked and been told, and what the runs list |
//! | `promises`, `succession`, `connections`, `counts` | What must hold of those |
//! | `audit`, `feed` | The steps that check, and the end of a day |

mod amendments;
mod audit;
mod connections;
mod counts;
mod diary;
mod feed;
mod find;
mod orders;
mod promises;
mod snapshot;
mod staff;
mod succession;
mod tests;
mod trains;

use std::cell::{Cell, RefCell};
use std::fmt::Debug;
use std::time::Duration;

use futures::future::join_all;
use railstock_client::{Call, Client};
use rand::seq::IndexedRandom;
use rand::{random_bool, random_range, rng};
use tokio::time::sleep;

use self::diary::Diary;
use self::feed::Reader;
use self::snapshot::Snapshot;
pub(in crate::simulator) use self::trains::NO_RECORDS;
use self::trains::{Policy, TRAINS, Trains};
use super::calls::ask_clients;
use crate::support::Api;

const PASSENGERS: [&str; 6] = ["ada", "ben", "cai", "dev", "eli", "fay"];
/// The callers of a step begin within this time, which is about as long as a sale takes.
const STAGGER: Duration = Duration::from_millis(40);

#[derive(Clone, Copy, Debug)]
enum Errand {
    Book,
    Journey,
    Wait,
    Change,
    Confirm,
    Cancel,
    Rename,
    Reseat,
    /// A read of a journey or a wait also takes the steps that are left of it.
    Read,
}

use Errand::*;

/// Each with the most weight that a seed may give it. The least is a third of that.
const ERRANDS: [(Errand, u32); 9] = [
    (Book, 12),
    (Journey, 15),
    (Wait, 12),
    (Change, 15),
    (Confirm, 9),
    (Cancel, 15),
    (Rename, 6),
    (Reseat, 3),
    (Read, 3),
];

pub(in crate::simulator) struct Commuters {
    routers: Vec<Api>,
    errands: [(Errand, u32); 9],
    /// Whether callers give up on some orders, which take the shards 30 seconds to undo.
    gives_up: bool,
    policy: Policy,
    is_retimed: Cell<bool>,
    trains: Trains,
    diary: RefCell<Diary>,
    /// As the last step left the runs. Callers choose their bookings from it.
    snapshot: Snapshot,
    /// `None` until the first step on a cluster.
    reader: Option<Reader>,
    /// It numbers requests.
    serial: Cell<u32>,
    /// The passenger for whom the callers of this step race.
    focus: &'static str,
}

impl Commuters {
    /// Puts their timetable in force.
    pub(super) async fn arrive(routers: &[Api]) -> Commuters {
        let errands = ERRANDS.map(|(errand, most)| (errand, random_range(most / 3..=most)));
        let (policy, gives_up) = (Policy::random(), random_bool(0.25));
        println!("the commuters' errands: {errands:?}; {policy:?}; they give up: {gives_up}");
        let mut commuters = Commuters {
            routers: routers.into(),
            errands,
            gives_up,
            policy,
            is_retimed: Cell::default(),
            trains: Trains::default(),
            diary: RefCell::default(),
            snapshot: Snapshot::default(),
            reader: None,
            serial: Cell::default(),
            focus: PASSENGERS[0],
        };
        commuters.import().await;
        commuters.begin_day().await;
        commuters
    }

    /// For a cluster that has been restored.
    pub(super) fn connect(&mut self, routers: &[Api]) {
        (self.routers, self.reader) = (routers.into(), None);
    }

    pub(super) async fn take_step(&mut self) {
        if self.reader.is_none() {
            self.open_feed().await;
        }
        match random_range(0..100) {
            0 => {
                self.end_day().await;
                self.begin_day().await;
            }
            // An order that was given up keeps places out of sight for too long.
            1..8 if !self.gives_up => self.audit_run(random_range(0..TRAINS.len())).await,
            8..14 => self.audit_passenger().await,
            _ => self.race().await,
        }
    }

    async fn race(&mut self) {
        self.focus = PASSENGERS.choose(&mut rng()).unwrap();
        let callers = join_all((0..random_range(2..=5)).map(|_| self.run_errand()));
        let (_, duty) = tokio::join!(callers, self.do_duty());
        let before = std::mem::take(&mut self.snapshot);
        self.look().await;
        self.check_duty(duty, &before).await;
    }

    async fn run_errand(&self) {
        sleep(random_range(Duration::ZERO..STAGGER)).await;
        match self.errands.choose_weighted(&mut rng(), |(_, weight)| *weight).unwrap().0 {
            Book => self.book().await,
            Journey => self.book_journey().await,
            Wait => self.join_waitlist().await,
            Change => self.change().await,
            Confirm => self.confirm().await,
            Cancel => self.cancel_any().await,
            Rename => self.rename().await,
            Reseat => self.reseat().await,
            Read => self.read().await,
        }
    }

    fn next_request_id(&self) -> String {
        self.serial.update(|it| it + 1);
        format!("commute-{}", self.serial.get())
    }

    fn clients(&self) -> Vec<Client> {
        self.routers.iter().map(|it| it.client.clone()).collect()
    }

    async fn call<C: Call + Clone + Debug>(&self, request: C) -> Result<C::Response, String> {
        tracing::debug!(?request, "a commuter asks");
        let call = async |client: &Client| client.call(request.clone()).await;
        let answer = ask_clients(&self.clients(), call).await;
        tracing::debug!(?request, refusal = answer.as_ref().err(), "a commuter is answered");
        answer
    }
}
