//! Takes [kept edits](crate::kept) through an import.

use railstock_stock::Plan;

use super::assemble::Assembly;
use super::fleet::Fleet;
use super::identity::Previous;
use super::marks::Marks;
use super::report::{Line, Report, Topic};
use super::trains::{Departure, Origin};
use crate::{Calendar, EditKind, KeptEdit, StationEntry};

pub(super) const SOURCE: Line = Line::whole("a kept edit");

/// The runs that were put, at the new timetable's stations. One that cannot be had is a problem,
/// unless it has arrived, and then its mark lapses.
pub(super) fn departures(
    marks: &mut Marks,
    previous: Previous,
    (stations, fleet): (&[StationEntry], &Fleet),
    report: &Report,
) -> Vec<Departure> {
    let (timetable, mut departures) = (previous.timetable, Vec::new());
    for KeptEdit { train, numbers, kind, dates } in Vec::from_iter(marks.edits().cloned()) {
        let EditKind::Put { consist } = kind else { continue };
        let to_come = timetable.to_come(train, previous.options.now);
        for trip in timetable.trips_of(train) {
            let dates = dates.intersection(timetable.contents.dates_of(trip));
            if dates.is_empty() {
                continue;
            }
            let consist = consist.as_ref().map(|name| fleet.consist(name)).transpose();
            let carried = consist.and_then(|consist| {
                let again = previous.departure(trip, stations, SOURCE)?;
                Ok(Departure {
                    dates: dates.clone(),
                    consist,
                    origin: Origin::Kept(train),
                    ..again
                })
            });
            match (carried, dates.intersection(&to_come).first()) {
                (Ok(departure), _) => departures.push(departure),
                (Err(cause), Some(day)) => report.problem(SOURCE.error(format!(
                    "train {numbers} on {} {cause}; put it again without that, or lift its mark",
                    day.date()
                ))),
                (Err(_), None) => _ = marks.lift(train, &dates),
            }
        }
    }
    departures
}

/// Says how each edit stands to the feed, so that none overrules it unnoticed.
pub(super) fn describe(marks: &Marks, assembly: &Assembly, report: &Report) {
    for KeptEdit { train, numbers, kind, dates } in marks.edits() {
        let (mut listed, mut alike) = (Calendar::default(), Calendar::default());
        for aside in assembly.aside_of(*train) {
            let marked = aside.dates.intersection(dates);
            for own in assembly.runs_of(*train).iter().filter(|it| agree(&it.plan, &aside.plan)) {
                alike.add(&own.dates.intersection(&marked));
            }
            listed.add(&marked);
        }
        let (all, listed) = (dates.len(), listed.len());
        let state = match kind {
            EditKind::Removal => format!("stays removed, and the feed has it on {listed}"),
            EditKind::Put { .. } if alike == *dates => {
                "is now in the feed as it was put, so its mark can be lifted on all".into()
            }
            EditKind::Put { .. } => format!("stays as it was put, and the feed has it on {listed}"),
        };
        report.warn(Topic::Kept, SOURCE, format!("train {numbers} {state} of its {all} dates"));
    }
}

/// An edit gives no rules, and their counted seats may differ for having been chosen earlier.
fn agree(a: &Plan, b: &Plan) -> bool {
    (&a.train, &a.stops, &a.consist) == (&b.train, &b.stops, &b.consist)
}
