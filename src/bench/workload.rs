//! What one operation of each workload does.

use std::cell::RefCell;
use std::ops::Range;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use railstock_client::{Client, Error, api};
use railstock_wire::Record;
use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};
use serde::Serialize;
use smol_str::{SmolStr, format_smolstr};
use tonic_health::pb::HealthCheckRequest;
use tonic_health::pb::health_client::HealthClient;

use super::args::{Args, Spread};
use super::audit::Ledger;
use super::tally::{Call, Tally};
use super::targets::{Target, Targets};
use super::wire::{self, Booking, Failure};

/// Of every hundred operations of the mix. The rest are holds.
const MIX_SEARCHES: u32 = 70;
const MIX_LOOKUPS: u32 = 25;
const MIX_PAID: f64 = 0.6;
const MIX_PARTIES: [u32; 10] = [1, 1, 1, 1, 1, 1, 2, 2, 2, 3];
const MIX_STALENESS: Duration = Duration::from_secs(1);
/// Buyers for each place of the hot run.
const HOT_DEMAND: u64 = 10;

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Workload {
    Book,
    Lookup,
    Search,
    Transfers,
    Find,
    Hot,
    Mix,
    Churn,
    Confirm,
    Journey,
    Ping,
}

impl Workload {
    pub(super) fn writes(self) -> bool {
        use Workload::*;
        !matches!(self, Lookup | Search | Transfers | Find | Ping)
    }

    pub(super) fn has_batches(self) -> bool {
        matches!(self, Workload::Book | Workload::Lookup)
    }

    /// Stops those that only sell at half of the free places.
    fn default_count(self, free_places: u64) -> u64 {
        let count = match self {
            Workload::Book | Workload::Confirm => free_places / 2,
            Workload::Journey => free_places / 4,
            Workload::Hot => free_places * HOT_DEMAND,
            _ => u64::MAX,
        };
        count.max(1)
    }
}

/// What the callers of one measurement share.
pub(super) struct Load {
    pub(super) workload: Workload,
    pub(super) args: Args,
    pub(super) client: Client,
    pub(super) targets: Targets,
    /// The most operations to start.
    pub(super) count: u64,
    pub(super) tally: RefCell<Tally>,
    pub(super) ledger: RefCell<Ledger>,
    spread: Spread,
}

impl Load {
    pub(super) fn new(
        workload: Workload,
        args: Args,
        client: Client,
        mut targets: Targets,
    ) -> Result<Load> {
        if workload == Workload::Hot {
            targets.keep_emptiest();
        }
        let needs_two = matches!(workload, Workload::Journey | Workload::Transfers);
        ensure!(!needs_two || targets.runs() > 1, "this workload needs two runs or more");
        let usual = if workload == Workload::Mix { Spread::Popular } else { Spread::Even };
        Ok(Load {
            count: args.count.unwrap_or_else(|| workload.default_count(targets.free_places())),
            spread: args.spread.unwrap_or(usual),
            tally: RefCell::new(Tally::new()),
            ledger: RefCell::default(),
            workload,
            args,
            client,
            targets,
        })
    }

    /// Does the operations with these numbers, of which there are several only in a batch. The
    /// first call's latency counts from `due`.
    pub(super) async fn perform(&self, numbers: Range<u64>, due: Instant) {
        let number = numbers.start;
        // Seeded by the number, so that the work does not depend on the order of the answers.
        let rng = &mut SmallRng::seed_from_u64(self.args.seed.rotate_left(40) ^ number);
        match self.workload {
            Workload::Ping => {
                let mut health = HealthClient::new(self.client.channel());
                let answer = health.check(HealthCheckRequest::default()).await;
                self.record(Call::Ping, due, &answer.map_err(|status| Error::from(status).into()));
            }
            Workload::Book if self.args.batch > 1 => self.sell_batch(numbers, rng, due).await,
            Workload::Lookup if self.args.batch > 1 => self.look_up_batch(numbers, rng, due).await,
            Workload::Book => {
                self.book(number, self.draw(number, rng), Order::SALE, rng, due).await
            }
            Workload::Lookup => self.look_up(self.draw(number, rng).ride, due).await,
            Workload::Search => self.search(self.draw(number, rng), self.args.staleness, due).await,
            Workload::Transfers => self.search_transfers(self.draw(number, rng), rng, due).await,
            Workload::Find => self.find(rng, due).await,
            Workload::Hot => {
                let target = self.draw(number, rng);
                self.look_up(target.ride.clone(), due).await;
                self.book(number, target, Order::SALE, rng, Instant::now()).await;
            }
            Workload::Mix => self.mix(number, rng, due).await,
            Workload::Churn => {
                let order = Order { then: Some(Call::Cancel), ..Order::SALE };
                self.book(number, self.draw(number, rng), order, rng, due).await;
            }
            Workload::Confirm => {
                let order = Order { held: true, then: Some(Call::Confirm), ..Order::SALE };
                self.book(number, self.draw(number, rng), order, rng, due).await;
            }
            Workload::Journey => self.sell_journey(number, rng, due).await,
        }
    }

    async fn mix(&self, number: u64, rng: &mut SmallRng, due: Instant) {
        let target = self.draw(number, rng);
        let kind = rng.random_range(0..100);
        if kind < MIX_SEARCHES {
            self.search(target, self.args.staleness.or(Some(MIX_STALENESS)), due).await;
        } else if kind < MIX_SEARCHES + MIX_LOOKUPS {
            self.look_up(target.ride, due).await;
        } else {
            let party = MIX_PARTIES[rng.random_range(0..MIX_PARTIES.len())];
            let then = rng.random_bool(MIX_PAID).then_some(Call::Confirm);
            self.book(number, target, Order { party, held: true, then }, rng, due).await;
        }
    }

    async fn look_up(&self, ride: wire::Ride, due: Instant) {
        let max_staleness = to_wire(self.args.staleness);
        let request = wire::LookupRequest { rides: vec![ride], max_staleness };
        let answer = self
            .call::<api::GetAvailabilityRequest, _>(request)
            .await
            .and_then(wire::LookedUp::outcome);
        self.record(Call::Lookup, due, &answer);
    }

    async fn look_up_batch(&self, numbers: Range<u64>, rng: &mut SmallRng, due: Instant) {
        let rides: Vec<_> = numbers.map(|number| self.draw(number, rng).ride).collect();
        let items = rides.len();
        let request = wire::LookupRequest { rides, max_staleness: to_wire(self.args.staleness) };
        let answer =
            self.call::<api::BatchGetAvailabilityRequest, wire::BatchLookedUp>(request).await;
        let answers = each(items, answer.map(|batch| batch.results), wire::LookedUp::outcome);
        self.tally.borrow_mut().record(Call::Lookup, due, &answers);
    }

    async fn search(&self, target: Target<'_>, staleness: Option<Duration>, due: Instant) {
        let request = wire::SearchRequest {
            origin: target.ride.origin,
            destination: target.ride.destination,
            date: target.date.clone(),
            max_staleness: to_wire(staleness),
        };
        let answer = self.call::<api::SearchRequest, wire::Offers>(request).await;
        self.record_search(Call::Search, due, answer.map(|offers| offers.counted()));
    }

    async fn search_transfers(&self, from: Target<'_>, rng: &mut SmallRng, due: Instant) {
        let to = self.targets.draw_other(from.run, rng).ride;
        let destination =
            if to.destination == from.ride.origin { to.origin } else { to.destination };
        let request = wire::SearchRequest {
            origin: from.ride.origin,
            destination,
            date: from.date.clone(),
            max_staleness: to_wire(self.args.staleness),
        };
        let answer = self.call::<api::SearchTransfersRequest, wire::Itineraries>(request).await;
        let counted = answer.map(|found| found.itineraries.iter().map(wire::Offers::counted).sum());
        self.record_search(Call::Transfers, due, counted);
    }

    async fn find(&self, rng: &mut SmallRng, due: Instant) {
        let passenger_id = self.passenger_id(rng.random()).unwrap_or_default();
        let request = wire::FindRequest { passenger_id };
        let answer = self.call::<api::FindBookingsRequest, wire::Listed>(request).await;
        self.record_search(Call::Find, due, answer.map(|found| found.bookings.len() as u64));
    }

    /// The ids are used in turn, so one passenger's bookings are far apart.
    fn passenger_id(&self, number: u64) -> Option<SmolStr> {
        self.args.passenger_ids.map(|ids| format_smolstr!("passenger-{}", number % ids))
    }

    async fn book(
        &self,
        number: u64,
        target: Target<'_>,
        order: Order,
        rng: &mut SmallRng,
        due: Instant,
    ) {
        let run = target.run;
        let request = self.book_request(number, target, order, rng);
        let mut outcome = self.write::<api::BookRequest>(Call::Book, request, due).await;
        if let (Ok(booking), Some(call)) = (&outcome, order.then) {
            let all = call == Call::Cancel;
            let request = wire::ChangeRequest { booking_id: booking.id.clone(), all };
            let changed = match all {
                true => self.write::<api::CancelRequest>(call, request, Instant::now()).await,
                false => self.write::<api::ConfirmRequest>(call, request, Instant::now()).await,
            };
            match changed {
                Err(refusal) if !refusal.outcome_is_unknown() => {}
                changed => outcome = changed,
            }
        }
        self.ledger.borrow_mut().enter(number, run, &outcome);
    }

    async fn sell_batch(&self, numbers: Range<u64>, rng: &mut SmallRng, due: Instant) {
        let order = |number| {
            let target = self.draw(number, rng);
            (target.run, self.book_request(number, target, Order::SALE, rng))
        };
        let (runs, requests): (Vec<_>, Vec<_>) = numbers.clone().map(order).unzip();
        let request = wire::BatchBookRequest { requests };
        let answer = self.call::<api::BatchBookRequest, wire::BatchBooked>(request).await;
        let answers = each(runs.len(), answer.map(|batch| batch.results), wire::Booked::outcome);
        self.tally.borrow_mut().record(Call::Book, due, &answers);
        let mut ledger = self.ledger.borrow_mut();
        for ((number, run), outcome) in numbers.zip(runs).zip(&answers) {
            ledger.enter(number, run, outcome);
        }
    }

    async fn sell_journey(&self, number: u64, rng: &mut SmallRng, due: Instant) {
        let first = self.draw(number, rng);
        let mut parts = [self.targets.draw_other(first.run, rng), first];
        parts.sort_by_key(|part| part.date);
        let runs = parts.each_ref().map(|part| part.run);
        let part = |it: Target| wire::Part { seat_class: it.draw_class(rng), ride: it.ride };
        let request_id = self.ledger.borrow().request_id(number);
        let request = wire::JourneyRequest {
            reference: request_id.clone(),
            request_id,
            parts: parts.map(part).into(),
            confirm: true,
        };
        let answer = self.call::<api::BookJourneyRequest, wire::JourneyBooked>(request).await;
        self.record(Call::Journey, due, &answer);
        let bookings = answer.map(|booked| booked.journey.bookings);
        let mut ledger = self.ledger.borrow_mut();
        for (run, outcome) in runs.into_iter().zip(each(runs.len(), bookings, Ok)) {
            ledger.enter(number, run, &outcome);
        }
    }

    fn draw(&self, number: u64, rng: &mut SmallRng) -> Target<'_> {
        self.targets.draw(self.spread, number / self.args.burst, rng)
    }

    fn book_request(
        &self,
        number: u64,
        target: Target,
        order: Order,
        rng: &mut SmallRng,
    ) -> wire::BookRequest {
        let request_id = self.ledger.borrow().request_id(number);
        let passenger = self.passenger_id(number).map(|id| wire::Passenger { id });
        let (count, reference) = match passenger {
            Some(_) => (0, request_id.clone()),
            None => (order.party, SmolStr::default()),
        };
        wire::BookRequest {
            request_id,
            reference,
            passengers: Vec::from_iter(passenger),
            seat_class: target.draw_class(rng),
            ride: target.ride,
            count,
            confirm: !order.held,
            hold_duration: to_wire(order.held.then_some(self.args.hold)),
        }
    }

    async fn write<C: railstock_client::Call>(
        &self,
        call: Call,
        request: impl Record<'static>,
        due: Instant,
    ) -> Result<Booking, Failure> {
        let answer = self.call::<C, _>(request).await.and_then(wire::Booked::outcome);
        self.record(call, due, &answer);
        answer
    }

    async fn call<C: railstock_client::Call, R: for<'a> Record<'a>>(
        &self,
        request: impl Record<'static>,
    ) -> Result<R, Failure> {
        Ok(wire::call::<C, R>(&self.client, request).await?)
    }

    fn record<T>(&self, call: Call, due: Instant, answer: &Result<T, Failure>) {
        self.tally.borrow_mut().record(call, due, std::slice::from_ref(answer));
    }

    fn record_search(&self, call: Call, due: Instant, offers: Result<u64, Failure>) {
        self.record(call, due, &offers);
        if let Ok(offers) = offers {
            self.tally.borrow_mut().add_offers(call, offers);
        }
    }
}

#[derive(Clone, Copy)]
struct Order {
    party: u32,
    held: bool,
    /// What is done to the booking at once: a confirm or a cancel.
    then: Option<Call>,
}

impl Order {
    const SALE: Order = Order { party: 1, held: false, then: None };
}

/// An outcome for each of a call's `items`. If the call failed, so did they all.
fn each<R, T>(
    items: usize,
    answer: Result<Vec<R>, Failure>,
    outcome: impl Fn(R) -> Result<T, Failure>,
) -> Vec<Result<T, Failure>> {
    let failure = match answer {
        Ok(results) if results.len() == items => return results.into_iter().map(outcome).collect(),
        Ok(_) => Failure::no_answer(),
        Err(failure) => failure,
    };
    (0..items).map(|_| Err(failure.clone())).collect()
}

fn to_wire(duration: Option<Duration>) -> Option<prost_types::Duration> {
    duration?.try_into().ok()
}
