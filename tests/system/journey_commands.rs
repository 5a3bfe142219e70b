//! `railstock journey` and `book --replaces`, as typed.

use railstock_proto::v1::BookingState;
use serde_json::json;

use crate::support::*;

const CONNECTION: &str = "journey book G5 NOR RIV DAY then G1 RIV SEA";

/// The id in "Journey ID is …" or "Booking ID is …".
fn id(output: &str) -> &str {
    output.split(' ').nth(1).expect(output)
}

#[tokio::test]
async fn a_journey_is_held_confirmed_and_cancelled() {
    let desk = Desk::open();
    let book = "journey book G5 NOR RIV DAY seat=1:1B,1:1A then G1 RIV SEA class=first seat=1:2F \
                prefer=D --passenger 李明 --passenger ann --reference r7 --hold 1h";
    let held = desk.command(book).success();
    let journey = id(&held);
    assert!(held.starts_with(&format!("Journey {journey} is held until 20")), "{held}");
    let first = desk.bookings(&desk.ride("G5", "NOR", "RIV")).await.remove(0);
    let second = desk.bookings(&desk.ride("G1", "RIV", "SEA")).await.remove(0);
    assert_eq!(first.expire_time.unwrap().seconds - first.create_time.unwrap().seconds, 3_600);
    let wished = &second.tickets[1].seatings[0].place.as_ref().unwrap().seat;
    assert!(wished.ends_with('D'), "{held}");

    let (day, first, second) = (desk.day, first.id, second.id);
    let expected = format!(
        "\
Journey {journey} is confirmed
Reference: r7

Booking {first} is confirmed
G5 on {day}: 北岭 06:00 to 河口 07:00

Ticket  Passenger  Class   Car  Seat
1       李明       second  1    1B
2       ann        second  1    1A

Booking {second} is confirmed
G1 on {day}: 河口 09:02 to 南海湾 11:30

Ticket  Passenger  Class  Car  Seat
1       李明       first  1    2F
2       ann        first  1    {wished}
"
    );
    assert_eq!(desk.command(&format!("journey confirm {journey}")).success(), expected);
    assert_eq!(desk.command(&format!("journey show {journey}")).success(), expected);
    let part = desk.command(&format!("booking {second}")).success();
    assert!(part.contains(&format!("\nJourney: {journey}\n")), "{part}");

    let cancelled = desk.command(&format!("journey cancel {journey}")).success();
    assert_eq!(cancelled.matches(" is cancelled\n").count(), 3, "{cancelled}");
    assert_eq!(desk.left(&desk.ride("G5", "NOR", "RIV")).await, 2);
}

#[tokio::test]
async fn the_whole_party_rides_every_part() {
    let desk = Desk::open();
    let book = "journey book C9 NOR EAS DAY departure=07:00 then G1 RIV SEA seat=2:1A,2:1B --json";
    let answer = desk.command(book).json();
    assert_eq!(answer["journey"]["bookings"][0]["tickets"].as_array().unwrap().len(), 2);
    assert_eq!(
        answer["journey"]["bookings"][0]["origin"]["localTime"],
        format!("{}T07:00:00+08:00", desk.day)
    );
}

#[tokio::test]
async fn json_is_the_response_or_the_failure() {
    let desk = Desk::open();
    let book = format!("{CONNECTION} --count 2 --confirm --request-id once --json");
    let sold = desk.command(&book).json();
    assert_eq!(sold["journey"]["state"], "BOOKING_STATE_CONFIRMED");
    let journey = sold["journey"]["id"].as_str().unwrap();
    for line in [
        book,
        format!("journey confirm {journey} --json"),
        format!("journey show {journey} --json"),
    ] {
        assert_eq!(desk.command(&line).json(), sold, "{line}");
    }

    let refused = desk.command("journey book G1 NOR RIV DAY then G5 NOR RIV --json");
    assert_eq!(refused.json()["reason"], json!("SOLD_OUT"));
    assert!(refused.failure().starts_with("error: SOLD_OUT: parts[1]: "));
    assert_eq!(desk.bookings(&desk.ride("G1", "NOR", "RIV")).await.len(), 1);

    let cancelled = desk.command(&format!("journey cancel {journey} --json")).json();
    assert_eq!(cancelled["journey"]["state"], "BOOKING_STATE_CANCELLED");
}

#[tokio::test]
async fn a_train_that_leaves_too_soon_gets_a_warning() {
    let desk = Desk::open();
    assert_eq!(desk.command(CONNECTION).stderr, "");
    let missed = desk.command("journey book D7 NOR LAK DAY class=sleeper then G1 LAK SEA");
    let warning = format!("warning: G1 leaves at {} 10:02, before D7/D8 arrives at ", desk.day);
    assert!(missed.stderr.starts_with(&warning), "{missed:?}");
    assert!(missed.success().contains("is held"));
}

#[tokio::test]
async fn a_journey_is_sent_again_when_its_reply_is_lost() {
    let desk = Desk::open();
    let ride = desk.ride("G5", "NOR", "RIV");
    let proxy = Proxy::losing_replies(desk.addr()).await;
    let line = format!("{} --addr {}", CONNECTION.replace("DAY", &ride.date), proxy.addr);
    let mut book = railstock(&line.split(' ').collect::<Vec<_>>());
    let book = tokio::task::spawn_blocking(move || run(&mut book));

    let booking = eventually("it is booked", async || desk.bookings(&ride).await.pop()).await;
    proxy.heal();
    assert_eq!(id(&book.await.unwrap().success()), booking.journey_id);
    assert_eq!(desk.bookings(&ride).await, [booking]);
    assert_eq!(desk.bookings(&desk.ride("G1", "RIV", "SEA")).await.len(), 1);
}

#[tokio::test]
async fn a_change_of_ticket_names_both_bookings() {
    let desk = Desk::open();
    let sold = desk.command("book G5 NOR SEA DAY --confirm").success();
    let old = id(&sold);
    let change = format!("book G1 NOR SEA DAY --replaces {old}");

    let held = desk.command(&change).success();
    let dropped = desk.command(&format!("cancel {}", id(&held))).success();
    assert!(dropped.contains(&format!("\nMade to replace: {old}\n")), "{dropped}");
    assert_eq!(desk.booking(old).await.unwrap().state(), BookingState::Confirmed);

    let changed = desk.command(&format!("{change} --confirm")).success();
    assert!(changed.contains(&format!("\nReplaces: {old}\n")), "{changed}");
    let shown = desk.command(&format!("booking {old}")).success();
    let heading = format!("Booking {old} is replaced by {}\n", id(&changed));
    assert!(shown.starts_with(&heading), "{shown}");
}

#[tokio::test]
async fn mistakes_get_a_message_that_says_what_to_do() {
    let desk = Desk::open();
    let cases = [
        ("G5 NOR RIV DAY G1 RIV SEA", "the word \"then\""),
        ("G5 NOR RIV DAY then", "a part on each side"),
        ("G5 NOR RIV DAY then G1 SEA", "\"G1 SEA\": write TRAIN ORIGIN DESTINATION"),
        ("G5 NOR RIV DAY then G1 RIV South Bay", "quote a name"),
        ("G5 NOR RIV DAY DAY then G1 RIV SEA", "the date is given twice"),
        ("G5 NOR RIV DAY then G1 RIV SEA car=1", "the keys are class, "),
        ("G5 NOR RIV DAY then G1 RIV SEA seat=1A", "3:12F"),
        ("G5 NOR RIV DAY then G1 RIV SEA seat=2:1A,2:1B --count 1", "--count is 1"),
        ("G5 NOR RIV DAY then C9 NOR EAS", "AMBIGUOUS_RIDE: parts[1]: "),
    ];
    for (parts, advice) in cases {
        let message = desk.command(&format!("journey book {parts}")).failure();
        assert!(message.starts_with("error: ") && message.contains(advice), "{parts}: {message}");
    }
    assert!(desk.command("journey show nothing").failure().contains("is not a journey id"));
    assert_eq!(desk.bookings(&desk.ride("G5", "NOR", "RIV")).await, []);
}
