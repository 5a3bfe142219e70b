//! The steps in which nobody races: they check runs' figures, and end a day.

use std::time::Duration;

use futures::future::join_all;
use railstock_proto::api::{
    BookRequest, Booking, Call, GetAvailabilityRequest, GetRunRequest, Run,
};
use rand::rng;
use rand::seq::IndexedRandom;
use tokio::time::{Instant, sleep};

use super::Commuters;
use super::connections::expected;
use super::counts::Figures;
use super::promises::{Verdict, require};
use super::snapshot::is_open;
use super::trains::{CLASS, Disruption, TRAINS};
use crate::simulator::agent::calls::breach;
use crate::simulator::agent::checks::time;
use crate::simulator::agent::legs::{LEGS, Legs};
use crate::simulator::report::note_outcome;
use crate::support::PATIENCE;

const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(4);

impl Commuters {
    pub(in crate::simulator::agent) async fn audit_all(&mut self) {
        for train in 0..TRAINS.len() {
            self.audit_run(train).await;
        }
        self.read_feed().await;
    }

    /// Cancels everything, after which every place must be free.
    pub(in crate::simulator) async fn end_day(&mut self) {
        self.until_kept(async |own| {
            let open = own.snapshot.all().filter(|it| is_open(it));
            join_all(open.map(|it| own.cancel(it, None))).await;
            own.look().await;
            let open = own.snapshot.all().find(|it| is_open(it));
            require(open.is_none(), "every booking can be cancelled", open)
        })
        .await;
        self.audit_all().await;
        note_outcome("DAY_ENDED");
    }

    pub(super) async fn audit_run(&mut self, train: usize) {
        self.until_kept(async |own| {
            let figures = own.look_around(async |own| own.figures(train).await).await;
            figures.check(&own.snapshot, own.policy)?;
            let (legs, available) = figures.available.choose(&mut rng()).unwrap();
            let is_gathering = figures.shows_gathering(&own.snapshot);
            own.sell_what_is_counted(train, legs, *available).await?;
            note_outcome(if is_gathering { "COUNTED_WHILE_GATHERING" } else { "RUN_RECOUNTED" });
            Ok(())
        })
        .await;
    }

    /// A decision may be on its way, or a hold may expire, so it tries until the promise is kept.
    async fn until_kept(&mut self, attempt: impl AsyncFn(&mut Commuters) -> Verdict) {
        let (deadline, mut pause) = (Instant::now() + PATIENCE, FIRST_PAUSE);
        while let Err(breach) = attempt(self).await {
            if Instant::now() > deadline {
                breach.raise();
            }
            sleep(pause).await;
            pause = LONGEST_PAUSE.min(2 * pause);
        }
    }

    /// It orders one more than is left, and then gives back what it got.
    async fn sell_what_is_counted(&self, train: usize, legs: &Legs, available: usize) -> Verdict {
        let order = |_| {
            self.call(BookRequest {
                request_id: self.next_request_id(),
                ride: self.trains.ride(train, legs),
                seat_class: CLASS.into(),
                ..BookRequest::default()
            })
        };
        let answers = join_all((0..=available).map(order)).await;
        let sold: Vec<Booking> = answers.into_iter().flatten().flat_map(|it| it.booking).collect();
        join_all(sold.iter().map(|it| self.cancel(it, None))).await;
        require(
            sold.len() == available,
            "what is counted can be sold",
            (train, legs, available, sold),
        )
    }

    async fn figures(&self, train: usize) -> Figures {
        let rides = (0..LEGS).flat_map(|first| (first + 1..=LEGS).map(move |end| first..end));
        let count = async |legs: Legs| {
            let ride = self.trains.ride(train, &legs);
            let answer = self.call(GetAvailabilityRequest { ride, ..Default::default() }).await;
            let classes = answer.unwrap().availability.unwrap().classes;
            (legs, classes.iter().map(|it| it.available as usize).sum())
        };
        let (run, available) = tokio::join!(self.get_run(train), join_all(rides.map(count)));
        Figures { run, available }
    }

    /// It must have just the disruptions that were acknowledged.
    pub(super) async fn get_run(&self, train: usize) -> Run {
        let request = GetRunRequest { run: Some(self.trains.runs[train].clone()) };
        let run = self.call(request).await.unwrap().run.unwrap();
        let at = |call: &Option<Call>, is_leg_cancelled| {
            let Call { time: planned, skipped, .. } = *call.as_ref().unwrap();
            let delay = expected(call).duration_since(time(planned)).unwrap();
            Disruption {
                delay_minutes: delay.as_secs() / 60,
                is_skipped: skipped,
                is_leg_cancelled,
            }
        };
        let shown = run.legs.iter().map(|leg| at(&leg.origin, leg.cancelled));
        let shown = Vec::from_iter(shown.chain([at(&run.legs[LEGS - 1].destination, false)]));
        let mut acknowledged = self.trains.disruptions.borrow()[train];
        // A train is not expected where it does not call.
        for stop in 0..=LEGS {
            let leg = acknowledged[stop.min(LEGS - 1)];
            if acknowledged[stop].is_skipped || leg.is_leg_cancelled {
                acknowledged[stop].delay_minutes = 0;
            }
        }
        if shown != acknowledged {
            breach("a run keeps its disruptions", (acknowledged, run));
        }
        run
    }
}
