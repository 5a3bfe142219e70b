//! Random trains: their stops, cars and rules.

use fastrand::Rng;
use pb::rule::{Block, Kind, Quota, Reserve};
use railstock_proto::internal as pb;

use super::{HOUR, SECOND};

/// The time of day at which a train would leave station 0.
pub(super) const FIRST_DEPARTURE: i64 = 20 * HOUR;

/// Train 1 is long and has many stops, as the stock searches large runs by other paths.
pub(super) fn plan(rng: &mut Rng, train: u32) -> pb::Plan {
    let (stops, cars, rows) =
        if train == 1 { (rng.u32(20..70), 9, 14) } else { (rng.u32(4..14), rng.u32(2..4), 3) };
    let stops = (0..stops).map(|n| stop(rng, 2 * n)).collect();
    let mut plan = pb::Plan { train: format!("G{train}"), stops, ..Default::default() };
    plan.close_before_seconds = 300 * rng.u32(..3);
    plan.policy = (train == 3).then(|| pb::Policy { protects_waiters: true, ..Default::default() });
    plan.consist = Some(consist(rng, &plan, cars, rows));
    for name in 0..rng.u32(..4) {
        plan.rules.push(rule(rng, &plan, name));
    }
    plan
}

/// Stations are numbered along one line, five minutes apart.
pub(super) fn stop(rng: &mut Rng, station: u32) -> pb::Stop {
    let (id, name) = (format!("S{station}"), format!("Station {station}"));
    let arrival_seconds = (FIRST_DEPARTURE / SECOND) as u32 + 300 * station;
    pb::Stop {
        station: Some(pb::Station { id, name, zone: "UTC".into() }),
        arrival_seconds,
        departure_seconds: arrival_seconds + 60,
        no_boarding: rng.u8(..50) == 0,
        no_alighting: rng.u8(..50) == 0,
        ..Default::default()
    }
}

pub(super) fn consist(rng: &mut Rng, plan: &pb::Plan, cars: u32, rows: u32) -> pb::Consist {
    let cars = (1..=cars).map(|label| car(rng, plan, label, rows)).collect();
    pb::Consist { cars, standing: 3 * rng.u32(..3) }
}

pub(super) fn car(rng: &mut Rng, plan: &pb::Plan, label: u32, rows: u32) -> pb::Car {
    let sections = (0..rng.u8(1..3)).map(|_| section(rng, rows)).collect();
    let (origin, destination) = match rng.u8(..10) {
        0 => (station(rng, plan), String::new()),
        1 => (String::new(), station(rng, plan)),
        _ => Default::default(),
    };
    pb::Car { label: label.to_string(), kind: "coach".into(), sections, origin, destination }
}

fn section(rng: &mut Rng, most_rows: u32) -> pb::Section {
    let rows = rng.u32(most_rows.div_ceil(3)..=most_rows);
    let of = |class: &str, letters: &str| pb::Section {
        class: class.into(),
        rows,
        letters: letters.into(),
        ..Default::default()
    };
    match rng.u8(..6) {
        0 => of("first", "A CD"),
        1 => pb::Section { berths: vec!["lower".into(), "upper".into()], ..of("sleeper", "") },
        2 => pb::Section { places: Some(5 * rows - 2), ..of("second", "ABC DF") },
        _ => of("second", "ABC DF"),
    }
}

pub(super) fn rule(rng: &mut Rng, plan: &pb::Plan, name: u32) -> pb::Rule {
    let kind = match rng.u8(..3) {
        0 => Kind::Quota(Quota {
            rides: Some(rides(rng, plan)),
            class: if rng.bool() { class(rng, plan) } else { String::new() },
            max: rng.u32(..25),
            per_leg: rng.bool(),
        }),
        1 => Kind::Reserve(Reserve {
            places: Some(places(rng, plan)),
            rides: Some(rides(rng, plan)),
        }),
        _ => Kind::Block(Block {
            places: Some(places(rng, plan)),
            origin: endpoint(rng, plan),
            destination: endpoint(rng, plan),
        }),
    };
    let release_before_seconds = rng.bool().then(|| 600 * rng.u32(..30));
    pb::Rule {
        name: format!("rule {name}"),
        kind: Some(kind),
        release_before_seconds,
        ..Default::default()
    }
}

fn rides(rng: &mut Rng, plan: &pb::Plan) -> pb::Rides {
    let [origins, destinations] = [(); 2].map(|()| endpoint(rng, plan).into_iter().collect());
    pb::Rides { origins, destinations, and_beyond: rng.bool() }
}

fn endpoint(rng: &mut Rng, plan: &pb::Plan) -> Option<pb::Endpoint> {
    let stations: Vec<_> = (0..rng.u8(..3)).map(|_| station(rng, plan)).collect();
    Some(pb::Endpoint { label: stations.first()?.clone(), stations })
}

pub(super) fn station(rng: &mut Rng, plan: &pb::Plan) -> String {
    rng.choice(&plan.stops).unwrap().station.clone().unwrap().id
}

fn places(rng: &mut Rng, plan: &pb::Plan) -> pb::Places {
    match rng.u8(..3) {
        0 => pb::Places { cars: vec![place(rng, plan).car], seats: Vec::new() },
        _ => pb::Places { cars: Vec::new(), seats: (0..3).map(|_| place(rng, plan)).collect() },
    }
}

fn some_car<'p>(rng: &mut Rng, plan: &'p pb::Plan) -> Option<&'p pb::Car> {
    rng.choice(&plan.consist.as_ref()?.cars)
}

/// The train usually has this place.
pub(super) fn place(rng: &mut Rng, plan: &pb::Plan) -> pb::Place {
    let Some(car) = some_car(rng, plan) else { return pb::Place::default() };
    let section = &car.sections[0];
    let column = match rng.choice(&section.berths) {
        Some(berth) => format!("-{berth}"),
        None => rng.choice(["A", "A", "C", "C", "d", "F"]).unwrap().into(),
    };
    pb::Place { car: car.label.clone(), seat: format!("{}{column}", rng.u32(1..=section.rows)) }
}

/// The train usually has this class.
pub(super) fn class(rng: &mut Rng, plan: &pb::Plan) -> String {
    match some_car(rng, plan).filter(|_| rng.u8(..20) > 0) {
        Some(car) => rng.choice(&car.sections).unwrap().class.clone(),
        None => "standing".into(),
    }
}
