//! Which earlier runs to learn from.

use std::cmp::Reverse;

use jiff::SignedDuration;
use jiff::ToSpan;
use jiff::civil::{Date, DateTime};
use railstock_proto::api::{Call, GetDemandResponse, RunState};

use crate::error::Error;
use crate::route::Route;

const WEEKS: usize = 6;
const OTHER_DAYS: usize = 2;
/// With this many runs on the same weekday, other days would only mislead.
const ENOUGH_WEEKS: usize = 2;

/// A run with the same number is the same train only if it leaves at about the same time of day.
const RETIMING: SignedDuration = SignedDuration::from_hours(1);
/// The service dates worth learning from for a run on `date`, best first: the latest six on its
/// weekday up to today, and then the latest two others, for a train that is new.
pub fn earlier_dates(date: Date, today: Date) -> Vec<Date> {
    let past = || date.min(today).series(-1.day()).filter(|day| *day < date);
    let is_alike = |day: &Date| day.weekday() == date.weekday();
    let others = past().filter(|day| !is_alike(day)).take(OTHER_DAYS);
    past().filter(is_alike).take(WEEKS).chain(others).collect()
}

/// Those of `earlier` that say something about the run of `route`, newest first.
pub(crate) fn choose<'a>(
    route: &Route,
    earlier: &'a [GetDemandResponse],
) -> Result<Vec<Route<'a>>, Error> {
    let mut runs = earlier.iter().map(Route::new).collect::<Result<Vec<_>, _>>()?;
    runs.retain(|it| {
        let has_demand = it.run.state() == RunState::Running && !it.demand.pairs.is_empty();
        has_demand && it.periods == route.periods && it.run.id != route.run.id
    });
    let is_alike = |it: &Route| it.date.weekday() == route.date.weekday();
    if runs.iter().filter(|it| is_alike(it)).count() >= ENOUGH_WEEKS {
        runs.retain(is_alike);
    }
    runs.sort_by_key(|it| Reverse(it.date));
    runs.truncate(WEEKS + OTHER_DAYS);
    Ok(runs)
}

/// Of the runs with a train's number on another date, the one that passengers would take for the same
/// train, though it has another id. Each comes with its first departure, and `own` is the train's.
pub fn namesake<T>(own: &Call, runs: impl IntoIterator<Item = (Call, T)>) -> Option<T> {
    let time_of_day = |call: &Call| call.local_time.parse().ok().map(DateTime::time);
    let apart =
        |(call, run)| Some((time_of_day(&call)?.duration_since(time_of_day(own)?).abs(), run));
    let near = runs.into_iter().filter_map(apart).filter(|(apart, _)| *apart <= RETIMING);
    near.min_by_key(|(apart, _)| *apart).map(|(_, run)| run)
}
