//! The stored form of a timetable, in which plans share tables of stations, consists and rules.

use std::sync::Arc;

use bytes::Bytes;
use foldhash::HashMap;
use prost::Message;
use railstock_proto::internal::{self as pb, timetable as stored};
use railstock_stock::{Amendments, Consist, Name, Plan, Rule, Section, Station, Stop, Time};
use railstock_timetable::{
    Calendar, Contents, Former, PlanIndex, Retired, RollingStock, StationEntry, Timetable, TrainId,
    Trip, Weekly,
};

use super::stock::{consist_from_wire, consist_to_wire};
use super::{FromWire, Malformed, ToWire, each_to_wire, narrow};

/// Equal timetables give equal bytes.
pub fn encode_timetable(timetable: &Timetable) -> Bytes {
    let contents = timetable.contents();
    let ids = contents.stations.iter().map(|entry| entry.station.id.as_str());
    let mut tables = Tables { stations: ids.zip(0..).collect(), ..Tables::default() };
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
        rules: each_to_wire(tables.rules),
        zone: contents.zone.to_string(),
        presale_days: contents.presale_days.into(),
        stations: each_to_wire(&contents.stations),
        consists: tables.consists.iter().map(|consist| consist_to_wire(consist)).collect(),
        plans,
        calendars: each_to_wire(&contents.calendars),
        trips: each_to_wire(&contents.trips),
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
    let contents = Contents {
        zone: wire.zone.into(),
        presale_days: narrow(wire.presale_days)?,
        plans: plans.collect::<Result<_, _>>()?,
        stations,
        calendars: Calendar::from_each(wire.calendars)?,
        trips: Trip::from_each(wire.trips)?,
        retired: Retired::from_each(wire.retired)?,
        former: Former::from_each(wire.former)?,
        next_train: TrainId(wire.next_train),
        rolling_stock: rolling_stock(wire.car_types, wire.named_consists, &consists)?,
        fleet_file: wire.fleet_file,
    };
    Timetable::new(contents).map_err(Malformed::new)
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

/// What packed plans refer to by position.
#[derive(Default)]
struct Tables<'a> {
    stations: HashMap<&'a str, u32>,
    consists: Vec<&'a Arc<Consist>>,
    rules: Vec<&'a Rule>,
    rule_positions: HashMap<&'a Rule, u32>,
}

impl<'a> Tables<'a> {
    fn consist(&mut self, consist: &'a Arc<Consist>) -> u32 {
        let known = self.consists.iter().position(|&known| known == consist);
        known.unwrap_or_else(|| {
            self.consists.push(consist);
            self.consists.len() - 1
        }) as u32
    }

    fn rule(&mut self, rule: &'a Rule) -> u32 {
        *self.rule_positions.entry(rule).or_insert_with(|| {
            self.rules.push(rule);
            self.rules.len() as u32 - 1
        })
    }

    fn pack(&mut self, plan: &'a Plan) -> stored::PackedPlan {
        let mut packed = stored::PackedPlan {
            train: plan.train.to_string(),
            consist: self.consist(&plan.consist),
            rules: plan.rules.iter().map(|rule| self.rule(rule)).collect(),
            close_before_seconds: plan.close_before_seconds,
            ..Default::default()
        };
        let mut seconds = 0;
        for (position, stop) in (0..).zip(&plan.stops) {
            packed.stations.push(self.stations[stop.station.id.as_str()]);
            packed.intervals.push(stop.arrival_seconds - seconds);
            packed.intervals.push(stop.departure_seconds - stop.arrival_seconds);
            packed.no_boarding.extend((!stop.boarding).then_some(position));
            packed.no_alighting.extend((!stop.alighting).then_some(position));
            seconds = stop.departure_seconds;
        }
        packed
    }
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
        stops.push(Stop {
            station: entry.station.clone(),
            arrival_seconds: advance(intervals[0])?,
            departure_seconds: advance(intervals[1])?,
            boarding: !packed.no_boarding.contains(&position),
            alighting: !packed.no_alighting.contains(&position),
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
        rules,
        amendments: Amendments::default(),
    })
}

impl ToWire for StationEntry {
    type Wire = stored::StationEntry;

    fn to_wire(&self) -> stored::StationEntry {
        let Station { id, name, zone } = &*self.station;
        stored::StationEntry {
            station: Some(pb::Station {
                id: id.to_string(),
                name: name.to_string(),
                zone: zone.to_string(),
            }),
            city: self.city.as_deref().unwrap_or_default().into(),
            members: self.members.iter().map(Name::to_string).collect(),
        }
    }
}

impl FromWire<stored::StationEntry> for StationEntry {
    fn from_wire(wire: stored::StationEntry) -> Result<StationEntry, Malformed> {
        let pb::Station { id, name, zone } =
            wire.station.ok_or_else(|| Malformed::new("no station"))?;
        Ok(StationEntry {
            station: Arc::new(Station { id: id.into(), name: name.into(), zone: zone.into() }),
            city: (!wire.city.is_empty()).then(|| wire.city.into()),
            members: wire.members.into_iter().map(Name::from).collect(),
        })
    }
}

impl ToWire for Calendar {
    type Wire = stored::Calendar;

    fn to_wire(&self) -> stored::Calendar {
        let (first_dates, weeks) =
            self.series().map(|series| (series.first_day, series.weeks)).unzip();
        stored::Calendar { first_dates, weeks }
    }
}

impl FromWire<stored::Calendar> for Calendar {
    fn from_wire(wire: stored::Calendar) -> Result<Calendar, Malformed> {
        if wire.first_dates.len() != wire.weeks.len() {
            return Err(Malformed::new("a calendar has columns of different lengths"));
        }
        let series = wire.first_dates.into_iter().zip(wire.weeks);
        Calendar::from_series(series.map(|(first_day, weeks)| Weekly { first_day, weeks }))
            .ok_or_else(|| Malformed::new("a calendar has dates out of range"))
    }
}

impl ToWire for Trip {
    type Wire = stored::Trip;

    fn to_wire(&self) -> stored::Trip {
        stored::Trip {
            train: self.train.0,
            id: self.id.to_string(),
            plan: self.plan.0,
            calendar: self.calendar,
        }
    }
}

impl FromWire<stored::Trip> for Trip {
    fn from_wire(wire: stored::Trip) -> Result<Trip, Malformed> {
        let stored::Trip { train, id, plan, calendar } = wire;
        Ok(Trip { train: TrainId(train), id: id.into(), plan: PlanIndex(plan), calendar })
    }
}

impl ToWire for Former {
    type Wire = stored::Former;

    fn to_wire(&self) -> stored::Former {
        let departures = self.departures.iter().map(|(id, seconds)| (id.to_string(), *seconds));
        let (stations, departure_seconds) = departures.unzip();
        stored::Former {
            train: self.train.0,
            numbers: self.numbers.to_string(),
            trip_id: self.trip_id.to_string(),
            stations,
            departure_seconds,
            until: self.until.0,
        }
    }
}

impl FromWire<stored::Former> for Former {
    fn from_wire(wire: stored::Former) -> Result<Former, Malformed> {
        let stations = wire.stations.into_iter().map(Name::from);
        Ok(Former {
            train: TrainId(wire.train),
            numbers: wire.numbers.into(),
            trip_id: wire.trip_id.into(),
            departures: stations.zip(wire.departure_seconds).collect(),
            until: Time(wire.until),
        })
    }
}

impl ToWire for Retired {
    type Wire = stored::Retired;

    fn to_wire(&self) -> stored::Retired {
        stored::Retired {
            train: self.train.0,
            numbers: self.numbers.to_string(),
            departure_seconds: self.departure_seconds,
            origin: self.origin.to_string(),
            destination: self.destination.to_string(),
            calendar: self.calendar,
        }
    }
}

impl FromWire<stored::Retired> for Retired {
    fn from_wire(wire: stored::Retired) -> Result<Retired, Malformed> {
        Ok(Retired {
            train: TrainId(wire.train),
            numbers: wire.numbers.into(),
            departure_seconds: wire.departure_seconds,
            origin: wire.origin.into(),
            destination: wire.destination.into(),
            calendar: wire.calendar,
        })
    }
}

#[cfg(test)]
mod tests {
    use railstock_timetable::{Feed, import};

    use super::*;

    const FLEET: &str = r#"
        cities = { Town = ["A"] }
        cars.coach = [{ class = "second", rows = 2, letters = "A B" }]
        consists.short = { cars = ["coach"], standing = 3 }
        assign = [{ trains = ["*"], consist = "short" }]
        rule = [{ name = "few", trains = ["*"], quota = { rides.origins = ["Town"], max = 1 } }]
    "#;

    fn imported(number: &str, previous: &Timetable) -> Timetable {
        let mut feed = Feed::default();
        for (name, text) in [
            ("agency.txt", "agency_timezone\nEurope/Berlin"),
            (
                "stops.txt",
                "stop_id,stop_name,location_type,parent_station\nA,Ash,1,\nA1,,0,A\nB,Box,0,",
            ),
            ("calendar_dates.txt", "service_id,date,exception_type\ns,20300101,1\ns,20300109,1"),
            ("trips.txt", &format!("trip_id,service_id,trip_short_name\nt,s,{number}")),
            (
                "stop_times.txt",
                "trip_id,stop_sequence,stop_id,arrival_time,departure_time,pickup_type,drop_off_type\n\
                 t,1,A1,23:50,23:55,0,1\nt,2,B,25:00,25:00,1,0",
            ),
        ] {
            feed.append(name, text.as_bytes()).unwrap();
        }
        import(&feed, "fleet.toml", FLEET.as_bytes(), previous).unwrap().timetable
    }

    #[test]
    fn a_timetable_comes_back_as_it_went() {
        let with_history = imported("N2", &imported("N1", &Timetable::default()));
        assert_eq!(with_history.contents().retired.len(), 1);
        for timetable in [Timetable::default(), with_history] {
            let bytes = encode_timetable(&timetable);
            let decoded = decode_timetable(&bytes).unwrap();
            assert_eq!(decoded, timetable);
            assert_eq!(encode_timetable(&decoded), bytes);
        }
    }

    #[test]
    fn unsound_timetables_are_refused() {
        let sound = pb::Timetable::decode(encode_timetable(&imported("N1", &Timetable::default())))
            .unwrap();
        let faults: [fn(&mut pb::Timetable); 11] = [
            |wire| wire.zone = "Nowhere".into(),
            |wire| wire.stations.reverse(),
            |wire| wire.consists.clear(),
            |wire| wire.rules.clear(),
            |wire| wire.named_consists[0].consist = 9,
            |wire| wire.plans[0].stations[0] = 9,
            |wire| wire.plans[0].intervals[1] = u32::MAX,
            |wire| wire.calendars[0].weeks[0] = 0,
            |wire| wire.trips[0].plan = 9,
            |wire| wire.trips.push(wire.trips[0].clone()),
            |wire| wire.next_train = 0,
        ];
        for (index, fault) in faults.iter().enumerate() {
            let mut wire = sound.clone();
            fault(&mut wire);
            assert!(decode_timetable(&wire.encode_to_vec()).is_err(), "fault {index}");
        }
    }
}
