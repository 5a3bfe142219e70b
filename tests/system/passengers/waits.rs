//! Waiting for any of several rides, a waiter's position, and places that gather for a party.

use super::*;

const RIDES: [&str; 2] = ["G3 RIV SEA", "G5 RIV SEA"];

fn states(wait: &Wait) -> Vec<BookingState> {
    wait.options.iter().map(Booking::state).collect()
}

#[tokio::test]
async fn one_option_is_served_and_the_rest_end() {
    let office = Office::open();
    let sold = [office.fill(RIDES[0]).await, office.fill(RIDES[1]).await];
    let ahead = BookRequest { wait_until: in_an_hour(), ..office.sale("G3 LAK SEA", "_") };
    let ahead = office.book(ahead).await.unwrap();
    let request = JoinWaitlistRequest { confirm: false, ..office.wait_for(&RIDES, "li") };
    let wait = office.join(request.clone()).await.unwrap();
    let positions =
        |wait: &Wait| Vec::from_iter(wait.options.iter().map(|it| it.waitlist_position));
    assert_eq!((wait.state(), &wait.booking, positions(&wait)), (Waitlisted, &None, vec![2, 1]));
    assert_eq!(
        (ahead.waitlist_position, office.join(request.clone()).await.unwrap()),
        (1, wait.clone())
    );
    assert!(office.api.cancel(&wait.options[0].id).await.unwrap_err().message().contains("wait"));
    office.cancel(&ahead).await;
    assert_eq!(positions(&office.wait(&wait).await), [1, 1]);

    let mut feed = office.feed().await;
    tokio::join!(office.cancel(&sold[0][0]), office.cancel(&sold[1][0]));
    let served = feed.find(|it| it.wait_id == wait.id && it.state() == Held).await;
    let now = office.wait(&wait).await;
    assert_eq!((now.state(), now.booking.as_ref()), (Held, Some(&served)));
    assert_eq!(states(&now).iter().filter(|it| **it == Cancelled).count(), 1);
    assert_eq!(office.left(RIDES[0]).await + office.left(RIDES[1]).await, 1);

    let cancel = CancelWaitRequest { wait_id: wait.id.clone() };
    assert_refused(office.client().call(cancel).await, "WRONG_STATE", "served");
    office.confirm(&served).await;
    assert_eq!(office.join(request).await.unwrap().state(), Confirmed);
}

#[tokio::test]
async fn the_first_option_with_room_is_taken_at_once() {
    let office = Office::open();
    office.fill(RIDES[0]).await;
    let mut request = office.wait_for(&[RIDES[0], "G1 RIV SEA", "G1 RIV SEA", RIDES[1]], "li");
    request.options[1].seat_class = "first".into();
    let wait = office.join(request).await.unwrap();
    assert_eq!(states(&wait), [Cancelled, Confirmed, Cancelled, Cancelled]);
    assert_eq!(wait.booking.unwrap().tickets[0].seat_class, "first");
    assert_eq!([office.left("G1 RIV SEA").await, office.left(RIDES[1]).await], [20, 2]);
}

#[tokio::test]
async fn a_wait_outlives_a_cancelled_train_and_ends_when_it_is_cancelled_or_runs_out() {
    let office = Office::open();
    let sold = [office.fill(RIDES[0]).await, office.fill(RIDES[1]).await];
    let given_up = office.join(office.wait_for(&RIDES, "wu")).await.unwrap();
    let cancel = CancelWaitRequest { wait_id: given_up.id.clone() };
    let given_up = office.client().call(cancel).await.unwrap().wait.unwrap();
    assert_eq!((given_up.state(), states(&given_up)), (Cancelled, vec![Cancelled; 2]));

    let wait_until = Some((SystemTime::now() + Duration::from_secs(2)).into());
    let brief = office
        .join(JoinWaitlistRequest { wait_until, ..office.wait_for(&RIDES, "wu") })
        .await
        .unwrap();
    let ended = async || Some(office.wait(&brief).await).filter(|it| it.state() == Expired);
    assert_eq!(states(&eventually("the wait has run out", ended).await), [Expired; 2]);

    let wait = office.join(office.wait_for(&RIDES, "li")).await.unwrap();
    office.update(RIDES[0], [cancelled()]).await.unwrap();
    assert_eq!(office.wait(&wait).await.state(), Waitlisted);
    office.cancel(&sold[1][0]).await;
    assert_eq!(states(&office.wait(&wait).await), [Displaced, Confirmed]);
}

#[tokio::test]
async fn a_bad_wait_names_its_cause_and_leaves_nothing() {
    let office = Office::open();
    let good = || office.wait_for(&RIDES, "li");
    let mut sleeper = good();
    sleeper.options[1].seat_class = "sleeper".into();
    for (request, reason, words) in [
        (sleeper, "UNKNOWN_CLASS", "options[1]"),
        (office.wait_for(&[RIDES[0], "G3 SEA RIV"], "li"), "NO_SUCH_RIDE", "options[1]"),
        (office.wait_for(&[RIDES[0]; 21], "li"), "LIMIT_EXCEEDED", "options"),
        (office.wait_for(&[], "li"), "INVALID_FIELD", "options"),
        (JoinWaitlistRequest { wait_until: None, ..good() }, "INVALID_FIELD", "wait_until"),
    ] {
        assert_refused(office.join(request).await, reason, words);
    }
    assert_eq!(office.api.bookings(&grown(office.ride(RIDES[0]))).await, []);
    let most = office.join(office.wait_for(&[RIDES[0]; 20], "li")).await.unwrap();
    assert_eq!((most.state(), most.options.len()), (Confirmed, 20));
    let wait_id = format!("w{}", most.options[0].id);
    assert_refused(
        office.client().call(GetWaitRequest { wait_id }).await,
        "UNKNOWN_BOOKING",
        "no wait",
    );
}

#[tokio::test]
async fn refunds_gather_for_a_couple_and_go_back_on_sale_if_it_leaves() {
    let (office, ride) = (Office::of(&selling_with("waitlist = 'protect'")), "G1 NOR SEA");
    let sold = office.fill(ride).await;
    let wait = async |ids: &str| {
        office
            .book(BookRequest { wait_until: in_an_hour(), ..office.sale(ride, ids) })
            .await
            .unwrap()
    };
    let too_many = wait(&["_"; 21].join(" ")).await;
    let (couple, three) = (wait("a b").await, wait("_ _ _").await);

    office.cancel(&sold[0]).await;
    assert_eq!((office.left(ride).await, office.left("G1 RIV LAK").await), (0, 0));
    assert_refused(office.book(office.sale(ride, "_")).await, "SOLD_OUT", "");
    assert_eq!(office.now(&couple).await, couple);
    office.cancel(&sold[1]).await;
    assert_eq!(office.now(&couple).await.state(), Confirmed);

    office.cancel(&sold[2]).await;
    office.cancel(&sold[3]).await;
    office.update(ride, [delay("", 5)]).await.unwrap();
    assert_eq!(office.left(ride).await, 0);
    office.cancel(&three).await;
    assert_eq!(
        (office.fill(ride).await.len(), office.now(&too_many).await.state()),
        (2, Waitlisted)
    );
}
