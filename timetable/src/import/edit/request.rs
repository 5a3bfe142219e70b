//! What a caller says to put or remove one train, and the checks on it.

use std::fmt::Display;

use jiff::civil::{Date, Weekday};
use railstock_stock::{Name, Stop, Time};

use crate::import::report;
use crate::import::trips::printed_numbers;
use crate::numbers::Number;
use crate::text::{self, clip, fold};
use crate::{Calendar, LookupError, RunKey, Timetable, TrainId, limits, numbers};

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum EditError {
    #[error("{field} {problem}")]
    Invalid { field: String, problem: String },
    #[error(transparent)]
    Lookup(#[from] LookupError),
    /// The fleet file does not provide for it, or the timetable would be too large.
    #[error("{0}")]
    Unfit(String),
}

pub(super) fn invalid(field: impl Display, problem: impl Display) -> EditError {
    EditError::Invalid { field: field.to_string(), problem: problem.to_string() }
}

#[derive(Clone, Copy, Debug, Default)]
pub struct EditOptions {
    /// The edit outlasts imports.
    pub keep: bool,
    /// By which the marks of kept edits lapse.
    pub now: Time,
}

/// Some runs of one train.
#[derive(Clone, Debug)]
pub struct TrainDates {
    pub(super) numbers: Name,
    pub(super) train: Option<TrainId>,
    pub(super) dates: Calendar,
}

impl TrainDates {
    /// `train` tells apart the departures of one number. No `weekdays` means every day.
    pub fn new(
        numbers: &str,
        train: Option<TrainId>,
        (first, last): (Date, Date),
        weekdays: &[Weekday],
    ) -> Result<TrainDates, EditError> {
        let numbers = report::name(numbers).and_then(|name| printed_numbers(&name));
        let numbers = numbers.map_err(|problem| invalid("runs.train", problem))?;
        for (field, date) in [("runs.from_date", first), ("runs.to_date", last)] {
            if !Calendar::can_hold(date) {
                let (from, to) = limits::YEARS.into_inner();
                return Err(invalid(field, format!("must be in the years {from} to {to}")));
            }
        }
        if last < first {
            return Err(invalid("runs.to_date", "is before from_date"));
        }
        let mut chosen = [weekdays.is_empty(); 7];
        for weekday in weekdays {
            chosen[weekday.to_monday_zero_offset() as usize] = true;
        }
        let dates = Calendar::weekly(first, last, chosen);
        if dates.is_empty() {
            return Err(invalid("runs.weekdays", "leaves none of the dates"));
        }
        Ok(TrainDates { numbers, train, dates })
    }

    /// Whether a run, printed as `numbers`, is one of these.
    pub fn contains(&self, run: RunKey, numbers: &str) -> bool {
        self.dates.contains(run.date.into()) && self.naming(run.train, numbers).is_some()
    }

    pub(super) fn naming(&self, train: TrainId, numbers: &str) -> Option<Naming> {
        match self.train {
            Some(own) => (own == train).then_some(Naming::Exact),
            None => shares_a_number(&self.numbers, numbers),
        }
    }
}

/// How well a caller's numbers name a train. "G1 Relief" is another train than "G1", so words after
/// a number must be the same too.
pub(in crate::import) fn shares_a_number(asked: &str, printed: &str) -> Option<Naming> {
    let others = numbers::read(printed);
    let naming = |(piece, own): (&str, &Number)| {
        if !piece.ends_with(char::is_numeric) {
            let is_written = numbers::pieces(printed).any(|it| fold(it) == fold(piece));
            return is_written.then_some(Naming::Exact);
        }
        let exact = others.iter().any(|it| it.key() == own.key()).then_some(Naming::Exact);
        exact.or_else(|| others.iter().any(|it| it.may_be(own)).then_some(Naming::Short))
    };
    numbers::pieces(asked).zip(&numbers::read(asked)).filter_map(naming).max()
}

/// "120" means "EC 120" only if no train is just "120".
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(in crate::import) enum Naming {
    Short,
    Exact,
}

/// A stop as a caller writes it, with times as in GTFS. One of them may be empty.
#[derive(Clone, Copy, Debug)]
pub struct WrittenStop<'a> {
    pub station: &'a str,
    pub arrival: &'a str,
    pub departure: &'a str,
    pub boarding: bool,
    pub alighting: bool,
}

pub(super) fn stops(
    timetable: &Timetable,
    written: &[WrittenStop],
) -> Result<Vec<Stop>, EditError> {
    let most = railstock_stock::limits::STOPS;
    if !(2..=most).contains(&written.len()) {
        return Err(invalid("stops", format!("must have 2 to {most} stops")));
    }
    let (mut stops, mut latest) = (Vec::new(), 0);
    for (index, stop) in written.iter().enumerate() {
        let mut time = |field: &str, own: &str, other: &str| {
            let field = format!("stops[{index}].{field}");
            let text = if own.is_empty() { other } else { own };
            let seconds = text::trip_seconds(text.trim())
                .map_err(|problem| invalid(&field, format!("{:?} {problem}", clip(text))))?;
            if seconds < std::mem::replace(&mut latest, seconds) {
                let problem = "goes back in time; after midnight, count on from 24:00";
                return Err(invalid(field, problem));
            }
            Ok(seconds)
        };
        let station = timetable.directory.station(stop.station)?;
        stops.push(Stop {
            station: timetable.stations()[station as usize].station.clone(),
            arrival_seconds: time("arrival", stop.arrival, stop.departure)?,
            departure_seconds: time("departure", stop.departure, stop.arrival)?,
            boarding: stop.boarding,
            alighting: stop.alighting,
            disruption: Default::default(),
        });
    }
    Ok(stops)
}
