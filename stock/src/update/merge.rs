//! Lays what operators have changed over the plan from a new timetable.

use super::disruption;
use crate::{Plan, Rejection, Rule, RunState, limits};

/// `scheduled` with the amendments of `current`. `None` withdraws the run.
pub(crate) fn merged_plan(current: &Plan, scheduled: Option<&Plan>) -> Result<Plan, Rejection> {
    let mut amendments = current.amendments.clone();
    amendments.state = match (amendments.state, scheduled) {
        // No timetable lifts an operator's cancellation.
        (RunState::Cancelled, _) => RunState::Cancelled,
        (_, None) => RunState::Withdrawn,
        (RunState::Withdrawn, Some(_)) => RunState::Running,
        (state, Some(_)) => state,
    };
    let scheduled = scheduled.unwrap_or(current);

    let is_amended = |rule: &&Rule| amendments.rules.contains(&rule.name);
    let theirs = scheduled.rules.iter().filter(|rule| !is_amended(rule));
    let mut rules: Vec<_> =
        theirs.chain(current.rules.iter().filter(is_amended)).cloned().collect();
    if rules.len() > limits::RULES {
        return Err(Rejection::over_limit(
            "with those that operators put, a run",
            limits::RULES,
            "rules",
        ));
    }
    if !amendments.rules.is_empty() {
        // In the order that they have now, so that the same timetable again changes nothing.
        let position = |rule: &Rule| current.rules.iter().position(|it| it.name == rule.name);
        rules.sort_by_cached_key(|rule| position(rule).unwrap_or(usize::MAX));
    }

    let mut merged = Plan {
        train: scheduled.train.clone(),
        stops: scheduled.stops.clone(),
        consist: if amendments.cars { current } else { scheduled }.consist.clone(),
        close_before_seconds: scheduled.close_before_seconds,
        rules,
        amendments,
        policy: scheduled.policy,
    };
    if current.amendments.stops {
        disruption::carry_over(current, &mut merged);
    }
    Ok(merged)
}
