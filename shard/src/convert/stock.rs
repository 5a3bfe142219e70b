//! Plans, consists and stock.

use std::sync::{Arc, LazyLock, Weak};

use foldhash::HashMap;
use parking_lot::Mutex;
use prost::Message;
use railstock_proto::internal as pb;
use railstock_stock::{
    Amendments, Car, Consist, Disruption, Feature, Fittings, Plan, Policy, Row, Rule, SaleState,
    Section, Station, StockImage, Stop, limits,
};

use super::{
    FromWire, Malformed, ToWire, each_to_wire, mirror_enum, names, narrow, optional_name, texts,
};

mirror_enum!(SaleState: Open, NotYetOpen, Closed, TrainCancelled, Suspended);

impl ToWire for Plan {
    type Wire = pb::Plan;

    fn to_wire(&self) -> pb::Plan {
        pb::Plan {
            train: self.train.to_string(),
            stops: each_to_wire(&self.stops),
            consist: Some(consist_to_wire(&self.consist)),
            close_before_seconds: self.close_before_seconds,
            rules: each_to_wire(&self.rules),
            amendments: (self.amendments != Amendments::default())
                .then(|| self.amendments.to_wire()),
            policy: self.policy.to_wire(),
        }
    }
}

impl FromWire<pb::Plan> for Plan {
    fn from_wire(wire: pb::Plan) -> Result<Plan, Malformed> {
        if !(2..=limits::STOPS).contains(&wire.stops.len()) {
            return Err(Malformed::new(format_args!("a plan of {} stops", wire.stops.len())));
        }
        if wire.rules.len() > limits::RULES {
            return Err(Malformed::new(format_args!("a plan of {} rules", wire.rules.len())));
        }
        Ok(Plan {
            train: wire.train.into(),
            stops: Stop::from_each(wire.stops)?,
            consist: consist_from_wire(wire.consist.unwrap_or_default())?,
            close_before_seconds: wire.close_before_seconds,
            rules: Rule::from_each(wire.rules)?,
            amendments: wire.amendments.map(Amendments::from_wire).transpose()?.unwrap_or_default(),
            policy: policy(wire.policy),
        })
    }
}

impl ToWire for Policy {
    type Wire = Option<pb::Policy>;

    fn to_wire(&self) -> Option<pb::Policy> {
        let Policy { protects_waiters, checks_all_runs, holds_per_passenger } = *self;
        let wire = pb::Policy { protects_waiters, checks_all_runs, holds_per_passenger };
        (*self != Policy::default()).then_some(wire)
    }
}

pub(super) fn policy(wire: Option<pb::Policy>) -> Policy {
    let pb::Policy { protects_waiters, checks_all_runs, holds_per_passenger } =
        wire.unwrap_or_default();
    Policy { protects_waiters, checks_all_runs, holds_per_passenger }
}

impl ToWire for Stop {
    type Wire = pb::Stop;

    fn to_wire(&self) -> pb::Stop {
        let Station { id, name, zone } = &*self.station;
        let (id, name, zone) = (id.to_string(), name.to_string(), zone.to_string());
        pb::Stop {
            station: Some(pb::Station { id, name, zone }),
            arrival_seconds: self.arrival_seconds,
            departure_seconds: self.departure_seconds,
            no_boarding: !self.boarding,
            no_alighting: !self.alighting,
            delay_seconds: self.disruption.delay_seconds,
            skipped: self.disruption.is_skipped,
            leg_cancelled: self.disruption.is_leg_cancelled,
        }
    }
}

impl FromWire<pb::Stop> for Stop {
    fn from_wire(wire: pb::Stop) -> Result<Stop, Malformed> {
        let pb::Station { id, name, zone } = wire.station.unwrap_or_default();
        Ok(Stop {
            station: Arc::new(Station { id: id.into(), name: name.into(), zone: zone.into() }),
            arrival_seconds: wire.arrival_seconds,
            departure_seconds: wire.departure_seconds,
            boarding: !wire.no_boarding,
            alighting: !wire.no_alighting,
            disruption: Disruption {
                delay_seconds: wire.delay_seconds,
                is_skipped: wire.skipped,
                is_leg_cancelled: wire.leg_cancelled,
            },
        })
    }
}

pub(super) fn consist_to_wire(consist: &Consist) -> pb::Consist {
    pb::Consist { cars: each_to_wire(consist.cars()), standing: consist.standing().into() }
}

/// A consist lays out every place, and thousands of plans have the same one, so a process keeps
/// one copy of each.
pub(super) fn consist_from_wire(wire: pb::Consist) -> Result<Arc<Consist>, Malformed> {
    static IN_USE: LazyLock<Mutex<HashMap<Vec<u8>, Weak<Consist>>>> = LazyLock::new(Mutex::default);

    let key = wire.encode_to_vec();
    if let Some(consist) = IN_USE.lock().get(&key).and_then(Weak::upgrade) {
        return Ok(consist);
    }
    let consist = Consist::new(Car::from_each(wire.cars)?, narrow(wire.standing)?);
    let consist = Arc::new(consist.map_err(Malformed::new)?);
    let mut in_use = IN_USE.lock();
    in_use.retain(|_, consist| consist.strong_count() > 0);
    in_use.insert(key, Arc::downgrade(&consist));
    Ok(consist)
}

impl ToWire for Car {
    type Wire = pb::Car;

    fn to_wire(&self) -> pb::Car {
        pb::Car {
            label: self.label.to_string(),
            kind: self.kind.to_string(),
            sections: each_to_wire(&self.sections),
            origin: self.origin.as_deref().unwrap_or_default().into(),
            destination: self.destination.as_deref().unwrap_or_default().into(),
        }
    }
}

impl FromWire<pb::Car> for Car {
    fn from_wire(wire: pb::Car) -> Result<Car, Malformed> {
        let sections = Section::from_each(wire.sections)?;
        Ok(Car {
            label: wire.label.into(),
            kind: wire.kind.into(),
            sections,
            origin: optional_name(wire.origin),
            destination: optional_name(wire.destination),
        })
    }
}

impl ToWire for Section {
    type Wire = pb::Section;

    fn to_wire(&self) -> pb::Section {
        let (letters, berths) = match &self.row {
            Row::Seats(letters) => (letters.to_string(), Vec::new()),
            Row::Berths(names) => (String::new(), texts(names)),
        };
        let places = self.places.map(u32::from);
        let Fittings { numbers, features, compartment_rows } = &self.fittings;
        let feature =
            |it: &Feature| pb::Feature { name: it.name.to_string(), places: texts(&it.places) };
        pb::Section {
            class: self.class.to_string(),
            rows: self.rows.into(),
            letters,
            berths,
            places,
            numbers: numbers.iter().copied().map(u32::from).collect(),
            features: features.iter().map(feature).collect(),
            compartment_rows: (*compartment_rows).into(),
        }
    }
}

impl FromWire<pb::Section> for Section {
    fn from_wire(wire: pb::Section) -> Result<Section, Malformed> {
        let row = if wire.berths.is_empty() {
            Row::Seats(wire.letters.into())
        } else {
            Row::Berths(names(wire.berths))
        };
        let places = wire.places.map(narrow).transpose()?;
        let feature = |it: pb::Feature| Feature { name: it.name.into(), places: names(it.places) };
        let fittings = Fittings {
            numbers: wire.numbers.into_iter().map(narrow).collect::<Result<_, _>>()?,
            features: wire.features.into_iter().map(feature).collect(),
            compartment_rows: narrow(wire.compartment_rows)?,
        };
        Ok(Section { class: wire.class.into(), rows: narrow(wire.rows)?, row, places, fittings })
    }
}

impl ToWire for StockImage {
    type Wire = pb::StockImage;

    fn to_wire(&self) -> pb::StockImage {
        let StockImage { free, standing, quota_used } = self.clone();
        pb::StockImage { free, standing, quota_used }
    }
}

impl FromWire<pb::StockImage> for StockImage {
    fn from_wire(wire: pb::StockImage) -> Result<StockImage, Malformed> {
        Ok(StockImage { free: wire.free, standing: wire.standing, quota_used: wire.quota_used })
    }
}
