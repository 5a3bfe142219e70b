//! What an update means for runs that were sold apart and are one train.

use railstock_stock::{
    Change, Name, Place, Plan, Rule, RunState, StationPair, Version, changed_plan,
};
use railstock_timetable::{MergedRun, RunKey};
use tokio::time::Instant;

use super::Operations;
use crate::dispatch::{Dispatcher, Overview};
use crate::failure::{Outcome, Reason};
use crate::render::run_id;
use crate::services::rpc::Context;
use crate::services::timetable::{Keeper, StoredTimetable};
use crate::transaction::Record;
use crate::view::View;

/// Returns the runs that are merged into `run`. It refuses other cars or rules for a merged run,
/// which would let it use places that are not blocked for it.
pub(super) fn check(view: &View, run: RunKey, changes: &[Change]) -> Outcome<Vec<MergedRun>> {
    match view.timetable.merged_into(run).next().map(run_id) {
        Some(selling) if changes.iter().any(|it| state(it).is_none() && !it.is_disruption()) => {
            Err(Reason::WrongState.because(format_args!(
                "the run is merged into run {} of {}; change the cars and rules of that",
                selling.train_id, selling.service_date
            )))
        }
        _ => Ok(view.timetable.merged_with(run).collect()),
    }
}

/// A merged run's passengers cannot be reseated, and nobody else may be given their places. So the
/// rules that keep those must stay, and an update that reseats must leave the train just those it had.
pub(super) async fn check_places(
    operations: &Operations,
    view: &View,
    call: &Context,
    (run, merged): (RunKey, &[MergedRun]),
    changes: &[Change],
) -> Outcome<()> {
    let reseats = |it: &Change| matches!(it, Change::RemoveCar(_) | Change::ReplaceConsist(_));
    let unblocks = |it: &Change| match it {
        Change::DeleteRule(name) | Change::PutRule(Rule { name, .. }) => Rule::names_a_merge(name),
        _ => false,
    };
    if !merged.is_empty() && changes.iter().any(unblocks) {
        return Err(Reason::WrongState
            .because("that rule keeps the places of a merged run, and only an import changes it"));
    }
    if merged.is_empty() || !changes.iter().any(reseats) {
        return Ok(());
    }
    if merged.iter().any(|it| operations.is_being_rescued(it.run)) {
        return Err(Reason::WrongState.because(
            "a run that is merged into it is being rescued; remove or swap cars after the resume",
        ));
    }
    let Overview { stock, now, .. } =
        operations.dispatcher.overview(view, run, call.deadline).await?;
    // The run says what is wrong with a change, or gives a retry its first answer.
    let Ok(new) = changed_plan(&stock, changes.to_vec(), Version::NEWEST, now) else {
        return Ok(());
    };
    let is_affected = |Record { booking, .. }: &Record| {
        let seatings =
            booking.tickets.iter().filter(|it| !it.cancelled).flat_map(|it| &it.seatings);
        let mut places = seatings.filter_map(|it| it.place.as_ref());
        booking.state.is_live() && places.any(|it| coupling(stock.plan(), it) != coupling(&new, it))
    };
    for other in merged {
        let affected =
            operations.transactions.driver(view, call).scan(other.run, is_affected).await?;
        if let Some(first) = affected.first() {
            return Err(Reason::WrongState.because(format_args!(
                "it would add or take away a place of booking {} ({} in all), which is on a merged run and cannot be reseated; first move those, by Book with replaces",
                first.id(),
                affected.len()
            )));
        }
    }
    Ok(())
}

/// Between which stations a plan has the place, if it has it.
fn coupling<'a>(plan: &'a Plan, place: &Place) -> Option<[&'a Option<Name>; 2]> {
    let car = plan.consist.cars().iter().find(|car| car.label == place.car);
    car.filter(|_| plan.consist.has(place)).map(|car| [&car.origin, &car.destination])
}

pub(super) fn state(change: &Change) -> Option<RunState> {
    if let Change::SetState(state) = change { Some(*state) } else { None }
}

/// New cars may have a place that a merged run has sold, so the run is held until that is blocked.
pub(super) fn hold(merged: &[MergedRun], changes: &[Change], request_id: &str) -> Option<Change> {
    let adds_places = |it: &Change| matches!(it, Change::AddCar(_) | Change::ReplaceConsist(_));
    let merged = merged.first().filter(|_| changes.iter().any(adds_places))?;
    Some(Change::PutRule(merged.hold(request_id)))
}

pub(super) async fn lift_hold(
    stored: &StoredTimetable,
    dispatcher: &Dispatcher,
    run: RunKey,
) -> Outcome<()> {
    let (view, _) = stored.latest().await?;
    let keeper = Keeper { stored, dispatcher, view: &view, is_dry_run: false };
    let warnings = keeper.keep_places(view.run(run).into_iter().collect()).await?;
    warnings.iter().for_each(|warning| tracing::warn!(?warning, "a merged train has new cars"));
    Ok(())
}

/// Those of `merged` that follow some of the `changes`, each with those in its own terms.
pub(super) async fn followers(
    dispatcher: &Dispatcher,
    view: &View,
    merged: &[MergedRun],
    changes: &[Change],
    deadline: Instant,
) -> Outcome<Vec<(RunKey, Vec<Change>)>> {
    let mut followers = Vec::new();
    for &MergedRun { run, into } in merged {
        let branches = Vec::from_iter(view.timetable.merged_into(run).filter(|it| *it != into));
        let mut state = changes.iter().rev().find_map(state);
        // It travels on while another of its branches does, and nothing says which one disrupts it.
        for &branch in &branches {
            let theirs =
                dispatcher.overview(view, branch, deadline).await?.on.plan.plan.amendments.state;
            state.take_if(|own| *own == RunState::Cancelled && theirs != *own);
        }
        let mut own = Vec::from_iter(state.map(Change::SetState));
        if let Some((merged, selling)) =
            view.run(run).zip(view.run(into)).filter(|_| branches.is_empty())
        {
            own.extend(
                changes.iter().filter_map(|it| clipped(it, &selling.plan.plan, &merged.plan.plan)),
            );
        }
        followers.extend((!own.is_empty()).then_some((run, own)));
    }
    Ok(followers)
}

/// What a disruption of the `selling` run comes to on a `merged` one, which may have fewer stops.
fn clipped(change: &Change, selling: &Plan, merged: &Plan) -> Option<Change> {
    let within = |origin: &Option<Name>, destination: &Option<Name>| {
        let call = |id: &Name| selling.stops.iter().position(|it| it.station.id == *id);
        let stops = origin.as_ref().map_or(Some(0), call)?
            ..=destination.as_ref().map_or(Some(usize::MAX), call)?;
        let ids = merged.stops.iter().map(|it| &it.station.id);
        let mut ids = ids.filter(|id| call(id).is_some_and(|at| stops.contains(&at))).cloned();
        let origin = ids.next()?;
        Some(StationPair {
            destination: ids.next_back().or(Some(origin.clone())),
            origin: Some(origin),
        })
    };
    match change {
        Change::Delay { origin, seconds } => {
            Some(Change::Delay { origin: within(origin, &None)?.origin, seconds: *seconds })
        }
        Change::SkipStop(id) => {
            merged.stops.iter().any(|it| it.station.id == *id).then(|| change.clone())
        }
        Change::CancelBetween(it) => within(&it.origin, &it.destination)
            .filter(|it| it.origin != it.destination)
            .map(Change::CancelBetween),
        Change::Reinstate(it) => within(&it.origin, &it.destination).map(Change::Reinstate),
        _ => None,
    }
}
