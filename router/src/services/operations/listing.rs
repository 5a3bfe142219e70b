//! Which runs ListRuns has for a date.

use jiff::civil::Date;
use railstock_stock::Name;
use railstock_timetable::RunKey;

use crate::failure::Outcome;
use crate::view::View;

/// The timetable's runs and those that are `withdrawn`, in order. A train is known if either has it on
/// any date.
pub(super) fn runs_on(
    view: &View,
    date: Date,
    train: Option<&str>,
    withdrawn: Vec<(RunKey, Name)>,
) -> Outcome<Vec<RunKey>> {
    let is_wanted = |numbers: &str| {
        let mut names = numbers.split('/').chain([numbers]);
        train.is_none_or(|train| names.any(|name| name.eq_ignore_ascii_case(train)))
    };
    let mut runs = Vec::from_iter(withdrawn.iter().filter(|it| is_wanted(&it.1)).map(|it| it.0));
    match train.map(|train| view.timetable.schedules(train)) {
        None => runs.extend(view.timetable.runs_on(date).map(|scheduled| scheduled.run)),
        Some(Ok(schedules)) => {
            let that_day = schedules.iter().filter(|schedule| schedule.dates.contains(&date));
            runs.extend(that_day.map(|schedule| RunKey { train: schedule.train, date }));
        }
        Some(Err(error)) if runs.is_empty() => return Err(view.not_found(error)),
        Some(Err(_)) => {}
    }
    runs.retain(|run| run.date == date);
    runs.sort();
    // An import that brings a run back may not have reached its shard yet.
    runs.dedup();
    Ok(runs)
}
