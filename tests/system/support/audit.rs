//! Recounts a run from its bookings, trusting none of the server's own sums.

use std::collections::HashSet;

use railstock_proto::v1::{Booking, BookingState, Ride, TicketState};

use super::{Api, place};

/// Checks a run on which nothing is happening, and returns its bookings. `whole_run` is the ride
/// from its first stop to its last, for which a seat is free only if no ticket has it.
pub(crate) async fn audit(api: &Api, whole_run: &Ride) -> Vec<Booking> {
    let bookings = api.bookings(whole_run).await;

    let mut requests = HashSet::new();
    for booking in &bookings {
        assert!(requests.insert(&booking.request_id), "a request booked twice: {booking:?}");
    }

    let mut sold = HashSet::new();
    let seatings = bookings
        .iter()
        .filter(|booking| matches!(booking.state(), BookingState::Held | BookingState::Confirmed))
        .flat_map(|booking| &booking.tickets)
        .filter(|ticket| ticket.state() == TicketState::Active)
        .flat_map(|ticket| &ticket.seatings);
    for seating in seatings.filter(|seating| seating.place.is_some()) {
        for leg in seating.origin_stop_index..seating.destination_stop_index {
            assert!(sold.insert((place(&seating.place), leg)), "sold twice: {seating:?}");
        }
    }

    let taken: HashSet<_> = sold.into_iter().map(|(place, _)| place).collect();
    let seats = api.seat_map(whole_run).await.unwrap();
    for seat in &seats {
        assert_eq!(seat.free, !taken.contains(&place(&seat.place)), "{seat:?}");
    }
    let classes = api.availability(whole_run).await.unwrap().classes;
    for class in classes.iter().filter(|class| class.seat_class != "standing") {
        let free = seats.iter().filter(|seat| seat.free && seat.seat_class == class.seat_class);
        assert_eq!(class.available as usize, free.count(), "{class:?}");
    }
    bookings
}
