//! The arguments that choose runs by their numbers and dates.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use jiff::ToSpan;
use jiff::civil::Date;
use railstock_client::{Client, Error};
use railstock_proto::api::{ListRunsRequest, RunId};
use wildmatch::WildMatch;

use super::{clock, operations, parse};

const MAX_DAYS: u16 = 366;

#[derive(clap::Args)]
pub(super) struct Selection {
    /// Printed numbers, with commas; * stands for any text and ? for one character
    trains: String,
    /// The first service date, YYYY-MM-DD [default: today]
    #[arg(value_parser = parse::date)]
    date: Option<Date>,
    /// The last service date [default: DATE]
    #[arg(value_parser = parse::date)]
    last: Option<Date>,
    /// So many service dates from the first. Without DATE, they move on with each day
    #[arg(long, env = "RAILSTOCK_DAYS", value_name = "N", conflicts_with = "last")]
    #[arg(value_parser = clap::value_parser!(u16).range(1..=i64::from(MAX_DAYS)))]
    days: Option<u16>,
    #[arg(skip)]
    pub(super) include_withdrawn: bool,
}

pub(super) struct Chosen {
    pub(super) id: RunId,
    pub(super) train: String,
}

fn is_pattern(train: &str) -> bool {
    train.contains(['*', '?'])
}

fn is_unknown_train(error: &anyhow::Error) -> bool {
    error.downcast_ref().and_then(Error::reason) == Some("UNKNOWN_TRAIN")
}

impl Selection {
    fn trains(&self) -> impl Iterator<Item = &str> {
        self.trains.split(',').map(str::trim).filter(|train| !train.is_empty())
    }

    pub(super) async fn today(&self, client: &Client) -> Result<Date> {
        match clock::service_date_today(self.trains().find(|it| !is_pattern(it)), client).await {
            Err(error) if is_unknown_train(&error) => clock::service_date_today(None, client).await,
            today => today,
        }
    }

    /// Each train's runs come together, by date. One of several trains may have left the timetable,
    /// and `on_unknown` says whether that stops the rest.
    pub(super) async fn runs(
        &self,
        today: Date,
        client: &Client,
        mut on_unknown: impl FnMut(&str, Date, anyhow::Error) -> Result<()>,
    ) -> Result<Vec<Chosen>> {
        let first = self.date.unwrap_or(today);
        let days = match self.last {
            Some(last) => last.duration_since(first).as_hours() / 24 + 1,
            None => self.days.unwrap_or(1).into(),
        };
        ensure!(days > 0, "the last date is before the first, {first}");
        ensure!(days <= MAX_DAYS.into(), "choose at most {MAX_DAYS} days, not {days}");

        let (patterns, numbers): (Vec<_>, Vec<_>) = self.trains().partition(|it| is_pattern(it));
        let patterns = Vec::from_iter(patterns.into_iter().map(WildMatch::new_case_insensitive));
        let matches = |train: &str| {
            let mut names = train.split('/').chain([train]);
            names.any(|name| patterns.iter().any(|pattern| pattern.matches(name)))
        };
        // Only a listing of all the day's runs can be matched against patterns.
        let listings = numbers.into_iter().map(Some).chain((!patterns.is_empty()).then_some(None));
        let (mut runs, is_several) = (BTreeMap::new(), self.trains().count() > 1);
        for number in listings {
            for date in first.series(1.day()).take(days as usize) {
                let (listing, include_withdrawn) =
                    (operations::listing(date, number), self.include_withdrawn);
                let listing = ListRunsRequest { include_withdrawn, ..listing };
                let listed = operations::each_run(client, listing, |run| {
                    if number.is_some() || matches(&run.train) {
                        let id = run.id.context("a run has no id")?;
                        runs.insert((run.train, id.train_id.clone(), date), id);
                    }
                    Ok(())
                });
                match (listed.await, number) {
                    (Err(error), Some(train)) if is_unknown_train(&error) && is_several => {
                        on_unknown(train, date, error)?;
                        break;
                    }
                    (listed, _) => listed?,
                }
            }
        }
        Ok(runs.into_iter().map(|((train, ..), id)| Chosen { id, train }).collect())
    }

    pub(super) fn why_empty(&self) -> String {
        let dates = match (self.date, self.last.is_some() || self.days.is_some()) {
            (_, true) => "on those dates".to_owned(),
            (Some(date), false) => format!("on {date}"),
            (None, false) => "today".to_owned(),
        };
        format!("no train that matches {:?} runs {dates}", self.trains)
    }
}
