//! Which fleet files the first release can read.

use super::*;

#[test]
fn it_reads_only_its_own_keys_and_forms() {
    let reads =
        |fleet: &str| Draft::simple().fleet(fleet).timetable().first_release_reads_fleet_file();
    let rule = |rest| format!("[[rule]]\nname = 'a'\ntrains = ['*']\n{rest}");
    for fleet in [
        "sale = { presale_days = 5, close_minutes_before = 1 }\ncities.Coast = ['A']".into(),
        rule(
            "from_date = 2030-03-02\nrelease_before = '2h'\nquota = { max = 1, rides.origins = ['A'] }",
        ),
        rule(
            "block = { origin = 'A', places = { cars = [1], seats = [{ car = 1, seat = '1A' }] } }",
        ),
    ] {
        assert!(reads(&fleet), "{fleet}");
    }
    for fleet in [
        "[[opening]]\ntrains = ['none']\ntime = '8:00'".into(),
        "[[leave_out]]\ntrains = ['none']".into(),
        "[consists.other]\ncars = ['coach']\nlabels = [21]".into(),
        "[[assign]]\nconsist = 'short'".into(),
        "[[assign]]\ntrains = [501]\nconsist = 'short'".into(),
        rule("block.places = { count = 1, seat_class = 'second' }"),
        rule("quota = { max = 1, per_leg = false }"),
        rule("quota.max = 1\nweekdays = ['sun']"),
    ] {
        assert!(!reads(&fleet), "{fleet}");
    }
}
