//! Itineraries with one change of train, through gRPC and at the terminal.

use std::time::Duration;

use railstock_proto::v1::*;
use tonic::Status;
use tonic_types::StatusExt;

use crate::import::cut_short;
use crate::support::railway::{Day, FLEET, Files};
use crate::support::*;

fn between(origin: &str, destination: &str, day: Day) -> SearchTransfersRequest {
    let (origin, destination) = (origin.into(), destination.into());
    SearchTransfersRequest { origin, destination, date: day.to_string(), ..Default::default() }
}

fn minutes(minutes: u64) -> Option<prost_types::Duration> {
    duration(Duration::from_secs(60 * minutes))
}

async fn search(api: &Api, request: SearchTransfersRequest) -> Result<Vec<Itinerary>, Status> {
    Ok(api.inventory().search_transfers(request).await?.into_inner().itineraries)
}

/// Each itinerary as "G1 NOR-RIV, R2 RIV-VI1".
async fn ways(api: &Api, request: SearchTransfersRequest) -> Vec<String> {
    let ride = |offer: &Offer| {
        let Ride { train, origin, destination, .. } = offer.ride.as_ref().unwrap();
        format!("{train} {origin}-{destination}")
    };
    let found = search(api, request).await.unwrap();
    found.iter().map(|it| Vec::from_iter(it.offers.iter().map(ride)).join(", ")).collect()
}

/// The places left, of every class.
fn left(offer: &Offer) -> u32 {
    offer.availability.as_ref().unwrap().classes.iter().map(|class| class.available).sum()
}

#[tokio::test]
async fn itineraries_come_shortest_first_and_each_ride_can_be_booked() {
    let desk = Desk::open();
    let request = between("北城市", "VI1", desk.day);
    let expected = [
        "G3 EAS-LAK, R2 LAK-VI1",
        "G1 NOR-LAK, R2 LAK-VI1",
        "G5 NOR-LAK, R2 LAK-VI1",
        "D7/D8 NOR-RIV, R2 RIV-VI1",
    ];
    // Each train meets R2 at RIV and at LAK, and is listed where the wait is longer.
    assert_eq!(ways(&desk, request.clone()).await, expected);
    let two = SearchTransfersRequest { limit: 2, ..request.clone() };
    assert_eq!(ways(&desk, two).await, expected[..2]);

    let found = search(&desk, request.clone()).await.unwrap();
    let overnight = found[3].offers[1].origin.as_ref().unwrap();
    assert_eq!(overnight.local_time, format!("{}T14:00:00+08:00", desk.day.next()));
    for offer in [&found[0], &found[3]].into_iter().flat_map(|it| &it.offers) {
        let seat_class = offer.availability.as_ref().unwrap().classes[0].seat_class.clone();
        let request = BookRequest { seat_class, ..hold(offer.ride.as_ref().unwrap()) };
        let booking = desk.book(request).await.unwrap();
        assert_eq!((&booking.origin, &booking.destination), (&offer.origin, &offer.destination));
    }
    let counts = |found: &[Itinerary]| {
        Vec::from_iter(found.iter().map(|it| (left(&it.offers[0]), left(&it.offers[1]))))
    };
    assert_eq!(counts(&found), [(1, 1), (30, 1), (2, 1), (4, 1)]);
    assert_eq!(counts(&search(&desk, request).await.unwrap()), [(0, 0), (30, 0), (2, 0), (3, 0)]);
}

#[tokio::test]
async fn an_overnight_itinerary_is_booked_as_a_journey() {
    let desk = Desk::open();
    let offers =
        search(&desk, between("NOR", "VI1", desk.day)).await.unwrap().pop().unwrap().offers;
    let parts = offers.iter().zip(["sleeper", "second"]).map(|(offer, class)| {
        let (ride, seat_class) = (offer.ride.clone(), class.into());
        book_journey_request::Part { ride, seat_class, ..Default::default() }
    });
    let (request_id, parts) = ("overnight".into(), parts.collect());
    let request = BookJourneyRequest { request_id, parts, ..Default::default() };
    let journey = desk.inventory().book_journey(request).await.unwrap().into_inner().journey;
    let bookings = journey.unwrap().bookings;
    assert_eq!(
        Vec::from_iter(bookings.iter().map(|it| (&it.origin, &it.destination))),
        Vec::from_iter(offers.iter().map(|it| (&it.origin, &it.destination)))
    );
}

#[tokio::test]
async fn a_change_across_a_city_needs_an_hour_more() {
    let city = "[cities]\nVillages = ['VI1', 'LAK']";
    let server = Server::dev(&Files::new().replace(FLEET, "[cities]", city));
    let (api, day) = (Api::new(&server.addr), Day::from_today(2));
    // G3 is at LAK at 10:30, and G11 leaves VI1 at 13:00.
    for (least, second_day) in [(90, day), (91, day.next())] {
        let request =
            SearchTransfersRequest { min_connection: minutes(least), ..between("EAS", "VI2", day) };
        assert_eq!(ways(&api, request.clone()).await, ["G3 EAS-LAK, G11 VI1-VI2"]);
        let found = search(&api, request).await.unwrap();
        assert_eq!(found[0].offers[1].ride.as_ref().unwrap().date, second_day.to_string());
    }
}

#[tokio::test]
async fn exact_and_stale_counts_follow_a_runs_own_cars() {
    let desk = Desk::open();
    let exact = between("EAS", "VI1", desk.day);
    let stale = SearchTransfersRequest { max_staleness: minutes(10), ..exact.clone() };
    let on_the_ring = async |request: &SearchTransfersRequest| {
        left(&search(&desk, request.clone()).await.unwrap()[0].offers[1])
    };
    let ring = desk.ride("R2", "RIV", "VI1");
    desk.change(&ring, [change::add_car("9", "second-2")]).await.unwrap();
    assert_eq!((on_the_ring(&exact).await, on_the_ring(&stale).await), (3, 3));
    desk.book(sale(&ring)).await.unwrap();
    assert_eq!(on_the_ring(&exact).await, 2);
    eventually("the copy has the sale", async || (on_the_ring(&stale).await == 2).then_some(()))
        .await;
}

#[tokio::test]
async fn a_run_that_has_kept_its_plan_is_judged_by_that_plan() {
    let (cluster, api) = Cluster::selling(&["a"]).await;
    let day = Day::from_today(2);
    api.book(sale(&day.ride("G5", "NOR", "SEA"))).await.unwrap();
    api.book(sale(&day.ride("G1", "NOR", "SEA"))).await.unwrap();
    // By the new timetable G5 calls at VI1, and G1 is at LAK half an hour sooner.
    let files = Files::new()
        .replace("stop_times.txt", "09:15:00,SEA-1", "09:15:00,VI1")
        .replace("stop_times.txt", "g1,10:00:00", "g1,09:30:00")
        .replace("stop_times.txt", "09:02:00,RIV", "09:02:00,EAS");
    cut_short(&cluster.nodes[0].server.addr, &files).await;
    eventually("the router has the timetable", async || {
        api.summary().await.ok().filter(|summary| summary.version == 2)
    })
    .await;

    let untouched = Day::from_today(5);
    for (destination, least, way) in
        [("VI2", 15, "G5 NOR-VI1, G11 VI1-VI2"), ("SEA", 45, "G1 NOR-LAK, G3 LAK-SEA")]
    {
        for (day, listed) in [(untouched, true), (day, false)] {
            let request = between("NOR", destination, day);
            let request = SearchTransfersRequest { min_connection: minutes(least), ..request };
            let ways = ways(&api, request).await;
            assert_eq!(ways.contains(&way.into()), listed, "{way} on {day}: {ways:?}");
        }
    }
}

#[tokio::test]
async fn itineraries_stand_without_counts_while_their_shard_is_down() {
    let (mut cluster, api) = Cluster::selling(&["a"]).await;
    cluster.nodes[0].server.stop(Signal::KILL);
    let found = search(&api, between("EAS", "VI1", Day::from_today(2))).await.unwrap();
    let offers = Vec::from_iter(found.iter().flat_map(|it| &it.offers));
    assert_eq!(offers.len(), 2);
    assert!(offers.iter().all(|offer| offer.ride.is_some() && offer.availability.is_none()));
}

#[tokio::test]
async fn a_bad_field_is_named() {
    let desk = Desk::open();
    let with = |change: fn(&mut SearchTransfersRequest)| {
        let mut request = between("NOR", "VI1", desk.day);
        change(&mut request);
        search(&desk, request)
    };
    const NEGATIVE: prost_types::Duration = prost_types::Duration { seconds: -1, nanos: 0 };
    assert_invalid(with(|it| it.origin.clear()).await, "origin");
    assert_invalid(with(|it| it.destination.clear()).await, "destination");
    assert_invalid(with(|it| it.date = "tomorrow".into()).await, "date");
    assert_invalid(with(|it| it.min_connection = Some(NEGATIVE)).await, "min_connection");
    assert_invalid(with(|it| it.max_staleness = Some(NEGATIVE)).await, "max_staleness");
    assert_refused(with(|it| it.origin = "Atlantis".into()).await, "UNKNOWN_STATION");
    assert_refused(with(|it| it.destination = "新村".into()).await, "AMBIGUOUS_STATION");
    for (outcome, field) in [
        (with(|it| it.limit = 101).await, "limit"),
        (with(|it| it.min_connection = minutes(24 * 60 + 1)).await, "min_connection"),
        (with(|it| it.origin = "x".repeat(513)).await, "origin"),
    ] {
        let details = assert_refused(outcome, "LIMIT_EXCEEDED").get_details_bad_request();
        assert_eq!(details.unwrap().field_violations[0].field, field);
    }
    let utmost = with(|it| (it.limit, it.min_connection) = (100, minutes(24 * 60)));
    assert_eq!(utmost.await.unwrap().len(), 3);
    assert_eq!(with(|it| it.date = "9999-12-31".into()).await.unwrap(), []);
}

#[tokio::test]
async fn the_terminal_shows_a_line_for_each_train() {
    let desk = Desk::open();
    let output = desk.command("search NOR VI1 DAY --transfers").success();
    let words = |line: &str| Vec::from_iter(line.split_whitespace()).join(" ");
    assert_eq!(
        Vec::from_iter(output.lines().map(words)),
        [
            &format!("Itineraries with one change from NOR to VI1 on {}", desk.day),
            "",
            "# Total Train From Departs To Arrives Takes Wait first second standing sleeper Sale",
            "1 8h00 G1 北岭 08:00 Lakeside 10:00 2h00 5h02 8 20 2 - open",
            "R2 Lakeside 15:02 新村 16:00 0h58 - 1 - - open",
            "2 10h00 G5 北岭 06:00 Lakeside 08:00 2h00 7h02 - 2 - - open",
            "R2 Lakeside 15:02 新村 16:00 0h58 - 1 - - open",
            "3 18h00 D7/D8 北岭 22:00 河口 23:58 1h58 14h02 - - - 4 open",
            "R2 河口 14:00+1 新村 16:00+1 2h00 - 1 - - open",
        ]
    );

    let line = "search NOR VI1 DAY --transfers --min-connection 6h --limit 1 --json";
    let itineraries = &desk.command(line).json()["itineraries"];
    assert_eq!(itineraries.as_array().unwrap().len(), 1);
    assert_eq!(itineraries[0]["offers"][0]["train"], "G5");
    assert!(desk.command("search SEA NOR DAY --transfers").success().starts_with("No itineraries"));
    assert!(desk.command("search NOR VI1 DAY").success().contains("--transfers"));
    assert!(desk.command("search NOR VI1 DAY --limit 1").failure().contains("--transfers"));
    assert!(desk.command("search NOR VI1 DAY --transfers --limit 101").failure().contains("100"));
}
