//! The linear programme: how many more tickets each ride should get.

use std::collections::HashMap;
use std::time::Duration;

use microlp::{ComparisonOp, OptimizationDirection, Problem};

use crate::error::Error;
use crate::forecast::Forecast;
use crate::limits::Limit;

/// The bounds on its size keep a programme far below this. It only guards against a solver that stalls.
const TIME_LIMIT: Duration = Duration::from_secs(10);

/// The tickets for each ride, up to its `demand`, whose `values` add up to most within `limits`.
pub(crate) fn solve(
    forecast: &Forecast,
    demand: &[f64],
    values: &[f64],
    limits: &[Limit],
) -> Result<Vec<f64>, Error> {
    let mut problem = Problem::new(OptimizationDirection::Maximize);
    problem.set_time_limit(TIME_LIMIT);
    // The solver's tolerances are absolute, and staff's values may be in any unit.
    let unit = values.iter().copied().fold(f64::MIN_POSITIVE, f64::max);
    let tickets = Vec::from_iter(
        values.iter().zip(demand).map(|(value, most)| problem.add_var(value / unit, (0.0, *most))),
    );
    let mut shares_by_time = HashMap::new();
    for limit in limits {
        let time = [limit.in_force.start, limit.in_force.end].map(f64::to_bits);
        let shares = shares_by_time.entry(time).or_insert_with(|| shares(forecast, limit));
        let terms = limit.rides.iter().map(|&ride| (ride, shares[ride].0)).filter(|it| it.1 > 0.0);
        let early: f64 = limit.rides.iter().map(|&ride| shares[ride].1 * demand[ride]).sum();
        let room = limit.room.max(early);
        if terms.clone().map(|(ride, share)| share * demand[ride]).sum::<f64>() > room {
            let terms = Vec::from_iter(terms.map(|(ride, share)| (tickets[ride], share)));
            problem.add_constraint(terms, ComparisonOp::Le, room);
        }
    }
    let outcome = problem.solve().map_err(|error| Error::Solver(error.to_string()))?;
    let solution = outcome.into_solution().map_err(|_| Error::Solver("it took too long".into()))?;
    Ok(tickets.into_iter().map(|it| solution.var_value(it)).collect())
}

/// For each ride, the shares of its demand that come before `limit` lapses and before it starts.
fn shares(forecast: &Forecast, limit: &Limit) -> Vec<(f64, f64)> {
    let shares = forecast.rides.iter().map(|ride| {
        let share = |until: f64| {
            let share = forecast.demand_during(ride, &(until..f64::INFINITY)) / ride.demand;
            // Tiny coefficients would only trouble the solver.
            if share > 1e-3 { share } else { 0.0 }
        };
        (share(limit.in_force.start), share(limit.in_force.end))
    });
    shares.collect()
}
