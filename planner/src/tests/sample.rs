//! Accounts of demand, written by hand, for a train whose legs each take an hour.

use std::ops::Range;

use jiff::ToSpan;
use jiff::civil::date;
use railstock_proto::api::get_demand_response::{CarType, Kept, Pair, Scope};
use railstock_proto::api::rule::{Kind, Quota};
use railstock_proto::api::run::Leg;
use railstock_proto::api::{Call, Car, GetDemandResponse, Rule, Run, RunId, RunState};

use crate::Proposal;

pub(super) const SEATS: u32 = 100;
const CLASS: &str = "second";
const HOUR: i64 = 3_600;
/// Passengers ask in the four periods that end 72 to 1 hours ahead.
const PERIOD_HOURS: [i64; 6] = [96, 72, 48, 24, 1, 0];

#[derive(Clone)]
pub(super) struct Sample(pub(super) GetDemandResponse);

impl Sample {
    /// The run of a week, which leaves in `hours` and calls at a station for each letter.
    pub(super) fn new(stations: &str, week: i32, hours: i64) -> Sample {
        let calls = Vec::from_iter(stations.chars().zip(0..).map(|(id, stop)| Call {
            station_id: id.into(),
            station_name: format!("{id} town"),
            time: Some(prost_types::Timestamp { seconds: (hours + stop) * HOUR, nanos: 0 }),
            ..Call::default()
        }));
        let legs = calls.windows(2).map(|ends| Leg {
            origin: Some(ends[0].clone()),
            destination: Some(ends[1].clone()),
            capacity: [(CLASS.into(), SEATS)].into(),
            taken: [(CLASS.into(), 0)].into(),
            cancelled: false,
        });
        let car =
            |label: &str| Car { label: label.into(), r#type: "coach".into(), ..Car::default() };
        let service_date = (date(2027, 1, 1) + week.weeks()).to_string();
        let period = |hours| prost_types::Duration { seconds: hours * HOUR, nanos: 0 };
        Sample(GetDemandResponse {
            run: Some(Run {
                id: Some(RunId { train_id: "t1".into(), service_date }),
                cars: vec![car("1"), car("3")],
                legs: legs.collect(),
                state: RunState::Running.into(),
                ..Run::default()
            }),
            periods: PERIOD_HOURS.map(period).into(),
            now: Some(prost_types::Timestamp::default()),
            car_types: vec![CarType { name: "coach".into(), places: [(CLASS.into(), 50)].into() }],
            ..GetDemandResponse::default()
        })
    }

    pub(super) fn run(&mut self) -> &mut Run {
        self.0.run.as_mut().unwrap()
    }

    pub(super) fn ride(mut self, legs: Range<u32>, sold: [u32; 4], refused: [u32; 4]) -> Sample {
        for leg in &mut self.run().legs[legs.start as usize..legs.end as usize] {
            *leg.taken.get_mut(CLASS).unwrap() += sold.iter().sum::<u32>();
        }
        let periods = |counts: [u32; 4]| [&[0][..], &counts, &[0]].concat();
        self.0.pairs.push(Pair {
            origin_stop_index: legs.start,
            destination_stop_index: legs.end,
            seat_class: CLASS.into(),
            sold: periods(sold),
            refused: periods(refused),
            ..Pair::default()
        });
        self
    }

    /// Adds a rule for the ride over `legs`, or for all, which keeps so many places on every leg.
    pub(super) fn rule(mut self, rule: Rule, legs: Option<Range<u32>>, kept: u32) -> Sample {
        let count = self.run().legs.len();
        let all = || Vec::from_iter(0..=count as u32);
        let kept = (kept > 0).then(|| Kept { seat_class: CLASS.into(), places: vec![kept; count] });
        self.0.scopes.push(Scope {
            origin_stop_indexes: legs.as_ref().map_or_else(all, |it| vec![it.start]),
            destination_stop_indexes: legs.map_or_else(all, |it| vec![it.end]),
            kept: kept.into_iter().collect(),
        });
        self.run().rules.push(rule);
        self
    }

    /// Adds the rules of a proposal that caps only the first leg's ride.
    pub(super) fn applied(self, proposal: &Proposal) -> Sample {
        proposal.rules.iter().fold(self, |sample, it| sample.rule(it.rule.clone(), Some(0..1), 0))
    }
}

pub(super) fn named(name: &str, kind: Kind) -> Rule {
    Rule { name: name.into(), kind: Some(kind), ..Rule::default() }
}

pub(super) fn quota(name: &str, max: u32) -> Rule {
    named(name, Kind::Quota(Quota { max: Some(max), ..Quota::default() }))
}

/// A week in which 120 passengers wanted A to B, and 80 A to C. The first leg filled halfway through,
/// and then each passenger left `retries` refusals.
pub(super) fn crowded(stations: &str, week: i32, retries: u32) -> Sample {
    Sample::new(stations, week, -24)
        .ride(0..1, [30, 30, 0, 0], [0, 0, 30 * retries, 30 * retries])
        .ride(0..2, [20, 20, 0, 0], [0, 0, 20 * retries, 20 * retries])
        .ride(1..2, [4; 4], [0; 4])
}

pub(super) fn crowded_weeks(retries: u32) -> Vec<GetDemandResponse> {
    (0..4).map(|week| crowded("ABC", week, retries).0).collect()
}

/// The next run, before anybody has asked.
pub(super) fn next_week() -> Sample {
    Sample::new("ABC", 4, 100)
}
