//! The planner on small trains whose best quotas are plain. `tests/system/planner` has whole sales.

mod sample;

use jiff::civil::date;
use railstock_proto::api::rule::{Block, Kind, Quota, Reserve};
use railstock_proto::api::{GetDemandResponse, RunState};

use self::sample::{SEATS, Sample, crowded, crowded_weeks, named, next_week, quota};
use crate::{Error, Options, PairValue, Proposal, earlier_dates, propose};

fn plan(current: Sample, earlier: &[GetDemandResponse]) -> Proposal {
    propose(&current.0, earlier, &Options::default()).unwrap()
}

#[track_caller]
fn only_quota(proposal: &Proposal) -> &Quota {
    match &Vec::from_iter(proposal.rules.iter().map(|it| &it.rule.kind))[..] {
        [Some(Kind::Quota(quota))] => quota,
        _ => panic!("{proposal:#?}"),
    }
}

#[track_caller]
fn assert_near(value: f64, expected: f64) {
    assert!((value - expected).abs() <= 0.15 * expected, "{value} is not near {expected}");
}

#[test]
fn the_same_weekday_comes_first_and_no_date_is_still_to_come() {
    let dates = earlier_dates(date(2027, 3, 26), date(2027, 3, 5));
    let days = Vec::from_iter(dates.iter().map(|it| (it.month(), it.day())));
    assert_eq!(days, [(3, 5), (2, 26), (2, 19), (2, 12), (2, 5), (1, 29), (3, 4), (3, 3)]);
}

#[test]
fn the_forecast_is_much_the_same_whether_callers_retry_or_never_ask() {
    for retries in [0, 1, 5] {
        // A busy ride that never closes shows when passengers ask.
        let week = |week| crowded("ABCD", week, retries).ride(2..3, [24; 4], [0; 4]).0;
        let proposal = plan(Sample::new("ABCD", 4, 100), &Vec::from_iter((0..4).map(week)));
        assert_near(proposal.legs[0].forecast, 200.0);
        assert_near(proposal.legs[1].forecast, 96.0);
        match proposal.classes[0].refusals_per_passenger {
            Some(estimate) => assert_near(estimate, retries.into()),
            None => assert_eq!(retries, 0),
        }
    }
}

#[test]
fn thin_evidence_of_silence_does_not_multiply_the_refusals() {
    // Nobody asks for the closed rides in the one period in which another is open.
    let week = |week| {
        Sample::new("ABC", week, -24)
            .ride(0..1, [30, 30, 0, 0], [0, 0, 0, 60])
            .ride(0..2, [20, 20, 0, 0], [0, 0, 0, 40])
            .ride(1..2, [2, 2, 2, 0], [0; 4])
            .0
    };
    let forecast = plan(next_week(), &[week(0), week(1)]).legs[0].forecast;
    assert!((150.0..250.0).contains(&forecast), "{forecast}");
}

#[test]
fn rides_are_matched_by_station_when_the_stops_change() {
    let proposal = plan(Sample::new("AXBC", 4, 100), &crowded_weeks(1));
    for (leg, expected) in proposal.legs.iter().zip([200.0, 200.0, 96.0]) {
        assert_near(leg.forecast, expected);
    }
}

#[test]
fn the_short_ride_is_capped_once_and_the_cap_goes_when_demand_fails() {
    let earlier = crowded_weeks(3);
    let first = plan(next_week(), &earlier);
    assert_eq!(first.rules[0].name, "planner-second-A-town-cap");
    assert!(first.rules[0].description.ends_with("in second from A town to B town"));
    assert!((20..40).contains(&only_quota(&first).max()), "{first:#?}");
    assert!(first.value_with > 1.15 * first.value_without, "{first:#?}");
    assert_eq!(plan(next_week().applied(&first), &earlier).changes(), []);

    let quiet = Sample::new("ABC", 4, 70).ride(0..1, [9, 0, 0, 0], [0; 4]);
    let second = plan(quiet.ride(0..2, [6, 0, 0, 0], [0; 4]).applied(&first), &earlier);
    assert_eq!((second.rules.len(), &second.delete[..]), (0, &[first.rules[0].name.clone()][..]));
}

#[test]
fn a_rush_when_sales_open_is_not_taken_for_a_great_demand() {
    let rush = Sample::new("ABC", 4, 95).ride(0..1, [25, 0, 0, 0], [0; 4]);
    let proposal = plan(rush.ride(0..2, [15, 0, 0, 0], [0; 4]), &crowded_weeks(1));
    assert_near(proposal.legs[0].forecast, 160.0);
}

#[test]
fn one_caller_does_not_pass_for_a_rise_in_demand() {
    // A week with room for all, a day into the sale, and one ride that hardly anybody wants.
    let week = |week, hours, sold: [u32; 4]| {
        let sample = Sample::new("ABCD", week, hours).ride(0..1, sold, [0; 4]);
        sample.ride(0..3, sold, [0; 4]).ride(1..2, sold.map(|it| it / 5), [0; 4])
    };
    let earlier = Vec::from_iter((0..4).map(|it| week(it, -24, [10; 4]).0));
    let usual = || week(4, 71, [10, 0, 0, 0]);
    let mut cancelled = usual();
    cancelled.0.pairs[0].released = vec![0, 500, 0, 0, 0, 0];
    let party = usual().ride(2..3, [50, 0, 0, 0], [0; 4]);
    let flood = usual().ride(1..3, [0; 4], [5_000, 0, 0, 0]);
    for (sample, name) in [(cancelled, "cancelled"), (party, "party"), (flood, "flood")] {
        let proposal = plan(sample, &earlier);
        assert!(proposal.rules.is_empty(), "{name}: {proposal:#?}");
        assert!((0.85..1.25).contains(&proposal.classes[0].level), "{name}: {proposal:#?}");
        assert!(proposal.legs.iter().all(|it| it.forecast < 80.0), "{name}: {proposal:#?}");
    }
    assert_near(plan(week(4, 71, [30, 0, 0, 0]), &earlier).classes[0].level, 2.4);
}

#[test]
fn a_cap_does_not_grow_by_the_tickets_that_it_leaves_out() {
    let earlier = crowded_weeks(1);
    let sold = Sample::new("ABC", 4, 71).ride(0..1, [12, 0, 0, 0], [0; 4]);
    let sold = sold.ride(0..2, [20, 0, 0, 0], [0; 4]);
    let max = |used| {
        let cap = Quota { seat_class: "second".into(), max: Some(999), used, ..Quota::default() };
        let sample = sold.clone().rule(named("planner-cap", Kind::Quota(cap)), Some(0..1), 0);
        only_quota(&plan(sample, &earlier)).max()
    };
    assert_eq!(max(12) - max(2), 10);
}

#[test]
fn blocks_allotments_and_quotas_of_staff_are_respected() {
    let earlier = crowded_weeks(1);
    let max = |sample| only_quota(&plan(sample, &earlier)).max();
    let block = named("crew", Kind::Block(Block::default()));
    assert_eq!(max(next_week().rule(block, None, 10)), max(next_week()) - 10);
    assert_eq!(max(next_week().rule(quota("long", 50), Some(0..2), 0)), SEATS - 50);

    let tour = Reserve { products: vec!["tour".into()], ..Reserve::default() };
    let agent = Reserve { sellers: vec!["agent".into()], ..Reserve::default() };
    let allotted = next_week().rule(named("tour", Kind::Reserve(tour)), None, 6);
    let proposal = plan(allotted.rule(named("agent", Kind::Reserve(agent)), None, 4), &earlier);
    let quota = only_quota(&proposal);
    assert_eq!(quota.max(), max(next_week()) - 10);
    assert_eq!([&quota.except_products, &quota.except_sellers], [&["tour"], &["agent"]]);
}

#[test]
fn a_manual_quota_takes_its_rides_from_the_planner() {
    let earlier = crowded_weeks(1);
    let planned = next_week().applied(&plan(next_week(), &earlier));
    for legs in [Some(0..1), None] {
        let proposal = plan(planned.clone().rule(quota("manual-x", 999), legs, 0), &earlier);
        assert_eq!((proposal.rules.len(), proposal.delete.len()), (0, 1), "{proposal:#?}");
    }
}

#[test]
fn values_can_turn_the_choice_about() {
    let value = |from: &str, to: &str, value| PairValue {
        origin_id: from.into(),
        destination_id: to.into(),
        seat_class: String::new(),
        value,
    };
    let with = |values| {
        propose(&next_week().0, &crowded_weeks(1), &Options { values, ..Options::default() })
    };
    let proposal = with(vec![value("B", "A", 50.0), value("A", "C", 20.0)]).unwrap();
    assert_eq!(proposal.rules[0].description, "no more tickets in second from A town to C town");
    assert!(matches!(with(vec![value("X", "Y", 1.0)]), Err(Error::NoValues)));
}

#[test]
fn a_car_is_advised_only_where_every_week_is_short() {
    let mut earlier = crowded_weeks(2);
    let cars = plan(next_week(), &earlier).cars;
    assert_eq!(Vec::from_iter(cars.iter().map(|it| &it.add_car)), ["4,type=coach,to=B"]);
    assert_near(cars[0].short_by.into(), 100.0);

    earlier.push(Sample::new("ABC", -1, -24).ride(0..1, [10; 4], [0; 4]).0);
    assert_eq!(plan(next_week(), &earlier).cars.len(), 0);
}

#[test]
fn nothing_is_proposed_without_history_or_room_for_rules_or_a_sale() {
    let (earlier, mut suspended) = (crowded_weeks(1), next_week());
    suspended.run().set_state(RunState::Suspended);
    let full = (0..248).fold(next_week(), |it, n| it.rule(quota(&n.to_string(), 999), None, 0));
    for proposal in [
        plan(next_week(), &[]),
        plan(suspended, &earlier),
        plan(Sample::new("ABC", 4, -5), &earlier),
        plan(full, &earlier),
    ] {
        assert!(proposal.changes().is_empty() && proposal.reason.is_some(), "{proposal:#?}");
    }
    let empty = propose(&GetDemandResponse::default(), &earlier, &Options::default());
    assert!(matches!(empty, Err(Error::Incomplete(_))));
}

#[test]
fn the_longest_train_gets_few_rules() {
    let stations = String::from_iter(('一'..).take(256));
    let week = |week| {
        let rides = (0..256).flat_map(|from| (from + 1..256).map(move |to| from..to));
        let rides = rides.filter(|legs| (legs.start * 7 + legs.end * 13) % 15 == 0);
        let mut sample = Sample::new(&stations, week, -300);
        sample.run().legs.iter_mut().for_each(|it| it.capacity = [("second".into(), 8_000)].into());
        rides
            .fold(sample, |it, legs| {
                it.ride(legs.clone(), [1, legs.start * legs.end % 3, 0, 0], [0; 4])
            })
            .0
    };
    let mut current = Sample::new(&stations, 4, 100);
    current.run().legs.iter_mut().for_each(|it| it.capacity = [("second".into(), 600)].into());
    let proposal = plan(current, &[week(0), week(1)]);
    assert!(proposal.rules.len() <= 64, "{} rules", proposal.rules.len());
    assert!(proposal.value_with > proposal.value_without, "{:?}", proposal.reason);
}
