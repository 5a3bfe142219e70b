//! Plays out the rest of a sale, first come first served within some limits, to see what it brings.
//!
//! Passengers are a steady flow here, and any free place will do for them.

use crate::forecast::Forecast;
use crate::limits::Limit;

/// Levels of demand, in standard deviations from the forecast, that are about equally likely.
const LEVELS: [f64; 3] = [-1.2, 0.0, 1.2];

pub(crate) fn expected_value(forecast: &Forecast, values: &[f64], limits: &[&Limit]) -> f64 {
    let outcomes = LEVELS.map(|level| value(forecast, values, limits, level));
    outcomes.iter().sum::<f64>() / outcomes.len() as f64
}

fn value(forecast: &Forecast, values: &[f64], limits: &[&Limit], level: f64) -> f64 {
    let scales = Vec::from_iter(forecast.rides.iter().map(|ride| forecast.scale(ride, level)));
    let mut rooms = Vec::from_iter(limits.iter().map(|limit| limit.room));
    let mut value = 0.0;
    for step in &forecast.steps {
        let asking = forecast.rides.iter().zip(&scales);
        let mut tickets = Vec::from_iter(asking.map(|(ride, scale)| ride.demand_in(step) * scale));
        let sum = |limit: &Limit, of: &[f64]| limit.rides.iter().map(|it| of[*it]).sum::<f64>();
        // The tightest limit goes first, since those whom it stops leave room under the others.
        let in_force = limits.iter().zip(&rooms).filter(|it| it.0.in_force.contains(&step.before));
        let shares = in_force.map(|(limit, room)| (room / sum(limit, &tickets), *limit, *room));
        let mut short = Vec::from_iter(shares.filter(|(share, ..)| *share < 1.0));
        short.sort_by(|one, other| one.0.total_cmp(&other.0));
        for (_, limit, room) in short {
            let asked = sum(limit, &tickets);
            if asked > room {
                limit.rides.iter().for_each(|ride| tickets[*ride] *= room / asked);
            }
        }
        for (limit, room) in limits.iter().zip(&mut rooms) {
            *room = (*room - sum(limit, &tickets)).max(0.0);
        }
        value += tickets.iter().zip(values).map(|(tickets, value)| tickets * value).sum::<f64>();
    }
    value
}
