//! Clocks that are wrong.

use futures::future::join_all;
use railstock_proto::v1::{BookRequest, Booking, BookingState};

use super::*;

fn created(booking: &Booking) -> i64 {
    booking.create_time.unwrap().seconds
}

#[tokio::test(flavor = "multi_thread")]
async fn a_node_whose_clock_is_far_ahead_expires_nothing() {
    let mut bed = Testbed::selling(&[("a", 3)]).await;
    let (api, ride) = (bed.apis().remove(0), &rides()[0]);
    let held = api.book(hold(ride)).await.unwrap();
    let astray = follower(&bed, "a").await;
    restart_with(&mut bed, &[astray], "RAILSTOCK_CLOCK_OFFSET", "2h");

    while !bed.log(astray).contains("unfit to lead") {
        bed.recover().await;
        let leader = bed.leader("a").await;
        if leader != astray {
            bed.kill(&[leader]);
            bed.start(leader);
        }
        let request = hold(ride);
        let booking = until_decided(async || api.book(request.clone()).await).await.unwrap();
        assert!(created(&booking) < created(&held) + 600);
        api.cancel(&booking.id).await.unwrap();
    }
    assert_eq!(api.confirm(&held.id).await.unwrap().state(), BookingState::Confirmed);
}

#[tokio::test(flavor = "multi_thread")]
async fn time_stands_still_for_a_clock_that_steps_back_and_for_holds_that_move_to_one() {
    let mut bed = Testbed::selling(&[("a", 1)]).await;
    let api = bed.apis().remove(0);
    let book_all = async || {
        let requests: Vec<_> = rides().iter().map(hold).collect();
        let booked = requests.iter().map(|r| until_decided(async || api.book(r.clone()).await));
        join_all(booked).await.into_iter().map(Result::unwrap).collect::<Vec<_>>()
    };
    let held = book_all().await;

    let first = bed.nodes();
    restart_with(&mut bed, &first, "RAILSTOCK_CLOCK_OFFSET", "-1h");
    let behind = bed.place_shard("b", 1);
    bed.set_env(&behind, "RAILSTOCK_CLOCK_OFFSET", "-2h");
    bed.start_all();
    bed.settle().await;
    for (earlier, later) in held.iter().zip(book_all().await) {
        assert!(created(&later) >= created(earlier));
        assert_eq!(api.confirm(&earlier.id).await.unwrap().state(), BookingState::Confirmed);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_confirm_that_races_expiry_wins_or_loses_whole() {
    let desk = Desk::open();
    let ride = desk.ride("G11", "VI1", "VI2");
    let races = (1..=100).map(async |millis| {
        let hold_duration = duration(Duration::from_millis(millis));
        let held = desk.book(BookRequest { hold_duration, ..hold(&ride) }).await.unwrap();
        tokio::time::sleep(Duration::from_millis(30)).await;
        let outcome = desk.confirm(&held.id).await;
        let after = desk.booking(&held.id).await.unwrap();
        match outcome {
            Ok(confirmed) => {
                let time = |t: Option<prost_types::Timestamp>| t.map(|t| (t.seconds, t.nanos));
                assert!(time(confirmed.confirm_time) < time(held.expire_time));
                assert_eq!(after, confirmed);
            }
            late => {
                assert_refused(late, "HOLD_EXPIRED");
                assert_eq!(after.state(), BookingState::Expired);
            }
        }
    });
    join_all(races).await;
    assert_eq!(audit(&desk, &ride).await.len(), 100);
}
