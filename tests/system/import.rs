//! An import is all or nothing, and costs a passenger a ticket only if it is allowed to.

mod fleet_file;
mod kept_edits;

use std::cell::Cell;

use futures::future::{join, join_all};
use railstock_proto::internal::command;
use railstock_proto::v1::timetable_changes::Kind;
use railstock_proto::v1::*;
use railstock_shard::ShardId;
use railstock_shard::convert::{decode_timetable, encode_timetable};
use railstock_timetable::Feed;

use crate::support::railway::{Day, FLEET, Files};
use crate::support::*;

fn renumbered(files: Files) -> Files {
    files.replace("trips.txt", "trip-", "new-").replace("stop_times.txt", "trip-", "new-")
}

fn with_g5_retimed(files: Files) -> Files {
    files.replace("stop_times.txt", "g5,06:00:00,06:00:00", "g5,06:10:00,06:10:00")
}

fn with_g1_retimed(files: Files) -> Files {
    files.replace("stop_times.txt", "g1,08:00:00,08:00:00", "g1,08:10:00,08:10:00")
}

fn with_g1_calling_at_eas(files: Files) -> Files {
    let riv = "trip-g1,09:00:00";
    files.replace("stop_times.txt", riv, &format!("trip-g1,08:30:00,08:31:00,EAS,15,0\n{riv}"))
}

fn with_g1_passing_riv(files: Files) -> Files {
    files.replace("stop_times.txt", "trip-g1,09:00:00,09:02:00,RIV,20,0\n", "")
}

/// Another train, in all but its stations.
fn with_g2_for_g1(files: Files) -> Files {
    let files = with_g1_retimed(files).replace("trips.txt", "trip-g1,G1\n", "trip-g2,G2\n");
    files.replace("stop_times.txt", "trip-g1,", "trip-g2,")
}

fn with_entries(mut files: Files, entries: &str) -> Files {
    files.append(FLEET, entries);
    files
}

fn displacing() -> ImportTimetableRequest {
    ImportTimetableRequest { allow_displacement: true, ..Default::default() }
}

fn dry_run() -> ImportTimetableRequest {
    ImportTimetableRequest { dry_run: true, ..Default::default() }
}

async fn departure(api: &Api, booking: &Booking) -> String {
    api.booking(&booking.id).await.unwrap().origin.unwrap().local_time
}

#[tokio::test]
async fn an_import_that_would_displace_a_booking_changes_nothing_unless_allowed() {
    let server = Server::dev(&Files::new());
    let api = Api::new(&server.addr);
    let day = Day::from_today(2);
    let (whole, short) = (day.ride("G1", "NOR", "SEA"), day.ride("G1", "NOR", "RIV"));
    let bookings = [api.book(sale(&whole)).await.unwrap(), api.book(sale(&short)).await.unwrap()];
    let before = (api.summary().await.unwrap(), api.search("NOR", "SEA", day).await.unwrap());

    let harmful = [
        with_g1_passing_riv(Files::new()),
        with_g2_for_g1(Files::new()),
        Files::new().replace(FLEET, r#"["first-8", "second-20"]"#, r#"["first-8"]"#),
    ];
    for files in harmful {
        let status = assert_refused(api.import(&with_g5_retimed(files)).await, "WOULD_DISPLACE");
        assert!(status.message().contains(&format!("G1 on {day}")), "{status}");
        let after = (api.summary().await.unwrap(), api.search("NOR", "SEA", day).await.unwrap());
        assert_eq!(after, before);
    }
    assert_eq!(audit(&api, &whole).await, bookings);

    let done = api.import_as(&with_g1_passing_riv(Files::new()), displacing()).await.unwrap();
    assert_eq!(done.changes.unwrap().bookings_displaced, 1);
    let [kept, lost] = &audit(&api, &whole).await[..] else { panic!("there were two bookings") };
    assert_eq!((kept.state(), places(kept)), (BookingState::Confirmed, places(&bookings[0])));
    assert_eq!(lost.state(), BookingState::Displaced);
    assert_eq!(lost.destination.as_ref().unwrap().station_id, "RIV");
    assert_refused(api.book(sale(&short)).await, "NO_SUCH_RIDE");
}

#[tokio::test]
async fn a_dry_run_lists_what_the_import_then_does() {
    let server = Server::dev(&Files::new());
    let api = Api::new(&server.addr);
    let day = Day::from_today(2);
    let (g1, g5) = (day.ride("G1", "NOR", "SEA"), day.ride("G5", "NOR", "SEA"));
    let displaced = api.book(sale(&g1)).await.unwrap();
    let reseated = api.book(party(&g5, &[seat("1:1B")])).await.unwrap();
    let before = api.summary().await.unwrap();
    let files = with_g2_for_g1(with_g5_retimed(Files::new())).replace(
        FLEET,
        "[[assign]]\ntrains = [\"G3\", ",
        "[[assign]]\ntrains = [\"G5\", \"G3\", ",
    );

    let preview = api.import_as(&files, dry_run()).await.unwrap();
    let changes = preview.changes.unwrap();
    let trains: Vec<_> =
        changes.trains.iter().map(|it| (it.train.as_str(), it.kinds().collect())).collect();
    let expected = [
        ("G1", vec![Kind::Removed]),
        ("G5", vec![Kind::Cars, Kind::Retimed]),
        ("G2", vec![Kind::Added]),
    ];
    assert_eq!(trains, expected);
    let runs = [changes.runs_removed, changes.runs_altered, changes.runs_added];
    assert_eq!(runs, [before.runs / 8; 3]);
    let open: Vec<_> = (changes.open_runs.iter())
        .map(|it| (it.train.as_str(), it.withdrawn, it.reseated, it.displaced))
        .collect();
    assert_eq!(open, [("G1", true, 0, 1), ("G5", false, 1, 0)]);
    assert!(preview.warnings.iter().any(|it| it.contains("would be refused")));

    let saved = files.save();
    let command = ["import", &saved.gtfs, "--fleet", &saved.fleet, "--addr", &server.addr];
    let shown = run(railstock(&command).arg("--dry-run")).success();
    for part in ["other cars, retimed", "1 booking reseated, 1 displaced", "nothing was changed"] {
        assert!(shown.contains(part), "{shown}");
    }
    assert_eq!(api.summary().await.unwrap(), before);
    assert_eq!(api.booking(&displaced.id).await.unwrap(), displaced);
    assert_eq!(api.booking(&reseated.id).await.unwrap(), reseated);

    let done = api.import_as(&files, displacing()).await.unwrap();
    assert_eq!((done.changes, done.timetable), (Some(changes), preview.timetable));
    assert_eq!(api.state_of(&displaced).await, BookingState::Displaced);
    assert_eq!(places(&api.booking(&reseated.id).await.unwrap()), ["1:1A"]);
}

#[tokio::test]
async fn a_withdrawn_run_comes_back_as_the_same_run() {
    let server = Server::dev(&Files::new());
    let api = Api::new(&server.addr);
    let ride = Day::from_today(2).ride("G1", "NOR", "SEA");
    let request = sale(&ride);
    let first = api.book(request.clone()).await.unwrap();

    let saved = with_g2_for_g1(Files::new()).save();
    let command = ["import", &saved.gtfs, "--fleet", &saved.fleet, "--addr", &server.addr];
    run(railstock(&command).arg("--allow-displacement")).success();
    assert_refused(api.book(sale(&ride)).await, "UNKNOWN_TRAIN");
    assert_eq!(api.state_of(&first).await, BookingState::Displaced);

    api.import(&Files::new()).await.unwrap();
    assert_eq!(api.left(&ride).await, 20);
    assert_eq!(api.book(sale(&ride)).await.unwrap().run, first.run);
    let retried = api.book(request).await.unwrap();
    assert_eq!((&retried.id, retried.state()), (&first.id, BookingState::Displaced));
}

#[tokio::test]
async fn cars_and_rules_that_operators_set_outlast_an_import() {
    let fleet_rules = |max: u32| {
        let rule =
            |name| format!("[[rule]]\nname = '{name}'\ntrains = ['G1']\nquota.max = {max}\n");
        ["followed", "replaced", "deleted"].map(rule).concat()
    };
    let server = Server::dev(&with_entries(Files::new(), &fleet_rules(30)));
    let api = Api::new(&server.addr);
    let day = Day::from_today(2);
    let ride = day.ride("G1", "NOR", "SEA");
    let changes = [
        change::add_car("9", "second-2"),
        change::quota("replaced", Rides::default(), "", 25),
        change::delete_rule("deleted"),
    ];
    api.change(&ride, changes).await.unwrap();
    let booking = api.book(party(&ride, &[seat("9:1A")])).await.unwrap();

    let files = with_g1_calling_at_eas(with_g1_retimed(Files::new()));
    api.import(&with_entries(files, &fleet_rules(40))).await.unwrap();
    let run = api.run(&ride).await;
    assert_eq!((run.cars.len(), run.legs.len()), (3, 4));
    let mut quotas = Vec::from_iter(run.rules.iter().map(|rule| match &rule.kind {
        Some(rule::Kind::Quota(quota)) => (rule.name.as_str(), quota.max(), quota.used),
        other => panic!("not a quota: {other:?}"),
    }));
    quotas.sort_unstable();
    assert_eq!(quotas, [("followed", 40, 1), ("replaced", 25, 1)]);
    assert_eq!(departure(&api, &booking).await, format!("{day}T08:10:00+08:00"));
    assert_eq!(places(&api.booking(&booking.id).await.unwrap()), ["9:1A"]);
    assert_eq!(api.left(&day.ride("G1", "EAS", "RIV")).await, 21);
}

#[tokio::test]
async fn the_fleet_files_rules_govern_sales() {
    let (day, next) = (Day::from_today(2), Day::from_today(3));
    let rules = format!(
        r#"
        [[rule]]
        name = "short-rides"
        trains = ["G1"]
        to_date = {day}
        quota = {{ rides = {{ origins = ["北城市"], destinations = ["RIV", "VI1"] }}, seat_class = "second", max = 1 }}
        [[rule]]
        name = "long-rides"
        trains = ["G5"]
        reserve = {{ places.seats = [{{ car = 1, seat = "1B" }}], rides = {{ destinations = ["Lakeside"], and_beyond = true }} }}
        [[rule]]
        name = "crew"
        trains = ["G3"]
        block = {{ places.cars = ["1"], origin = "LAK" }}
        release_before = "10d"
        "#
    );
    let server = Server::dev(&Files::new());
    let api = Api::new(&server.addr);
    let short = day.ride("G1", "NOR", "RIV");
    api.book(sale(&short)).await.unwrap();

    let warnings = api.import(&with_entries(Files::new(), &rules)).await.unwrap().warnings;
    let [warning] = &warnings[..] else { panic!("{warnings:?}") };
    assert!(warning.contains(r#""VI1" matches nothing on G1"#), "{warning}");
    assert_refused(api.book(sale(&short)).await, "QUOTA_REACHED");
    for (ride, left) in [
        (next.ride("G1", "NOR", "RIV"), 20),
        (next.ride("G5", "NOR", "RIV"), 1),
        (next.ride("G5", "NOR", "SEA"), 2),
        (Day::from_today(20).ride("G3", "EAS", "LAK"), 1),
        (Day::from_today(20).ride("G3", "EAS", "SEA"), 0),
        (next.ride("G3", "EAS", "SEA"), 1),
    ] {
        assert_eq!(api.left(&ride).await, left, "{ride:?}");
    }

    api.import(&Files::new()).await.unwrap();
    assert_eq!(api.left(&short).await, 19);
}

/// Sells one seat, sends the request again through another router, and gives most seats back.
async fn sell(routers: [&Api; 2], ride: &Ride, keep: bool) -> (BookRequest, Booking) {
    let request = sale(ride);
    let booking = until_decided(async || routers[0].book(request.clone()).await).await.unwrap();
    let again = until_decided(async || routers[1].book(request.clone()).await).await.unwrap();
    assert_eq!((&again.id, places(&again)), (&booking.id, places(&booking)));
    if !keep {
        until_decided(async || routers[1].cancel(&booking.id).await).await.unwrap();
    }
    (request, booking)
}

#[tokio::test]
async fn sales_and_retries_go_on_through_new_trip_ids_times_and_stops() {
    let (mut cluster, api) = Cluster::selling(&["a", "b"]).await;
    let other = cluster.add_router();
    other.has_timetable().await;
    let days = [2, 3, 4, 5].map(Day::from_today);
    let (rounds, imported) = (Cell::new(0), Cell::new(false));

    let selling = days.map(async |day| {
        let rides = [("NOR", "SEA"), ("NOR", "RIV"), ("RIV", "LAK"), ("LAK", "SEA")];
        let mut sold = Vec::new();
        for (round, (origin, destination)) in rides.into_iter().cycle().enumerate().take(20_000) {
            let last = imported.get();
            let keep = last || (round % 3 == 0 && round < 45);
            sold.push(sell([&other, &api], &day.ride("G1", origin, destination), keep).await);
            rounds.set(rounds.get() + 1);
            if last {
                break;
            }
        }
        sold
    });
    let importing = async {
        eventually("sales are under way", async || (rounds.get() >= 40).then_some(())).await;
        let files = renumbered(with_g1_calling_at_eas(with_g1_retimed(Files::new())));
        let response = api.import(&files).await.unwrap();
        imported.set(true);
        response
    };
    let (sold, response) = join(join_all(selling), importing).await;
    let changes = response.changes.unwrap();
    assert_eq!((changes.trains_affected, changes.open_runs_affected), (1, 4));
    assert_eq!((changes.bookings_reseated, changes.bookings_displaced), (0, 0));

    for (day, sold) in days.into_iter().zip(sold) {
        let stored = audit(&api, &day.ride("new-g1", "NOR", "SEA")).await;
        assert_eq!(stored.len(), sold.len());
        for (now, (request, then)) in stored.iter().zip(sold) {
            let (ride, origin) = (request.ride.as_ref().unwrap(), now.origin.as_ref().unwrap());
            let ends = (&origin.station_id, &now.destination.as_ref().unwrap().station_id);
            assert_eq!((&now.id, ends), (&then.id, (&ride.origin, &ride.destination)));
            if now.state() == BookingState::Confirmed {
                assert_eq!(places(now), places(&then));
                assert!(ride.origin != "NOR" || origin.local_time.contains("T08:10"), "{now:?}");
                assert_eq!(&other.book(request).await.unwrap(), now);
            }
        }
        other.book(sale(&day.ride("G1", "EAS", "RIV"))).await.unwrap();
    }
}

/// Leaves the cluster as a router does that dies right after it has put `files` in force.
pub(crate) async fn cut_short(node: &str, files: &Files) {
    let cluster = railstock_net::ShardClient::new(
        Default::default(),
        vec![node.to_owned()],
        Default::default(),
    );
    let known = eventually("the catalog is known", async || {
        Some(cluster.catalog.get().timetable).filter(|file| file.version > 0)
    });
    let old =
        tokio::select! { never = cluster.follow_catalog() => match never {}, old = known => old };

    let feed = Feed::read(files.save().gtfs.as_ref()).unwrap();
    let previous = decode_timetable(&old.data).unwrap();
    let new = railstock_timetable::import(
        &feed,
        (FLEET, files.0[FLEET].as_bytes()),
        &previous,
        &Default::default(),
    );
    let (data, deadline) =
        (encode_timetable(&new.unwrap().timetable), tokio::time::Instant::now() + PATIENCE);
    let timetable = Some(cluster.stage(ShardId::FIRST, data, deadline).await.unwrap());
    let put = command::PutTimetable { replaces: old.version, timetable, ..Default::default() };
    cluster.commit(ShardId::FIRST, command::Kind::PutTimetable(put), deadline).await.unwrap();
}

#[tokio::test]
async fn the_same_files_finish_an_import_that_was_cut_short() {
    let (cluster, api) = Cluster::selling(&["a"]).await;
    let day = Day::from_today(2);
    let retimed = api.book(sale(&day.ride("G5", "NOR", "SEA"))).await.unwrap();
    let stranded = api.book(sale(&day.ride("G1", "NOR", "RIV"))).await.unwrap();
    let files = with_g1_passing_riv(with_g5_retimed(Files::new()));
    cut_short(&cluster.nodes[0].server.addr, &files).await;
    assert_eq!(departure(&api, &retimed).await, format!("{day}T06:00:00+08:00"));

    let again = api.import(&files).await.unwrap();
    assert_eq!(again.timetable.unwrap().version, 2);
    assert_eq!(departure(&api, &retimed).await, format!("{day}T06:10:00+08:00"));
    let [warning] = &again.warnings[..] else { panic!("{:?}", again.warnings) };
    assert!(
        warning.contains("old plans") && warning.contains(&format!("G1 on {day}")),
        "{warning}"
    );
    assert_eq!(api.state_of(&stranded).await, BookingState::Confirmed);

    assert_eq!(api.import_as(&files, displacing()).await.unwrap().warnings, [""; 0]);
    assert_eq!(api.state_of(&stranded).await, BookingState::Displaced);
}

#[tokio::test]
async fn new_trip_ids_keep_every_run_and_its_bookings() {
    let server = Server::dev(&Files::new());
    let api = Api::new(&server.addr);
    let day = Day::from_today(2);
    let late = Ride { departure: "17:00".into(), ..day.ride("C9", "NOR", "EAS") };
    let request = sale(&late);
    let booking = api.book(request.clone()).await.unwrap();
    let before = api.summary().await.unwrap();

    let same = api.import(&Files::new()).await.unwrap();
    assert_eq!(
        same.timetable.as_ref(),
        Some(&before),
        "nothing changed, so neither did the version"
    );
    let new = api.import(&renumbered(Files::new())).await.unwrap();
    assert_eq!(new.timetable, Some(TimetableSummary { version: before.version + 1, ..before }));

    assert_eq!(api.book(request).await.unwrap(), booking);
    assert_eq!(audit(&api, &day.ride("new-c9-late", "NOR", "EAS")).await, [booking]);
    assert_eq!(api.left(&day.ride("new-c9-early", "NOR", "EAS")).await, 2);
    assert_refused(api.availability(&day.ride("trip-g1", "NOR", "SEA")).await, "UNKNOWN_TRAIN");
}

#[tokio::test]
async fn a_faulty_file_is_refused_by_name_and_line() {
    let desk = Desk::open();
    let before = desk.summary().await.unwrap();
    let mut without_stops = Files::new();
    without_stops.0.remove("stops.txt");

    let cases = [
        (
            Files::new().replace("stop_times.txt", "09:02:00,RIV", "09:02:00,MARS"),
            ["stop_times.txt", "3", "MARS"],
        ),
        (
            Files::new().replace("agency.txt", "Asia/Shanghai", "Asia/Nowhere"),
            ["agency.txt", "2", "Nowhere"],
        ),
        (
            Files::new().replace(FLEET, r#"["second-1"]"#, r#"["caboose"]"#),
            [FLEET, "22", "caboose"],
        ),
    ];
    for (files, mentions) in cases {
        let status = assert_refused(desk.import(&files).await, "INVALID_FIELD");
        assert!(mentions.iter().all(|mention| status.message().contains(mention)), "{status}");
    }
    let status = assert_refused(desk.import(&without_stops).await, "INVALID_FIELD");
    assert!(status.message().contains("stops.txt"), "{status}");
    assert_eq!(desk.summary().await.unwrap(), before);
}
