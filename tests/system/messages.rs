//! Searches, seat maps and refusals say what is really the matter.

use crate::support::railway::{Day, Files, LAST_DAY};
use crate::support::*;

#[tokio::test]
async fn an_empty_search_suggests_the_city_or_says_that_the_timetable_has_ended() {
    let desk = Desk::open();
    let server =
        Server::dev(&Files::new().replace("stop_times.txt", "08:30:00,EAS", "08:30:00,NOR"));
    let day = desk.day.to_string();
    let by_city =
        run(&mut railstock(&["search", "EAS", "SEA", &day, "--addr", &server.addr])).success();
    assert!(by_city.contains("A search by city, from 北城市 to"), "{by_city}");
    assert!(desk.command("search EAS VI2 DAY").success().contains("Add --transfers"));
    for flag in ["", " --transfers"] {
        let late = desk
            .command(&format!("search NOR SEA {}{flag}", Day::from_today(LAST_DAY + 9)))
            .success();
        assert!(late.contains("The timetable ended on") && !late.contains("--transfers"), "{late}");
    }
}

#[tokio::test]
async fn a_cancelled_train_has_no_free_seats() {
    let desk = Desk::open();
    desk.command("run G5 DAY --cancel").success();
    assert!(
        desk.seat_map(&desk.ride("G5", "NOR", "SEA")).await.unwrap().iter().all(|seat| !seat.free)
    );
    assert!(desk.command("seats G5 NOR SEA DAY").success().contains("The train is cancelled"));
}

#[tokio::test]
async fn a_rule_that_can_have_no_effect_is_refused() {
    let desk = Desk::open();
    let backwards = desk.command("run G1 DAY --quota q,max=1,from=SEA,to=NOR").failure();
    assert!(backwards.contains("no origin comes before a destination"), "{backwards}");
    let for_none = desk.command("run G1 DAY --reserve r,car=1").failure();
    assert!(for_none.contains("the places are kept from nobody"), "{for_none}");
}

#[tokio::test]
async fn a_refusal_names_its_rule() {
    let desk = Desk::open();
    let rules = "--quota wide,max=9 --quota narrow,max=1,to=RIV --block crew,seat=1:1A --reserve far,seat=1:1C,to=SEA";
    desk.command(&format!("run G1 DAY {rules}")).success();
    desk.command("book G1 NOR LAK DAY --seat=1:1D").success();
    for (wanted, words) in [
        ("NOR RIV DAY --count=2", r#"the quota "narrow" is used up"#),
        ("NOR LAK DAY --seat=1:1A", r#"the rule "crew" blocks the place"#),
        ("NOR LAK DAY --seat=1:1C", r#"the rule "far" reserves the place"#),
        ("NOR LAK DAY --seat=1:1D", "the place is taken"),
    ] {
        let message = desk.command(&format!("book G1 {wanted}")).failure();
        assert!(message.contains(words), "{message}");
    }
}

#[tokio::test]
async fn trains_that_cannot_be_booked_need_not_use_up_the_limit() {
    let desk = Desk::open();
    let first_train = |flag: &str| {
        let line = format!("search NOR VI1 DAY --transfers --limit=1 --json{flag}");
        desk.command(&line).json()["itineraries"][0]["offers"][0]["train"].clone()
    };
    assert_eq!(["", " --bookable"].map(first_train), ["G1", "G1"]);
    desk.command("run G1 DAY --cancel").success();
    assert_eq!(["", " --bookable"].map(first_train), ["G1", "G5"]);
}
