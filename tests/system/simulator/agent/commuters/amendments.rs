//! The calls on bookings that have been made. Any of them may lose a race, and be refused.

use railstock_proto::api::update_tickets_request::Update;
use railstock_proto::api::{
    Booking, BookingState, CancelJourneyRequest, CancelRequest, CancelWaitRequest,
    ConfirmJourneyRequest, ConfirmRequest, GetBookingRequest, GetJourneyRequest, GetWaitRequest,
    Journey, Place, UpdateTicketsRequest, Wait,
};
use rand::seq::{IndexedRandom, IteratorRandom};
use rand::{random_bool, rng};

use super::Commuters;
use super::orders::trip_of;
use super::snapshot::{active, is_live, is_open};
use super::trains::SEATS;
use crate::simulator::report::note_outcome;

/// It changes only through its journey.
fn is_in_held_journey(booking: &Booking) -> bool {
    booking.state() == BookingState::Held
        && !booking.journey_id.is_empty()
        && booking.replaces.is_empty()
}

impl Commuters {
    /// Half of the time it is one of the passenger's for whom the callers race.
    pub(super) fn pick(&self, is_fit: impl Fn(&Booking) -> bool) -> Option<&Booking> {
        let fit = || self.snapshot.all().filter(|it| is_fit(it));
        let own = fit().filter(|it| active(it).any(|it| it.passenger_id == self.focus));
        own.choose(&mut rng()).filter(|_| random_bool(0.5)).or_else(|| fit().choose(&mut rng()))
    }

    pub(super) async fn confirm(&self) {
        let Some(held) = self.pick(|it| it.state() == BookingState::Held) else { return };
        if is_in_held_journey(held) {
            let request = ConfirmJourneyRequest { journey_id: held.journey_id.clone() };
            self.see_journey(self.call(request).await.ok().and_then(|it| it.journey));
        } else {
            let request = ConfirmRequest { booking_id: held.id.clone() };
            self.see_any(self.call(request).await.ok().and_then(|it| it.booking));
        }
    }

    pub(super) async fn cancel_any(&self) {
        let is_declined = |it: &Booking| it.state() == BookingState::Displaced && random_bool(0.2);
        let Some(booking) = self.pick(|it| is_open(it) || is_declined(it)) else { return };
        let one = active(booking).map(|it| it.number).choose(&mut rng());
        self.cancel(booking, one.filter(|_| random_bool(0.25))).await;
    }

    /// Cancels one ticket or all, or else the wait or the journey that they are in.
    pub(super) async fn cancel(&self, booking: &Booking, ticket: Option<u32>) {
        let Booking { id, journey_id, wait_id, .. } = booking.clone();
        if booking.state() == BookingState::Waitlisted && !wait_id.is_empty() {
            let wait = self.call(CancelWaitRequest { wait_id }).await.ok().and_then(|it| it.wait);
            wait.map(|it| self.see_wait(it));
        } else if is_in_held_journey(booking) || (!journey_id.is_empty() && random_bool(0.4)) {
            self.diary.borrow_mut().cancelled_journeys.insert(journey_id.clone());
            let request = CancelJourneyRequest { journey_id, ..Default::default() };
            self.see_journey(self.call(request).await.ok().and_then(|it| it.journey));
        } else {
            let numbers = booking.tickets.iter().map(|it| it.number);
            let chosen = numbers.filter(|it| ticket.is_none_or(|ticket| ticket == *it));
            self.diary.borrow_mut().cancelled_tickets.extend(chosen.map(|it| (id.clone(), it)));
            let request = CancelRequest {
                booking_id: id,
                ticket_numbers: Vec::from_iter(ticket),
                all: ticket.is_none(),
                ..Default::default()
            };
            self.see_any(self.call(request).await.ok().and_then(|it| it.booking));
        }
    }

    pub(super) async fn rename(&self) {
        let Some(booking) = self.pick(is_open) else { return };
        let passenger_id = Some(self.any_passenger(&[trip_of(booking)]).into());
        self.diary.borrow_mut().renamed.insert(booking.id.clone());
        self.update(booking, Update { passenger_id, ..Update::default() }, "RENAMED").await;
    }

    pub(super) async fn reseat(&self) {
        let Some(booking) = self.pick(is_live) else { return };
        let seat = SEATS.choose(&mut rng()).unwrap().to_string();
        let place = Some(Place { car: "1".into(), seat });
        self.update(booking, Update { place, ..Update::default() }, "RESEATED").await;
    }

    async fn update(&self, booking: &Booking, update: Update, outcome: &str) {
        let ticket_number = active(booking).choose(&mut rng()).unwrap().number;
        let request = UpdateTicketsRequest {
            booking_id: booking.id.clone(),
            updates: vec![Update { ticket_number, ..update }],
            expected_version: random_bool(0.3).then_some(booking.version),
        };
        let updated = self.call(request).await.ok().and_then(|it| it.booking);
        self.see_any(updated.inspect(|_| note_outcome(outcome)));
    }

    /// What has been listed must be found.
    pub(super) async fn read(&self) {
        let Some(Booking { id, journey_id, wait_id, .. }) = self.pick(is_open).cloned() else {
            return;
        };
        if !journey_id.is_empty() {
            self.see_journey(self.call(GetJourneyRequest { journey_id }).await.unwrap().journey);
        } else if !wait_id.is_empty() {
            self.see_wait(self.call(GetWaitRequest { wait_id }).await.unwrap().wait.unwrap());
        } else {
            self.see_any(self.call(GetBookingRequest { booking_id: id }).await.unwrap().booking);
        }
    }

    pub(super) fn see(&self, booking: &Booking) {
        self.diary.borrow_mut().see(booking).unwrap_or_else(|it| it.raise());
    }

    fn see_any(&self, bookings: impl IntoIterator<Item = Booking>) {
        bookings.into_iter().for_each(|it| self.see(&it));
    }

    fn see_journey(&self, journey: Option<Journey>) {
        self.see_any(journey.into_iter().flat_map(|it| it.bookings));
    }

    /// Returns its options.
    pub(super) fn see_wait(&self, wait: Wait) -> Vec<Booking> {
        self.diary.borrow_mut().see_wait(&wait).unwrap_or_else(|it| it.raise());
        wait.options
    }
}
