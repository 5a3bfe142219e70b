//! Quotas, reservations and blocks, and their release.

use std::time::Duration;

use railstock_proto::v1::*;

use crate::support::change::*;
use crate::support::*;

/// Second-class seats left on G1, for each ride written as "NOR RIV".
async fn left<const N: usize>(desk: &Desk, rides: [&str; N]) -> [u32; N] {
    let mut counts = [0; N];
    for (count, ride) in counts.iter_mut().zip(rides) {
        let (origin, destination) = ride.split_once(' ').unwrap();
        *count = desk.left(&desk.ride("G1", origin, destination)).await;
    }
    counts
}

#[tokio::test]
async fn a_quota_counts_earlier_tickets_and_gets_back_refunds_and_expiries() {
    let desk = Desk::open();
    let ride = desk.ride("G1", "NOR", "RIV");
    let earlier = desk.book(sale(&ride)).await.unwrap();
    desk.change(&ride, [quota("short", rides(&["NOR"], &["RIV"]), "second", 2)]).await.unwrap();
    assert_eq!(left(&desk, ["NOR RIV", "NOR LAK"]).await, [1, 19]);
    assert_eq!(desk.left_in(&ride, "first").await, 8);
    assert_refused(desk.book(BookRequest { count: 2, ..sale(&ride) }).await, "QUOTA_REACHED");

    let brief = BookRequest { hold_duration: duration(Duration::from_millis(100)), ..hold(&ride) };
    desk.book(brief).await.unwrap();
    eventually("the hold expires", async || (desk.quota_used(&ride).await == [1]).then_some(()))
        .await;
    desk.cancel(&earlier.id).await.unwrap();
    assert_eq!((desk.quota_used(&ride).await, desk.left(&ride).await), (vec![0], 2));
}

#[tokio::test]
async fn a_quota_over_a_city_is_shared_by_its_rides_and_classes_until_replaced_or_deleted() {
    let desk = Desk::open();
    let ride = desk.ride("G1", "NOR", "LAK");
    let near = |max| quota("near", rides(&["北城市"], &["RIV", "Lakeside"]), "", max);
    desk.change(&ride, [near(3)]).await.unwrap();
    desk.book(BookRequest { seat_class: "first".into(), count: 2, ..sale(&ride) }).await.unwrap();
    assert_eq!(left(&desk, ["NOR RIV", "NOR LAK", "NOR SEA", "RIV LAK"]).await, [1, 1, 20, 20]);

    desk.change(&ride, [near(1)]).await.unwrap();
    assert_eq!((desk.quota_used(&ride).await, desk.left(&ride).await), (vec![2], 0));
    desk.change(&ride, [delete_rule("near")]).await.unwrap();
    assert_eq!((desk.run(&ride).await.rules, desk.left(&ride).await), (vec![], 20));
}

#[tokio::test]
async fn reserved_places_go_first_and_only_to_the_rides_that_match() {
    let desk = Desk::open();
    let (long, short) = (desk.ride("G1", "NOR", "SEA"), desk.ride("G1", "NOR", "RIV"));
    let far = Rides { and_beyond: true, ..rides(&["NOR"], &["LAK"]) };
    desk.change(&long, [reserve("far", &["2:4D", "2:4F"], far)]).await.unwrap();
    assert_eq!(left(&desk, ["NOR RIV", "NOR LAK", "NOR SEA", "RIV SEA"]).await, [18, 20, 20, 18]);

    let seats = desk.seat_map(&short).await.unwrap();
    let withheld: Vec<_> = seats.iter().filter(|it| !it.free).map(|it| place(&it.place)).collect();
    assert_eq!(withheld, ["2:4D", "2:4F"]);
    assert_refused(desk.book(party(&short, &[seat("2:4D")])).await, "PLACE_TAKEN");
    let pair = desk.book(BookRequest { count: 2, ..sale(&long) }).await.unwrap();
    assert_eq!(places(&pair), withheld);
}

#[tokio::test]
async fn a_block_stops_sales_on_its_stretch_and_moves_nobody() {
    let desk = Desk::open();
    let ride = desk.ride("G1", "NOR", "SEA");
    let sold = desk.book(sale(&ride)).await.unwrap();
    desk.change(&ride, [block("cleaning", &["2"], "RIV", "LAK")]).await.unwrap();
    assert_eq!(left(&desk, ["NOR RIV", "RIV LAK", "NOR SEA", "LAK SEA"]).await, [19, 0, 0, 19]);
    assert_refused(desk.book(sale(&ride)).await, "SOLD_OUT");
    assert_eq!(desk.bookings(&ride).await, [sold]);
}

#[tokio::test]
async fn a_rule_lapses_ride_by_ride_and_a_waiter_gets_what_it_frees() {
    let desk = Desk::open();
    let (first, later) = (desk.ride("G3", "EAS", "RIV"), desk.ride("G3", "RIV", "SEA"));
    let crew = || block("crew", &["1"], "", "");
    let run = desk.change(&first, [crew()]).await.unwrap().run.unwrap();
    let waiting = desk.book(waiter(&first)).await.unwrap();
    assert_eq!(waiting.state(), BookingState::Waitlisted);

    let departure = run.legs[0].origin.as_ref().unwrap().time.unwrap().seconds;
    let soon = jiff::Timestamp::now().as_second() + 2;
    desk.change(&first, [released(crew(), departure - soon)]).await.unwrap();
    let served = eventually("the block lapses", async || {
        desk.booking(&waiting.id).await.unwrap().confirm_time
    })
    .await;
    assert!(served.seconds >= soon, "{served}");
    assert_eq!(desk.left(&later).await, 0, "that ride leaves an hour later");
}
