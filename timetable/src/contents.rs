//! A timetable as plain data: what an import makes, and what is stored.

use std::sync::Arc;

use railstock_stock::{Name, Plan, Station};

use crate::{Calendar, Former, KeptEdit, Listing, Openings, RollingStock, TransferRule};

/// One departure of one train. It outlives imports, and is never given to another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TrainId(pub u32);

/// A position in [`crate::Timetable::plans`]. It means nothing in another timetable.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct PlanIndex(pub u32);

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct StationEntry {
    pub station: Arc<Station>,
    pub city: Option<Name>,
    /// The ids of its platforms and other stops. Each of them also names it.
    pub members: Vec<Name>,
    /// Its stop codes, and its names in other languages.
    pub aliases: Vec<Name>,
    /// Latitude and longitude, in millionths of a degree.
    pub position: Option<[i32; 2]>,
}

/// The dates on which a train runs to one plan.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Trip {
    pub train: TrainId,
    pub listing: Listing,
    pub plan: PlanIndex,
    /// A position in [`Contents::calendars`].
    pub calendar: u32,
    pub openings: Openings,
}

/// Runs that an earlier timetable had and this one lacks, with what it takes to know them again.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Retired {
    pub train: TrainId,
    /// As printed.
    pub numbers: Name,
    /// From the first stop.
    pub departure_seconds: u32,
    /// The ids of the first and last stations.
    pub origin: Name,
    pub destination: Name,
    /// A position in [`Contents::calendars`].
    pub calendar: u32,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Contents {
    /// The IANA zone in which service days start.
    pub zone: Name,
    pub presale_days: u16,
    /// By id.
    pub stations: Vec<StationEntry>,
    pub plans: Vec<Arc<Plan>>,
    pub calendars: Vec<Calendar>,
    /// By train. The trips of one train share no date.
    pub trips: Vec<Trip>,
    pub retired: Vec<Retired>,
    /// By train.
    pub kept: Vec<KeptEdit>,
    /// The feed's own versions of the runs that kept edits have put or removed, by train. They are
    /// not sold, and stay until the next feed even if their marks are lifted.
    pub set_aside: Vec<Trip>,
    /// Newest first.
    pub former: Vec<Former>,
    pub transfer_rules: Vec<TransferRule>,
    /// The lowest id that has never been used.
    pub next_train: TrainId,
    pub rolling_stock: RollingStock,
    /// As written, for its entries to apply to a train that is put later.
    pub fleet_file: String,
}

impl Default for Contents {
    fn default() -> Contents {
        Contents {
            zone: Name::new_static("UTC"),
            presale_days: 0,
            stations: Vec::new(),
            plans: Vec::new(),
            calendars: Vec::new(),
            trips: Vec::new(),
            retired: Vec::new(),
            kept: Vec::new(),
            set_aside: Vec::new(),
            former: Vec::new(),
            transfer_rules: Vec::new(),
            next_train: TrainId(1),
            rolling_stock: RollingStock::default(),
            fleet_file: String::new(),
        }
    }
}

/// Contents that no import could have made.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("inconsistent timetable: {0}")]
pub struct Inconsistent(pub(crate) String);

impl Contents {
    pub(crate) fn plan_of(&self, trip: &Trip) -> &Plan {
        &self.plans[trip.plan.0 as usize]
    }

    pub(crate) fn dates_of(&self, trip: &Trip) -> &Calendar {
        &self.calendars[trip.calendar as usize]
    }

    /// Checks what lookups rely on, apart from the names that indexing resolves.
    pub(crate) fn check(&self) -> Result<(), Inconsistent> {
        let require = |holds: bool, fault: &str| {
            holds.then_some(()).ok_or_else(|| Inconsistent(fault.into()))
        };
        let known =
            |train, calendar| train < self.next_train && (calendar as usize) < self.calendars.len();

        let sorted = self.stations.is_sorted_by(|a, b| a.station.id < b.station.id);
        require(sorted, "stations are out of order")?;
        for plan in &self.plans {
            let stops = 2..=railstock_stock::limits::STOPS;
            require(stops.contains(&plan.stops.len()), "a plan has too few or too many stops")?;
            let rules = railstock_stock::limits::RULES;
            require(plan.rules.len() <= rules, "a plan has too many rules")?;
            let times =
                plan.stops.iter().flat_map(|stop| [stop.arrival_seconds, stop.departure_seconds]);
            require(times.is_sorted(), "a plan goes back in time")?;
        }
        for trip in self.trips.iter().chain(&self.set_aside) {
            require(known(trip.train, trip.calendar), "a trip has an unknown train or calendar")?;
            require((trip.plan.0 as usize) < self.plans.len(), "a trip has an unknown plan")?;
            let is_named = trip.listing.parts.iter().all(|part| !part.names.is_empty());
            require(is_named, "a trip has no name")?;
            let lengths = [0, self.plan_of(trip).stops.len()];
            require(
                lengths.contains(&trip.openings.len()),
                "a trip has too few or too many openings",
            )?;
        }
        for edit in &self.kept {
            require(edit.train < self.next_train, "a kept edit has an unknown train")?;
        }
        for end in self.transfer_rules.iter().flat_map(|rule| [&rule.from, &rule.to]) {
            let is_known = (end.station as usize) < self.stations.len();
            require(is_known, "a transfer has an unknown station")?;
        }
        for retired in &self.retired {
            require(
                known(retired.train, retired.calendar),
                "a retired trip has an unknown train or calendar",
            )?;
        }
        for trips in [&self.trips, &self.set_aside] {
            require(trips.is_sorted_by_key(|trip| trip.train), "trips are out of order")?;
        }
        for trips in self.trips.chunk_by(|a, b| a.train == b.train) {
            let mut seen = Calendar::default();
            for dates in trips.iter().map(|trip| self.dates_of(trip)) {
                require(!dates.overlaps(&seen), "a train has two trips on one date")?;
                seen = seen.union(dates);
            }
        }
        Ok(())
    }
}
