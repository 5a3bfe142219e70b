//! One person across trains: overlapping tickets, and the cap on holds.

use futures::future::join_all;

use super::*;
use crate::support::Testbed;

const ALL_RUNS: &str = "passenger_conflicts = 'all-runs'";
const ELSEWHERE: &str = "another ticket";

#[tokio::test]
async fn nobody_is_on_two_trains_at_once_by_any_call() {
    let office = Office::of(&selling_with(ALL_RUNS));
    let request = office.sale("G1 NOR SEA", "wu li");
    let first = office.book(request.clone()).await.unwrap();
    assert_eq!((first.version, office.book(request).await.unwrap()), (1, first.clone()));

    let refused = office.sale("G3 RIV SEA", "li");
    assert_refused(office.book(refused.clone()).await, "PASSENGER_CONFLICT", ELSEWHERE);
    let journey = office.sell_journey(&["G5 NOR RIV", "G3 RIV SEA"], "li").await;
    assert_refused(journey, "PASSENGER_CONFLICT", "parts[1]");
    let wait = office.join(office.wait_for(&["G11 VI1 VI2", "G3 RIV SEA"], "li")).await;
    assert_refused(wait, "PASSENGER_CONFLICT", "options[1]");
    let anonymous = office.sell("G3 RIV SEA", "_").await;
    assert_refused(
        office.update_tickets(&anonymous, &[(1, "li")]).await,
        "PASSENGER_CONFLICT",
        ELSEWHERE,
    );
    office.update_tickets(&anonymous, &[(1, "zhao")]).await.unwrap();
    assert_refused(
        office.book(office.sale("G1 RIV LAK", "zhao")).await,
        "PASSENGER_CONFLICT",
        ELSEWHERE,
    );
    office.cancel(&anonymous).await;

    // The train arrives at LAK at 08:00, just as the other leaves NOR.
    office.sell("G5 NOR LAK", "li").await;
    let change = BookRequest { confirm: true, ..office.change(&first, &[1], "G3 RIV SEA", "li") };
    assert_refused(office.book(change).await, "PASSENGER_CONFLICT", ELSEWHERE);
    let change = BookRequest { confirm: true, ..office.change(&first, &[2], "G3 RIV SEA", "li") };
    office.cancel(&office.book(change).await.unwrap()).await;
    assert_refused(office.book(refused).await, "PASSENGER_CONFLICT", ELSEWHERE);
    office.sell("G3 RIV SEA", "li").await;
    assert_eq!([office.left("G1 NOR SEA").await, office.left("G11 VI1 VI2").await], [19, 5_000]);
}

#[tokio::test]
async fn two_calls_that_want_one_name_do_not_hold_each_other_up() {
    let office = Office::of(&selling_with(ALL_RUNS));
    let (one, other) = (office.sell("G1 NOR SEA", "_").await, office.sell("G3 RIV SEA", "_").await);
    // This leaves its claim behind, as a router that dies would.
    let update = update_tickets_request::Update {
        ticket_number: 1,
        passenger_id: Some("li".into()),
        place: None,
    };
    let (booking_id, updates) = (one.id.clone(), vec![update]);
    let failing = UpdateTicketsRequest { booking_id, updates, expected_version: Some(9) };
    assert_refused(office.client().call(failing).await, "WRONG_STATE", "version");

    let rival = office.update_tickets(&other, &[(1, "li")]).await;
    let retried = office.update_tickets(&one, &[(1, "li")]).await;
    match rival {
        // The claim has lapsed, on a slow machine.
        Ok(_) => assert_refused(retried, "PASSENGER_CONFLICT", ELSEWHERE),
        Err(_) => assert_eq!(retried.unwrap().tickets[0].passenger_id, "li"),
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn exactly_one_of_many_racing_sales_stands_and_records_go_with_moves_and_restores() {
    let mut bed = Testbed::selling(&[("a", 1), ("b", 1)]).await;
    let offices = Vec::from_iter(bed.apis().into_iter().map(Office::at));
    let early = offices[0].sell("G1 NOR SEA", "early").await;
    offices[0].api.import(&selling_with(ALL_RUNS).with_shuttles()).await.unwrap();
    eventually("both routers have the shuttles", async || {
        offices[1].api.availability(&grown(offices[1].ride("S1 NOR SEA"))).await.ok()
    })
    .await;

    let couples = Vec::from_iter((0..15).map(|n| format!("p{n} q{n}")));
    let race = async |ids: &String| {
        let sale = |n: usize| offices[n % 2].book(offices[0].sale(&format!("S{n} NOR SEA"), ids));
        let outcomes = join_all((1..=5).map(sale)).await;
        assert!(
            outcomes
                .iter()
                .filter_map(|it| it.as_ref().err())
                .all(|it| it.reason() == Some("PASSENGER_CONFLICT")
                    || it.reason() == Some("SOLD_OUT"))
        );
        outcomes.into_iter().flatten().count()
    };
    for ids in &couples[..10] {
        assert_eq!(race(ids).await, 1, "{ids}");
    }
    let in_one_batch = couples[10..]
        .iter()
        .flat_map(|ids| ["S6 NOR SEA", "S7 NOR SEA"].map(|it| offices[0].sale(it, ids)));
    let results = offices[0].api.batch_book(in_one_batch.map(grown).collect()).await.unwrap();
    assert!(results.chunks(2).all(|pair| pair[0].is_ok() != pair[1].is_ok()), "{results:?}");

    let assert_known = async |office: &Office| {
        for id in
            couples.iter().flat_map(|it| it.split(' ')).chain([&*early.tickets[0].passenger_id])
        {
            assert_refused(
                office.book(office.sale("S8 NOR SEA", id)).await,
                "PASSENGER_CONFLICT",
                ELSEWHERE,
            );
        }
    };
    bed.add_shard("c", 1);
    bed.settle().await;
    let nodes = bed.nodes();
    nodes.into_iter().for_each(|node| bed.terminate(node));
    bed.start_all();
    bed.settle().await;
    assert_known(&offices[0]).await;
    bed.check();

    let file = bed.folder().join("backup").to_str().unwrap().to_owned();
    bed.command(&["backup", &file]).success();
    let restored = Testbed::restored(&[("x", 1), ("y", 1)], &file, "0s").await;
    assert_known(&Office::at(restored.apis().remove(0))).await;
    restored.check();
}

#[tokio::test]
async fn a_passenger_has_only_so_many_unpaid_holds() {
    let office = Office::of(&selling_with("holds_per_passenger = 2"));
    let first = office.book(office.hold("G1 NOR RIV", "li")).await.unwrap();
    office.fill("G3 RIV SEA").await;
    let wait = JoinWaitlistRequest {
        confirm: false,
        ..office.wait_for(&["G3 RIV SEA", "G3 RIV LAK"], "li")
    };
    let wait = office.join(wait).await.unwrap();
    let third = || office.book(office.hold("G5 NOR SEA", "wu li"));
    assert_refused(third().await, "TOO_MANY_HOLDS", "passengers[1]");
    office.sell("G1 LAK SEA", "li").await;

    office.confirm(&first).await;
    let held = third().await.unwrap();
    assert_refused(office.book(office.hold("G11 VI1 VI2", "li")).await, "TOO_MANY_HOLDS", "");
    office.client().call(CancelWaitRequest { wait_id: wait.id }).await.unwrap();
    office.book(office.hold("G11 VI1 VI2", "li")).await.unwrap();
    assert_eq!(office.now(&held).await, held);
}

#[tokio::test]
async fn a_name_counts_only_while_a_ticket_has_it_and_a_journey_is_one_hold() {
    let office = Office::of(&selling_with(&format!("{ALL_RUNS}\nholds_per_passenger = 1")));
    let ticket = office.sell("G1 NOR SEA", "_").await;
    for name in ["cy", "di"] {
        office.update_tickets(&ticket, &[(1, name)]).await.unwrap();
    }
    office.sell("G3 RIV SEA", "cy").await;

    let rides = [office.ride("G5 NOR RIV"), office.ride("G11 VI1 VI2")].map(grown);
    let held = office.api.book_journey(support::journey(&rides.each_ref())).await.unwrap();
    for part in held.bookings {
        office.update_tickets(&grown(part), &[(1, "bo")]).await.unwrap();
    }
    assert_refused(office.book(office.hold("G1 LAK SEA", "bo")).await, "TOO_MANY_HOLDS", "");
}
