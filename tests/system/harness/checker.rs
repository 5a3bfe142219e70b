//! Asks Porcupine for an order of a run's operations that agrees with the clock and the model.
//!
//! Three kinds of step are added to those that clients saw answered. The attempts at a write that
//! had no answer are one step, anywhere from the first attempt to the answer. Every write is
//! idempotent, so if they were all lost, that step fits harmlessly after the answered one. Each
//! brief hold has a step at which its time is up. And a first step shows the model the closing list.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Duration;

use porcupine_rs::{CheckResult, Model};

use super::history::*;
use super::model::Run;

/// A sound history of one run takes milliseconds.
const TIME_LIMIT: Duration = Duration::from_secs(30);

#[derive(Clone, Debug)]
pub(super) enum Step {
    Answered(Operation, Answer),
    /// With the answer that a later attempt had.
    Unanswered(Operation, Answer),
    Expiry(RequestId),
    Foresight(Vec<Booking>),
}

impl Step {
    /// What a run may be after this step. Nothing, if the step does not fit.
    fn after(&self, run: &Run) -> Vec<Run> {
        let attempt = |change: &dyn Fn(&mut Run) -> bool| {
            let mut run = run.clone();
            change(&mut run).then_some(run)
        };
        match self {
            Step::Answered(operation, told) => {
                Vec::from_iter(attempt(&|run| run.apply(operation, told).as_ref() == Some(told)))
            }
            Step::Unanswered(operation, told) => {
                let answers = run.first_answers(operation, told).into_iter();
                answers
                    .filter_map(|it| attempt(&|run| run.apply(operation, &it).is_some()))
                    .collect()
            }
            Step::Expiry(request) => run.clone().expiring(*request),
            Step::Foresight(list) => vec![run.clone().foreseeing(list)],
        }
    }
}

impl Model for Run {
    /// Nearly always one. More while it is unknown where a party first sat, or which holds expire
    /// together.
    type State = Vec<Run>;
    type Op = Step;
    type Metadata = ();

    fn init() -> Vec<Run> {
        vec![Run::default()]
    }

    fn step(runs: &Vec<Run>, step: &Step) -> (bool, Vec<Run>) {
        let mut possible = Vec::new();
        for run in runs.iter().flat_map(|run| step.after(run)) {
            if !possible.contains(&run) {
                possible.push(run);
            }
        }
        (!possible.is_empty(), possible)
    }

    /// The whole state would make the drawing too large to open.
    fn describe_state(runs: &Vec<Run>) -> String {
        format!("{:?}", runs.first().map(|run| run.vacancy().overview()))
    }
}

/// [`CheckResult::Unknown`] if the search ran out of time.
pub(super) fn check(history: &[Event]) -> CheckResult {
    porcupine_rs::check_operations_timeout(&steps(history), TIME_LIMIT)
}

/// Writes a web page that shows how far an order could be found.
pub(super) fn draw(history: &[Event], path: &Path) {
    let (_, progress) = porcupine_rs::check_operations_info_timeout(&steps(history), TIME_LIMIT);
    porcupine_rs::visualize_path(&progress, path).unwrap();
}

fn steps(history: &[Event]) -> Vec<porcupine_rs::Operation<Run>> {
    let mut steps = Vec::new();
    let mut add = |client, from, to, op| steps.push(step(client, from, to, op));
    for event in history {
        let Event { client, operation, answer, first_sent, last_sent, answered } = event.clone();
        if may_show_later_change(event) || (event.was_retried() && operation.is_write()) {
            add(client, first_sent, answered, Step::Unanswered(operation.clone(), answer.clone()));
        }
        add(client, last_sent, answered, Step::Answered(operation, answer));
    }
    let clock = history.iter().map(|event| event.client + 1).max().unwrap_or_default();
    for (request, (earliest, latest)) in brief_holds(history) {
        let (from, to) = (earliest + BRIEF_HOLD - CLOCK_SLACK, latest + BRIEF_HOLD + CLOCK_SLACK);
        add(clock, from, to, Step::Expiry(request));
    }
    if let Some(list) = closing_list(history) {
        let mut first = step(clock, Duration::ZERO, Duration::ZERO, Step::Foresight(list.to_vec()));
        (first.call_time, first.return_time) = (-2, -1);
        steps.push(first);
    }
    steps
}

/// A router makes attempts of its own, so even a caller's first answer may be to a repeated write.
fn may_show_later_change(event: &Event) -> bool {
    let version = event.answer.booking().map(|booking| booking.version);
    match event.operation {
        Operation::Book(_) => version > Some(1),
        Operation::Confirm(_) | Operation::Cancel { .. } => version.is_none_or(|it| it > 2),
        _ => false,
    }
}

fn step(client: u32, from: Duration, to: Duration, op: Step) -> porcupine_rs::Operation<Run> {
    let [call_time, return_time] = [from, to].map(|time| time.as_nanos() as i64);
    porcupine_rs::Operation { client_id: Some(client), call_time, return_time, op, metadata: None }
}

/// The times between which each brief hold must have begun.
fn brief_holds(history: &[Event]) -> BTreeMap<RequestId, (Duration, Duration)> {
    let mut holds = BTreeMap::new();
    for event in history.iter().filter(|event| event.answer.booking().is_some()) {
        if let Operation::Book(Order { request, terms: Terms::BriefHold, .. }) = event.operation {
            let (earliest, latest) = holds.entry(request).or_insert((Duration::MAX, Duration::MAX));
            (*earliest, *latest) = (event.first_sent.min(*earliest), event.answered.min(*latest));
        }
    }
    holds
}
