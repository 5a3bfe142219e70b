//! Slow work, which a leader does on a copy of its run.

use std::time::SystemTime;

use railstock_proto::v1::{BookRequest, BookingState};

use super::*;
use crate::harness::Traffic;

#[tokio::test(flavor = "multi_thread")]
async fn a_change_for_a_long_waitlist_is_made_once_though_its_leader_dies_with_the_result() {
    let mut bed = Testbed::selling(&[("a", 3)]).await;
    let armed = arm_leader(&mut bed, "a", "job-decided").await;
    let (api, ride) = (bed.apis().remove(0), rides().remove(0));
    let seats = api.left(&ride).await as usize;
    let wait_until = Some((SystemTime::now() + Duration::from_hours(1)).into());
    for _ in 0..3 {
        let requests = (0..1_000).map(|_| BookRequest { wait_until, ..sale(&ride) });
        let booked = api.batch_book(requests.collect()).await.unwrap();
        assert!(booked.iter().all(Result::is_ok));
    }

    let longer = api.change(&ride, [change::add_car("9", "second-2")]).await.unwrap();
    await_crash(&mut bed, armed);
    assert_eq!(longer.run.unwrap().waitlisted as usize, 3_000 - seats - 2);
    let bookings = api.bookings(&ride).await;
    let sold = bookings.iter().filter(|it| it.state() == BookingState::Confirmed);
    assert_eq!(sold.count(), seats + 2);
    bed.start_all();
    bed.settle().await;
    bed.check();
}

#[tokio::test(flavor = "multi_thread")]
async fn replicas_agree_while_half_of_the_runs_are_changed_only_by_jobs() {
    let mut bed = Testbed::of(&[("a", 3)]);
    bed.set_env(&bed.nodes(), "RAILSTOCK_FAULT", "slow-runs");
    bed.open().await;
    let load = Load::start(&bed, Traffic::LIGHT);
    load.progress().await;
    bed.add_shard("b", 1);
    load.progress().await;
    let leader = bed.leader("a").await;
    bed.kill(&[leader]);
    bed.start_all();
    judge(&bed, load).await;
}
