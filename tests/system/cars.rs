//! Cars come and go while a run sells, and the run itself may be suspended or cancelled.

use railstock_proto::v1::*;

use crate::support::change::*;
use crate::support::*;

fn ids(bookings: &[Booking]) -> Vec<&str> {
    let mut ids: Vec<_> = bookings.iter().map(|booking| booking.id.as_str()).collect();
    ids.sort_unstable();
    ids
}

#[tokio::test]
async fn a_car_added_to_a_full_run_is_on_sale_at_once_and_on_that_day_only() {
    let desk = Desk::open();
    let ride = desk.ride("G5", "NOR", "SEA");
    desk.book(BookRequest { count: 2, ..sale(&ride) }).await.unwrap();

    let changes = [add_car("9", "second-2"), add_car("10", "sleeper-4")];
    let updated = desk.change(&ride, changes).await.unwrap();
    assert_eq!((updated.reseated, updated.displaced), (vec![], vec![]));
    let cars = updated.run.unwrap().cars;
    let cars: Vec<_> = cars.iter().map(|car| (&*car.label, &*car.r#type)).collect();
    assert_eq!(cars, [("1", "second-2"), ("9", "second-2"), ("10", "sleeper-4")]);

    assert_eq!((desk.left(&ride).await, desk.left_in(&ride, "sleeper").await), (2, 4));
    assert_eq!(places(&desk.book(party(&ride, &[seat("9:1B")])).await.unwrap()), ["9:1B"]);
    assert_eq!(audit(&desk, &ride).await.len(), 2);
    assert_eq!(desk.run(&desk.day.next().ride("G5", "NOR", "SEA")).await.cars.len(), 1);
}

#[tokio::test]
async fn a_car_coupled_part_way_is_sold_only_where_it_runs() {
    let desk = Desk::open();
    let whole = desk.ride("G5", "NOR", "SEA");
    let run = desk.change(&whole, [couple("9", "second-20", "河口", "LAK")]).await.unwrap().run;
    let capacity: Vec<_> = run.unwrap().legs.iter().map(|leg| leg.capacity["second"]).collect();
    assert_eq!(capacity, [2, 22, 2]);

    for (origin, destination, left) in [("RIV", "LAK", 22), ("NOR", "LAK", 2), ("RIV", "SEA", 2)] {
        assert_eq!(desk.left(&desk.ride("G5", origin, destination)).await, left);
    }
    assert_refused(desk.book(party(&whole, &[seat("9:1A")])).await, "PLACE_TAKEN");
    desk.book(party(&desk.ride("G5", "RIV", "LAK"), &[seat("9:1A")])).await.unwrap();
}

#[tokio::test]
async fn a_removed_cars_party_is_reseated_together_and_nobody_else_moves() {
    let desk = Desk::open();
    let ride = desk.ride("G1", "NOR", "SEA");
    desk.change(&ride, [add_car("9", "second-2")]).await.unwrap();
    let stays = desk.book(party(&ride, &[seat("2:1B")])).await.unwrap();
    let moves = desk.book(party(&ride, &[seat("9:1A"), seat("9:1B")])).await.unwrap();

    let updated = desk.change(&ride, [remove_car("9")]).await.unwrap();
    let moved = desk.booking(&moves.id).await.unwrap();
    assert_eq!((moved.state(), moved.version), (BookingState::Held, 2));
    let [one, other] = places(&moved).try_into().unwrap();
    assert!(one.starts_with("2:") && one[..3] == other[..3], "{one} and {other}");
    assert_eq!((updated.reseated, updated.displaced), (vec![moved.clone()], vec![]));
    assert_eq!(audit(&desk, &ride).await, [stays, moved]);
    assert_refused(desk.book(party(&ride, &[seat("9:1A")])).await, "UNKNOWN_PLACE");
}

#[tokio::test]
async fn a_smaller_consist_displaces_holds_and_then_the_newest_only_if_allowed() {
    let desk = Desk::open();
    let ride = desk.ride("G1", "NOR", "SEA");
    let mut sold = Vec::new();
    for request in [hold, sale, sale, sale] {
        sold.push(desk.book(request(&ride)).await.unwrap());
    }
    assert_refused(desk.change(&ride, [consist("pair")]).await, "WOULD_DISPLACE");
    assert_eq!(audit(&desk, &ride).await, sold);

    let allowed = UpdateRunRequest { allow_displacement: true, ..update([consist("pair")]) };
    let updated = desk.update(&ride, allowed).await.unwrap();
    assert_eq!(ids(&updated.reseated), ids(&sold[1..3]));
    assert_eq!(ids(&updated.displaced), ids(&[sold[0].clone(), sold[3].clone()]));

    assert_eq!(desk.state_of(&sold[0]).await, BookingState::Displaced);
    assert_refused(desk.confirm(&sold[0].id).await, "WRONG_STATE");
    audit(&desk, &ride).await;
    let first_class = BookRequest { seat_class: "first".into(), ..sale(&ride) };
    assert_refused(desk.book(first_class).await, "UNKNOWN_CLASS");
}

#[tokio::test]
async fn a_suspended_run_sells_nothing_and_keeps_its_bookings() {
    let desk = Desk::open();
    let ride = desk.ride("G5", "NOR", "SEA");
    let held = desk.book(hold(&ride)).await.unwrap();

    desk.change(&ride, [state(RunState::Suspended)]).await.unwrap();
    assert_eq!(desk.run(&ride).await.state(), RunState::Suspended);
    assert_eq!(desk.availability(&ride).await.unwrap().sale_state(), SaleState::Suspended);
    assert_eq!(desk.left(&ride).await, 0);
    assert_refused(desk.book(waiter(&ride)).await, "SALE_SUSPENDED");
    desk.confirm(&held.id).await.unwrap();

    desk.change(&ride, [state(RunState::Running)]).await.unwrap();
    assert_eq!(desk.left(&ride).await, 1);
}

#[tokio::test]
async fn a_cancelled_run_displaces_everybody_and_comes_back_empty() {
    let desk = Desk::open();
    let ride = desk.ride("G3", "EAS", "SEA");
    let sold = desk.book(sale(&ride)).await.unwrap();
    let waiting = desk.book(waiter(&ride)).await.unwrap();
    let cancel = || update([state(RunState::Cancelled)]);
    assert_refused(desk.update(&ride, cancel()).await, "WOULD_DISPLACE");

    let allowed = UpdateRunRequest { allow_displacement: true, ..cancel() };
    let run = desk.update(&ride, allowed).await.unwrap().run.unwrap();
    assert_eq!((run.state(), run.waitlisted), (RunState::Cancelled, 0));
    assert_eq!(desk.availability(&ride).await.unwrap().sale_state(), SaleState::TrainCancelled);
    assert_refused(desk.book(sale(&ride)).await, "TRAIN_CANCELLED");

    desk.change(&ride, [state(RunState::Running)]).await.unwrap();
    assert_eq!(desk.left(&ride).await, 1);
    for booking in [sold, waiting] {
        assert_eq!(desk.state_of(&booking).await, BookingState::Displaced);
    }
}
