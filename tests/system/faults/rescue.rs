//! Shards that lose their quorum for good, brought back by the commands of `docs/rescue.md`.

use std::fs;

use railstock_client::Feed;
use railstock_proto::api::WatchBookingsResponse;
use railstock_proto::v1::{
    BookJourneyRequest, BookRequest, Booking, BookingState, ImportTimetableRequest,
};
use serde_json::Value;

use super::*;
use crate::one_train::with_copies_and_halves;

/// Keeps the feed, as `railstock watch --json` would.
struct Reader {
    feed: Feed,
    responses: Vec<WatchBookingsResponse>,
}

impl Reader {
    async fn start(api: &Api) -> Reader {
        let mut feed = Feed::new(&api.client, "");
        Reader { responses: vec![feed.next().await.unwrap()], feed }
    }

    async fn catch_up(&mut self, last: &[&Booking]) {
        let has = |responses: &[WatchBookingsResponse], wanted: &Booking| {
            let mut seen = responses.iter().flat_map(|response| &response.bookings);
            seen.any(|it| it.id == wanted.id && it.version >= wanted.version)
        };
        while !last.iter().all(|booking| has(&self.responses, booking)) {
            self.responses.push(self.feed.next().await.unwrap());
        }
    }

    /// It begins with the half line of a reader that was killed.
    fn save(&self, bed: &Testbed) -> String {
        let json = |it| railstock_router::reflected("WatchBookingsResponse", it).unwrap();
        let lines =
            self.responses.iter().map(|it| serde_json::to_string(&json(it)).unwrap() + "\r\n");
        let file = path(bed, "feed.jsonl");
        fs::write(
            &file,
            format!("\u{feff}{{\"bookings\": [{{\"id{}", String::from_iter(lines.rev())),
        )
        .unwrap();
        file
    }
}

fn path(bed: &Testbed, name: &str) -> String {
    bed.folder().join(name).to_str().unwrap().to_owned()
}

/// Four rides on each of two shards, none of which is before the one ahead of it.
async fn rides_on(bed: &Testbed, shards: [&str; 2]) -> [Vec<Ride>; 2] {
    let (api, inspector) = (bed.apis().remove(0), bed.inspector().await);
    let mut found = [Vec::new(), Vec::new()];
    for ride in (2..200).map(|day| Day::from_today(day).ride("G1", "NOR", "SEA")) {
        let next = usize::from(found[0].len() > found[1].len());
        let run = api.availability(&ride).await.unwrap().run.unwrap();
        if inspector.shard_of(&run) == shards[next] {
            found[next].push(ride);
        }
        if found[1].len() == 4 {
            return found;
        }
    }
    panic!("a shard has hardly any runs")
}

fn lose_disks(bed: &mut Testbed, nodes: &[Id]) {
    bed.kill(nodes);
    nodes.iter().for_each(|node| bed.wipe(*node));
}

fn cluster(bed: &Testbed, words: &[&str]) -> Outcome {
    bed.command(&[&["cluster"], words].concat())
}

async fn assert_kept(api: &Api, bookings: &[&Booking]) {
    for &booking in bookings {
        assert_eq!(&until_decided(async || api.booking(&booking.id).await).await.unwrap(), booking);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn the_first_shard_comes_back_from_a_survivor_with_all_of_its_log() {
    let mut bed = Testbed::selling(&[("a", 3), ("b", 1)]).await;
    let (api, [own, other]) = (bed.apis().remove(0), rides_on(&bed, ["a", "b"]).await);
    let (saved, partial) = (path(&bed, "saved"), path(&bed, "partial"));
    let message =
        cluster(&bed, &["rescue", "a", "--save", &path(&bed, "early"), "--yes"]).failure();
    assert!(message.contains("so it is not lost"), "{message}");

    // Only the survivor and the leader have the sale, and nobody is left to say that it is committed.
    let (leader, survivor) = (bed.leader("a").await, follower(&bed, "a").await);
    let third = bed.replicas("a").into_iter().find(|it| ![leader, survivor].contains(it)).unwrap();
    lose_disks(&mut bed, &[third]);
    let request = sale(&own[0]);
    let last = until_decided(async || api.book(request.clone()).await).await.unwrap();
    bed.kill(&[survivor]);
    lose_disks(&mut bed, &[leader]);
    bed.start_all();

    assert!(bed.command(&["backup", &partial]).failure().contains("shard a is not available"));
    let said = bed.command(&["backup", "--partial", &partial]).success();
    assert!(said.contains(&format!("Shard a is from {} as of", bed.address(survivor))), "{said}");
    assert!(
        said.contains("lacks 0 slots") && said.contains("Shard b is from its leader"),
        "{said}"
    );
    let meanwhile = api.book(sale(&other[0])).await.unwrap();
    let said = cluster(&bed, &["rescue", "a", "--save", &saved]).success();
    assert!(said.contains("1 booking on 1 run") && said.contains("Nothing has changed"), "{said}");

    for _ in 0..2 {
        let said = cluster(&bed, &["rescue", "a", "--backup", &saved, "--yes", "--json"]).json();
        assert_eq!(said["newNodes"].as_array().unwrap().len(), 2, "{said}");
    }
    status_saying(&bed, "shard a is suspended").await;
    assert!(
        assert_refused(api.book(sale(&own[1])).await, "UNAVAILABLE")
            .message()
            .contains("suspended")
    );
    assert_refused(api.booking(&last.id).await, "UNAVAILABLE");
    assert!(
        bed.command(&["backup", &path(&bed, "suspended")])
            .failure()
            .contains("rescue is unfinished")
    );
    cluster(&bed, &["resume", "a"]).success();
    assert_kept(&api, &[&last, &meanwhile]).await;
    assert_eq!(api.book(request).await.unwrap(), last);

    assert_eq!(bed.await_exit(survivor).code(), Some(1));
    assert!(bed.log(survivor).contains("has been rescued on other nodes"));
    status_saying(&bed, "should have 3 voters, and has 2").await;
    bed.wipe(survivor);
    bed.start(survivor);
    // The new catalog takes changes.
    api.import(&railway::Files::new()).await.unwrap();
    bed.drain("b");
    bed.settle().await;
    assert_kept(&api, &[&last, &meanwhile]).await;
    bed.check();

    let mut elsewhere = Testbed::of(&[("a", 1)]);
    elsewhere.found().await;
    assert!(elsewhere.command(&["restore", &partial]).failure().contains("partial backup"));
    let message = cluster(&elsewhere, &["rescue", "a", "--backup", &partial]).failure();
    assert!(message.contains("is a backup of cluster"), "{message}");
    elsewhere.command(&["restore", &partial, "--partial"]).success();
}

#[tokio::test(flavor = "multi_thread")]
async fn a_shard_comes_back_from_a_backup_and_the_feed_with_every_place_as_it_was_sold() {
    let mut bed = Testbed::selling(&[("a", 1), ("b", 1)]).await;
    let (api, [lost, kept]) = (bed.apis().remove(0), rides_on(&bed, ["b", "a"]).await);
    let (mut reader, backup) = (Reader::start(&api).await, path(&bed, "backup"));
    let refunded = api.book(sale(&lost[0])).await.unwrap();
    let paid = api.book(hold(&lost[0])).await.unwrap();
    let exchanged = api.book(sale(&lost[1])).await.unwrap();
    bed.command(&["backup", &backup]).success();

    let refunded = api.cancel(&refunded.id).await.unwrap();
    let paid = api.confirm(&paid.id).await.unwrap();
    let resale = BookRequest { confirm: true, ..party(&lost[0], &[seat(&places(&refunded)[0])]) };
    let resold = api.book(resale.clone()).await.unwrap();
    let change = api.book(change_of(&exchanged, &lost[1])).await.unwrap();
    let from_lost = api.book_journey(journey(&[&lost[2], &kept[2]])).await.unwrap();
    let into_lost = BookJourneyRequest { confirm: true, ..journey(&[&kept[2], &lost[3]]) };
    let into_lost = api.book_journey(into_lost).await.unwrap();
    let parts = from_lost.bookings.iter().chain(&into_lost.bookings);
    let seen = Vec::from_iter([&refunded, &paid, &resold, &change].into_iter().chain(parts));
    reader.catch_up(&seen).await;
    let feed = reader.save(&bed);
    let unseen_held = api.book_journey(journey(&[&lost[2], &kept[3]])).await.unwrap();
    let unseen_sold = BookJourneyRequest { confirm: true, ..journey(&[&kept[0], &lost[3]]) };
    let unseen_sold = api.book_journey(unseen_sold).await.unwrap();

    // The old node keeps its folder, and comes back later.
    let old = bed.replicas("b")[0];
    bed.kill(&[old]);
    let message = cluster(&bed, &["rescue", "b", "--save", &path(&bed, "none")]).failure();
    assert!(message.contains("give --backup"), "{message}");
    let said = bed.command(&["backup", "--partial", &path(&bed, "partial")]).success();
    assert!(said.contains("Shard b is missing"), "{said}");
    let message = cluster(&bed, &["rescue", "b", "--backup", &backup]).failure();
    assert!(message.contains("no empty node"), "{message}");
    let new = bed.place_shard("b", 1)[0];
    bed.set_env(&[new], "RAILSTOCK_CLOCK_OFFSET", "10s");
    bed.start(new);
    let early = ["rescue", "b", "--backup", &backup, "--nodes", bed.address(new), "--yes"];
    let message = cluster(&bed, &early).failure();
    assert!(message.contains(&format!("the clock of {}", bed.address(new))), "{message}");
    bed.kill(&[new]);
    bed.set_env(&[new], "RAILSTOCK_CLOCK_OFFSET", "0s");

    bed.start(new);
    let rescue =
        ["rescue", "b", "--backup", &backup, "--nodes", bed.address(new), "--yes", "--json"];
    assert_eq!(cluster(&bed, &rescue).json()["bookings"], "3");
    assert_eq!(cluster(&bed, &["replay", "b", &feed, "--json"]).json()["replayed"], 7);
    assert_eq!(cluster(&bed, &["replay", "b", &feed, "--json"]).json()["replayed"], Value::Null);

    let resumed = cluster(&bed, &["resume", "b", "--json"]).json();
    let listed =
        resumed["unsettled"].as_array().unwrap().iter().map(|it| it["journeyId"].as_str().unwrap());
    let mut listed = Vec::from_iter(listed);
    listed.sort_by_key(|id| *id != unseen_held.id);
    assert_eq!(listed, [&unseen_held.id, &unseen_sold.id]);
    assert!(cluster(&bed, &["replay", "b", &feed]).failure().contains("not suspended"));
    assert_eq!(
        api.booking(&unseen_held.bookings[1].id).await.unwrap().state(),
        BookingState::Cancelled
    );
    assert_kept(&api, &seen).await;
    assert_kept(&api, &[&unseen_sold.bookings[0]]).await;
    assert_eq!(api.book(resale).await.unwrap(), resold);
    assert_refused(api.book(party(&lost[0], &[seat(&places(&resold)[0])])).await, "PLACE_TAKEN");

    // The transactions that were replayed go on.
    api.confirm(&change.id).await.unwrap();
    assert_eq!(api.booking(&exchanged.id).await.unwrap().replaced_by, change.id);
    let confirmed = api.confirm_journey(&from_lost.id).await.unwrap().bookings;
    assert_eq!(Vec::from_iter(confirmed.iter().map(Booking::state)), [BookingState::Confirmed; 2]);
    api.cancel_journey(&into_lost.id, false).await.unwrap();
    assert_eq!(api.left(&lost[3]).await, 20);

    let cursor = &reader.responses.last().unwrap().cursor;
    let message = bed.command(&["watch", "--cursor", cursor]).failure();
    assert!(message.contains("CURSOR_EXPIRED"), "{message}");
    let data = bed.data(old);
    let join = bed.address(bed.replicas("a")[0]);
    let args = [
        "node",
        "--listen=127.0.0.1:0",
        "--shard=b",
        "--join",
        join,
        "--data",
        data.to_str().unwrap(),
    ];
    assert!(run(&mut railstock(&args)).failure().contains("has been rescued"));
    bed.retire(old);
    bed.check();
}

#[tokio::test(flavor = "multi_thread")]
async fn a_rescued_run_stands_still_and_stays_suspended_if_a_sale_cannot_be_replayed() {
    let mut bed = Testbed::selling(&[("a", 1)]).await;
    let (api, rides, backup) = (bed.apis().remove(0), rides(), path(&bed, "backup"));
    let (full, moved) =
        (Day::from_today(3).ride("G3", "EAS", "SEA"), Day::from_today(4).ride("G5", "NOR", "SEA"));
    let refunded = api.book(sale(&rides[0])).await.unwrap();
    let held = api.book(hold(&full)).await.unwrap();
    let waiting = api.book(waiter(&full)).await.unwrap();
    let retimed = api.book(sale(&moved)).await.unwrap();
    let withdrawn = Day::from_today(4).ride("R2", "RIV", "LAK");
    api.cancel(&api.book(sale(&withdrawn)).await.unwrap().id).await.unwrap();
    bed.command(&["backup", &backup]).success();

    // The reader misses the refund, and so has two tickets for one place.
    api.cancel(&refunded.id).await.unwrap();
    let mut reader = Reader::start(&api).await;
    let resold = api.book(party(&rides[0], &[seat(&places(&refunded)[0])])).await.unwrap();
    let paid = api.confirm(&held.id).await.unwrap();
    let stranded = api.book(sale(&withdrawn)).await.unwrap();
    let car = ["run", "G1", &rides[1].date, "--add-car", "9,type=second-2"];
    bed.command(&car).success();
    let in_new_car = api.book(party(&rides[1], &[seat("9:1A")])).await.unwrap();
    let in_new_car = api.confirm(&in_new_car.id).await.unwrap();
    reader.catch_up(&[&resold, &paid, &stranded, &in_new_car]).await;
    api.cancel(&stranded.id).await.unwrap();
    let files = railway::Files::new().with_shuttles().replace(
        "stop_times.txt",
        "06:00:00,06:00:00",
        "06:10:00,06:10:00",
    );
    api.import(&files.without_trip("trip-r2")).await.unwrap();
    let later = path(&bed, "later");
    bed.command(&["backup", &later]).success();

    // By the new node's clock, the hold in the backup has run out.
    let node = bed.nodes();
    lose_disks(&mut bed, &node);
    bed.set_env(&node, "RAILSTOCK_CLOCK_OFFSET", "11m");
    bed.start_all();
    cluster(&bed, &["rescue", "a", "--backup", &backup, "--yes"]).success();
    let message = cluster(&bed, &["rescue", "a", "--backup", &later, "--yes"]).failure();
    assert!(message.contains("from another backup"), "{message}");
    let outcome = cluster(&bed, &["replay", "a", &reader.save(&bed)]);
    assert!(outcome.stdout.contains(&in_new_car.id) && outcome.stdout.contains(&stranded.id));
    bed.command(&car).success();
    let outcome = cluster(&bed, &["replay", "a", &reader.save(&bed)]);
    assert!(
        outcome.stdout.contains(&resold.id) && outcome.stdout.contains("another ticket"),
        "{}",
        outcome.stdout
    );
    assert!(outcome.failure().trim_end().ends_with("their runs do not sell"));
    cluster(&bed, &["resume", "a"]).success();

    assert_kept(&api, &[&paid, &waiting, &refunded, &in_new_car]).await;
    assert_refused(api.book(sale(&rides[0])).await, "SALE_SUSPENDED");
    let departure = api.booking(&retimed.id).await.unwrap().origin.unwrap().local_time;
    assert!(departure.contains("T06:10"), "{departure}");
    bed.check();
}

#[tokio::test(flavor = "multi_thread")]
async fn an_old_node_that_knows_of_no_other_is_told_to_stop() {
    let mut bed = Testbed::selling(&[("a", 1)]).await;
    let (old, backup) = (bed.nodes()[0], path(&bed, "backup"));
    bed.command(&["backup", &backup]).success();
    bed.kill(&[old]);
    let new = Server::start(&["node", "--shard=a", "--data", &path(&bed, "new")]);
    cluster(&bed, &["rescue", "a", "--backup", &backup, "--nodes", &new.addr, "--yes"]).success();
    bed.start(old);
    assert_eq!(bed.await_exit(old).code(), Some(1));
    assert!(bed.log(old).contains("error: shard a has been rescued"), "{}", bed.log(old));
}

#[tokio::test(flavor = "multi_thread")]
async fn what_was_changed_after_the_backup_hides_nothing_that_the_feed_has() {
    let mut bed = Testbed::selling(&[("a", 1)]).await;
    let (api, day, backup) = (bed.apis().remove(0), Day::from_today(3), path(&bed, "backup"));
    let date = day.to_string();
    api.import(&with_copies_and_halves().replace("transfers.txt", ",4", ",5")).await.unwrap();
    let refunded = api.book(sale(&day.ride("G1", "NOR", "SEA"))).await.unwrap();
    api.book(sale(&day.ride("G5", "NOR", "LAK"))).await.unwrap();
    bed.command(&["backup", &backup]).success();

    let mut reader = Reader::start(&api).await;
    let refunded = api.cancel(&refunded.id).await.unwrap();
    let withdrawn = api.book(sale(&day.ride("R2", "RIV", "LAK"))).await.unwrap();
    api.book(sale(&day.ride("half-1", "EAS", "RIV"))).await.unwrap();
    api.book(sale(&day.ride("half-2", "RIV", "VI2"))).await.unwrap();
    // It merges the halves, and no train calls at LAK any more, which displaces a booking of the backup.
    let files =
        with_copies_and_halves().without_trip("trip-r2").replace("stop_times.txt", "LAK", "VI1");
    let options = ImportTimetableRequest { allow_displacement: true, ..Default::default() };
    api.import_as(&files, options).await.unwrap();
    let to_new_stop = api.book(sale(&day.ride("G5", "NOR", "VI1"))).await.unwrap();
    reader.catch_up(&[&to_new_stop]).await;

    let node = bed.nodes();
    lose_disks(&mut bed, &node);
    bed.start_all();
    cluster(&bed, &["rescue", "a", "--backup", &backup, "--yes"]).success();
    let refusal = assert_refused(api.import(&files).await, "WRONG_STATE");
    assert!(refusal.message().contains("is being rescued"), "{refusal}");
    for change in [&["--delay", "10m"], &["--cancel", "--allow-displacement"]] {
        bed.command(&[&["run", "G1", &date], &change[..]].concat()).success();
    }
    let refusal = bed.command(&["run", "G9", &date, "--remove-car", "1"]).failure();
    assert!(refusal.contains("after the resume"), "{refusal}");
    let listed = cluster(&bed, &["replay", "a", &reader.save(&bed)]).stdout;
    assert!(listed.contains(&withdrawn.id) && !listed.contains(&to_new_stop.id), "{listed}");
    cluster(&bed, &["resume", "a"]).success();

    assert_eq!(api.booking(&refunded.id).await.unwrap().state(), BookingState::Cancelled);
    assert_eq!(places(&api.booking(&to_new_stop.id).await.unwrap()), places(&to_new_stop));
    assert_eq!(api.left(&day.ride("G9", "RIV", "VI2")).await, 1);
    bed.check();
}
