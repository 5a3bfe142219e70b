//! What `run` and `report` share: listing runs, and how full a run is.

use std::collections::HashMap;

use anyhow::{Context, Result};
use jiff::ZonedDateTime;
use jiff::civil::Date;
use railstock_client::Client;
use railstock_proto::api::run::Leg;
use railstock_proto::api::{ListRunsRequest, Run, RunState};

use super::clock;

/// Gives `visit` each run of a service date, a page at a time.
pub(super) async fn each_run(
    client: &Client,
    date: Date,
    train: Option<&str>,
    mut visit: impl FnMut(Run) -> Result<()>,
) -> Result<()> {
    let mut request = ListRunsRequest {
        service_date: date.to_string(),
        train: train.unwrap_or_default().to_owned(),
        ..ListRunsRequest::default()
    };
    loop {
        let page = client.call(request.clone()).await?;
        page.runs.into_iter().try_for_each(&mut visit)?;
        if page.next_page_token.is_empty() {
            return Ok(());
        }
        request.page_token = page.next_page_token;
    }
}

/// When a run leaves its first stop.
pub(super) fn departure(run: &Run) -> Result<ZonedDateTime> {
    Ok(clock::call(&run.legs.first().context("a run has no legs")?.origin)?.1)
}

pub(super) fn state(state: RunState) -> &'static str {
    match state {
        RunState::Running => "running",
        RunState::Suspended => "suspended",
        RunState::Cancelled => "cancelled",
        RunState::Unspecified => "unknown",
    }
}

/// The share of places that are taken on `legs`, in one class or in all. `None` if there are none.
pub(super) fn load(legs: &[Leg], class: Option<&str>) -> Option<f64> {
    let sum = |counts: fn(&Leg) -> &HashMap<String, u32>| -> f64 {
        let counts = legs.iter().flat_map(counts);
        let wanted = counts.filter(|(name, _)| class.is_none_or(|class| class == *name));
        wanted.map(|(_, count)| u64::from(*count)).sum::<u64>() as f64
    };
    let capacity = sum(|leg| &leg.capacity);
    (capacity > 0.0).then(|| sum(|leg| &leg.taken) / capacity)
}

/// "87%". Only what is empty shows 0%, and only what is full 100%.
pub(super) fn percent(load: Option<f64>) -> String {
    match load {
        Some(load) if load > 0.0 && load < 1.0 => {
            format!("{:.0}%", (load * 100.0).clamp(1.0, 99.0))
        }
        Some(load) => format!("{:.0}%", load * 100.0),
        None => "-".to_owned(),
    }
}
