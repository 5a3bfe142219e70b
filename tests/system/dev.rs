//! `railstock dev`: a whole cluster from one command.

use std::process::Command;

use railstock_proto::v1::{GetTimetableRequest, SaleState};
use tempfile::TempDir;

use crate::support::railway::{Day, Files};
use crate::support::*;

fn paste(line: &str) -> Outcome {
    run(Command::new("/bin/sh").args(["-c", line]).env_clear())
}

#[tokio::test]
async fn the_lines_that_it_prints_work_when_pasted() {
    let mut server = Server::start(&["dev"]);
    let [search, book, grpcurl] = server.suggestions().try_into().unwrap();
    for line in [&search, &book] {
        assert!(line.contains(BINARY) && line.contains(&server.addr), "{line}");
    }
    assert!(grpcurl.starts_with("grpcurl ") && grpcurl.contains(&server.addr), "{grpcurl}");

    let offers = paste(&search).success();
    assert!(offers.lines().any(|line| line.ends_with("  open")), "{offers}");
    let booking = paste(&book).success();
    assert!(booking.starts_with("Booking "), "{booking}");
    assert_ne!(paste(&search).success(), offers, "the booking is on a train of the search");
    assert_eq!(server.stop(Signal::INT).code(), Some(0));
}

#[tokio::test]
async fn the_same_data_folder_keeps_its_bookings() {
    let (saved, data) = (Files::new().save(), TempDir::new().unwrap());
    let data = data.path().to_str().unwrap();
    let timetable = ["--timetable", &saved.gtfs, "--fleet", &saved.fleet];
    let ride = Day::from_today(2).ride("G1", "NOR", "SEA");
    let mut sold = Vec::new();

    // The last start names no timetable, and must not replace the stored one with the demo.
    for (flags, signal) in
        [(&timetable[..], Signal::TERM), (&timetable, Signal::KILL), (&[], Signal::TERM)]
    {
        let mut server =
            Server::start(&[&["dev", "--shards", "3", "--data", data], flags].concat());
        server.suggestions();
        let api = Api::new(&server.addr);
        sold.push(api.book(sale(&ride)).await.unwrap());
        assert_eq!(audit(&api, &ride).await, sold);
        assert_eq!(server.stop(signal).success(), signal == Signal::TERM);
    }
}

#[tokio::test]
async fn it_replays_another_day_from_the_instant_given() {
    // G5 has left its first stop and not its second. In UTC it is still the day before.
    let day = Day::from_today(-2);
    let now = format!("{day}T06:30:00+08:00");
    let saved = Files::new().save();
    let mut server =
        Server::start(&["dev", "--timetable", &saved.gtfs, "--fleet", &saved.fleet, "--now", &now]);
    server.suggestions();
    let api = Api::new(&server.addr);

    let clock = api.timetable().get_timetable(GetTimetableRequest {}).await.unwrap();
    let elapsed =
        clock.get_ref().now.unwrap().seconds - now.parse::<jiff::Timestamp>().unwrap().as_second();
    assert!((0..1_800).contains(&elapsed), "{elapsed}");

    let state =
        async |origin| api.availability(&day.ride("G5", origin, "SEA")).await.unwrap().sale_state();
    assert_eq!((state("NOR").await, state("RIV").await), (SaleState::Closed, SaleState::Open));
    assert_refused(api.book(hold(&day.ride("G5", "NOR", "SEA"))).await, "SALE_CLOSED");

    let today =
        run(&mut railstock(&["book", "G5", "RIV", "SEA", "--addr", &server.addr])).success();
    assert!(today.contains(&format!("G5 on {day}")), "{today}");
}

#[tokio::test]
async fn a_faulty_timetable_stops_it_with_the_cause() {
    let saved = Files::new().replace("stop_times.txt", "09:02:00,RIV", "09:02:00,MARS").save();
    let flags =
        ["dev", "--listen", "127.0.0.1:0", "--timetable", &saved.gtfs, "--fleet", &saved.fleet];
    let message = run(&mut railstock(&flags)).failure();
    assert!(message.contains("stop_times.txt") && message.contains("MARS"), "{message}");
}
