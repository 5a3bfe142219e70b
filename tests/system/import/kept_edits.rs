//! Trains that are put or removed by hand, and marked to outlast imports.

use railstock_proto::api::put_train_request::Stop;
use railstock_proto::api::{PutTrainRequest, RemoveTrainRequest, TrainDates};

use super::with_entries;
use crate::support::railway::{Day, Files};
use crate::support::*;

fn runs(train: &str, day: Day) -> Option<TrainDates> {
    Some(TrainDates { train: train.into(), from_date: day.to_string(), ..Default::default() })
}

fn kept(train: &str, day: Day, stops: [(&str, &str); 2]) -> PutTrainRequest {
    let stop = |(station, time): (&str, &str)| Stop {
        station: station.into(),
        departure: time.into(),
        ..Default::default()
    };
    let stops = stops.map(stop).into();
    PutTrainRequest { runs: runs(train, day), stops, keep: true, ..Default::default() }
}

#[tokio::test(flavor = "multi_thread")]
async fn kept_edits_and_their_bookings_outlast_imports_and_a_restore_until_they_are_lifted() {
    let (old, day) = (Testbed::selling(&[("a", 1)]).await, Day::from_today(3));
    let api = &old.apis()[0];
    let [added, moved, removed] = ["X99", "G1", "G5"].map(|train| day.ride(train, "NOR", "SEA"));
    let on_moved = api.book(sale(&moved)).await.unwrap().id;
    let late = kept("G1", day, [("NOR", "21:00"), ("SEA", "23:30")]);
    api.client.call(PutTrainRequest { reason: "bridge works".into(), ..late }).await.unwrap();
    let relief = kept("X99", day, [("NOR", "9:15"), ("SEA", "12:40")]);
    api.client.call(PutTrainRequest { consist: "mixed".into(), ..relief }).await.unwrap();
    let removal = RemoveTrainRequest { runs: runs("G5", day), keep: true, ..Default::default() };
    api.client.call(removal).await.unwrap();
    let bookings = [api.book(sale(&added)).await.unwrap(), api.booking(&on_moved).await.unwrap()];
    let history = old.command(&["run", "G1", &day.to_string(), "--history"]).success();
    assert!(history.contains("bridge works"), "{history}");
    let backup = old.folder().join("backup").to_str().unwrap().to_owned();
    old.command(&["backup", &backup]).success();

    let mut bed = Testbed::of(&[("x", 1)]);
    bed.found().await;
    bed.command(&["restore", &backup]).success();
    let api = &bed.apis()[0];
    api.has_timetable().await;
    let files = with_entries(Files::new(), "[[rule]]\nname = 'few'\nquota.max = 3");
    let warnings = api.import(&files).await.unwrap().warnings;
    assert_eq!(warnings.iter().filter(|it| it.starts_with("a kept edit")).count(), 3);
    for booking in &bookings {
        assert_eq!(&api.booking(&booking.id).await.unwrap(), booking);
    }
    assert_eq!([api.left(&added).await, api.left(&moved).await], [2, 2]);
    assert_refused(api.book(sale(&removed)).await, "NO_SUCH_RIDE");
    let listed = bed.command(&["train", "--kept"]).success();
    let edits = listed.lines().skip(1).map(|line| Vec::from_iter(line.split_whitespace()));
    let edits = Vec::from_iter(edits.map(|words| (words[0], words[2])));
    assert_eq!(edits, [("G1", "put"), ("G5", "removed"), ("X99", "put")]);

    let without_consist = files.clone().replace(railway::FLEET, "mixed", "usual");
    let refusal = assert_refused(api.import(&without_consist).await, "INVALID_FIELD");
    assert!(refusal.message().contains("lift its mark"), "{refusal}");

    let lifted = bed.command(&["train", "G5", "--lift"]).success();
    assert!(lifted.contains("G5") && lifted.contains("marks are lifted"), "{lifted}");
    assert!(bed.command(&["train", "G5", "--lift"]).success().contains("has no mark"));
    api.import(&files).await.unwrap();
    api.book(sale(&removed)).await.unwrap();
    bed.command(&["train", "X99", &day.to_string(), "--lift"]).success();
    assert_refused(api.import(&files).await, "WOULD_DISPLACE");
    bed.check();
}
