//! What is written by hand must be what prost would write, byte for byte.

use jiff::tz::Offset;
use prost::Message;
use railstock_proto::api;
use railstock_proto::serving::Fields;
use railstock_stock::{
    Availability, Booking, BookingNumber, Details, Legs, Place, Ride, SaleState, Seating, Ticket,
    Time,
};
use rand::rngs::SmallRng;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};

use super::{local_time_text, run_id, timestamp, write_booking, write_offer};
use crate::samples;
use crate::view::{Planned, Resolved, View};

/// The sample train's stops, which are an hour apart from 8:00.
const STOPS: [(&str, &str); 4] =
    [("A", "Ashford"), ("B", "Boxley"), ("A", "Ashford"), ("C", "Cobham")];

fn any_ride(view: &View, rng: &mut SmallRng) -> (Planned, Legs) {
    let date = jiff::civil::date(2030, 3, rng.random_range(1..=2));
    let run = view.timetable.runs_on(date).next().unwrap().run;
    let from = rng.random_range(0..3);
    (view.run(run).unwrap(), Legs::between(from, rng.random_range(from + 1..4)).unwrap())
}

/// Lengths on both sides of those at which a length takes another byte.
fn any_text(rng: &mut SmallRng) -> String {
    "é".repeat(*[0, 1, 20, 63, 64, 8_191, 8_192].choose(rng).unwrap())
}

fn any_number(rng: &mut SmallRng) -> u32 {
    rng.random::<u32>().unbounded_shr(rng.random_range(0..40))
}

fn call(on: &Planned, stop: usize) -> Option<api::Call> {
    let local_time = format!("{}T{:02}:00:00+08:00", on.run.date, 8 + stop);
    let seconds = local_time.parse::<jiff::Timestamp>().unwrap().as_second();
    Some(api::Call {
        station_id: STOPS[stop].0.into(),
        station_name: STOPS[stop].1.into(),
        time: Some(prost_types::Timestamp { seconds, nanos: 0 }),
        local_time,
        stop_index: stop as u32,
        expected_time: None,
        expected_local_time: String::new(),
        skipped: false,
    })
}

#[test]
fn an_offer_has_the_bytes_that_prost_gives() {
    let (view, rng) = (samples::view(), &mut SmallRng::seed_from_u64(1));
    for _ in 0..200 {
        let ((on, legs), available) = (any_ride(&view, rng), any_number(rng));
        let (from, to, is_counted) = (legs.range().start, legs.range().end, rng.random_bool(0.8));
        let offset = if STOPS[from].0 == "A" { "+08:00" } else { "" };
        let saver = rng.random_range(0..3) * 100;
        let expected = api::Offer {
            ride: Some(api::Ride {
                train: "T1".into(),
                date: on.run.date.to_string(),
                origin: STOPS[from].0.into(),
                destination: STOPS[to].0.into(),
                departure: format!("{:02}:00{offset}", 8 + from),
                run: Some(run_id(on.run)),
            }),
            train: "T1".into(),
            origin: call(&on, from),
            destination: call(&on, to),
            availability: is_counted.then(|| api::Availability {
                run: Some(run_id(on.run)),
                sale_state: api::SaleState::Open.into(),
                classes: vec![api::ClassAvailability {
                    seat_class: "second".into(),
                    available,
                    by_product: [("saver".into(), saver)].into(),
                }],
            }),
        };
        let left = Availability { sale: SaleState::Open, counts: vec![available, saver].into() };
        let (resolved, mut fields) =
            (Resolved { on, ride: Ride { legs, opens: Time(0) } }, Fields::default());
        write_offer(&mut fields, &view, &resolved, &["saver".into()], is_counted.then_some(&left))
            .unwrap();
        assert_eq!(fields.0, expected.encode_to_vec(), "{expected:?}");
    }
}

fn any_ticket(rng: &mut SmallRng, legs: Legs, number: u32) -> (Ticket, api::Ticket) {
    let [passenger, class, car, seat, product] = [(); 5].map(|()| any_text(rng));
    let (cancelled, is_seated, stops) = (rng.random(), rng.random_bool(0.8), legs.range());
    let place = is_seated.then(|| Place { car: car.as_str().into(), seat: seat.as_str().into() });
    let state = if cancelled { api::TicketState::Cancelled } else { api::TicketState::Active };
    let shown = api::Ticket {
        number,
        passenger_id: passenger.clone(),
        seat_class: class.clone(),
        seatings: vec![api::Seating {
            place: is_seated.then_some(api::Place { car, seat }),
            origin_id: STOPS[stops.start].0.into(),
            destination_id: STOPS[stops.end].0.into(),
            origin_stop_index: stops.start as u32,
            destination_stop_index: stops.end as u32,
        }],
        state: state.into(),
        product: product.clone(),
        replaced_by: String::new(),
        declined: false,
    };
    let seatings = [Seating { place, legs }].into();
    (
        Ticket {
            passenger: passenger.into(),
            class: class.into(),
            seatings,
            cancelled,
            product: product.into(),
            replaced_by: None,
        },
        shown,
    )
}

#[test]
fn a_booking_has_the_bytes_that_prost_gives() {
    let (view, rng) = (samples::view(), &mut SmallRng::seed_from_u64(2));
    for _ in 0..200 {
        let (on, legs) = any_ride(&view, rng);
        let (tickets, shown) =
            (1..rng.random_range(2..5)).map(|number| any_ticket(rng, legs, number)).unzip();
        let [created, updated, expires, confirmed] =
            [(); 4].map(|()| Time((i64::from(any_number(rng)) - 1) * 777));
        let booking = Booking {
            number: BookingNumber(any_number(rng)),
            tag: any_number(rng),
            request_id: any_text(rng).into(),
            details: Details { reference: any_text(rng).into() },
            version: any_number(rng),
            waitlist_position: any_number(rng),
            seller: any_text(rng).into(),
            legs,
            tickets,
            created,
            updated,
            expires: rng.random_bool(0.5).then_some(expires),
            confirmed: rng.random_bool(0.5).then_some(confirmed),
            ..Default::default()
        };
        let (day, number) = (on.run.date.strftime("%Y%m%d"), booking.number.0);
        // Every field is named, so that a new one cannot be forgotten.
        let expected = api::Booking {
            id: format!("t{}-{day}-{number}-{:08x}", on.run.train.0, booking.tag),
            request_id: booking.request_id.to_string(),
            state: api::BookingState::Held.into(),
            version: booking.version.into(),
            run: Some(run_id(on.run)),
            train: "T1".into(),
            origin: call(&on, legs.range().start),
            destination: call(&on, legs.range().end),
            tickets: shown,
            create_time: Some(timestamp(created)),
            expire_time: booking.expires.map(timestamp),
            reference: booking.details.reference.to_string(),
            journey_id: String::new(),
            replaces: String::new(),
            replaced_by: String::new(),
            confirm_time: booking.confirmed.map(timestamp),
            update_time: Some(timestamp(updated)),
            seller: booking.seller.to_string(),
            waitlist_position: booking.waitlist_position,
            wait_id: String::new(),
            misconnected: false,
            replaces_tickets: Vec::new(),
            pending_replacement: String::new(),
        };
        let mut fields = Fields::default();
        write_booking(&mut fields, &view, &on, &booking).unwrap();
        assert_eq!(fields.0, expected.encode_to_vec());
    }
}

#[test]
fn a_local_time_is_spelt_as_jiff_spells_it() {
    let rng = &mut SmallRng::seed_from_u64(3);
    for _ in 0..1_000 {
        let offset = Offset::from_seconds(900 * rng.random_range(-50..=56)).unwrap();
        let instant = jiff::Timestamp::from_second(rng.random_range(0..5_000_000_000)).unwrap();
        let text = local_time_text((offset.to_datetime(instant), offset));
        assert_eq!(str::from_utf8(&text).unwrap(), instant.display_with_offset(offset).to_string());
    }
}
