//! What the commands about runs share: naming one, listing them, and how full a run is.

use std::collections::HashMap;

use anyhow::{Context, Result, bail};
use jiff::ZonedDateTime;
use jiff::civil::Date;
use railstock_client::Client;
use railstock_proto::api::run::Leg;
use railstock_proto::api::{ListRunsRequest, Run, RunState};

use super::{clock, parse};

// The arguments that name one run.
#[derive(clap::Args)]
pub(super) struct RunArgs {
    /// Any of the train's printed numbers
    train: String,
    /// The service date, YYYY-MM-DD [default: today where the train starts]
    #[arg(value_parser = parse::date)]
    date: Option<Date>,
    /// The time at its first stop, where the number leaves more than once that day
    #[arg(long, env = "RAILSTOCK_DEPARTURE", value_name = "HH:MM")]
    departure: Option<String>,
}

impl RunArgs {
    pub(super) async fn find(&self, client: &Client) -> Result<Run> {
        let RunArgs { train, date, departure: wanted } = self;
        let date = match date {
            Some(date) => *date,
            None => clock::service_date_today(Some(train), client).await?,
        };
        let (mut found, mut times) = (Vec::new(), Vec::new());
        each_run(client, listing(date, Some(train)), |run| {
            let leaves = departure(&run)?;
            // An offset tells apart two departures in the hour that clocks repeat.
            let spellings = ["%H:%M", "%H:%M%:z"].map(|format| leaves.strftime(format).to_string());
            if wanted.as_ref().is_none_or(|wanted| spellings.contains(wanted)) {
                found.push(run);
            }
            times.push(spellings[0].clone());
            Ok(())
        })
        .await?;

        match <[Run; 1]>::try_from(found) {
            Ok([run]) => Ok(run),
            Err(_) if times.is_empty() => bail!("{train} does not run on {date}"),
            Err(branches) if wanted.is_some() && !branches.is_empty() => {
                let numbers = Vec::from_iter(branches.iter().map(|run| run.train.as_str()));
                bail!("{train} has branches; name one of {}", numbers.join(", "))
            }
            Err(_) => {
                bail!(
                    "on {date}, {train} leaves at {}; choose one with --departure",
                    times.join(", ")
                )
            }
        }
    }
}

pub(super) fn listing(date: Date, train: Option<&str>) -> ListRunsRequest {
    ListRunsRequest {
        service_date: date.to_string(),
        train: train.unwrap_or_default().to_owned(),
        ..ListRunsRequest::default()
    }
}

/// Gives `visit` each run of a listing, a page at a time.
pub(super) async fn each_run(
    client: &Client,
    mut request: ListRunsRequest,
    mut visit: impl FnMut(Run) -> Result<()>,
) -> Result<()> {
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
