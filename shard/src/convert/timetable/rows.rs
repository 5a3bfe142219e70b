//! The rows of a stored timetable that stand by themselves.

use std::sync::Arc;

use railstock_proto::internal::{self as pb, timetable as stored};
use railstock_stock::{Name, Station, Time};
use railstock_timetable::{
    Calendar, Change, EditKind, Former, KeptEdit, Retired, Route, StationEntry, TrainId,
    TransferEnd, TransferRule, Weekly,
};

use crate::convert::{FromWire, Malformed, ToWire, names, texts};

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
            members: texts(&self.members),
            aliases: texts(&self.aliases),
            position: self.position.into_iter().flatten().collect(),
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
            members: names(wire.members),
            aliases: names(wire.aliases),
            position: wire.position.try_into().ok(),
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

impl ToWire for KeptEdit {
    type Wire = stored::KeptEdit;

    fn to_wire(&self) -> stored::KeptEdit {
        let consist = match &self.kind {
            EditKind::Put { consist } => consist.as_deref(),
            EditKind::Removal => None,
        };
        stored::KeptEdit {
            train: self.train.0,
            numbers: self.numbers.to_string(),
            dates: Some(self.dates.to_wire()),
            is_removal: self.kind == EditKind::Removal,
            consist: consist.unwrap_or_default().into(),
        }
    }
}

impl FromWire<stored::KeptEdit> for KeptEdit {
    fn from_wire(wire: stored::KeptEdit) -> Result<KeptEdit, Malformed> {
        let consist = (!wire.consist.is_empty()).then(|| wire.consist.into());
        Ok(KeptEdit {
            train: TrainId(wire.train),
            numbers: wire.numbers.into(),
            kind: if wire.is_removal { EditKind::Removal } else { EditKind::Put { consist } },
            dates: Calendar::from_wire(wire.dates.unwrap_or_default())?,
        })
    }
}

impl ToWire for Route {
    type Wire = stored::Route;

    fn to_wire(&self) -> stored::Route {
        stored::Route {
            id: self.id.to_string(),
            short_name: self.short_name.to_string(),
            long_name: self.long_name.to_string(),
            route_type: self.route_type,
            agency_id: self.agency_id.to_string(),
            agency_name: self.agency_name.to_string(),
        }
    }
}

impl FromWire<stored::Route> for Route {
    fn from_wire(wire: stored::Route) -> Result<Route, Malformed> {
        Ok(Route {
            id: wire.id.into(),
            short_name: wire.short_name.into(),
            long_name: wire.long_name.into(),
            route_type: wire.route_type,
            agency_id: wire.agency_id.into(),
            agency_name: wire.agency_name.into(),
        })
    }
}

impl ToWire for TransferRule {
    type Wire = stored::TransferRule;

    fn to_wire(&self) -> stored::TransferRule {
        let [from, to] = [&self.from, &self.to].map(|end| {
            let [platform, route, trip] =
                [&end.platform, &end.route, &end.trip].map(Name::to_string);
            Some(stored::TransferEnd { station: end.station, platform, route, trip })
        });
        let seconds =
            if let Change::Takes { seconds } = self.change { Some(seconds) } else { None };
        stored::TransferRule { from, to, seconds, forbidden: self.change == Change::Forbidden }
    }
}

impl FromWire<stored::TransferRule> for TransferRule {
    fn from_wire(wire: stored::TransferRule) -> Result<TransferRule, Malformed> {
        let [from, to] = [wire.from, wire.to].map(Option::unwrap_or_default).map(|end| {
            let [platform, route, trip] = [end.platform, end.route, end.trip].map(Name::from);
            TransferEnd { station: end.station, platform, route, trip }
        });
        let change = match wire.seconds {
            _ if wire.forbidden => Change::Forbidden,
            Some(seconds) => Change::Takes { seconds },
            None => Change::Possible,
        };
        Ok(TransferRule { from, to, change })
    }
}
