//! Two shards, and calls that are cut short at a step of a journey or a change of ticket.

use futures::future::join_all;
use railstock_proto::v1::BookingState::{Cancelled, Confirmed, Held, Replaced};
use railstock_proto::v1::{BookJourneyRequest, BookRequest, Booking, BookingState, Ride, RunId};

use super::super::*;
use crate::support::railway::SHUTTLES;

pub(super) const SEATS: u32 = 20;
/// Longer than a preparation lasts, and shorter than a hold.
pub(super) const A_MINUTE_ON: &str = "1m";

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Deed {
    HoldJourney,
    SellJourney,
    /// Its second part is held, and its third is refused.
    OverbookJourney,
    ConfirmJourney,
    CancelJourney,
    RefundJourney,
    HoldChange,
    SellChange,
    ConfirmChange,
    CancelChange,
}

/// Each deed with each crash point that it passes.
pub(super) fn every_step() -> Vec<(Deed, &'static str)> {
    use Deed::*;
    let table: [(&[Deed], &[&str]); 4] = [
        (
            &[HoldJourney, SellJourney, OverbookJourney],
            &["journey-prepared", "journey-gathered", "journey-concluded"],
        ),
        (&[ConfirmJourney, CancelJourney, RefundJourney], &["journey-decided"]),
        (&[HoldChange, SellChange], &["change-prepared", "change-locked", "change-concluded"]),
        (&[ConfirmChange, CancelChange], &["change-decided"]),
    ];
    let pairs = table.into_iter().flat_map(|(deeds, steps)| {
        deeds.iter().flat_map(move |deed| steps.iter().map(move |step| (*deed, *step)))
    });
    pairs.collect()
}

#[derive(Clone, Debug)]
#[expect(clippy::large_enum_variant, reason = "a test keeps few of them")]
pub(super) enum Call {
    BookJourney(BookJourneyRequest),
    ConfirmJourney(String),
    CancelJourney(String),
    Book(BookRequest),
    Confirm(String),
    Cancel(String),
}

impl Call {
    /// Returns the coordinator.
    pub(super) async fn send(&self, api: &Api) -> Result<Booking, Status> {
        let mut journey = match self {
            Call::BookJourney(request) => api.book_journey(request.clone()).await?,
            Call::ConfirmJourney(id) => api.confirm_journey(id).await?,
            Call::CancelJourney(id) => api.cancel_journey(id, false).await?,
            Call::Book(request) => return api.book(request.clone()).await,
            Call::Confirm(id) => return api.confirm(id).await,
            Call::Cancel(id) => return api.cancel(id).await,
        };
        Ok(journey.bookings.remove(0))
    }
}

/// A deed on two runs of its own.
#[derive(Clone, Debug)]
pub(super) struct Case {
    deed: Deed,
    pub(super) call: Call,
    /// The coordinator's, and the participant's.
    pub(super) rides: [Ride; 2],
    /// Whether its decision is in the coordinator's log.
    pub(super) is_decided: bool,
}

pub(super) fn run_of(ride: &Ride) -> &RunId {
    ride.run.as_ref().unwrap()
}

impl Case {
    /// Through both routers at once, which must agree.
    pub(super) async fn retry(&mut self, bed: &Testbed) {
        let apis = bed.apis();
        let through = async |api| until_decided(async || self.call.send(api).await).await;
        let (one, other) = tokio::join!(through(&apis[0]), through(&apis[1]));
        if self.deed == Deed::OverbookJourney {
            assert_refused(one, "SOLD_OUT");
            assert_refused(other, "SOLD_OUT");
        } else {
            assert_eq!(one.unwrap(), other.unwrap(), "{self:?}");
        }
        self.is_decided = true;
    }

    /// The state of the one booking that each run should end with.
    fn fate(&self) -> [Option<BookingState>; 2] {
        use Deed::*;
        match (self.deed, self.is_decided) {
            (HoldChange | SellChange, false) => [None, Some(Confirmed)],
            (OverbookJourney, _) | (_, false) => [None; 2],
            (HoldJourney, _) => [Some(Held); 2],
            (SellJourney | ConfirmJourney, _) => [Some(Confirmed); 2],
            (CancelJourney | RefundJourney, _) => [Some(Cancelled); 2],
            (HoldChange, _) => [Some(Held), Some(Confirmed)],
            (SellChange | ConfirmChange, _) => [Some(Confirmed), Some(Replaced)],
            (CancelChange, _) => [Some(Cancelled), Some(Confirmed)],
        }
    }

    /// Counts come before bookings: a router that reads a booking delivers its shard's messages.
    async fn judge(&self, api: &Api, inspector: &Inspector) {
        for (ride, fate) in self.rides.iter().zip(self.fate()) {
            let left = SEATS - u32::from(matches!(fate, Some(Held | Confirmed)));
            eventually(&format!("{ride:?} has {left} left, after {self:?}"), async || {
                let is_settled = inspector.is_settled(run_of(ride)).await;
                (is_settled && api.left(ride).await == left).then_some(())
            })
            .await;
        }
        let mut bookings = Vec::new();
        for (ride, fate) in self.rides.iter().zip(self.fate()) {
            let listed = audit(api, ride).await;
            let states: Vec<_> = listed.iter().map(Booking::state).collect();
            assert_eq!(states, Vec::from_iter(fate), "{self:?}");
            bookings.extend(listed);
        }
        match &bookings[..] {
            [first, _] if !first.journey_id.is_empty() => {
                assert_eq!(api.journey(&first.journey_id).await.unwrap().bookings, bookings);
            }
            [new, old] if new.state() == Confirmed => assert_eq!(old.replaced_by, new.id),
            [new, old] if new.state() == Held => {
                assert_refused(api.cancel(&old.id).await, "WRONG_STATE");
            }
            [.., old] => assert_eq!(api.cancel(&old.id).await.unwrap().state(), Cancelled),
            [] => {}
        }
    }
}

/// Waits for the shards to finish what the routers left, and checks how each case has ended.
pub(super) async fn judge_all(bed: &Testbed, cases: &[Case]) {
    let (inspector, api) = (bed.inspector().await, bed.apis().remove(1));
    api.has_timetable().await;
    join_all(cases.iter().map(|case| case.judge(&api, &inspector))).await;
    bed.check();
}

/// Restarts nodes with no planted bug, and their clocks this far ahead.
pub(super) fn wake(bed: &mut Testbed, nodes: &[Id], offset: &str) {
    bed.set_env(nodes, "RAILSTOCK_FAULT", "");
    restart_with(bed, nodes, "RAILSTOCK_CLOCK_OFFSET", offset);
}

/// Shards "a" and "b". The first router is the one that crashes.
pub(super) struct Scene {
    pub(super) bed: Testbed,
    /// Of the second router.
    pub(super) api: Api,
    pub(super) inspector: Inspector,
    rides_used: usize,
}

impl Scene {
    pub(super) const SHARDS: [(&str, usize); 2] = [("a", 1), ("b", 1)];

    pub(super) async fn open() -> Scene {
        Scene::with_bug("").await
    }

    /// Until its nodes are woken they deliver no messages, so all stays just as a router left it.
    pub(super) async fn asleep() -> Scene {
        Scene::with_bug("deliver-no-messages").await
    }

    async fn with_bug(bug: &str) -> Scene {
        let mut bed = Testbed::of(&Scene::SHARDS);
        bed.set_env(&bed.nodes(), "RAILSTOCK_FAULT", bug);
        bed.open().await;
        Scene { api: bed.apis().remove(1), inspector: bed.inspector().await, bed, rides_used: 0 }
    }

    /// The whole of a run that nobody has used.
    pub(super) async fn ride_on(&mut self, shard: &str) -> Ride {
        loop {
            let day = Day::from_today(2 + (self.rides_used / SHUTTLES) as i32);
            let ride = day.ride(&format!("S{}", 1 + self.rides_used % SHUTTLES), "NOR", "SEA");
            self.rides_used += 1;
            let run = self.api.run_id(&ride).await;
            if self.inspector.shard_of(&run) == shard {
                return Ride { run: Some(run), ..ride };
            }
        }
    }

    /// Does all that comes before the deed, whose coordinator is on that shard.
    pub(super) async fn case(&mut self, deed: Deed, shard: &str) -> Case {
        use Deed::*;
        let other = if shard == "a" { "b" } else { "a" };
        let rides = [self.ride_on(shard).await, self.ride_on(other).await];
        let (api, [first, second]) = (&self.api, &rides);
        let confirm = matches!(deed, SellJourney | RefundJourney | SellChange);
        let trip = BookJourneyRequest { confirm, ..journey(&[first, second]) };
        let booked = async || {
            let journey = api.book_journey(trip.clone()).await.unwrap();
            // So that the second part has heard a decision, and will not ask for the next.
            api.booking(&journey.bookings[1].id).await.unwrap();
            journey.id
        };
        let change = async || BookRequest {
            confirm,
            ..change_of(&api.book(sale(second)).await.unwrap(), first)
        };
        let call = match deed {
            HoldJourney | SellJourney => Call::BookJourney(trip),
            OverbookJourney => {
                let mut request = journey(&[first, second, first]);
                request.parts[2].count = SEATS;
                Call::BookJourney(request)
            }
            ConfirmJourney => Call::ConfirmJourney(booked().await),
            CancelJourney | RefundJourney => Call::CancelJourney(booked().await),
            HoldChange | SellChange => Call::Book(change().await),
            ConfirmChange => Call::Confirm(api.book(change().await).await.unwrap().id),
            CancelChange => Call::Cancel(api.book(change().await).await.unwrap().id),
        };
        Case { deed, call, rides, is_decided: false }
    }

    /// Restarts the first router so that it will crash at `step`, and returns a client of it.
    pub(super) async fn arm(&mut self, step: &str) -> Api {
        let router = self.bed.routers()[0];
        restart_with(&mut self.bed, &[router], "RAILSTOCK_FAULT", step);
        let api = self.bed.apis().remove(0);
        api.has_timetable().await;
        api
    }

    pub(super) fn revive(&mut self) {
        let router = self.bed.routers()[0];
        await_crash(&mut self.bed, router);
        self.bed.start(router);
    }

    /// Sends the deed through a router that crashes at `step`.
    pub(super) async fn cut_short(&mut self, deed: Deed, step: &str, shard: &str) -> Case {
        let case = self.case(deed, shard).await;
        let failure = case.call.send(&self.arm(step).await).await.unwrap_err();
        assert!(outcome_is_unknown(&failure), "{failure}");
        self.revive();
        Case { is_decided: step.ends_with("concluded") || step.ends_with("decided"), ..case }
    }

    /// With coordinators on each shard in turn.
    pub(super) async fn cut_each_short(&mut self, steps: &[(Deed, &str)]) -> Vec<Case> {
        let mut cases = Vec::new();
        for ((deed, step), shard) in steps.iter().zip(["a", "b"].iter().cycle()) {
            cases.push(self.cut_short(*deed, step, shard).await);
        }
        self.bed.apis()[0].has_timetable().await;
        cases
    }

    /// Returns the file's path.
    pub(super) fn back_up(&self) -> String {
        let file = self.bed.folder().join("backup").to_str().unwrap().to_owned();
        self.bed.command(&["backup", &file]).success();
        file
    }
}
