//! Random trains, requests, changes and timetables.

use std::time::Duration;

use fastrand::Rng;

use super::Trial;
use crate::tests::*;
use crate::{
    Buyers, Name, Names, Places, Rides, Rule, RuleKind, RunState, Station, StationPair, Stop,
    limits,
};

pub(super) const SELLERS: [&str; 3] = ["", "alpha", "beta"];
pub(super) const PRODUCTS: [&str; 3] = ["", "saver", "tour"];

pub(super) fn consist(rng: &mut Rng, car_count: usize, most_rows: u16) -> Consist {
    let cars = cars((0..car_count).map(|_| vec![section(rng, most_rows)]));
    Consist::new(cars, rng.u16(..4)).unwrap()
}

fn section(rng: &mut Rng, most_rows: u16) -> Section {
    let rows = rng.u16((most_rows / 2).max(1)..=most_rows);
    match rng.u8(..6) {
        0 => seats("first", rows, "AC DF"),
        1 => berths("sleeper", rows, &["lower", "middle", "upper"]),
        2 => Section { places: Some(rows * 5 - 2), ..seats("second", rows, "ABC DF") },
        _ => seats("second", rows, "ABC DF"),
    }
}

/// Stations are numbered along the line, a minute apart, from half an hour after the start.
pub(in crate::tests) fn stop(station: u32, delay_seconds: u32) -> Stop {
    let (id, seconds) = (Name::from(station.to_string()), 1_800 + 60 * station + delay_seconds);
    Stop {
        station: Arc::new(Station { id: id.clone(), name: id, zone: "UTC".into() }),
        arrival_seconds: seconds,
        departure_seconds: seconds,
        boarding: true,
        alighting: true,
        disruption: Default::default(),
    }
}

/// It may name its stations in the wrong order, or make up more time than there is.
pub(in crate::tests) fn disruption(rng: &mut Rng, plan: &Plan) -> Change {
    let [one, other] = [(); 2].map(|()| rng.choice(&plan.stops).unwrap().station.id.clone());
    let pair = StationPair {
        origin: rng.bool().then(|| one.clone()),
        destination: rng.bool().then_some(other),
    };
    match rng.u8(..10) {
        0..4 => Change::Delay { origin: pair.origin, seconds: rng.choice([0, 50, 300]).unwrap() },
        4 => Change::SkipStop(one),
        5 => Change::CancelBetween(pair),
        6 | 7 => Change::Reinstate(pair),
        _ => Change::Reinstate(StationPair::default()),
    }
}

impl Trial {
    pub(super) fn some_request(&mut self) -> Request {
        if !self.requests.is_empty() && self.one_in(6) {
            let again = self.requests[self.rng.usize(..self.requests.len())].clone();
            let seller =
                if self.one_in(4) { self.pick(&SELLERS[1..]).into() } else { again.seller.clone() };
            return Request { fingerprint: self.one_in(5).into(), seller, ..again };
        }
        let size = self.pick(&[1, 1, 1, 1, 1, 2, 2, 3, 4, 7]);
        let class = self.some_class();
        let mut request = Request {
            passengers: (0..size).map(|_| self.some_passenger(&class)).collect(),
            hold: self.pick(&[None, Some(60), Some(600)]).map(Duration::from_secs),
            ..request(self.requests.len(), self.some_ride())
        };
        if self.is_operated {
            if self.one_in(2) {
                self.aim_at_a_broken_ride(&mut request);
            }
            let wait = self.pick(&[None, None, Some(0), Some(100), Some(400), Some(3_000)]);
            request.wait_until = wait.map(|seconds| self.now + Duration::from_secs(seconds));
            request.max_seat_changes = self.pick(&[0, 0, 1, 1, 2, 8]);
            request.seller = self.pick(&SELLERS).into();
            request.max_unpaid =
                self.pick(&[None, None, Some(6)]).filter(|_| !request.seller.is_empty());
            let (usual, is_mixed) = (self.pick(&PRODUCTS), self.one_in(5));
            for passenger in &mut request.passengers {
                passenger.product = if is_mixed { self.pick(&PRODUCTS) } else { usual }.into();
            }
        }
        request
    }

    /// Rides with a seat on every leg and hardly any all the way are rare, so they are sought out.
    fn aim_at_a_broken_ride(&mut self, request: &mut Request) {
        for _ in 0..10 {
            let (ride, class) = (self.some_ride(), self.some_class());
            let through = self.model.count(&class, &ride.legs.range(), ("", ""));
            let on_leg = |leg| self.model.count(&class, &(leg..leg + 1), ("", ""));
            let on_every_leg = ride.legs.range().map(on_leg).min().unwrap();
            if through < on_every_leg.min(limits::PASSENGERS) {
                let size = self.rng.usize(through + 1..=on_every_leg.min(limits::PASSENGERS));
                (request.ride, request.passengers) = (ride, vec![passenger(&class); size].into());
                return;
            }
        }
    }

    fn some_passenger(&mut self, usual_class: &str) -> Passenger {
        let mut passenger = passenger(usual_class);
        match self.rng.u8(..if self.is_operated { 14 } else { 8 }) {
            0 => passenger.class = self.some_class(),
            1 => passenger.id = self.pick(&["li", "wang", "zhang", "liu"]).into(),
            2 => passenger.prefer = self.pick(&["A", "F", "window", "middle", "upper", "?"]).into(),
            3 => {
                if let Some(seat) = self.rng.choice(&self.model.seats) {
                    passenger.class = seat.view.class.clone();
                    passenger.place = Some(seat.view.place.clone());
                }
            }
            _ => {}
        }
        passenger
    }

    fn some_class(&mut self) -> Name {
        self.rng.choice(self.model.plan.consist.classes()).unwrap().clone()
    }

    /// Short rides leave long gaps, and long ones fill the train.
    pub(super) fn some_ride(&mut self) -> Ride {
        let stops = self.model.plan.stops.len();
        let (from, longest) = (self.rng.usize(..stops - 1), self.pick(&[2, stops]));
        ride(from, self.rng.usize(from + 1..stops.min(from + longest + 1)))
    }

    pub(super) fn some_change(&mut self) -> Change {
        if self.model.plan.amendments.state != RunState::Running && self.rng.bool() {
            return Change::SetState(RunState::Running);
        }
        match self.rng.u8(..40) {
            0..5 => Change::AddCar(self.some_car()),
            5..9 => Change::RemoveCar(self.some_car_label()),
            9..11 => Change::ReplaceConsist(self.some_consist()),
            11 => Change::SetState(self.pick(&[RunState::Suspended, RunState::Cancelled])),
            12..18 => Change::DeleteRule(self.some_rule_name()),
            18..32 => Change::PutRule(self.some_rule()),
            _ => disruption(&mut self.rng, &self.model.plan),
        }
    }

    /// The last timetable with one thing changed, or none that has the run.
    pub(super) fn some_timetable(&mut self) -> Option<Plan> {
        let mut plan = self.scheduled.clone();
        let number = |stop: &Stop| stop.station.id.parse::<u32>().unwrap();
        let mut stations: Vec<_> = plan.stops.iter().map(number).collect();
        match self.rng.u8(..16) {
            0 => return None,
            1..5 => stations.push(self.rng.u32(..2 * stations.len() as u32)),
            5..8 if stations.len() > 3 => _ = stations.remove(self.rng.usize(..stations.len())),
            8..10 => plan.consist = self.some_consist(),
            10..13 => plan.rules = vec![self.some_rule()],
            _ => {}
        }
        stations.sort_unstable();
        stations.dedup();
        let delay_seconds = self.pick(&[0, 0, 0, 200]);
        plan.stops = stations.into_iter().map(|station| stop(station, delay_seconds)).collect();
        Some(plan)
    }

    fn some_consist(&mut self) -> Arc<Consist> {
        let cars = self.rng.usize(1..4);
        Arc::new(consist(&mut self.rng, cars, self.most_rows))
    }

    fn some_car(&mut self) -> Car {
        let [origin, destination] = self.some_stretch();
        let sections = vec![section(&mut self.rng, self.most_rows)];
        let label = self.rng.u8(1..6).to_string().into();
        Car { label, kind: "coach".into(), sections, origin, destination }
    }

    fn some_car_label(&mut self) -> Name {
        let car = self.rng.choice(self.model.plan.consist.cars());
        car.filter(|_| self.rng.u8(..20) > 0).map_or("99".into(), |car| car.label.clone())
    }

    fn some_rule(&mut self) -> Rule {
        let kind = match self.rng.u8(..3) {
            0 => RuleKind::Quota {
                rides: self.some_rides(),
                class: self.rng.bool().then(|| self.some_class()),
                max: self.rng.u32(..8),
                per_leg: self.rng.bool(),
            },
            1 => RuleKind::Reserve { places: self.some_places(), rides: self.some_rides() },
            _ => {
                let [origin, destination] =
                    self.some_stretch().map(|end| end.map(|it| endpoint(&[&it])));
                RuleKind::Block { places: self.some_places(), origin, destination }
            }
        };
        let release_before_seconds = self.pick(&[None, None, Some(600), Some(1_200), Some(1_700)]);
        let applies_before_seconds =
            self.pick(&[None, None, None, Some(900), Some(1_400), Some(1_800)]);
        let mut buyers = Buyers::default();
        if !matches!(kind, RuleKind::Block { .. }) {
            buyers =
                Buyers { products: self.some_names(PRODUCTS), sellers: self.some_names(SELLERS) };
        }
        Rule {
            name: self.some_rule_name(),
            kind,
            buyers,
            applies_before_seconds,
            release_before_seconds,
        }
    }

    fn some_names(&mut self, [_, one, other]: [&str; 3]) -> Names {
        let (only, except) = self.pick(&[(0, 0), (0, 0), (0, 0), (1, 0), (2, 0), (0, 1)]);
        Names {
            only: [one, other][..only].iter().map(Name::new).collect(),
            except: vec![other.into(); except],
        }
    }

    fn some_rule_name(&mut self) -> Name {
        self.pick(&["a", "b", "c", "d"]).into()
    }

    fn some_places(&mut self) -> Places {
        if self.model.seats.is_empty() || self.rng.bool() {
            return Places { cars: vec![self.some_car_label()], seats: Vec::new() };
        }
        let seats = self.rng.choose_multiple(&self.model.seats, 3);
        Places { cars: Vec::new(), seats: seats.iter().map(|it| it.view.place.clone()).collect() }
    }

    fn some_rides(&mut self) -> Rides {
        let mut ends = || (0..self.pick(&[0, 0, 1, 2])).map(|_| self.some_endpoint()).collect();
        let (origins, destinations): (_, Vec<_>) = (ends(), ends());
        Rides { origins, and_beyond: !destinations.is_empty() && self.rng.bool(), destinations }
    }

    /// Usually a station or a city that the run calls at.
    fn some_endpoint(&mut self) -> Endpoint {
        let Ride { legs, .. } = self.some_ride();
        let [one, other] = [legs.from(), legs.to()].map(|stop| self.station(stop.into()));
        match self.rng.u8(..20) {
            0 => endpoint(&["elsewhere"]),
            1..5 => endpoint(&[&one, "elsewhere", &other]),
            5..12 => endpoint(&[&one]),
            _ => endpoint(&[&other]),
        }
    }

    fn some_stretch(&mut self) -> [Option<Name>; 2] {
        let Ride { legs, .. } = self.some_ride();
        [legs.from(), legs.to()].map(|stop| self.rng.bool().then(|| self.station(stop.into())))
    }

    fn station(&self, stop: usize) -> Name {
        self.model.plan.stops[stop].station.id.clone()
    }

    pub(super) fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())]
    }

    pub(super) fn one_in(&mut self, chances: u8) -> bool {
        self.rng.u8(..chances) == 0
    }
}
