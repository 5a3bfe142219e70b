//! Clocks that are wrong.

use futures::future::join_all;
use railstock_proto::v1::{BookRequest, Booking, BookingState, UpdateRunRequest};

use super::*;

const OFFSET: &str = "RAILSTOCK_CLOCK_OFFSET";

fn created(booking: &Booking) -> i64 {
    booking.create_time.unwrap().seconds
}

async fn sell_on_every_shard(api: &Api) -> Vec<Booking> {
    let requests: Vec<_> = rides().iter().map(sale).collect();
    let sold = requests.iter().map(|it| until_decided(async || api.book(it.clone()).await));
    join_all(sold).await.into_iter().map(Result::unwrap).collect()
}

/// The tickets stand, and their trains are on sale at about the time at which they were sold.
async fn assert_unharmed(api: &Api, sold: &[Booking]) {
    for (earlier, later) in sold.iter().zip(sell_on_every_shard(api).await) {
        assert_eq!(api.booking(&earlier.id).await.unwrap(), *earlier);
        assert!((0..600).contains(&(created(&later) - created(earlier))));
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_shard_whose_clock_is_a_year_ahead_gets_no_slots_until_that_is_corrected() {
    let mut bed = Testbed::selling(&[("a", 1)]).await;
    let api = bed.apis().remove(0);
    let sold = sell_on_every_shard(&api).await;
    let ahead = bed.place_shard("b", 1);
    bed.set_env(&ahead, OFFSET, "365d");
    bed.start_all();
    let status = status_saying(&bed, "cannot join, as it has a wrong clock").await;
    assert_eq!(status["shards"][0]["slots"], 4096, "{status}");

    restart_with(&mut bed, &ahead, OFFSET, "0s");
    bed.settle().await;
    assert_unharmed(&api, &sold).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_lone_node_comes_back_from_a_leap_and_so_does_a_backup_from_that_time() {
    let mut bed = Testbed::selling(&[("a", 1)]).await;
    let (api, node) = (bed.apis().remove(0), bed.nodes());
    let sold = sell_on_every_shard(&api).await;
    restart_with(&mut bed, &node, OFFSET, "365d");
    status_saying(&bed, "has leapt by over 30 days").await;
    let file = bed.folder().join("backup").to_str().unwrap().to_owned();
    bed.command(&["backup", &file]).success();

    restart_with(&mut bed, &node, OFFSET, "0s");
    status_saying(&bed, "Healthy").await;
    assert_unharmed(&api, &sold).await;
    let restored = Testbed::restored(&[("x", 1)], &file, "0s").await;
    assert_unharmed(&restored.apis()[0], &sold).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn time_stands_still_for_a_clock_that_steps_back_until_an_operator_accepts_it() {
    let mut bed = Testbed::selling(&[("a", 1)]).await;
    let (api, node) = (bed.apis().remove(0), bed.nodes());
    let sold = sell_on_every_shard(&api).await;
    restart_with(&mut bed, &node, OFFSET, "-1h");
    status_saying(&bed, "railstock cluster set-clock a").await;
    assert_unharmed(&api, &sold).await;

    bed.command(&["cluster", "set-clock", "a"]).success();
    status_saying(&bed, "Healthy").await;
    assert!(created(&api.book(sale(&rides()[0])).await.unwrap()) < created(&sold[0]) - 3_000);

    // A new router learns of the setting even from an answer that needs no log entry.
    let routers = bed.routers();
    bed.kill(&routers);
    bed.start_all();
    api.has_timetable().await;
    let dry_run = UpdateRunRequest { validate_only: true, ..update([change::consist("long")]) };
    api.update(&rides()[0], UpdateRunRequest { allow_displacement: true, ..dry_run })
        .await
        .unwrap();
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
