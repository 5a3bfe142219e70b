//! The demand of a train's earlier runs. They are those that `railstock plan` learns from, so that
//! the console shows what the command would set.

use futures::future::try_join_all;
use jiff::Timestamp;
use jiff::civil::Date;
use railstock_planner::earlier_dates;
use railstock_proto::api::{GetDemandResponse, Run};
use railstock_shard::convert::Malformed;
use railstock_stock::Legs;
use railstock_timetable::RunKey;
use tokio::time::Instant;

use crate::failure::{Failure, Outcome, Reason};
use crate::render::calls;
use crate::services::operations::Operations;
use crate::view::View;

pub(super) async fn demands(
    operations: &Operations,
    view: &View,
    key: RunKey,
    current: &GetDemandResponse,
    deadline: Instant,
) -> Outcome<Vec<GetDemandResponse>> {
    let run = current.run.as_ref().ok_or_else(Failure::unexpected_answer)?;
    let dates = earlier_dates(key.date, today(view, current)?).into_iter();
    let each = dates.map(|date| async move {
        for key in [Some(RunKey { date, ..key }), namesake(view, run, date)].into_iter().flatten() {
            match operations.demand(view, key, deadline).await {
                Err(failure) if failure.reason == Reason::UnknownTrain => {}
                found => return found.map(Some),
            }
        }
        Ok(None)
    });
    Ok(try_join_all(each).await?.into_iter().flatten().collect())
}

/// By the clock of the run's shard, in the timetable's zone.
fn today(view: &View, demand: &GetDemandResponse) -> Result<Date, Malformed> {
    let now = Timestamp::from_second(demand.now.unwrap_or_default().seconds);
    let now = now.and_then(|it| it.in_tz(&view.timetable.contents().zone));
    Ok(now.map_err(Malformed::new)?.date())
}

fn namesake(view: &View, run: &Run, date: Date) -> Option<RunKey> {
    let schedules = view.timetable.schedules(&run.train).ok()?;
    let runs = schedules.iter().filter(|it| it.dates.contains(&date)).filter_map(|schedule| {
        let key = RunKey { train: schedule.train, date };
        Some((calls(view, &view.run(key)?, Legs::between(0, 1)?).ok()?.0, key))
    });
    railstock_planner::namesake(run.legs.first()?.origin.as_ref()?, runs)
}
