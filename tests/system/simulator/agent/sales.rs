//! The agent's steps as a seller.

use std::time::{Duration, SystemTime};

use jiff::ToSpan;
use railstock_proto::v1::{
    BookJourneyRequest, BookRequest, Booking, BookingState, Ride, SaleState,
};
use rand::seq::IteratorRandom;
use rand::{random_bool, random_range, rng};
use tokio::time::sleep;

use super::trains::{Run, Service, ride_on};
use super::{Agent, HOUR, SLACK};
use crate::simulator::libc_shims::skip;
use crate::support::{duration, hold, journey, sale};

const BRIEFLY: Duration = Duration::from_millis(500);

#[derive(Clone, Debug)]
pub(super) enum Order {
    Booking(Box<BookRequest>),
    Journey(BookJourneyRequest),
}

/// Whether to confirm at once, and otherwise how long to hold.
fn terms() -> (bool, Option<prost_types::Duration>) {
    (random_bool(0.5), duration(if random_bool(0.2) { BRIEFLY } else { 24 * HOUR }))
}

impl Agent {
    pub(super) async fn sell(&mut self, run: Run) {
        let request = self.request(run);
        self.place(Order::Booking(request.into())).await;
    }

    pub(super) async fn book_journey(&mut self, run: Run) {
        let other = Run { date: run.date + [-1, 1][random_range(0..2)].days(), ..run };
        let rides = [run.min(other), run.max(other)].map(|it| self.ride(it));
        let (confirm, hold_duration) = terms();
        let request = BookJourneyRequest { confirm, hold_duration, ..journey(&rides.each_ref()) };
        self.place(Order::Journey(request)).await;
    }

    pub(super) async fn change_ticket(&mut self, run: Run) {
        let confirmed = self.bookings_on(run).filter(|it| it.state() == BookingState::Confirmed);
        let Some(replaces) = confirmed.choose(&mut rng()).map(|old| old.id.clone()) else { return };
        let request = BookRequest { replaces, ..self.request(Run::random()) };
        self.place(Order::Booking(request.into())).await;
    }

    /// Confirms, extends or cancels a booking that is on the run, or would replace one there.
    pub(super) async fn amend(&mut self, run: Run) {
        let is_near = |it: &&Booking| {
            Run::of(it) == run || self.bookings.get(&it.replaces).map(Run::of) == Some(run)
        };
        let near = self.bookings.values().filter(is_near).filter(|it| is_open(it));
        let Some(booking) = near.choose(&mut rng()).cloned() else { return };
        let (id, journey) = (&booking.id, &booking.journey_id);
        let is_held = booking.state() == BookingState::Held;
        let changed = match (journey.is_empty(), random_range(0..4)) {
            (false, 0..3) if is_held => {
                self.ask(async |api| Ok(api.confirm_journey(journey).await?.bookings)).await
            }
            (false, 3) => {
                self.ask(async |api| Ok(api.cancel_journey(journey, false).await?.bookings)).await
            }
            (true, 0..2) if is_held => self.ask(async |api| Ok(vec![api.confirm(id).await?])).await,
            (true, 2) if is_held => {
                let until = Some((SystemTime::now() + HOUR).into());
                self.ask(async |api| Ok(vec![api.extend(id, until).await?])).await
            }
            _ => return self.refund(&booking).await,
        };
        changed.into_iter().flatten().for_each(|booking| self.see(booking));
    }

    async fn refund(&mut self, booking: &Booking) {
        let successors = self.bookings.values().filter(|it| it.replaces == booking.id);
        let mut is_locked = false;
        for id in Vec::from_iter(successors.map(|it| it.id.clone())) {
            is_locked |=
                self.ask(async |api| api.booking(&id).await).await.is_ok_and(|it| is_open(&it));
        }
        match self.ask(async |api| api.cancel(&booking.id).await).await {
            Ok(cancelled) => self.see(cancelled),
            Err(reason) if reason == "WRONG_STATE" && !is_locked => {
                self.breach("a ticket can be refunded", booking);
            }
            Err(_) => {}
        }
    }

    /// Sends an old order again.
    pub(super) async fn retry(&mut self, run: Run) {
        let on_train = self.orders.iter().filter(|(_, made)| Run::of(&made[0]).train == run.train);
        let Some((order, made)) = on_train.choose(&mut rng()).cloned() else { return };
        if made.iter().any(|booking| self.may_be_deleted(Run::of(booking))) {
            return;
        }
        if let Order::Booking(request) = &order
            && random_bool(0.1)
        {
            let other = BookRequest { reference: "another".into(), ..*request.clone() };
            let answer = self.send(&Order::Booking(other.into())).await;
            if answer != Err("REQUEST_ID_REUSED".into()) {
                self.breach("a request id makes one booking", (&order, answer));
            }
        }
        let again = self.send(&order).await;
        let ids = |bookings: &[Booking]| Vec::from_iter(bookings.iter().map(|it| it.id.clone()));
        // A journey is answered as it stands, with the bookings that have replaced its parts.
        let is_own = |it: &Booking| {
            ids(&made).contains(&it.id)
                || (matches!(order, Order::Journey(_))
                    && it.journey_id == made[0].journey_id
                    && !it.replaces.is_empty())
        };
        if !again.as_ref().is_ok_and(|it| it.len() >= made.len() && it.iter().all(is_own)) {
            self.breach("a retry finds its booking", (&order, ids(&made), &again));
        }
        again.into_iter().flatten().for_each(|booking| self.see(booking));
    }

    pub(super) async fn buy_at_the_last_minute(&mut self, run: Run) {
        let (Some(service), Some(id)) = (self.services[run.train], self.id_of(run).await) else {
            return;
        };
        let Ok(wait) = service.departure(run).duration_since(SystemTime::now() + SLACK) else {
            return;
        };
        skip(wait + SLACK - Duration::from_secs(1));
        let ride = ride_on(id);
        while SystemTime::now() < service.departure(run) + SLACK {
            let left = self.ask(async |api| api.availability(&ride).await).await;
            if left.is_ok_and(|it| it.sale_state() == SaleState::Closed) {
                sleep(random_range(Duration::ZERO..BRIEFLY)).await;
                let request = sale(&ride);
                let answer = self.ask(async |api| api.book(request.clone()).await).await;
                if answer.as_ref().err().is_none_or(|reason| reason == "SOLD_OUT") {
                    self.breach("a closed sale stays closed", answer);
                }
                return;
            }
            sleep(BRIEFLY / 10).await;
        }
    }

    fn request(&self, run: Run) -> BookRequest {
        let (confirm, hold_duration) = terms();
        let wait = if random_bool(0.3) { BRIEFLY } else { 48 * HOUR };
        let wait_until = random_bool(0.4).then(|| (SystemTime::now() + wait).into());
        BookRequest { confirm, hold_duration, wait_until, ..hold(&self.ride(run)) }
    }

    /// In one of the ways that a caller may name it, even if the train has been removed.
    pub(super) fn ride(&self, run: Run) -> Ride {
        let ride = self.services[run.train].unwrap_or_else(Service::random).ride(run);
        match (random_range(0..3), self.bookings_on(run).next()) {
            (0, Some(booking)) => ride_on(booking.run.clone().unwrap()),
            (1, _) => ride,
            _ => Ride { departure: String::new(), ..ride },
        }
    }

    async fn place(&mut self, order: Order) {
        let Ok(made) = self.send(&order).await else { return };
        for booking in &made {
            self.check_is_scheduled(booking);
            self.see(booking.clone());
        }
        self.orders.push((order, made));
    }

    async fn send(&self, order: &Order) -> Result<Vec<Booking>, String> {
        self.ask(async |api| match order.clone() {
            Order::Booking(request) => Ok(vec![api.book(*request).await?]),
            Order::Journey(request) => Ok(api.book_journey(request).await?.bookings),
        })
        .await
    }
}

pub(super) fn is_open(booking: &Booking) -> bool {
    use BookingState::{Confirmed, Held, Waitlisted};
    matches!(booking.state(), Held | Confirmed | Waitlisted)
}
