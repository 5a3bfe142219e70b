//! Searches, counts and seat maps: exact unless the caller allows otherwise.

use railstock_proto::v1::batch_get_availability_response::result::Outcome;
use railstock_proto::v1::*;

use crate::support::railway::{Day, LAST_DAY};
use crate::support::*;

fn counts(availability: &Availability) -> Vec<(&str, u32)> {
    let classes = availability.classes.iter();
    let mut counts: Vec<_> = classes.map(|it| (it.seat_class.as_str(), it.available)).collect();
    counts.sort();
    counts
}

#[tokio::test]
async fn a_search_of_a_city_lists_bookable_offers_by_departure() {
    let desk = Desk::open();
    let offers = desk.search("北城市", "南海湾", desk.day).await.unwrap();
    let trains: Vec<_> = offers.iter().map(|offer| offer.train.as_str()).collect();
    assert_eq!(trains, ["G5", "G1", "G3", "D7/D8"]);

    let g1 = &offers[1];
    let (origin, destination) = (g1.origin.as_ref().unwrap(), g1.destination.as_ref().unwrap());
    assert_eq!((&*origin.station_id, &*origin.station_name, origin.stop_index), ("NOR", "北岭", 0));
    assert_eq!((&*destination.station_id, destination.stop_index), ("SEA", 3));
    assert_eq!(origin.local_time, format!("{}T08:00:00+08:00", desk.day));
    assert_eq!(origin.time, Some(format!("{}T00:00:00Z", desk.day).parse().unwrap()));
    let expected = [("first", 8), ("second", 20), ("standing", 2)];
    assert_eq!(counts(g1.availability.as_ref().unwrap()), expected);

    let booking = desk.book(hold(g1.ride.as_ref().unwrap())).await.unwrap();
    assert_eq!((&booking.origin, &booking.destination), (&g1.origin, &g1.destination));
    let offers = desk.search("NOR", "SEA", desk.day).await.unwrap();
    assert_eq!(offers.len(), 3, "a station is not its city");
    assert_eq!(counts(offers[1].availability.as_ref().unwrap())[1], ("second", 19));

    assert_eq!(desk.search("SEA", "NOR", desk.day).await.unwrap(), []);
}

#[tokio::test]
async fn a_seat_is_sold_again_on_the_legs_that_a_ticket_leaves() {
    let desk = Desk::open();
    desk.book(sale(&desk.ride("G3", "RIV", "LAK"))).await.unwrap();

    let expected = [
        ("EAS", "RIV", 1),
        ("EAS", "LAK", 0),
        ("EAS", "SEA", 0),
        ("RIV", "SEA", 0),
        ("LAK", "SEA", 1),
    ];
    for (origin, destination, left) in expected {
        let ride = desk.ride("G3", origin, destination);
        assert_eq!(desk.left(&ride).await, left, "{origin} to {destination}");
    }
    desk.book(sale(&desk.ride("G3", "EAS", "RIV"))).await.unwrap();
    desk.book(sale(&desk.ride("G3", "LAK", "SEA"))).await.unwrap();
    assert_eq!(audit(&desk, &desk.ride("G3", "EAS", "SEA")).await.len(), 3);
}

#[tokio::test]
async fn room_on_every_leg_is_not_a_seat_all_the_way() {
    let desk = Desk::open();
    desk.book(party(&desk.ride("G5", "NOR", "RIV"), &[seat("1:1A")])).await.unwrap();
    desk.book(party(&desk.ride("G5", "RIV", "LAK"), &[seat("1:1B")])).await.unwrap();

    let through = desk.ride("G5", "NOR", "LAK");
    assert_eq!(desk.left(&through).await, 0);
    assert_refused(desk.book(hold(&through)).await, "NO_THROUGH_SEAT");
}

#[tokio::test]
async fn the_count_is_how_many_bookings_succeed() {
    let desk = Desk::open();
    for (origin, label) in [("NOR", "2:1A"), ("RIV", "2:2B"), ("LAK", "2:3C")] {
        desk.book(party(&desk.ride("G1", origin, "SEA"), &[seat(label)])).await.unwrap();
    }
    let ride = desk.ride("G1", "NOR", "LAK");
    assert_eq!(desk.left(&ride).await, 18);
    for _ in 0..18 {
        desk.book(hold(&ride)).await.unwrap();
    }
    assert_refused(desk.book(hold(&ride)).await, "SOLD_OUT");
    assert_eq!(desk.left_in(&ride, "standing").await, 2, "nobody stands unasked");
}

#[tokio::test]
async fn a_seat_map_shows_what_is_free_for_the_ride() {
    let desk = Desk::open();
    desk.book(party(&desk.ride("G1", "NOR", "RIV"), &[seat("2:1C")])).await.unwrap();

    let seats = desk.seat_map(&desk.ride("G1", "NOR", "SEA")).await.unwrap();
    let labels: Vec<_> = seats.iter().map(|seat| place(&seat.place)).collect();
    assert_eq!(labels.len(), 28);
    assert_eq!(labels[6..11], ["1:2D", "1:2F", "2:1A", "2:1B", "2:1C"]);
    assert_eq!((&*seats[7].seat_class, &*seats[8].seat_class), ("first", "second"));
    assert!(seats[8].features.contains(&"window".into()));
    assert!(seats[10].features.contains(&"aisle".into()));
    let taken: Vec<_> = seats.iter().filter(|it| !it.free).map(|it| place(&it.place)).collect();
    assert_eq!(taken, ["2:1C"]);

    let later = desk.seat_map(&desk.ride("G1", "RIV", "SEA")).await.unwrap();
    assert!(later.iter().all(|seat| seat.free));
}

#[tokio::test]
async fn a_batch_of_counts_answers_each_ride_in_order() {
    let desk = Desk::open();
    desk.book(hold(&desk.ride("G5", "NOR", "RIV"))).await.unwrap();
    let rides = vec![
        desk.ride("G5", "NOR", "SEA"),
        desk.ride("G404", "NOR", "SEA"),
        desk.ride("D8", "NOR", "SEA"),
        desk.ride("G5", "RIV", "SEA"),
    ];
    let request = BatchGetAvailabilityRequest { rides, max_staleness: None };
    let results =
        desk.inventory().batch_get_availability(request).await.unwrap().into_inner().results;
    let outcomes: Vec<_> = results
        .iter()
        .map(|result| match result.outcome.as_ref().unwrap() {
            Outcome::Availability(availability) => Ok(counts(availability)),
            Outcome::Failure(failure) => Err(failure.clone()),
        })
        .collect();

    assert_eq!(outcomes.len(), 4);
    assert_eq!(outcomes[0], Ok(vec![("second", 1)]));
    assert_failure(&outcomes[1], "UNKNOWN_TRAIN");
    assert_eq!(outcomes[2], Ok(vec![("sleeper", 4)]));
    assert_eq!(outcomes[3], Ok(vec![("second", 2)]));
}

#[tokio::test]
async fn nothing_is_counted_or_sold_outside_the_sale_window() {
    let desk = Desk::open();
    let outside = [
        (-1, SaleState::Closed, "SALE_CLOSED"),
        (LAST_DAY, SaleState::NotYetOpen, "SALE_NOT_OPEN"),
    ];
    for (days, state, reason) in outside {
        let ride = Day::from_today(days).ride("G5", "NOR", "SEA");
        let availability = desk.availability(&ride).await.unwrap();
        assert_eq!(
            (availability.sale_state(), counts(&availability)),
            (state, vec![("second", 0)])
        );
        assert_refused(desk.book(hold(&ride)).await, reason);
    }
    let availability = desk.availability(&desk.ride("G5", "NOR", "SEA")).await.unwrap();
    assert_eq!(availability.sale_state(), SaleState::Open);
}
