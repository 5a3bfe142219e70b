//! Applying one write to one run.

use railstock_proto::internal as pb;
use railstock_stock::{BookingNumber, Reason, Refusal, Request, Run, Time};

use super::reshape::{self, Reshaping};
use crate::answer::{UNKNOWN_BOOKING, booking_or_refusal, error, find, with_plan};
use crate::command::{Action, Amendment, Write};
use crate::convert::Malformed;
use crate::named_run::NamedRun;
use crate::plan::HashedPlan;
use crate::ring::Slot;
use crate::state::{OwnedRun, Runs, Shard};

pub(super) fn apply(
    shard: &mut Shard,
    write: Write,
    runs: &mut dyn Runs,
) -> Result<pb::Answer, Malformed> {
    let Write { run: named, plan: sent, deadline, validate_only, action } = write;
    // The slot may have been frozen since the write was proposed.
    if let Some(error) = shard.slots.error(Slot::of(named.key)) {
        return Ok(error);
    }
    if shard.pause.is_on() {
        return Ok(error(pb::ShardError::Busy));
    }
    let run = &mut shard.owned_run(named.key, runs);
    let now = run.now;
    run.run_timers();
    if now > deadline {
        return Ok(error(pb::ShardError::Late));
    }

    let answer = match action? {
        Action::Book(request) => book(run, &named, sent, request)?,
        Action::Update(update) => {
            return Reshaping { run, named, validate_only }.update(sent, *update);
        }
        Action::Replan(replan) => {
            return Reshaping { run, named, validate_only }.replan(sent, replan);
        }
        Action::Amend(booking, amendment) => change_booking(run, |run| {
            let number = find(run, booking)?.number;
            amend(run, number, amendment, now).map(|()| number)
        }),
        Action::Lock(participant) => change_booking(run, |run| run.lock(participant, now)),
        Action::Notify(participant, decision) => {
            change_booking(run, |run| run.notify(&participant, decision, now))
        }
    };
    Ok(match run.get() {
        Some((head, run)) => with_plan(answer, head, run.stock(), &named),
        None => answer,
    })
}

fn book(
    run: &mut OwnedRun,
    named: &NamedRun,
    sent: Result<Option<HashedPlan>, Malformed>,
    request: Request,
) -> Result<pb::Answer, Malformed> {
    match run.head() {
        Some(head) if named.plan == Some(head.plan) => {}
        Some(_) => return Ok(error(pb::ShardError::OtherPlan)),
        None if run.was_deleted() => return Ok(booking_or_refusal(Err(Reason::SaleClosed.into()))),
        None => match reshape::untouched(run, named, sent)? {
            Some((head, untouched)) => run.put(head, untouched),
            None => return Ok(error(pb::ShardError::NeedPlan)),
        },
    }
    let (now, may_remember) = (run.now, run.may_remember_refusals());
    Ok(change_booking(run, |run| run.book(request, now, may_remember)))
}

fn amend(
    run: &mut Run,
    number: BookingNumber,
    amendment: Amendment,
    now: Time,
) -> Result<(), Refusal> {
    match amendment {
        Amendment::Confirm => run.confirm(number, now),
        Amendment::ExtendHold(until) => run.extend_hold(number, until, now),
        Amendment::Cancel(cancellation) => run.cancel(number, &cancellation, now),
        Amendment::Decide(refusal) => run.decide(number, refusal, now),
        Amendment::ConfirmJourney => run.confirm_journey(number, now),
        Amendment::CancelJourney { unless_confirmed } => {
            run.cancel_journey(number, unless_confirmed, now)
        }
        Amendment::Acknowledge { index, step } => run.acknowledge(number, index, step),
        Amendment::Query { lost } => {
            run.advance(now);
            if lost { run.lose_part(number, now) } else { Ok(()) }
        }
    }
}

/// Answers with the booking that `change` names, as it is afterwards.
fn change_booking(
    run: &mut OwnedRun,
    change: impl FnOnce(&mut Run) -> Result<BookingNumber, Refusal>,
) -> pb::Answer {
    let answer = run.change(|run| {
        let changed = change(run);
        booking_or_refusal(changed.and_then(|number| run.booking(number).ok_or(UNKNOWN_BOOKING)))
    });
    answer.unwrap_or_else(|| booking_or_refusal(Err(UNKNOWN_BOOKING)))
}
