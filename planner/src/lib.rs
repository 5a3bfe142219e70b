//! Proposes the quotas that fill a run best, from the demand that earlier runs of its train met.
//! No I/O or randomness, and no clock but the solver's time limit.
//!
//! `forecast` says who has still to ask, and `limits` what room they have. `programme` shares that
//! room out, `rules` turns the shares into quotas, and `sale` says what any quotas are worth.
//!
//! This crate is a part of the `railstock` binary, and has no stable API of its own.

mod cars;
mod choice;
mod error;
mod forecast;
mod history;
mod limits;
mod options;
mod programme;
mod proposal;
mod route;
mod rules;
mod sale;
#[cfg(test)]
mod tests;

use railstock_proto::api::{GetDemandResponse, RunState};

use crate::choice::Choice;
use crate::forecast::Forecast;
use crate::route::Route;
pub use error::Error;
pub use history::{earlier_dates, namesake};
pub use options::{Options, PairValue};
pub use proposal::{CarAdvice, ClassForecast, LegForecast, Measure, PlannedRule, Proposal};
pub use rules::removal;

/// Plans the run of `current`. `earlier` has other runs of its train, in any order.
///
/// It only computes. The largest trains can take seconds, so call it where it may block.
pub fn propose(
    current: &GetDemandResponse,
    earlier: &[GetDemandResponse],
    options: &Options,
) -> Result<Proposal, Error> {
    let route = Route::new(current)?;
    let history = history::choose(&route, earlier)?;
    let forecast = Forecast::new(&route, &history);
    let choice = if route.run.state() != RunState::Running {
        Choice::as_it_is(&route, "the run is not on sale")
    } else if route.left(route.run.legs.len() - 1) <= options.release_before.as_secs_f64() {
        Choice::as_it_is(&route, "the run has left, or leaves too soon for a quota to apply")
    } else if history.is_empty() {
        Choice::none("no earlier run of the train has had any demand to learn from")
    } else {
        choice::best(&route, &history, &forecast, options)?
    };

    let is_dropped = |name: &String| choice.rules.iter().all(|rule| rule.name != *name);
    Ok(Proposal {
        train: route.run.train.clone(),
        service_date: route.date.to_string(),
        revision: route.run.revision,
        learnt_from: history.iter().map(|run| run.date.to_string()).collect(),
        measure: if options.values.is_empty() { Measure::SeatHours } else { Measure::Values },
        value_without: choice.value_without,
        value_with: choice.value_with,
        delete: rules::own(route.run).map(|it| it.name.clone()).filter(is_dropped).collect(),
        rules: choice.rules.into_iter().map(|rule| rules::planned(&route, rule)).collect(),
        classes: forecast.summaries(),
        legs: forecast.legs(&route),
        cars: cars::advice(&route, &forecast),
        reason: choice.reason.map(str::to_owned),
    })
}
