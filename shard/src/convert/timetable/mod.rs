//! The stored form of a timetable, in which plans and trips share tables of stations, consists,
//! rules, routes and opening times.

mod rows;
#[cfg(test)]
mod tests;

use std::hash::Hash;
use std::sync::Arc;

use bytes::Bytes;
use foldhash::HashMap;
use prost::Message;
use railstock_proto::internal::{self as pb, timetable as stored};
use railstock_stock::{Amendments, Consist, Plan, Rule, Section, Station, Stop};
use railstock_timetable::{
    Calendar, Contents, Former, KeptEdit, Listing, MergedInto, Opening, Openings, Part, PlanIndex,
    Retired, RollingStock, Route, Sharing, StationEntry, Timetable, TrainId, TransferRule, Trip,
};

use super::stock::{consist_from_wire, consist_to_wire};
use super::{FromWire, Malformed, each_to_wire, names, narrow, texts};

/// Equal timetables give equal bytes.
pub fn encode_timetable(timetable: &Timetable) -> Bytes {
    let contents = timetable.contents();
    let entries = || contents.stations.iter().zip(0..);
    let members =
        entries().flat_map(|(it, at)| it.members.iter().map(move |id| (id.as_str(), (at, false))));
    let stations =
        members.chain(entries().map(|(it, at)| (it.station.id.as_str(), (at, true)))).collect();
    let mut tables = Tables { stations, ..Tables::default() };
    let trips = contents.trips.iter().map(|trip| tables.trip(trip)).collect();
    let set_aside = contents.set_aside.iter().map(|trip| tables.trip(trip)).collect();
    let plans = contents.plans.iter().map(|plan| tables.pack(plan)).collect();
    let RollingStock { car_types, consists } = &contents.rolling_stock;
    let car_types = car_types.iter().map(|(name, sections)| stored::CarType {
        name: name.to_string(),
        sections: each_to_wire(sections),
    });
    let named_consists = consists.iter().map(|(name, consist)| stored::NamedConsist {
        name: name.to_string(),
        consist: tables.consist(consist),
    });
    let wire = pb::Timetable {
        car_types: car_types.collect(),
        named_consists: named_consists.collect(),
        fleet_file: contents.fleet_file.clone(),
        rules: each_to_wire(tables.rules.items),
        routes: each_to_wire(tables.routes.items),
        transfer_rules: each_to_wire(&contents.transfer_rules),
        zone: contents.zone.to_string(),
        presale_days: contents.presale_days.into(),
        stations: each_to_wire(&contents.stations),
        consists: tables.consists.iter().map(|consist| consist_to_wire(consist)).collect(),
        plans,
        calendars: each_to_wire(&contents.calendars),
        trips,
        set_aside,
        openings: tables.openings.items.into_iter().map(openings_to_wire).collect(),
        kept: each_to_wire(&contents.kept),
        retired: each_to_wire(&contents.retired),
        former: each_to_wire(&contents.former),
        next_train: contents.next_train.0,
    };
    wire.encode_to_vec().into()
}

pub fn decode_timetable(bytes: &[u8]) -> Result<Timetable, Malformed> {
    let wire = pb::Timetable::decode(bytes)?;
    let stations: Vec<_> = StationEntry::from_each(wire.stations)?;
    let consists: Vec<_> =
        wire.consists.into_iter().map(consist_from_wire).collect::<Result<_, _>>()?;
    let rules: Vec<_> = Rule::from_each(wire.rules)?;
    let plans =
        wire.plans.into_iter().map(|plan| unpack(plan, &stations, &consists, &rules).map(Arc::new));
    let plans: Vec<_> = plans.collect::<Result<_, _>>()?;
    let routes: Vec<_> = Route::from_each(wire.routes)?;
    let routes = Vec::from_iter(routes.into_iter().map(Arc::new));
    let [trips, set_aside] = [wire.trips, wire.set_aside].map(|trips| {
        trips
            .into_iter()
            .map(|it| trip(it, &plans, &routes, &wire.openings))
            .collect::<Result<_, _>>()
    });
    let contents = Contents {
        zone: wire.zone.into(),
        presale_days: narrow(wire.presale_days)?,
        plans,
        stations,
        calendars: Calendar::from_each(wire.calendars)?,
        trips: trips?,
        set_aside: set_aside?,
        kept: KeptEdit::from_each(wire.kept)?,
        transfer_rules: TransferRule::from_each(wire.transfer_rules)?,
        retired: Retired::from_each(wire.retired)?,
        former: Former::from_each(wire.former)?,
        next_train: TrainId(wire.next_train),
        rolling_stock: rolling_stock(wire.car_types, wire.named_consists, &consists)?,
        fleet_file: wire.fleet_file,
    };
    Timetable::new(contents).map_err(Malformed::new)
}

fn openings_to_wire(openings: &Openings) -> stored::Openings {
    stored::Openings { seconds: openings.iter().map(|opening| opening.0).collect() }
}

fn rolling_stock(
    car_types: Vec<stored::CarType>,
    named: Vec<stored::NamedConsist>,
    consists: &[Arc<Consist>],
) -> Result<RollingStock, Malformed> {
    let mut stock = RollingStock::default();
    for stored::CarType { name, sections } in car_types {
        stock.car_types.insert(name.into(), Section::from_each(sections)?);
    }
    for stored::NamedConsist { name, consist } in named {
        let unknown = || Malformed::new(format_args!("the consist {name:?} is missing"));
        let consist = consists.get(consist as usize).ok_or_else(unknown)?;
        stock.consists.insert(name.into(), consist.clone());
    }
    Ok(stock)
}

/// Each value once, in order of first use.
struct Table<'a, T> {
    items: Vec<&'a T>,
    positions: HashMap<&'a T, u32>,
}

impl<T> Default for Table<'_, T> {
    fn default() -> Self {
        Table { items: Vec::new(), positions: HashMap::default() }
    }
}

impl<'a, T: Eq + Hash> Table<'a, T> {
    fn position(&mut self, item: &'a T) -> u32 {
        *self.positions.entry(item).or_insert_with(|| {
            self.items.push(item);
            self.items.len() as u32 - 1
        })
    }
}

/// What packed plans and trips refer to by position.
#[derive(Default)]
struct Tables<'a> {
    /// By each of their ids, with whether it is the station's own.
    stations: HashMap<&'a str, (u32, bool)>,
    consists: Vec<&'a Arc<Consist>>,
    rules: Table<'a, Rule>,
    routes: Table<'a, Route>,
    openings: Table<'a, Openings>,
}

impl<'a> Tables<'a> {
    fn consist(&mut self, consist: &'a Arc<Consist>) -> u32 {
        let known = self.consists.iter().position(|&known| known == consist);
        known.unwrap_or_else(|| {
            self.consists.push(consist);
            self.consists.len() - 1
        }) as u32
    }

    fn trip(
        &mut self,
        Trip { train, listing, plan, calendar, openings }: &'a Trip,
    ) -> stored::Trip {
        let part = |part: &'a Part| stored::Part {
            trip_id: part.trip_id.to_string(),
            names: texts(&part.names),
            is_line: part.is_line,
            route: self.routes.position(&part.route),
            first_stop: part.legs.start as u32,
            last_stop: part.legs.end as u32,
            is_shared: part.sharing != Sharing::Own,
            is_later: part.sharing == Sharing::Later,
        };
        stored::Trip {
            train: train.0,
            id: listing.id.to_string(),
            plan: plan.0,
            calendar: *calendar,
            parts: listing.parts.iter().map(part).collect(),
            openings: (!openings.is_empty()).then(|| self.openings.position(openings)),
            platforms: texts(&listing.platforms),
            merged_into: listing
                .merged_into
                .iter()
                .map(|it| stored::MergedInto {
                    train: it.train.0,
                    days: it.days,
                    after_version: it.after,
                })
                .collect(),
        }
    }

    fn pack(&mut self, plan: &'a Plan) -> stored::PackedPlan {
        let mut packed = stored::PackedPlan {
            train: plan.train.to_string(),
            consist: self.consist(&plan.consist),
            rules: plan.rules.iter().map(|rule| self.rules.position(rule)).collect(),
            close_before_seconds: plan.close_before_seconds,
            policy: super::ToWire::to_wire(&plan.policy),
            ..Default::default()
        };
        let mut seconds = 0;
        for (position, stop) in (0..).zip(&plan.stops) {
            packed.stations.push(self.stations[stop.station.id.as_str()].0);
            packed.intervals.push(stop.arrival_seconds - seconds);
            packed.intervals.push(stop.departure_seconds - stop.arrival_seconds);
            packed.no_boarding.extend((!stop.boarding).then_some(position));
            packed.no_alighting.extend((!stop.alighting).then_some(position));
            seconds = stop.departure_seconds;
        }
        if plan.stops.iter().any(|stop| !self.stations[stop.station.id.as_str()].1) {
            packed.station_ids =
                plan.stops.iter().map(|stop| stop.station.id.to_string()).collect();
        }
        packed
    }
}

fn trip(
    wire: stored::Trip,
    plans: &[Arc<Plan>],
    routes: &[Arc<Route>],
    all_openings: &[stored::Openings],
) -> Result<Trip, Malformed> {
    let stored::Trip { train, id, plan, calendar, parts, platforms, merged_into, openings } = wire;
    let unknown =
        |what: &str| Malformed::new(format_args!("the trip {id:?} has an unknown {what}"));
    let part = |wire: stored::Part| {
        Ok::<_, Malformed>(Part {
            trip_id: wire.trip_id.into(),
            names: names(wire.names),
            is_line: wire.is_line,
            route: routes.get(wire.route as usize).ok_or_else(|| unknown("route"))?.clone(),
            legs: wire.first_stop as usize..wire.last_stop as usize,
            sharing: match (wire.is_shared, wire.is_later) {
                (false, _) => Sharing::Own,
                (true, false) => Sharing::First,
                (true, true) => Sharing::Later,
            },
        })
    };
    let openings =
        openings.map(|it| all_openings.get(it as usize).ok_or_else(|| unknown("opening")));
    let openings = openings.transpose()?.into_iter().flat_map(|it| &it.seconds);
    let openings = openings.map(|&seconds| Opening(seconds)).collect();
    let listing = if parts.is_empty() && merged_into.is_empty() {
        let plan = plans.get(plan as usize).ok_or_else(|| unknown("plan"))?;
        Listing::single(id.into(), &plan.train, plan.stops.len())
    } else {
        Listing {
            parts: parts.into_iter().map(part).collect::<Result<_, _>>()?,
            id: id.into(),
            platforms: names(platforms),
            merged_into: merged_into
                .iter()
                .map(|it| MergedInto {
                    train: TrainId(it.train),
                    days: it.days,
                    after: it.after_version,
                })
                .collect(),
        }
    };
    Ok(Trip { train: TrainId(train), listing, plan: PlanIndex(plan), calendar, openings })
}

fn unpack(
    packed: stored::PackedPlan,
    stations: &[StationEntry],
    consists: &[Arc<Consist>],
    rules: &[Rule],
) -> Result<Plan, Malformed> {
    let fault =
        |what: &str| Malformed::new(format_args!("the plan of {:?} has {what}", packed.train));
    if packed.intervals.len() != 2 * packed.stations.len() {
        return Err(fault("columns of different lengths"));
    }
    let mut seconds = 0_u32;
    let mut advance = |interval| {
        seconds = seconds.checked_add(interval).ok_or_else(|| fault("a time out of range"))?;
        Ok::<_, Malformed>(seconds)
    };
    let mut stops = Vec::with_capacity(packed.stations.len());
    for ((position, &station), intervals) in
        (0..).zip(&packed.stations).zip(packed.intervals.chunks(2))
    {
        let entry = stations.get(station as usize).ok_or_else(|| fault("an unknown station"))?;
        let own_id =
            packed.station_ids.get(position as usize).filter(|id| **id != entry.station.id);
        let own =
            own_id.map(|id| Arc::new(Station { id: id.into(), ..Station::clone(&entry.station) }));
        stops.push(Stop {
            station: own.unwrap_or_else(|| entry.station.clone()),
            arrival_seconds: advance(intervals[0])?,
            departure_seconds: advance(intervals[1])?,
            boarding: !packed.no_boarding.contains(&position),
            alighting: !packed.no_alighting.contains(&position),
            disruption: Default::default(),
        });
    }
    let consist =
        consists.get(packed.consist as usize).ok_or_else(|| fault("an unknown consist"))?;
    let rules = packed.rules.iter().map(|&rule| rules.get(rule as usize).cloned());
    let rules = rules.collect::<Option<_>>().ok_or_else(|| fault("an unknown rule"))?;
    Ok(Plan {
        train: packed.train.into(),
        stops,
        consist: consist.clone(),
        close_before_seconds: packed.close_before_seconds,
        policy: super::stock::policy(packed.policy),
        rules,
        amendments: Amendments::default(),
    })
}
