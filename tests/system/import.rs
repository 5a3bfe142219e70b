//! An import is all or nothing, and never costs a passenger a ticket.

use railstock_proto::v1::{Ride, TimetableSummary};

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

#[tokio::test]
async fn an_import_that_would_alter_a_run_with_bookings_changes_nothing() {
    let server = Server::dev(&Files::new());
    let api = Api::new(&server.addr);
    let day = Day::from_today(2);
    let ride = day.ride("G1", "NOR", "SEA");
    let booking = api.book(sale(&ride)).await.unwrap();
    let before = (api.summary().await.unwrap(), api.search("NOR", "SEA", day).await.unwrap());

    let harmful = [
        with_g1_retimed(Files::new()),
        Files::new().replace("stop_times.txt", "trip-g1,09:00:00,09:02:00,RIV,20,0\n", ""),
        Files::new().replace("trips.txt", "trip-g1,G1", "trip-g1,G2"),
        Files::new().replace(FLEET, r#"["first-8", "second-20"]"#, r#"["first-8"]"#),
    ];
    for files in harmful {
        let status = assert_refused(api.import(&with_g5_retimed(files)).await, "WOULD_DISPLACE");
        assert!(status.message().contains("G1"), "{status}");
        let after = (api.summary().await.unwrap(), api.search("NOR", "SEA", day).await.unwrap());
        assert_eq!(after, before);
    }
    let next = api.book(sale(&ride)).await.unwrap();
    assert_eq!(audit(&api, &ride).await, [booking, next]);

    api.import(&with_g5_retimed(Files::new())).await.unwrap();
    let g5 = api.book(sale(&day.ride("G5", "NOR", "SEA"))).await.unwrap();
    assert_eq!(g5.origin.unwrap().local_time, format!("{day}T06:10:00+08:00"));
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
            [FLEET, "21", "caboose"],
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
