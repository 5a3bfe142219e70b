//! Rules, and the updates that operators make to a run.

use railstock_proto::internal as pb;
use railstock_proto::internal::{change, rule};
use railstock_stock::{
    Allotment, Amendments, BookingNumber, Buyers, Car, Change, Endpoint, Moved, Names, PastUpdate,
    Places, Rides, Rule, RuleKind, RunState, StationPair, Update,
};

use super::parts::place;
use super::stock::{consist_from_wire, consist_to_wire};
use super::{FromWire, Malformed, ToWire, each_to_wire, mirror_enum, names, optional_name, texts};

mirror_enum!(RunState: Running, Suspended, Cancelled, Withdrawn);

impl ToWire for Endpoint {
    type Wire = pb::Endpoint;

    fn to_wire(&self) -> pb::Endpoint {
        pb::Endpoint { label: self.label.to_string(), stations: texts(&self.stations) }
    }
}

fn endpoint(wire: pb::Endpoint) -> Endpoint {
    Endpoint { label: wire.label.into(), stations: names(wire.stations) }
}

impl ToWire for Rides {
    type Wire = pb::Rides;

    fn to_wire(&self) -> pb::Rides {
        pb::Rides {
            origins: each_to_wire(&self.origins),
            destinations: each_to_wire(&self.destinations),
            and_beyond: self.and_beyond,
        }
    }
}

fn rides(wire: Option<pb::Rides>) -> Rides {
    let pb::Rides { origins, destinations, and_beyond } = wire.unwrap_or_default();
    let endpoints = |wire: Vec<_>| wire.into_iter().map(endpoint).collect();
    Rides { origins: endpoints(origins), destinations: endpoints(destinations), and_beyond }
}

impl ToWire for Places {
    type Wire = pb::Places;

    fn to_wire(&self) -> pb::Places {
        pb::Places { cars: texts(&self.cars), seats: each_to_wire(&self.seats) }
    }
}

fn places(wire: Option<pb::Places>) -> Places {
    let pb::Places { cars, seats } = wire.unwrap_or_default();
    Places { cars: names(cars), seats: seats.into_iter().map(place).collect() }
}

impl ToWire for Rule {
    type Wire = pb::Rule;

    fn to_wire(&self) -> pb::Rule {
        let kind = match &self.kind {
            RuleKind::Quota { rides, class, max, per_leg } => rule::Kind::Quota(rule::Quota {
                rides: Some(rides.to_wire()),
                class: class.as_deref().unwrap_or_default().into(),
                max: *max,
                per_leg: *per_leg,
            }),
            RuleKind::Reserve { places, rides } => rule::Kind::Reserve(rule::Reserve {
                places: Some(places.to_wire()),
                rides: Some(rides.to_wire()),
            }),
            RuleKind::Block { places, origin, destination } => rule::Kind::Block(rule::Block {
                places: Some(places.to_wire()),
                origin: origin.as_ref().map(Endpoint::to_wire),
                destination: destination.as_ref().map(Endpoint::to_wire),
            }),
        };
        let Buyers { products, sellers } = &self.buyers;
        pb::Rule {
            name: self.name.to_string(),
            kind: Some(kind),
            release_before_seconds: self.release_before_seconds,
            applies_before_seconds: self.applies_before_seconds,
            products: texts(&products.only),
            sellers: texts(&sellers.only),
            except_products: texts(&products.except),
            except_sellers: texts(&sellers.except),
        }
    }
}

impl FromWire<pb::Rule> for Rule {
    fn from_wire(wire: pb::Rule) -> Result<Rule, Malformed> {
        let kind = match wire.kind.ok_or_else(|| Malformed::new("an unknown kind of rule"))? {
            rule::Kind::Quota(quota) => RuleKind::Quota {
                rides: rides(quota.rides),
                class: optional_name(quota.class),
                max: quota.max,
                per_leg: quota.per_leg,
            },
            rule::Kind::Reserve(reserve) => {
                RuleKind::Reserve { places: places(reserve.places), rides: rides(reserve.rides) }
            }
            rule::Kind::Block(block) => RuleKind::Block {
                places: places(block.places),
                origin: block.origin.map(endpoint),
                destination: block.destination.map(endpoint),
            },
        };
        Ok(Rule {
            name: wire.name.into(),
            kind,
            buyers: Buyers {
                products: Names { only: names(wire.products), except: names(wire.except_products) },
                sellers: Names { only: names(wire.sellers), except: names(wire.except_sellers) },
            },
            applies_before_seconds: wire.applies_before_seconds,
            release_before_seconds: wire.release_before_seconds,
        })
    }
}

impl ToWire for Amendments {
    type Wire = pb::Amendments;

    fn to_wire(&self) -> pb::Amendments {
        let Amendments { state, cars, ref rules, stops } = *self;
        pb::Amendments { state: state.to_wire(), cars, rules: texts(rules), stops }
    }
}

impl FromWire<pb::Amendments> for Amendments {
    fn from_wire(wire: pb::Amendments) -> Result<Amendments, Malformed> {
        let state = RunState::from_wire(wire.state)?;
        Ok(Amendments { state, cars: wire.cars, rules: names(wire.rules), stops: wire.stops })
    }
}

impl ToWire for StationPair {
    type Wire = change::Stretch;

    fn to_wire(&self) -> change::Stretch {
        let [origin, destination] =
            [&self.origin, &self.destination].map(|it| it.as_deref().unwrap_or_default().into());
        change::Stretch { origin, destination }
    }
}

fn station_pair(wire: change::Stretch) -> StationPair {
    StationPair { origin: optional_name(wire.origin), destination: optional_name(wire.destination) }
}

impl ToWire for Change {
    type Wire = pb::Change;

    fn to_wire(&self) -> pb::Change {
        let kind = match self {
            Change::AddCar(car) => change::Kind::AddCar(car.to_wire()),
            Change::RemoveCar(label) => change::Kind::RemoveCar(label.to_string()),
            Change::ReplaceConsist(cars) => change::Kind::ReplaceConsist(consist_to_wire(cars)),
            Change::PutRule(rule) => change::Kind::PutRule(rule.to_wire()),
            Change::Allot(Allotment { rule, count, class }) => change::Kind::Allot(change::Allot {
                rule: Some(rule.to_wire()),
                count: *count,
                class: class.to_string(),
            }),
            Change::DeleteRule(name) => change::Kind::DeleteRule(name.to_string()),
            Change::SetState(state) => change::Kind::SetState(state.to_wire()),
            Change::Delay { origin, seconds } => change::Kind::Delay(change::Delay {
                origin: origin.as_deref().unwrap_or_default().into(),
                seconds: *seconds,
            }),
            Change::SkipStop(station) => change::Kind::SkipStop(station.to_string()),
            Change::CancelBetween(stretch) => change::Kind::CancelBetween(stretch.to_wire()),
            Change::Reinstate(stretch) => change::Kind::Reinstate(stretch.to_wire()),
        };
        pb::Change { kind: Some(kind) }
    }
}

impl FromWire<pb::Change> for Change {
    fn from_wire(wire: pb::Change) -> Result<Change, Malformed> {
        Ok(match wire.kind.ok_or_else(|| Malformed::new("an unknown kind of change"))? {
            change::Kind::AddCar(car) => Change::AddCar(Car::from_wire(car)?),
            change::Kind::RemoveCar(label) => Change::RemoveCar(label.into()),
            change::Kind::ReplaceConsist(cars) => Change::ReplaceConsist(consist_from_wire(cars)?),
            change::Kind::PutRule(rule) => Change::PutRule(Rule::from_wire(rule)?),
            change::Kind::Allot(change::Allot { rule, count, class }) => Change::Allot(Allotment {
                rule: Rule::from_field(rule)?,
                count,
                class: class.into(),
            }),
            change::Kind::DeleteRule(name) => Change::DeleteRule(name.into()),
            change::Kind::SetState(state) => Change::SetState(RunState::from_wire(state)?),
            change::Kind::Delay(change::Delay { origin, seconds }) => {
                Change::Delay { origin: optional_name(origin), seconds }
            }
            change::Kind::SkipStop(station) => Change::SkipStop(station.into()),
            change::Kind::CancelBetween(stretch) => Change::CancelBetween(station_pair(stretch)),
            change::Kind::Reinstate(stretch) => Change::Reinstate(station_pair(stretch)),
        })
    }
}

impl FromWire<pb::Update> for Update {
    fn from_wire(wire: pb::Update) -> Result<Update, Malformed> {
        Ok(Update {
            id: wire.id.into(),
            fingerprint: wire.fingerprint,
            changes: Change::from_each(wire.changes)?,
            allow_displacement: wire.allow_displacement,
            expected_revision: wire.expected_revision,
        })
    }
}

impl ToWire for PastUpdate {
    type Wire = pb::PastUpdate;

    fn to_wire(&self) -> pb::PastUpdate {
        let numbers = |bookings: &[BookingNumber]| bookings.iter().map(|number| number.0).collect();
        pb::PastUpdate {
            id: self.id.to_string(),
            fingerprint: self.fingerprint,
            reseated: numbers(&self.moved.reseated),
            displaced: numbers(&self.moved.displaced),
        }
    }
}

impl FromWire<pb::PastUpdate> for PastUpdate {
    fn from_wire(wire: pb::PastUpdate) -> Result<PastUpdate, Malformed> {
        let bookings = |numbers: Vec<u32>| numbers.into_iter().map(BookingNumber).collect();
        let moved =
            Moved { reseated: bookings(wire.reseated), displaced: bookings(wire.displaced) };
        Ok(PastUpdate { id: wire.id.into(), fingerprint: wire.fingerprint, moved })
    }
}
