//! How a train, a date and two stations come to mean some legs of one run.

use railstock_proto::v1::{BookRequest, Ride};

use crate::support::railway::{Day, LAST_DAY};
use crate::support::*;

fn berth(ride: &Ride) -> BookRequest {
    BookRequest { seat_class: "sleeper".into(), ..hold(ride) }
}

#[tokio::test]
async fn every_name_of_a_ride_reaches_one_stock() {
    let desk = Desk::open();
    let names = [("D7", "NOR", "SEA"), ("D8", "北岭", "南海湾"), ("trip-d7", "NOR", "SEA-1")];
    for (train, origin, destination) in names {
        let booking = desk.book(berth(&desk.ride(train, origin, destination))).await.unwrap();
        assert_eq!(booking.train, "D7/D8");
    }
    assert_eq!(desk.left_in(&desk.ride("D7", "NOR", "SEA"), "sleeper").await, 1);
}

#[tokio::test]
async fn boarding_after_midnight_is_the_run_of_the_day_before() {
    let desk = Desk::open();
    let morrow = desk.day.next();
    let booking = desk.book(berth(&morrow.ride("D7", "RIV", "SEA"))).await.unwrap();

    assert_eq!(booking.run.unwrap().service_date, desk.day.to_string());
    assert_eq!(booking.origin.unwrap().local_time, format!("{morrow}T00:05:00+08:00"));
    assert_eq!(desk.left_in(&desk.ride("D7", "NOR", "SEA"), "sleeper").await, 3);
    assert_eq!(desk.left_in(&morrow.ride("D7", "NOR", "SEA"), "sleeper").await, 4);
}

#[tokio::test]
async fn a_number_that_leaves_twice_a_day_is_two_stocks() {
    let desk = Desk::open();
    let ride = desk.ride("C9", "NOR", "EAS");
    let status = assert_refused(desk.book(hold(&ride)).await, "AMBIGUOUS_RIDE");
    assert!(status.message().contains("07:00") && status.message().contains("17:00"), "{status}");

    let at = |time: &str| Ride { departure: time.into(), ..ride.clone() };
    desk.book(hold(&at("17:00"))).await.unwrap();
    assert_eq!(desk.left(&at("07:00")).await, 2);
    assert_eq!(desk.left(&at("17:00+08:00")).await, 1);
    assert_refused(desk.availability(&at("12:00")).await, "NO_SUCH_RIDE");

    let offers = desk.search("NOR", "EAS", desk.day).await.unwrap();
    assert_eq!(desk.left(offers[0].ride.as_ref().unwrap()).await, 2);
    assert_eq!(desk.left(offers[1].ride.as_ref().unwrap()).await, 1);
}

#[tokio::test]
async fn a_ring_line_is_sold_by_the_leg_and_all_the_way_round() {
    let desk = Desk::open();
    let round = desk.ride("R2", "RIV", "RIV");
    let last_leg = desk.book(hold(&desk.ride("R2", "VI1", "RIV"))).await.unwrap();
    assert_eq!(last_leg.destination.unwrap().stop_index, 3);
    assert_eq!(desk.left(&desk.ride("R2", "RIV", "VI1")).await, 1);
    assert_eq!(desk.left(&round).await, 0);

    desk.cancel(&last_leg.id).await.unwrap();
    let booking = desk.book(hold(&round)).await.unwrap();
    let stops = (booking.origin.unwrap().stop_index, booking.destination.unwrap().stop_index);
    assert_eq!(stops, (0, 3));
}

#[tokio::test]
async fn a_ride_that_does_not_exist_is_refused_with_the_cause() {
    let desk = Desk::open();
    let cases = [
        (desk.ride("G404", "NOR", "SEA"), "UNKNOWN_TRAIN", "G404"),
        (desk.ride("G1", "NOR", "Lakesid"), "UNKNOWN_STATION", "Lakeside"),
        (desk.ride("G1", "SEA", "NOR"), "NO_SUCH_RIDE", "G1"),
        (desk.ride("G1", "EAS", "SEA"), "NO_SUCH_RIDE", "G1"),
        (desk.day.next().ride("D7", "LAK", "SEA"), "NO_SUCH_RIDE", "D7"),
        (Day::from_today(LAST_DAY + 1).ride("G1", "NOR", "SEA"), "NO_SUCH_RIDE", "G1"),
    ];
    for (ride, reason, mention) in cases {
        let status = assert_refused(desk.book(hold(&ride)).await, reason);
        assert!(status.message().contains(mention), "{status}");
        assert_refused(desk.availability(&ride).await, reason);
        assert_refused(desk.seat_map(&ride).await, reason);
    }

    assert_refused(desk.search("Atlantis", "SEA", desk.day).await, "UNKNOWN_STATION");
    let status = assert_refused(desk.search("新村", "RIV", desk.day).await, "AMBIGUOUS_STATION");
    assert!(status.message().contains("VI1") && status.message().contains("VI2"), "{status}");
}
