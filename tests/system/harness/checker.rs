//! Asks Porcupine for an order of a run's operations that agrees with the clock and the model.
//!
//! Two kinds of step are added to those that clients saw answered. The attempts at a write that
//! had no answer are one step, anywhere from the first attempt to the answer. Every write is
//! idempotent, so if they were all lost, that step fits harmlessly after the answered one. And
//! each brief hold has a step at which its time is up.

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
}

impl Model for Run {
    type State = Run;
    type Op = Step;
    type Metadata = ();

    fn init() -> Run {
        Run::default()
    }

    fn step(run: &Run, step: &Step) -> (bool, Run) {
        let mut run = run.clone();
        let fits = match step {
            Step::Answered(operation, told) => run.apply(operation, told).as_ref() == Some(told),
            Step::Unanswered(operation, told) => run.apply(operation, told).is_some(),
            Step::Expiry(request) => run.expire(*request).is_some(),
        };
        (fits, run)
    }

    /// The whole state would make the drawing too large to open.
    fn describe_state(run: &Run) -> String {
        let free = |leg| run.free(&(leg..leg + 1));
        format!("free on each leg: {:?}", (0..LEGS).map(free).collect::<Vec<_>>())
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
    let mut add = |client, from: Duration, to: Duration, op| {
        let [call_time, return_time] = [from, to].map(|time| time.as_nanos() as i64);
        let client_id = Some(client);
        steps.push(porcupine_rs::Operation {
            client_id,
            call_time,
            return_time,
            op,
            metadata: None,
        });
    };
    for event in history {
        let Event { client, operation, answer, first_sent, last_sent, answered } = event.clone();
        if event.was_retried() && operation.is_write() {
            add(client, first_sent, answered, Step::Unanswered(operation.clone(), answer.clone()));
        }
        add(client, last_sent, answered, Step::Answered(operation, answer));
    }
    let clock = history.iter().map(|event| event.client + 1).max().unwrap_or_default();
    for (request, (earliest, latest)) in brief_holds(history) {
        let (from, to) = (earliest + BRIEF_HOLD - CLOCK_SLACK, latest + BRIEF_HOLD + CLOCK_SLACK);
        add(clock, from, to, Step::Expiry(request));
    }
    steps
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
