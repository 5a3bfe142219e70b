//! The audit must be able to fail: on a real tour that has been doctored, and on a planted bug.

use railstock_proto::v1::BookingState::{Cancelled, Confirmed, Held, Replaced};
use railstock_proto::v1::{Booking, BookingState};

use super::audit::audit;
use super::diary::{Call, Reply};
use super::*;
use crate::harness::assert_no_breach;
use crate::harness::history::LEGS;
use crate::support::{change_of, journey};

#[track_caller]
fn assert_found(breaches: &[String], breach: &str) {
    assert!(breaches.iter().any(|it| it.contains(breach)), "not {breach:?}: {breaches:#?}");
}

/// A journey is held and confirmed, and its second part is then changed.
async fn sound_tour() -> (Vec<Entry>, Ending) {
    let bed = Testbed::selling(&[("a", 1)]).await;
    let (apis, diary) = (bed.apis(), Diary::new(Instant::now()));
    let runs = [0, 1, 2].map(RunNumber);
    let [out, back, later] = runs.map(|run| run.ride(&(0..LEGS)));
    let ask = async |call| {
        diary.ask(&call, &apis, 0, false).await;
        diary.entries().last().unwrap().bookings().last().unwrap().clone()
    };
    let order = Call::BookJourney(journey(&[&out, &back]));
    let part = ask(order.clone()).await;
    ask(Call::ConfirmJourney(part.journey_id.clone())).await;
    let new = ask(Call::Book(change_of(&part, &later))).await;
    ask(Call::Confirm(new.id)).await;
    ask(order).await;
    let ending =
        Ending::of(&runs, &apis[0], &bed.inspector().await, Instant::now() + PATIENCE).await;
    (diary.into_entries(), ending)
}

fn set(booking: &mut Booking, state: BookingState) {
    booking.set_state(state);
    booking.version += 1;
}

#[tokio::test(flavor = "multi_thread")]
async fn the_audit_finds_each_thing_that_is_doctored_in_a_sound_tour() {
    type Doctor = fn(&mut Vec<Entry>, &mut Ending);
    // The ending's bookings are the two parts, and the change.
    let doctors: [(&str, Doctor); 13] = [
        ("an order has too few bookings", |_, end| drop(end.bookings.remove(0))),
        ("a write is lost", |_, end| drop(end.bookings.remove(2))),
        ("a recount differs", |_, end| end.counts[0].2 -= 1),
        ("a seat is sold twice", |_, end| end.bookings.push(end.bookings[2].clone())),
        ("two tickets, or none", |_, end| set(&mut end.bookings[1], Confirmed)),
        ("two tickets, or none", |_, end| set(&mut end.bookings[0], Replaced)),
        ("nobody asked for", |_, end| set(&mut end.bookings[2], Cancelled)),
        ("a part is not as its journey shows it", |_, end| set(&mut end.bookings[0], Held)),
        ("a part outlives its journey", |_, end| end.journeys[0].set_state(Cancelled)),
        ("a request has two outcomes", |log, _| log[4].reply = Reply::Refused("SOLD_OUT".into())),
        ("a refusal has no cause", |log, _| log[1].reply = Reply::Refused("INTERNAL".into())),
        ("a version went back", |log, _| log[4].reply = log[0].reply.clone()),
        ("a journey is not whole", |log, _| {
            let Reply::Journey(journey) = &mut log[1].reply else { unreachable!() };
            set(&mut journey.bookings[1], Held);
        }),
    ];
    let sound = sound_tour().await;
    assert_no_breach(&audit(&sound.0, &sound.1, Duration::MAX, PartialEq::eq));
    for (breach, doctor) in doctors {
        let (mut entries, mut ending) = sound.clone();
        doctor(&mut entries, &mut ending);
        assert_found(&audit(&entries, &ending, Duration::MAX, PartialEq::eq), breach);
    }
}

#[cfg(debug_assertions)]
#[tokio::test(flavor = "multi_thread")]
async fn shards_that_deliver_no_messages_are_caught() {
    let bed = crate::harness::planted::with_bug("deliver-no-messages", &[("a", 1)]).await;
    let demand = Demand { seed: 0, busy_tours: 8, abandons_orders: false };
    let travel = Travel::start(&bed, demand, Instant::now());
    travel.await_calls(600).await;

    let breaches = travel.stop().await.breaches(&bed, Duration::ZERO).await;
    assert_found(&breaches, "a decision never arrived");
    assert_found(&breaches, "a recount differs");
}
