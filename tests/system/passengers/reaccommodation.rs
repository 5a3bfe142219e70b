//! Moving the displaced and the misconnected to later trains.

use railstock_proto::api::operations_service_client::OperationsServiceClient;
use railstock_proto::api::reaccommodate_response::Result as PartyResult;

use super::*;
use crate::support::change::{quota, rides};

impl Office {
    /// It looks no further than this day's trains.
    async fn reaccommodation(&self, ride: &str) -> ReaccommodateRequest {
        let (runs, max_delay) =
            (vec![self.run_id(ride).await], support::duration(Duration::from_secs(6 * 3_600)));
        ReaccommodateRequest { request_id: new_id(), runs, max_delay, ..Default::default() }
    }

    async fn reaccommodate(
        &self,
        request: &ReaccommodateRequest,
    ) -> Result<Vec<PartyResult>, tonic::Status> {
        let mut client = OperationsServiceClient::new(self.api.channel.clone());
        let (mut responses, mut results) =
            (client.reaccommodate(request.clone()).await?.into_inner(), Vec::new());
        while let Some(response) = responses.message().await? {
            results.extend(response.results);
        }
        Ok(results)
    }
}

/// Each party's first passenger, with its new train, class and minutes of delay, or why it has none.
fn summary(results: &[PartyResult]) -> Vec<String> {
    let line = |it: &PartyResult| {
        let id = &it.booking.as_ref().unwrap().tickets[0].passenger_id;
        match (&it.offer, &it.failure) {
            (Some(offer), _) => {
                format!("{id} {} {} {}", offer.train, it.seat_class, it.delay.unwrap().seconds / 60)
            }
            (None, failure) => format!("{id} {}", failure.as_ref().unwrap().reason),
        }
    };
    results.iter().map(line).collect()
}

#[tokio::test]
async fn the_displaced_move_together_and_the_confirmed_first() {
    let (office, ride) = (Office::open(), "G5 RIV SEA");
    office.update(ride, [Kind::ReplaceConsist("mixed".into())]).await.unwrap();
    let held = office.book(office.hold(ride, "held")).await.unwrap();
    let family = BookRequest {
        reference: "order-7".into(),
        product: "saver".into(),
        ..office.sale(ride, "a b c")
    };
    let family = office.book(family).await.unwrap();
    let (_, _, refunded) = (
        office.sell(ride, "d e").await,
        office.sell(ride, "f").await,
        office.sell(ride, "g").await,
    );
    let own_choice = office.sell(ride, "h").await;
    office.sell("G1 RIV SEA", &["_"; 17].join(" ")).await;
    let later = grown(office.ride("G1 RIV SEA"));
    office.api.change(&later, [quota("closed", rides(&[], &[]), "", 0)]).await.unwrap();
    office.update(ride, [cancelled()]).await.unwrap();

    office.cancel(&refunded).await;
    assert!(office.now(&refunded).await.tickets[0].declined);
    assert_refused(
        office.book(office.change(&refunded, &[], "G11 VI1 VI2", "g")).await,
        "WRONG_STATE",
        "",
    );
    let chosen = office
        .book(BookRequest { confirm: true, ..office.change(&own_choice, &[], "G11 VI1 VI2", "h") })
        .await
        .unwrap();
    assert_eq!(office.now(&own_choice).await.replaced_by, chosen.id);

    let (request, mut feed) = (office.reaccommodation(ride).await, office.feed().await);
    let tried = office
        .reaccommodate(&ReaccommodateRequest { validate_only: true, ..request.clone() })
        .await
        .unwrap();
    assert_eq!(
        summary(&tried),
        ["a G1 second 135", "f G3 second 165", "d SOLD_OUT", "held SOLD_OUT"]
    );
    assert_eq!(
        (office.left("G3 RIV SEA").await, office.now(&family).await.state()),
        (1, Displaced)
    );
    let moved = office.reaccommodate(&request).await.unwrap();
    assert_eq!(summary(&moved), summary(&tried));

    let new = feed.find(|it| it.replaces == family.id).await;
    assert_eq!(Some(&new), moved[0].replacement.as_ref());
    assert_eq!(
        (new.state(), &*new.reference, &*new.tickets[2].product),
        (Confirmed, "order-7", "saver")
    );
    let old = office.now(&family).await;
    assert_eq!((old.state(), old.replaced_by), (Replaced, new.id));

    let request = ReaccommodateRequest { other_classes: vec!["first".into()], ..request };
    let rest = office.reaccommodate(&request).await.unwrap();
    assert_eq!(summary(&rest), ["d G1 first 135", "held G1 first 135"]);
    assert_eq!(office.reaccommodate(&request).await.unwrap(), []);
    let hold = rest[1].replacement.as_ref().unwrap();
    assert_eq!((hold.state(), office.now(&held).await.state()), (Held, Displaced));
    office.confirm(hold).await;
    assert_eq!(office.now(&held).await.state(), Replaced);
}

#[tokio::test]
async fn a_journey_is_moved_from_the_part_that_is_lost_or_missed() {
    let office = Office::of(&selling_with("passenger_conflicts = 'all-runs'").with_shuttles());
    let lost = office.sell_journey(&["G5 NOR LAK", "G1 LAK SEA"], "lost").await.unwrap();
    let missed = office.sell_journey(&["G3 EAS LAK", "R2 LAK VI1"], "kept").await.unwrap();
    office.sell("G1 NOR RIV", &["_"; 20].join(" ")).await;
    office.update("G5 NOR LAK", [Kind::CancelBetween(stretch("RIV", "LAK"))]).await.unwrap();
    // The shuttles leave NOR at 10:00 and reach LAK at 13:00, so the first after that leaves tomorrow.
    let request =
        ReaccommodateRequest { max_delay: None, ..office.reaccommodation("G5 NOR LAK").await };
    let moved = office.reaccommodate(&request).await.unwrap();
    assert_eq!(
        Vec::from_iter(moved.iter().map(|it| it.delay.map(|it| it.seconds / 60))),
        [Some(21 * 60 + 45), Some(300)]
    );
    let now = office.journey(&lost).await;
    assert_eq!(
        Vec::from_iter(now.bookings.iter().map(|it| (&it.replaces, it.state()))),
        [(&lost.bookings[0].id, Confirmed), (&lost.bookings[1].id, Confirmed)]
    );
    assert!(!now.misconnected);

    office.update("G3 EAS LAK", [delay("RIV", 5 * 60)]).await.unwrap();
    let request =
        ReaccommodateRequest { max_delay: None, ..office.reaccommodation("G3 EAS LAK").await };
    assert_eq!(summary(&office.reaccommodate(&request).await.unwrap()), ["kept R2 second 1440"]);
    assert!(!office.journey(&missed).await.misconnected);
}

#[tokio::test]
async fn trains_that_are_kept_from_the_public_are_used_only_on_request() {
    let office = Office::open();
    office.sell("G1 RIV SEA", "li").await;
    office.update("G3 RIV SEA", [Kind::SetState(RunState::Suspended.into())]).await.unwrap();
    office.update("G1 RIV SEA", [Kind::SkipStop("RIV".into())]).await.unwrap();
    let request = office.reaccommodation("G1 NOR SEA").await;
    assert_eq!(summary(&office.reaccommodate(&request).await.unwrap()), ["li NO_SUCH_RIDE"]);
    let kept = ReaccommodateRequest { use_suspended: true, ..request.clone() };
    assert_eq!(summary(&office.reaccommodate(&kept).await.unwrap()), ["li G3 second 30"]);

    let unknown = RunId { train_id: "t999".into(), ..request.runs[0].clone() };
    for (bad, reason) in [
        (ReaccommodateRequest { runs: vec![], ..request.clone() }, "INVALID_FIELD"),
        (ReaccommodateRequest { runs: vec![unknown], ..request.clone() }, "UNKNOWN_TRAIN"),
        (
            ReaccommodateRequest { other_classes: vec!["frist".into()], ..request.clone() },
            "UNKNOWN_CLASS",
        ),
        (ReaccommodateRequest { request_id: String::new(), ..request.clone() }, "INVALID_FIELD"),
    ] {
        support::assert_refused(office.reaccommodate(&bad).await, reason);
    }
}

#[tokio::test]
async fn a_party_that_is_left_over_is_listed_with_its_true_cause_each_time() {
    let office = Office::of(&selling_with("passenger_conflicts = 'all-runs'"));
    office.sell_journey(&["G5 NOR LAK", "G5 LAK SEA"], "al").await.unwrap();
    // This keeps the second part from being moved, and that the first.
    office.sell("G3 LAK SEA", "al").await;
    let unpaid = office.book(office.hold("G5 NOR RIV", "bo")).await.unwrap();
    office.update("G5 NOR LAK", [Kind::CancelBetween(stretch("NOR", "RIV"))]).await.unwrap();
    let request = ReaccommodateRequest {
        hold_duration: support::duration(Duration::from_secs(2)),
        ..office.reaccommodation("G5 NOR LAK").await
    };
    let results = office.reaccommodate(&request).await.unwrap();
    assert_eq!(summary(&results), ["bo G1 second 120", "al PASSENGER_CONFLICT"]);
    assert!(office.api.cancel(&unpaid.id).await.unwrap_err().message().contains("being replaced"));

    let is_free = async || office.now(&unpaid).await.pending_replacement.is_empty().then_some(());
    eventually("the hold has run out", is_free).await;
    for hold_duration in [request.hold_duration, None] {
        let request = ReaccommodateRequest { hold_duration, ..request.clone() };
        let again = office.reaccommodate(&request).await.unwrap();
        assert_eq!(summary(&again), ["al PASSENGER_CONFLICT", "bo REQUEST_ID_REUSED"]);
    }
}

#[tokio::test]
async fn the_command_finds_the_passengers_of_a_train_that_an_import_has_withdrawn() {
    let office = Office::of(&Files::new());
    let stranded = office.sell("G1 RIV SEA", "li").await;
    let options = grown(ImportTimetableRequest { allow_displacement: true, ..Default::default() });
    office.api.import_as(&Files::new().without_trip("trip-g1"), options).await.unwrap();

    let day = office.day.to_string();
    for trains in ["*", "g1"] {
        let said = office.command(&["reaccommodate", trains, &day, "--dry-run"]).success();
        assert!(said.contains("Would place: 1 party"), "{said}");
    }
    assert!(office.command(&["reaccommodate", "G404", &day]).failure().contains("UNKNOWN_TRAIN"));
    office.command(&["reaccommodate", "G1", &day]).success();
    assert_eq!(office.now(&stranded).await.state(), Replaced);
}
