//! A run's history, newest first. ListRunChanges pages from the oldest.

use std::sync::Arc;

use railstock_proto::api;
use serde_json::{Value, json};

use super::handler::{Console, Parameters, as_json};
use crate::failure::{Outcome, Reason};

const PAGE_SIZE: u32 = 20;

/// The changes that end with the revision `last`, and the revisions that the pages on either side
/// end with. The run may not have reached the newer one.
pub(super) async fn page(console: Arc<Console>, mut query: Parameters) -> Outcome<Value> {
    let last = query.take("last").parse::<u32>();
    let last = last.map_err(|_| Reason::InvalidField.because("last must be a revision"))?;
    let (run, deadline) = (Some(query.run_id()), query.call.deadline);
    let read = async |position: u64, size: u64| {
        let (page_token, page_size) = (position.to_string(), size as u32);
        let request = api::ListRunChangesRequest { run: run.clone(), page_size, page_token };
        console.operations.history(&request, deadline).await.map(|it| it.changes)
    };

    // A run from before there was a history lacks the records of its first revisions.
    let oldest = read(0, 1).await?.first().map_or(u64::MAX, |it| it.revision);
    let end = (u64::from(last) + 1).saturating_sub(oldest);
    let start = end.saturating_sub(PAGE_SIZE.into());
    let (mut changes, mut position) = (Vec::new(), start);
    // A shard cuts a page of large changes short.
    while position < end {
        let piece = read(position, end - position).await?;
        position = if piece.is_empty() { end } else { position + piece.len() as u64 };
        changes.extend(piece);
    }

    let render = move || {
        let changes = changes.iter().rev().map(|it| as_json("RunChange", it));
        Ok(json!({
            "changes": changes.collect::<Outcome<Vec<_>>>()?,
            "older": (start > 0).then(|| last - PAGE_SIZE),
            "newer": last.saturating_add(PAGE_SIZE),
        }))
    };
    console.workers.run(render).await
}
