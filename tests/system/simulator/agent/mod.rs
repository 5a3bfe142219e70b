//! A travel agent who is also the railway's staff, on three small trains of its own.
//!
//! The harness's clients race each other on runs that never depart. The agent does the rest: it
//! edits and imports timetables, changes runs under journeys, and sees runs through to their
//! deletion. It takes one step at a time, so it always knows which timetable is in force, and
//! `checks` can judge every answer at once. Some of its steps are those of the `market`. In some
//! seeds it leaves them all to the `commuters`.

pub(super) mod calls;
mod checks;
pub(super) mod commuters;
mod copies;
mod feed;
mod legs;
mod lookups;
pub(super) mod market;
mod quiet;
mod sales;
mod staff;
mod trains;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use railstock_proto::v1::{BookRequest, Booking};
use rand::seq::IndexedRandom;
use rand::{random_bool, random_range, rng};
use tokio::time::sleep;
use tonic::Status;

use self::commuters::Commuters;
use self::market::Market;
use self::sales::Order;
use self::trains::{Run, Service, TRAINS};
use super::cluster::Cluster;
use super::host::Host;
use super::libc_shims::skip;
use crate::support::Api;
use crate::support::railway::Files;

/// More than sound clocks differ by.
const SLACK: Duration = Duration::from_secs(5);
const HOUR: Duration = Duration::from_secs(60 * 60);

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Step {
    Sell,
    /// It sells on the quiet runs.
    SellQuietly,
    Journey,
    Change,
    Amend,
    Retry,
    Browse,
    Edit,
    Import,
    MergeCopies,
    /// Two routers change one train at once.
    RacingEdits,
    DryRun,
    UpdateRun,
    /// Hours or days pass.
    Wait,
    /// It tries to buy a ticket just after it was told that the sale has closed.
    LastMinute,
    /// The market takes a step.
    Trade,
    /// An import changes the market's trains.
    Retime,
    /// The commuters take a step.
    Commute,
}

use Step::*;

/// Each with the most weight that a seed may give it. A change of timetable takes many calls.
const STEPS: [(Step, u32); 17] = [
    (Sell, 12),
    (SellQuietly, 12),
    (Journey, 12),
    (Change, 12),
    (Amend, 12),
    (Retry, 4),
    (Browse, 2),
    (Edit, 2),
    (Import, 2),
    (MergeCopies, 1),
    (RacingEdits, 2),
    (DryRun, 1),
    (UpdateRun, 12),
    (Wait, 2),
    (LastMinute, 1),
    (Trade, 6),
    (Retime, 1),
];

pub(super) struct Agent {
    pub(super) routers: Vec<Api>,
    /// The nodes of each shard that must have a timetable once it is acknowledged.
    pub(super) shards: Vec<Vec<Arc<Host>>>,
    pub(super) market: Market,
    /// They arrive with their first step, as version 1 has no rules for them.
    pub(super) commuters: Option<Commuters>,
    steps: Vec<(Step, u32)>,
    retention: Duration,
    /// The timetable, without the agent's trains.
    files: Files,
    services: [Option<Service>; TRAINS],
    /// The runs whose cars or state it has changed.
    amended: BTreeSet<Run>,
    /// Each booking as it was last seen.
    bookings: BTreeMap<String, Booking>,
    /// Each order that was sold, with the bookings that it made.
    orders: Vec<(Order, Vec<Booking>)>,
    /// The same of the quiet runs.
    quiet_sales: Vec<(BookRequest, Booking)>,
    /// Most steps are about the last run that it dealt with, so that they interact.
    focus: Option<Run>,
    step_began: SystemTime,
}

impl Agent {
    /// It takes a random subset of the steps. Some would upset other clients, as by making time pass.
    pub(super) fn new(files: Files, retention: Duration, is_alone: bool) -> Agent {
        let is_allowed = |step: &Step| is_alone || !matches!(step, Wait | LastMinute | SellQuietly);
        let is_taken = |it: &Step| matches!(it, Sell | Trade) || is_allowed(it) && random_bool(0.7);
        let steps = STEPS.into_iter().filter(|(it, _)| is_taken(it));
        let steps = Vec::from_iter(steps.map(|(step, most)| (step, random_range(1..=most))));
        println!("the agent's steps: {steps:?}");
        Agent {
            routers: Vec::new(),
            shards: Vec::new(),
            market: Market::new(is_alone),
            commuters: None,
            steps,
            retention,
            files: copies::with_copies(files),
            services: std::array::from_fn(|_| Some(Service::random())),
            amended: BTreeSet::new(),
            bookings: BTreeMap::new(),
            orders: Vec::new(),
            quiet_sales: Vec::new(),
            focus: None,
            step_began: SystemTime::now(),
        }
    }

    /// Runs gather many rules and bookings only if the market has most of the steps.
    pub(super) fn favour_market(&mut self) {
        self.steps.push((Trade, 300));
    }

    pub(super) fn leave_to_commuters(&mut self) {
        self.steps = vec![(Commute, 1)];
    }

    /// For a cluster that is new, and has been given its timetable.
    pub(super) async fn connect(&mut self, cluster: &Cluster) {
        self.routers = cluster.apis.clone();
        self.market.connect(&cluster.guarded_routers()).await;
        self.commuters.iter_mut().for_each(|it| it.connect(&cluster.apis));
    }

    pub(super) fn makes_time_pass(&self) -> bool {
        self.steps.iter().any(|(step, _)| matches!(step, Wait | LastMinute))
    }

    pub(super) async fn take_step(&mut self) {
        self.step_began = SystemTime::now();
        let (step, _) = *self.steps.choose_weighted(&mut rng(), |(_, weight)| *weight).unwrap();
        let run = self.pick_run();
        tracing::info!(?step, ?run, "the agent");
        match step {
            Sell => self.sell(run).await,
            SellQuietly => self.sell_quietly().await,
            Journey => self.book_journey(run).await,
            Change => self.change_ticket(run).await,
            Amend => self.amend(run).await,
            Retry => self.retry(run).await,
            Browse => self.browse(run).await,
            Edit => self.edit(run).await,
            MergeCopies => self.merge_copies().await,
            Import => self.import(run).await,
            RacingEdits => self.race_edits(run).await,
            DryRun => self.dry_run(run).await,
            UpdateRun => self.update(run).await,
            Wait => self.wait(run),
            LastMinute => self.buy_at_the_last_minute(run).await,
            Trade => Box::pin(self.market.take_step()).await,
            Retime => self.market.retime(self.timetable()).await,
            Commute => match &mut self.commuters {
                Some(commuters) => Box::pin(commuters.take_step()).await,
                None => self.commuters = Some(Commuters::arrive(&self.routers).await),
            },
        }
        if random_bool(0.1) {
            sleep(Duration::from_millis(random_range(0..200))).await;
        }
    }

    fn pick_run(&mut self) -> Run {
        let kept = self.focus.filter(|_| random_bool(0.8));
        *self.focus.insert(kept.unwrap_or_else(Run::random))
    }

    /// Skips to just after a run's arrival, or by up to two days.
    fn wait(&self, run: Run) {
        let arrival = self.services[run.train].map(|service| service.arrival(run));
        let until_arrival = arrival.and_then(|it| it.duration_since(SystemTime::now()).ok());
        skip(match until_arrival.filter(|_| random_bool(0.5)) {
            Some(wait) => wait + random_range(SLACK..2 * HOUR),
            None => random_range(Duration::ZERO..48 * HOUR),
        });
    }

    async fn ask<T>(&self, call: impl AsyncFn(&Api) -> Result<T, Status>) -> Result<T, String> {
        calls::ask(&self.routers, call).await
    }

    pub(super) fn breach(&self, promise: &str, evidence: impl std::fmt::Debug) {
        calls::breach(promise, evidence)
    }
}
