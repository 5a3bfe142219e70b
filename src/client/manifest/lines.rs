//! The lines of a manifest: one for each place that a passenger takes, and what happens to it at a
//! stop.

use railstock_proto::api::{Booking, BookingState, Call, Seating, TicketState};
use serde::Serialize;

use crate::client::booking::state_name;

#[derive(Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Line {
    /// Both are empty for a standing ticket.
    pub(super) car: String,
    pub(super) seat: String,
    pub(super) seat_class: String,
    pub(super) passenger_id: String,
    /// The ends of the stretch on which the passenger has this place.
    pub(super) origin: String,
    pub(super) destination: String,
    pub(super) state: String,
    /// Set only in the manifest of a station.
    pub(super) at_station: Option<Movement>,
    /// Where the passenger sits before and after this stretch, as "3:12F".
    pub(super) previous_place: Option<String>,
    pub(super) next_place: Option<String>,
    pub(super) booking_id: String,
    pub(super) ticket: u32,
    pub(super) product: String,
    pub(super) reference: String,
    pub(super) seller: String,
    #[serde(skip)]
    pub(super) stops: [u32; 2],
}

#[derive(Clone, Copy, Serialize)]
#[serde(into = "&str")]
pub(super) enum Movement {
    Boards,
    Alights,
    Stays,
    /// The passenger comes from another place on the train, or leaves for one.
    MovesIn,
    MovesOut,
}

impl From<Movement> for &str {
    fn from(movement: Movement) -> &'static str {
        match movement {
            Movement::Boards => "boards",
            Movement::Alights => "alights",
            Movement::Stays => "stays",
            Movement::MovesIn => "moves in",
            Movement::MovesOut => "moves out",
        }
    }
}

impl Line {
    /// `None` if the passenger does not have this place at that stop.
    pub(super) fn movement_at(&self, stop: u32) -> Option<Movement> {
        let [first, last] = self.stops;
        (first..=last).contains(&stop).then_some(match () {
            () if stop == first && self.previous_place.is_some() => Movement::MovesIn,
            () if stop == first => Movement::Boards,
            () if stop == last && self.next_place.is_some() => Movement::MovesOut,
            () if stop == last => Movement::Alights,
            () => Movement::Stays,
        })
    }
}

/// A booking has none unless it is held or confirmed. `calls` gives the stations their names.
pub(super) fn of_booking(booking: &Booking, calls: &[&Call]) -> Vec<Line> {
    let name = |id: &String| {
        let call = calls.iter().find(|call| call.station_id == *id);
        call.map_or(id, |call| &call.station_name).clone()
    };
    // A merged run numbers its stops in its own way, so the index only tells two calls at a station apart.
    let stop = |id: &String, index: u32| {
        let indexes =
            calls.iter().filter(|call| call.station_id == *id).map(|call| call.stop_index);
        indexes.min_by_key(|it| it.abs_diff(index))
    };
    let is_live = matches!(booking.state(), BookingState::Held | BookingState::Confirmed);
    let mut lines = Vec::new();
    for ticket in booking.tickets.iter().filter(|it| is_live && it.state() == TicketState::Active) {
        for (at, seating) in ticket.seatings.iter().enumerate() {
            let place = seating.place.clone().unwrap_or_default();
            lines.push(Line {
                car: place.car,
                seat: place.seat,
                seat_class: ticket.seat_class.clone(),
                passenger_id: ticket.passenger_id.clone(),
                origin: name(&seating.origin_id),
                destination: name(&seating.destination_id),
                state: state_name(booking.state()),
                at_station: None,
                previous_place: ticket.seatings[..at].last().map(label),
                next_place: ticket.seatings.get(at + 1).map(label),
                booking_id: booking.id.clone(),
                ticket: ticket.number,
                product: ticket.product.clone(),
                reference: booking.reference.clone(),
                seller: booking.seller.clone(),
                stops: [
                    stop(&seating.origin_id, seating.origin_stop_index).unwrap_or(0),
                    stop(&seating.destination_id, seating.destination_stop_index)
                        .unwrap_or(u32::MAX),
                ],
            });
        }
    }
    lines
}

fn label(seating: &Seating) -> String {
    seating.place.as_ref().map_or("standing".to_owned(), |it| format!("{}:{}", it.car, it.seat))
}
