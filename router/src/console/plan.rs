//! What the planner would do to a run. Nothing is applied.

use std::sync::Arc;

use railstock_planner::{Error, Options, propose};
use railstock_shard::convert::Malformed;
use serde_json::Value;

use super::earlier;
use super::handler::{Console, Parameters, Planning};
use crate::failure::{Failure, Outcome, Reason};

pub(super) async fn proposal(console: Arc<Console>, mut query: Parameters) -> Outcome<Value> {
    let (key, view) = (query.run()?, console.views.current().await?);
    let Planning { turns, workers } = &console.planning;
    let turn = turns.clone().try_acquire_owned().map_err(|_| Failure::overloaded())?;

    let deadline = query.call.deadline;
    let current = console.operations.demand(&view, key, deadline).await?;
    let earlier = earlier::demands(&console.operations, &view, key, &current, deadline).await?;

    let work = move || {
        // The work goes on if the browser hangs up, so it is what holds the turn.
        let _turn = turn;
        let proposal = propose(&current, &earlier, &Options::default()).map_err(explain)?;
        Ok(serde_json::to_value(proposal).map_err(Malformed::new)?)
    };
    workers.run(work).await
}

fn explain(error: Error) -> Failure {
    match error {
        Error::TooLarge => Reason::LimitExceeded.because(error),
        _ => Reason::Internal.because(error),
    }
}
