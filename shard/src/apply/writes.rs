//! Applying one write to one run.

use railstock_proto::internal as pb;
use railstock_proto::internal::answer::Kind;
use railstock_stock::{Access, BookingNumber, Reason, Refusal, Request, Run, Time, prefetch};
use railstock_timetable::RunKey;

use super::budget::{Budget, Step};
use super::rescue;
use super::reshape::{self, Reshaping};
use crate::answer::{
    UNKNOWN_BOOKING, answer, booking_or_refusal, error, find, refused, shown, with_plan,
};
use crate::command::{Action, Amendment, Write};
use crate::convert::{FromWire, Malformed};
use crate::named_run::NamedRun;
use crate::plan::HashedPlan;
use crate::ring::Slot;
use crate::state::passengers::passenger_key;
use crate::state::{OwnedRun, Runs, Shard};

pub(super) fn access(write: &Write) -> Access<'_> {
    use Amendment::{Cancel, Confirm, ExtendHold};
    match &write.action {
        Ok(Action::Book(request)) => Access::Sale(request),
        Ok(Action::Amend(booking, Confirm | ExtendHold(_) | Cancel(_))) => {
            Access::Booking(BookingNumber(booking.number))
        }
        _ => Access::Everything,
    }
}

pub(super) fn apply(
    shard: &mut Shard,
    write: Write,
    runs: &mut dyn Runs,
    budget: &mut Budget,
) -> Result<pb::Answer, Malformed> {
    let (key, epoch) = (write.run.key, shard.clock.epoch);
    match obstacle(shard, key).or_else(|| out_of_turn(shard.is_suspended(), &write)) {
        Some(answer) => Ok(answer),
        None if let Ok(Action::Claim(_) | Action::DropClaim(_)) = write.action => {
            Ok(to_record(shard, write, budget))
        }
        None => apply_to(&mut shard.owned_run(key, runs), epoch, write, budget),
    }
}

/// A claim that comes late does no harm, so it has no deadline.
fn to_record(shard: &mut Shard, write: Write, budget: &mut Budget) -> pb::Answer {
    let (now, passengers) = (shard.clock.witnessed(), &mut shard.table.passengers);
    let is_here = |claim: &pb::Claim| passenger_key(claim.passenger) == write.run.key;
    let others = match &write.action {
        _ if !budget.spend(write.run.key, None, Step::Other) => return error(pb::ShardError::Busy),
        Ok(Action::Claim(claim)) if is_here(claim) => passengers.claim(*claim, now),
        Ok(Action::DropClaim(claim)) if is_here(claim) => {
            passengers.drop_claim(*claim);
            Default::default()
        }
        _ => return error(pb::ShardError::Malformed),
    };
    budget.charge_claims(others.claims.len());
    answer(Kind::Claims(others))
}

pub(super) fn prefetch_sales(shard: &Shard, writes: &[Result<Write, Malformed>], runs: &dyn Runs) {
    let writes = writes.iter().flatten();
    prefetch(writes.clone().map(|it| shard.head(it.run.key).map(|it| (it.plan, it.timer()))));
    Run::prefetch(&Vec::from_iter(writes.filter_map(|write| match &write.action {
        Ok(Action::Book(request)) => Some((runs.get(write.run.key)?, request)),
        _ => None,
    })));
}

/// The answer if the run cannot be changed here and now. Its slot may have been frozen since the
/// write was proposed.
pub(super) fn obstacle(shard: &Shard, key: RunKey) -> Option<pb::Answer> {
    let paused = || shard.pause.is_on().then(|| error(pb::ShardError::Busy));
    shard.slots.error(Slot::of(key)).or_else(paused)
}

/// A suspended shard takes only replays and changes of plan, and no other shard takes a replay.
pub(super) fn out_of_turn(is_suspended: bool, write: &Write) -> Option<pb::Answer> {
    match (is_suspended, &write.action) {
        (true, Ok(Action::Replay(_) | Action::Reshape(_))) => None,
        (true, _) => Some(error(pb::ShardError::Suspended)),
        (false, Ok(Action::Replay(_))) => Some(refused(Reason::WrongState.into())),
        (false, _) => None,
    }
}

pub(super) fn apply_to(
    run: &mut OwnedRun,
    shard_epoch: u32,
    write: Write,
    budget: &mut Budget,
) -> Result<pb::Answer, Malformed> {
    let Write { run: named, plan: sent, deadline, clock_epoch, validate_only, seller, action } =
        write;
    let (now, is_of_past_epoch) = (run.now, clock_epoch.is_some_and(|epoch| epoch < shard_epoch));
    if !run_timers(run, budget) {
        return Ok(error(pb::ShardError::Busy));
    }
    if now > deadline || is_of_past_epoch {
        return Ok(error(pb::ShardError::Late));
    }
    let action = action?;
    let (step, before) = (Step::of(&action), run.head().map(|it| it.bookings - it.waitlisted));
    if !budget.spend(named.key, run.get().map(|(_, run)| run), step) {
        return Ok(error(pb::ShardError::Busy));
    }
    let answer = act(run, named, sent, validate_only, &seller, action)?;
    match (before, run.get()) {
        (None, Some((_, run))) => budget.charge(named.key, run, &[Step::Opening, step]),
        (Some(before), Some((head, run)))
            if matches!(step, Step::Sale { .. }) && head.bookings - head.waitlisted > before =>
        {
            budget.charge(named.key, run, &[Step::Review]);
        }
        _ => {}
    }
    Ok(answer)
}

fn act(
    run: &mut OwnedRun,
    named: NamedRun,
    sent: Result<Option<HashedPlan>, Malformed>,
    validate_only: bool,
    seller: &str,
    action: Action,
) -> Result<pb::Answer, Malformed> {
    let now = run.now;
    let answer = match action {
        Action::Book(request) => book(run, &named, sent, request)?,
        Action::Reshape(change) => {
            let plan = reshape::plan_named(run.table(), &named, sent);
            let (answer, kept) = Reshaping { run, named, plan, validate_only }.apply(change)?;
            if let Some((head, copy)) = kept.filter(|_| !validate_only) {
                run.reshape(head, copy);
            }
            return Ok(answer);
        }
        Action::Replay(bookings) => rescue::replay(run, &named, sent, bookings)?,
        Action::Amend(booking, amendment) => change_booking(run, |run| {
            let number = find(run, booking, seller)?;
            amend(run, number, amendment, now).map(|()| number)
        }),
        Action::Lock(participant) => change_booking(run, |run| {
            shown(run.participant(&participant), seller)?;
            run.lock(participant, now)
        }),
        Action::Notify(participant, decision) => {
            change_booking(run, |run| run.notify(&participant, decision, now))
        }
        Action::Claim(_) | Action::DropClaim(_) => error(pb::ShardError::Malformed),
    };
    Ok(match run.get() {
        Some((head, run)) => with_plan(answer, head, run.stock(), &named),
        None => answer,
    })
}

/// Runs the timers that are due, one at a time, so that the feed has each version of a booking.
/// Returns false if some must wait for a later entry.
pub(super) fn run_timers(run: &mut OwnedRun, budget: &mut Budget) -> bool {
    while let Some(head) = run.head()
        && let Some(due) = head.timer().filter(|due| *due <= run.now)
    {
        let step = if head.next_due == Some(due) { Step::Release } else { Step::Forget };
        if !budget.spend(run.key, run.get().map(|(_, run)| run), step) {
            return false;
        }
        run.change(|run| run.advance(due));
    }
    true
}

fn book(
    run: &mut OwnedRun,
    named: &NamedRun,
    sent: Result<Option<HashedPlan>, Malformed>,
    request: Request,
) -> Result<pb::Answer, Malformed> {
    // By the new timetable the same words may mean another run, on which this was already sold.
    if let Some(error) = run.table().fence_error(named) {
        return Ok(error);
    }
    if run.head().is_none_or(|head| named.plan != Some(head.plan)) {
        let table = run.table();
        if run.head().is_some() {
            return Ok(error(pb::ShardError::OtherPlan));
        } else if table.deleted.has(named.key) {
            return Ok(refused(Reason::SaleClosed.into()));
        }
        let Some(plan) = reshape::plan_named(table, named, sent)? else {
            return Ok(error(pb::ShardError::NeedPlan));
        };
        let (head, untouched) = reshape::untouched(plan);
        run.put(head, untouched);
    }
    let (now, may_remember) = (run.now, run.table().may_remember_refused_sale(run.version));
    let has_rules = run.get().is_some_and(|(_, run)| !run.stock().plan().rules.is_empty());
    let asked = (has_rules && run.version.names_rules_in_refusals())
        .then(|| (request.seller.clone(), request.passengers.clone(), request.ride.legs));
    let mut answer = change_booking(run, |run| run.book(request, now, may_remember));
    if let (Some(Kind::Refusal(wire)), Some((seller, party, ride)), Some((_, run))) =
        (&mut answer.kind, asked, run.get())
    {
        let rule = run.stock().rule_against(&seller, &party, ride, Refusal::from_wire(*wire)?, now);
        wire.rule = rule.map(|position| position as u32);
    }
    Ok(answer)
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
        Amendment::UpdateTickets(updates) => run.update_tickets(number, &updates, now),
        Amendment::MarkConnection { misconnected } => {
            run.mark_connection(number, misconnected, now)
        }
        Amendment::Decide(refusal, findings) => run.decide(number, refusal, findings, now),
        Amendment::CancelWait => run.cancel_wait(number, now),
        Amendment::ConfirmJourney => run.confirm_journey(number, now),
        Amendment::CancelJourney { unless_confirmed } => {
            run.cancel_journey(number, unless_confirmed, now)
        }
        Amendment::Acknowledge { index, step } => run.acknowledge(number, index, step),
        Amendment::Query { lost, ready } => {
            run.advance(now);
            match ready {
                0 if lost => run.lose_part(number, now),
                0 => Ok(()),
                index => run.serve_option(number, index, now),
            }
        }
    }
}

/// Answers with the booking that `change` names, as it is afterwards.
fn change_booking(
    run: &mut OwnedRun,
    change: impl FnOnce(&mut Run) -> Result<BookingNumber, Refusal>,
) -> pb::Answer {
    let gives_position = run.version.looks_after_passengers();
    let answer = run.change(|run| match change(run) {
        Ok(number) if !gives_position && let Some(record) = run.record(number) => {
            answer(Kind::Booking(record.to_vec().into()))
        }
        changed => booking_or_refusal(run, changed),
    });
    answer.unwrap_or_else(|| refused(UNKNOWN_BOOKING))
}
