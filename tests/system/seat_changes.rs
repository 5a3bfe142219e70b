//! A ride that no one seat covers.

use railstock_proto::v1::BookRequest;

use crate::support::*;

/// Leaves 1B free on G5's first and last legs, and 1A on the middle one.
async fn chequer(desk: &Desk) {
    for (from, to, label) in
        [("NOR", "RIV", "1:1A"), ("RIV", "LAK", "1:1B"), ("LAK", "SEA", "1:1A")]
    {
        desk.book(party(&desk.ride("G5", from, to), &[seat(label)])).await.unwrap();
    }
}

#[tokio::test]
async fn a_ride_is_sold_with_no_more_changes_than_allowed_and_refunded_whole() {
    let desk = Desk::open();
    chequer(&desk).await;
    let ride = desk.ride("G5", "NOR", "SEA");
    let with = |max_seat_changes| BookRequest { max_seat_changes, ..sale(&ride) };
    assert_refused(desk.book(with(1)).await, "NO_THROUGH_SEAT");

    let booking = desk.book(with(2)).await.unwrap();
    let seatings = booking.tickets[0].seatings.iter();
    let seatings: Vec<_> = seatings
        .map(|it| format!("{} {} {}", place(&it.place), it.origin_id, it.destination_id))
        .collect();
    assert_eq!(seatings, ["1:1B NOR RIV", "1:1A RIV LAK", "1:1B LAK SEA"]);
    assert_refused(desk.book(with(2)).await, "SOLD_OUT");
    audit(&desk, &ride).await;

    desk.cancel(&booking.id).await.unwrap();
    assert_eq!(places(&desk.book(with(u32::MAX)).await.unwrap()), places(&booking));
}

#[tokio::test]
async fn nobody_changes_seat_who_need_not() {
    let desk = Desk::open();
    chequer(&desk).await;
    let ride = desk.ride("G5", "NOR", "SEA");
    desk.change(&ride, [change::add_car("9", "second-1")]).await.unwrap();
    let booking = desk.book(BookRequest { max_seat_changes: 2, ..sale(&ride) }).await.unwrap();
    assert_eq!(places(&booking), ["9:1A"]);
}

#[tokio::test]
async fn book_shows_where_to_change_seat() {
    let desk = Desk::open();
    chequer(&desk).await;
    let output = desk.command("book G5 NOR LAK DAY --max-seat-changes 1").success();
    let tickets = "\
1       -          second  1    1B    NOR to RIV
1       -          second  1    1A    RIV to LAK
";
    assert!(output.ends_with(tickets), "{output}");
}
