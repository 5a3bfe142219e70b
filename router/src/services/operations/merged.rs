//! What an update means for runs that were sold apart and are one train.

use railstock_stock::{Change, RunState};
use railstock_timetable::{MergedRun, RunKey};
use tokio::time::Instant;

use crate::dispatch::Dispatcher;
use crate::failure::{Outcome, Reason};
use crate::render::run_id;
use crate::services::timetable::{Keeper, StoredTimetable};
use crate::view::View;

/// Returns the runs that are merged into `run`. It refuses other cars or rules for a merged run,
/// which would let it use places that are not blocked for it.
pub(super) fn check(view: &View, run: RunKey, changes: &[Change]) -> Outcome<Vec<MergedRun>> {
    match view.timetable.merged_into(run).next().map(run_id) {
        Some(selling) if changes.iter().any(|it| state(it).is_none()) => Err(Reason::WrongState
            .because(format_args!(
                "the run is merged into run {} of {}; change the cars and rules of that",
                selling.train_id, selling.service_date
            ))),
        _ => Ok(view.timetable.merged_runs().filter(|it| it.into == run).collect()),
    }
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

/// Those of `merged` that take `state` too. One travels on while another of its branches does.
pub(super) async fn followers(
    dispatcher: &Dispatcher,
    view: &View,
    merged: &[MergedRun],
    state: RunState,
    deadline: Instant,
) -> Outcome<Vec<RunKey>> {
    let mut followers = Vec::new();
    for MergedRun { run, into } in merged {
        let mut follows = true;
        for branch in Vec::from_iter(view.timetable.merged_into(*run).filter(|it| it != into)) {
            let theirs =
                dispatcher.overview(view, branch, deadline).await?.on.plan.plan.amendments.state;
            follows &= state != RunState::Cancelled || theirs == state;
        }
        followers.extend(follows.then_some(*run));
    }
    Ok(followers)
}
