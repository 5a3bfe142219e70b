//! Delays, skipped stops and cancelled legs, and the connections that they break.

use railstock_proto::v1;

use super::*;
use crate::one_train::with_copies_and_halves;

/// The planned and the expected time at each end, as "08:00".
fn times(booking: &Booking) -> [String; 4] {
    let [origin, destination] =
        [&booking.origin, &booking.destination].map(|it| it.as_ref().unwrap());
    let all = [
        &origin.local_time,
        &origin.expected_local_time,
        &destination.local_time,
        &destination.expected_local_time,
    ];
    all.map(|time| time.get(11..16).unwrap_or_default().into())
}

#[tokio::test]
async fn disruptions_show_on_bookings_and_outlast_an_import() {
    let office = Office::of(&Files::new());
    let (through, short) =
        (office.sell("G1 NOR SEA", "_").await, office.sell("G1 NOR RIV", "_").await);
    let (to_lake, mut feed) = (office.sell("G1 RIV LAK", "_").await, office.feed().await);
    office.update("G1 NOR SEA", [delay("LAK", 45)]).await.unwrap();
    let late = feed.find(|it| it.id == through.id).await;
    assert_eq!(
        (times(&late), late.version),
        (["08:00", "", "11:30", "12:15"].map(String::from), 2)
    );
    assert_eq!(office.now(&short).await, short);

    let skipping = office.update("G1 NOR SEA", [Kind::SkipStop("LAK".into())]).await.unwrap();
    assert_eq!(Vec::from_iter(skipping.displaced.iter().map(|it| &it.id)), [&to_lake.id]);
    office.update("G5 NOR SEA", [Kind::CancelBetween(stretch("LAK", ""))]).await.unwrap();

    let call = "trip-g5,08:00:00,08:02:00,LAK,30,0\n";
    let files = Files::new().replace("stop_times.txt", "11:30:00,11:30:00", "11:40:00,11:40:00");
    let files = files.replace(
        "stop_times.txt",
        call,
        &format!("{call}trip-g5,08:30:00,08:31:00,VI1,35,0\n"),
    );
    office.api.import(&files).await.unwrap();
    assert_eq!(times(&office.now(&through).await)[2..], ["11:40", "12:25"]);
    for ride in ["G1 LAK SEA", "G1 NOR LAK", "G5 NOR SEA", "G5 VI1 SEA", "G5 LAK VI1"] {
        assert_refused(
            office.book(office.sale(ride, "_")).await,
            "TRAIN_CANCELLED",
            "the train does not",
        );
        assert_eq!(office.left(ride).await, 0);
    }
    office.sell("G5 NOR LAK", "_").await;
    assert_eq!(times(&office.now(&to_lake).await)[2..], ["10:00", ""]);

    let undone = [Kind::Reinstate(stretch("LAK", "LAK")), delay("", 0)];
    let run = office.update("G1 NOR SEA", undone).await.unwrap().run.unwrap();
    assert_eq!(
        (times(&office.now(&through).await)[3].as_str(), office.left("G1 LAK SEA").await),
        ("", 19)
    );
    let history = office
        .client()
        .call(ListRunChangesRequest { run: run.id, ..Default::default() })
        .await
        .unwrap();
    let changes = history.changes.into_iter().flat_map(|it| it.changes).flat_map(|it| it.kind);
    let expected = [
        delay("LAK", 45),
        Kind::SkipStop("LAK".into()),
        Kind::Reinstate(stretch("LAK", "SEA")),
        delay("LAK", 0),
    ];
    assert_eq!(Vec::from_iter(changes), expected);
}

#[tokio::test]
async fn a_sale_closes_by_the_expected_departure() {
    // The train left between one and twenty-two hours ago.
    let hour = jiff::Timestamp::now().in_tz("Asia/Shanghai").unwrap().hour();
    let (ride, days) = if hour >= 7 { ("G5 NOR SEA", 0) } else { ("R2 RIV LAK", -1) };
    let office = Office { day: Day::from_today(days), ..Office::of(&Files::new()) };
    assert_refused(office.book(office.sale(ride, "_")).await, "SALE_CLOSED", "");
    office.update(ride, [delay("", 24 * 60)]).await.unwrap();
    let [planned, expected, ..] = times(&office.sell(ride, "_").await);
    assert_eq!(planned, expected);
}

#[tokio::test]
async fn a_disruption_that_makes_no_sense_is_refused_with_its_cause() {
    let office = Office::open();
    for (changes, reason, words) in [
        (vec![delay("EAS", 5)], "INVALID_FIELD", "does not call at"),
        (vec![delay("", 24 * 60 + 1)], "LIMIT_EXCEEDED", "a delay"),
        (vec![delay("", -1)], "INVALID_FIELD", "delay.duration"),
        (vec![delay("", 120), delay("LAK", 0)], "INVALID_FIELD", "before it leaves"),
        (vec![Kind::Delay(Delay::default())], "INVALID_FIELD", "duration is required"),
        (vec![Kind::SkipStop(String::new())], "INVALID_FIELD", "skip_stop is required"),
        (vec![Kind::CancelBetween(stretch("LAK", "RIV"))], "INVALID_FIELD", "must come before"),
    ] {
        assert_refused(office.update("G1 NOR SEA", changes).await, reason, words);
    }
}

#[tokio::test]
async fn the_feed_tells_of_a_connection_that_breaks_and_of_one_that_mends() {
    let office = Office::open();
    let journey = office.sell_journey(&["G1 RIV SEA", "G5 NOR RIV"], "li").await.unwrap();
    let (onward, mut feed) = (&journey.bookings[0], office.feed().await);
    // The timetable gives it two hours and two minutes, and it needs a quarter of an hour.
    office.update("G5 NOR RIV", [delay("", 107)]).await.unwrap();
    assert_eq!(&office.now(onward).await, onward);
    office.update("G5 NOR RIV", [delay("", 108)]).await.unwrap();
    assert!(feed.find(|it| it.id == onward.id).await.misconnected);
    assert!(office.journey(&journey).await.misconnected);

    office.update("G1 RIV SEA", [delay("RIV", 1)]).await.unwrap();
    feed.find(|it| it.id == onward.id && !it.misconnected).await;
    assert!(!office.journey(&journey).await.misconnected);

    let later = BookRequest {
        confirm: true,
        ..office.change(&journey.bookings[1], &[], "G3 EAS RIV", "li")
    };
    office.book(later).await.unwrap();
    assert!(office.now(onward).await.misconnected);
}

#[tokio::test]
async fn a_new_timetable_can_break_a_connection_too() {
    let office = Office::of(&Files::new());
    let journey = office.sell_journey(&["G5 NOR LAK", "G1 LAK SEA"], "li").await.unwrap();
    let mut feed = office.feed().await;
    let later =
        Files::new().replace("stop_times.txt", "08:00:00,08:02:00,LAK", "10:10:00,10:12:00,LAK");
    office
        .api
        .import(&later.replace("stop_times.txt", "09:15:00,09:15:00", "11:15:00,11:15:00"))
        .await
        .unwrap();
    assert!(feed.find(|it| it.id == journey.bookings[1].id).await.misconnected);
}

#[tokio::test]
async fn a_passenger_who_stays_aboard_misses_no_connection() {
    let office = Office::of(&Files::new());
    let journey = office.sell_journey(&["G5 NOR LAK", "G5 LAK SEA"], "li").await.unwrap();
    let later =
        Files::new().replace("stop_times.txt", "08:00:00,08:02:00,LAK", "08:05:00,08:07:00,LAK");
    office.api.import(&later).await.unwrap();
    let onward = office.change(&journey.bookings[1], &[], "G5 LAK SEA", "li");
    office.book(BookRequest { confirm: true, ..onward }).await.unwrap();
    assert!(!office.journey(&journey).await.misconnected);
}

#[tokio::test]
async fn a_connection_that_a_delay_has_broken_makes_room_for_the_next() {
    let office = Office::open();
    office.update("G3 EAS LAK", [delay("EAS", 6 * 60)]).await.unwrap();
    let (origin, destination, date) = ("北城市".into(), "VI1".into(), office.day.to_string());
    let request =
        SearchTransfersRequest { origin, destination, date, limit: 2, ..Default::default() };
    let found = office
        .api
        .inventory()
        .search_transfers(grown::<v1::SearchTransfersRequest>(request))
        .await
        .unwrap();
    let firsts = found
        .into_inner()
        .itineraries
        .into_iter()
        .map(|mut it| it.offers.remove(0).ride.unwrap().train);
    assert_eq!(Vec::from_iter(firsts), ["G1", "G5"]);
}

#[tokio::test]
async fn a_merged_run_is_as_late_as_its_train() {
    let office = Office::of(&with_copies_and_halves().replace("transfers.txt", ",4", ",5"));
    let second_half = office.sell("half-2 RIV VI2", "_").await;
    office.sell("half-1 EAS RIV", "_").await;
    office.update("half-1 EAS RIV", [delay("EAS", 10)]).await.unwrap();
    let warns = async || {
        let warnings = office.api.import(&with_copies_and_halves()).await.unwrap().warnings;
        warnings.iter().any(|it| it.contains("has other delays"))
    };
    assert!(warns().await);
    office.update("G9 EAS VI2", [delay("EAS", 10)]).await.unwrap();
    assert!(!warns().await);
    assert_eq!(times(&office.now(&second_half).await), ["16:00", "16:10", "17:00", "17:10"]);
}

#[tokio::test]
async fn a_merged_runs_passenger_is_on_the_manifest_and_cannot_move_to_a_seat_that_is_on_sale() {
    let office = Office::of(&with_copies_and_halves().replace("transfers.txt", ",4", ",5"));
    office.sell("half-1 EAS RIV", "al").await;
    let merged = office.sell("half-2 RIV VI2", "bo").await;
    office.api.import(&with_copies_and_halves()).await.unwrap();
    assert_refused(
        office.update_tickets(&merged, &[(1, "1:1B")]).await,
        "QUOTA_REACHED",
        "a merge",
    );

    let manifest = ["manifest", "G9", &office.day.to_string(), "--station", "RIV", "--json"];
    let manifest = office.command(&manifest).json();
    let places = manifest["places"].as_array().unwrap().iter();
    let seen = places.map(|it| ["passengerId", "atStation"].map(|key| it[key].as_str().unwrap()));
    assert_eq!(Vec::from_iter(seen), [["al", "alights"], ["bo", "boards"]]);
}

#[tokio::test]
async fn a_stop_stays_skipped_when_its_station_becomes_a_part_of_another() {
    let files = Files::new().replace("stops.txt", "116.2,", "116.001,");
    let office = Office::of(&files);
    office.update("G3 EAS SEA", [Kind::SkipStop("EAS".into())]).await.unwrap();
    let files = files.replace("stops.txt", "116.0,0,", "116.0,1,");
    office.api.import(&files.replace("stops.txt", "116.001,0,", "116.001,0,NOR")).await.unwrap();
    assert_refused(office.book(office.sale("G3 NOR SEA", "_")).await, "TRAIN_CANCELLED", "");
    office.update("G3 RIV SEA", [Kind::Reinstate(stretch("NOR", "NOR"))]).await.unwrap();
    office.sell("G3 NOR SEA", "_").await;
}
