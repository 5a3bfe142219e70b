//! The feed: every change, through restarts, failovers, moves and drains, or else a clear error.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader};
use std::process::Stdio;
use std::time::Duration;

use railstock_proto::v1::BookingState::*;
use railstock_proto::v1::*;
use tonic::{Code, Status, Streaming};

use crate::support::change::*;
use crate::support::railway::{Day, Files};
use crate::support::*;

pub(crate) struct Watch {
    responses: Streaming<WatchBookingsResponse>,
    cursor: String,
    /// By id and version.
    seen: BTreeMap<(String, u64), Booking>,
}

impl Watch {
    pub(crate) async fn open(api: &Api, cursor: &str) -> Result<Watch, Status> {
        let request = WatchBookingsRequest { cursor: cursor.into() };
        let responses = api.inventory().watch_bookings(request).await?.into_inner();
        let mut watch = Watch { responses, cursor: String::new(), seen: BTreeMap::new() };
        watch.read().await?;
        assert!(watch.seen.is_empty() && !watch.cursor.is_empty());
        Ok(watch)
    }

    async fn read(&mut self) -> Result<(), Status> {
        let response = tokio::time::timeout(PATIENCE, self.responses.message()).await.unwrap()?;
        let WatchBookingsResponse { bookings, cursor } = response.expect("a feed has no end");
        self.seen.extend(bookings.into_iter().map(|it| ((it.id.clone(), it.version), it)));
        self.cursor = cursor;
        Ok(())
    }

    pub(crate) async fn version(&mut self, id: &str, version: u64) -> Booking {
        let deadline = std::time::Instant::now() + PATIENCE;
        loop {
            if let Some(booking) = self.seen.get(&(id.to_owned(), version)) {
                return booking.clone();
            }
            assert!(std::time::Instant::now() < deadline, "{id} v{version} never came");
            self.read().await.unwrap();
        }
    }

    pub(crate) async fn expect(&mut self, bookings: &[Booking]) {
        for booking in bookings {
            assert_eq!(&self.version(&booking.id, booking.version).await, booking);
        }
    }

    async fn failure(&mut self) -> Result<(), Status> {
        let reading = async {
            loop {
                self.read().await?;
            }
        };
        tokio::time::timeout(PATIENCE, reading).await.unwrap()
    }
}

async fn cursor_now(api: &Api) -> String {
    Watch::open(api, "").await.unwrap().cursor
}

async fn book_all(api: &Api, requests: Vec<BookRequest>) -> Vec<Booking> {
    let booked = until_decided(async || {
        let results = api.batch_book(requests.clone()).await?;
        let failed = |it: Failure| Status::new(it.code.into(), it.message);
        results.into_iter().map(|it| it.map_err(failed)).collect()
    });
    booked.await.unwrap()
}

/// A sale on each of enough runs that every shard has some.
async fn sell_widely(api: &Api) -> Vec<Booking> {
    let rides = (2..42).map(|day| Day::from_today(day).ride("G1", "NOR", "SEA"));
    book_all(api, rides.map(|ride| sale(&ride)).collect()).await
}

/// Several segments.
async fn sell_much(api: &Api, day: i32) -> Vec<Booking> {
    let ride = Day::from_today(day).ride("G11", "VI1", "VI2");
    let request = |_| BookRequest { reference: "r".repeat(250), ..sale(&ride) };
    book_all(api, (0..1_000).map(request).collect()).await
}

#[tokio::test]
async fn a_resumed_reader_sees_each_version_that_writes_timers_and_updates_made() {
    let desk = Desk::open();
    let ride = desk.ride("G3", "EAS", "SEA");
    let earlier = desk.book(sale(&desk.ride("G1", "NOR", "SEA"))).await.unwrap();
    let cursor = cursor_now(&desk).await;

    let brief = BookRequest { hold_duration: duration(Duration::from_secs(1)), ..hold(&ride) };
    let booked =
        book_all(&desk, vec![brief, BookRequest { confirm: false, ..waiter(&ride) }]).await;
    let (lapsing, id) = (&booked[0].id, &booked[1].id);
    let mut live = Watch::open(&desk, &cursor).await.unwrap();
    assert_eq!(live.version(lapsing, 2).await.state(), Expired);
    let served = live.version(id, 2).await;
    assert_eq!((booked[1].state(), served.state()), (Waitlisted, Held));

    let confirmed = desk.confirm(id).await.unwrap();
    let trial = update([state(RunState::Cancelled)]);
    let trial = UpdateRunRequest { validate_only: true, allow_displacement: true, ..trial };
    desk.update(&ride, trial).await.unwrap();
    desk.change(&ride, [add_car("9", "second-1"), remove_car("1")]).await.unwrap();
    let reseated = desk.booking(id).await.unwrap();
    assert_eq!((reseated.version, places(&reseated)), (4, vec!["9:1A".into()]));
    let cancelled = desk.cancel(id).await.unwrap();

    let mut resumed = Watch::open(&desk, &cursor).await.unwrap();
    resumed.expect(&[booked.clone(), vec![served, confirmed, reseated, cancelled]].concat()).await;
    assert!(!resumed.seen.contains_key(&(earlier.id, 1)));
}

#[tokio::test]
async fn an_event_keeps_its_stops_through_an_import_and_a_restart() {
    let (mut cluster, api) = Cluster::selling(&["a"]).await;
    let cursor = cursor_now(&api).await;
    let sold = api.book(sale(&Day::from_today(2).ride("G5", "RIV", "SEA"))).await.unwrap();
    let mut files = Files::new();
    for name in ["trips.txt", "stop_times.txt"] {
        let kept = files.0[name].lines().filter(|line| !line.to_lowercase().contains("g5"));
        files.0.insert(name, kept.map(|line| format!("{line}\n")).collect());
    }
    let options = ImportTimetableRequest { allow_displacement: true, ..Default::default() };
    api.import_as(&files, options).await.unwrap();
    let displaced = api.booking(&sold.id).await.unwrap();
    assert_eq!(displaced.state(), Displaced);
    let rest = sell_much(&api, 2).await;

    cluster.nodes[0].server.stop(Signal::KILL);
    cluster.restart(0);
    let api = cluster.add_router();
    api.serving().await;
    let mut watch = Watch::open(&api, &cursor).await.unwrap();
    watch.expect(&[vec![sold, displaced], rest].concat()).await;
}

#[tokio::test]
async fn a_journey_appears_only_if_it_is_made() {
    let desk = Desk::open();
    let mut watch = Watch::open(&desk, "").await.unwrap();
    let (first, second) = (desk.ride("G5", "NOR", "RIV"), desk.day.next().ride("G3", "RIV", "SEA"));
    let journey = async || {
        let part = |ride: &Ride| book_journey_request::Part {
            ride: Some(ride.clone()),
            seat_class: "second".into(),
            ..Default::default()
        };
        let (request_id, parts) = (hold(&first).request_id, vec![part(&first), part(&second)]);
        let request = BookJourneyRequest { request_id, parts, ..Default::default() };
        desk.inventory().book_journey(request).await.map(|it| it.into_inner().journey.unwrap())
    };
    let made = journey().await.unwrap();
    assert_refused(journey().await, "SOLD_OUT");
    let last = desk.book(sale(&first)).await.unwrap();

    watch.expect(&made.bookings).await;
    watch.expect(std::slice::from_ref(&last)).await;
    assert_eq!(watch.seen.values().filter(|it| it.run == last.run).count(), 2);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_stream_outlives_a_leader_and_a_new_replica_has_the_same_positions() {
    let mut bed = Testbed::selling(&[("a", 3)]).await;
    let api = bed.apis().remove(0);
    let mut watch = Watch::open(&api, "").await.unwrap();
    let (cursor, mut sold) = (watch.cursor.clone(), sell_much(&api, 2).await);

    // Each replica in turn is rebuilt from a snapshot, so the last leader is one of those.
    for node in bed.nodes() {
        bed.kill(&[node]);
        bed.wipe(node);
        sold.extend(sell_widely(&api).await);
        bed.start(node);
        bed.recover().await;
    }
    watch.expect(&sold).await;
    Watch::open(&bed.apis()[1], &cursor).await.unwrap().expect(&sold).await;
    bed.check();
}

#[tokio::test(flavor = "multi_thread")]
async fn a_shard_that_is_down_holds_up_no_other_and_is_not_skipped() {
    let mut bed = Testbed::selling(&[("a", 1), ("b", 1)]).await;
    let (routers, apis) = (bed.routers(), bed.apis());
    bed.partition(&routers[..1], &bed.replicas("b"));
    let mut watch = Watch::open(&apis[0], "").await.unwrap();
    let (cursor, sold) = (watch.cursor.clone(), sell_widely(&apis[1]).await);
    watch.read().await.unwrap();
    assert!((1..sold.len()).contains(&watch.seen.len()));

    bed.heal();
    watch.expect(&sold).await;
    Watch::open(&apis[1], &cursor).await.unwrap().expect(&sold).await;

    bed.terminate(routers[0]);
    let status = watch.failure().await.unwrap_err();
    assert!(
        status.code() == Code::Unavailable && status.message().contains("stopping"),
        "{status}"
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_shard_that_comes_and_goes_is_read_to_its_end_or_the_cursor_expires() {
    let mut bed = Testbed::selling(&[("a", 1)]).await;
    let api = bed.apis().remove(0);
    let mut live = Watch::open(&api, "").await.unwrap();
    let (away, mut sold) = (live.cursor.clone(), sell_widely(&api).await);

    bed.add_shard("b", 1);
    bed.settle().await;
    live.expect(&sold).await;
    let mut moved = Watch::open(&api, &live.cursor).await.unwrap();
    let later = sell_widely(&api).await;
    moved.expect(&later).await;
    assert_eq!(moved.seen.len(), later.len(), "a move is no change");

    bed.drain("b");
    sold.extend([later, sell_widely(&api).await].concat());
    bed.settle().await;
    live.expect(&sold).await;
    Watch::open(&api, &away).await.unwrap().expect(&sold).await;

    bed.retire(bed.replicas("b")[0]);
    let finished = live.cursor.clone();
    bed.add_shard("b", 1);
    // The other router has none of those events at hand.
    let mut gap = Watch::open(&bed.apis()[1], &away).await.unwrap();
    let mut resumed = Watch::open(&api, &finished).await.unwrap();
    assert!(assert_refused(gap.failure().await, "CURSOR_EXPIRED").message().contains("drained"));
    bed.settle().await;
    let last = sell_widely(&api).await;
    live.expect(&last).await;
    resumed.expect(&last).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_cursor_expires_only_if_it_would_miss_something() {
    let mut bed = Testbed::of(&[("a", 1)]);
    bed.set_env(&bed.nodes(), "RAILSTOCK_FEED_RETENTION", "1s");
    bed.open().await;
    let api = bed.apis().remove(0);
    let behind = cursor_now(&api).await;
    sell_widely(&api).await;
    let abreast = cursor_now(&api).await;
    let expired = eventually("the events are forgotten", async || {
        Watch::open(&api, &behind).await.unwrap().read().await.err()
    });
    assert_refused(Err::<(), _>(expired.await), "CURSOR_EXPIRED");

    bed.kill(&bed.nodes());
    bed.set_env(&bed.nodes(), "RAILSTOCK_FEED_RETENTION", "1h");
    bed.start_all();
    let sold = sell_widely(&api).await;
    Watch::open(&api, &abreast).await.unwrap().expect(&sold).await;

    let desk = Desk::open();
    assert_refused(Watch::open(&desk, &abreast).await.map(drop), "CURSOR_EXPIRED");
    assert_invalid(Watch::open(&desk, "yesterday").await.map(drop), "cursor");
}

#[tokio::test(flavor = "multi_thread")]
async fn readers_that_never_read_hold_up_no_sale_and_are_limited() {
    let (cluster, api) = Cluster::selling(&["a"]).await;
    let readers = Api::new(&cluster.routers[0].addr);
    let mut stalled = Watch::open(&readers, "").await.unwrap();
    let mut sold = Vec::new();
    // More than the connection's windows take.
    for day in 2..12 {
        sold.extend(sell_much(&api, day).await);
    }
    stalled.expect(&sold).await;

    let mut idle = Vec::new();
    for _ in 1..256 {
        idle.push(Watch::open(&readers, &stalled.cursor).await.unwrap());
    }
    assert_refused(Watch::open(&api, "").await.map(drop), "OVERLOADED");
    sell_widely(&api).await;
    drop(idle);
    eventually("there is room again", async || Watch::open(&api, "").await.ok()).await;
}

#[tokio::test]
async fn the_command_prints_a_line_for_each_change_or_response() {
    let desk = Desk::open();
    let cursor = cursor_now(&desk).await;
    let sold = desk.book(sale(&desk.ride("G3", "EAS", "SEA"))).await.unwrap();
    let line_of = |flags: &[&str]| {
        let mut command = railstock(&["watch", "--addr", desk.addr(), "--cursor", &cursor]);
        let mut child =
            command.args(flags).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        let mut lines = BufReader::new(child.stdout.take().unwrap()).lines().map_while(Result::ok);
        let line = lines.find(|line| line.contains(&sold.id));
        child.kill().and_then(|()| child.wait()).unwrap();
        line.unwrap()
    };
    let line = line_of(&[]);
    assert!(line.starts_with(&format!("{} v1  G3 on ", sold.id)), "{line}");
    assert!(line.ends_with("1:1A  confirmed"), "{line}");
    let json: serde_json::Value = serde_json::from_str(&line_of(&["--json"])).unwrap();
    assert!(json["cursor"].is_string() && json["bookings"].is_array(), "{json}");
    assert!(desk.command("watch --cursor soon").failure().contains("INVALID_FIELD"));
}

#[tokio::test]
async fn the_command_goes_on_at_another_router() {
    let (mut cluster, _first) = Cluster::selling(&["a"]).await;
    let second = cluster.add_router();
    second.serving().await;
    let both = format!("{},{}", cluster.routers[0].addr, cluster.routers[1].addr);
    let cursor = cursor_now(&second).await;
    let mut watch = Server::spawn(&["watch", "--addr", &both, "--cursor", &cursor]);
    for stops_first in [false, true] {
        if stops_first {
            cluster.routers[0].stop(Signal::KILL);
        }
        let sold = sell_widely(&second).await;
        watch.await_stdout(|printed| printed.contains(&sold[0].id).then_some(()));
    }
}
