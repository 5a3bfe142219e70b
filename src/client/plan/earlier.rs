//! Fetches the demand of a train's earlier runs.

use std::collections::hash_map::{Entry, HashMap};

use anyhow::{Context, Result};
use jiff::SignedDuration;
use jiff::civil::Date;
use railstock_client::{Client, Code, Error};
use railstock_proto::api::{GetDemandRequest, GetDemandResponse, Run, RunId};

use crate::client::operations;

/// A run with the same number is the same train only if it leaves at about the same time of day.
const RETIMING: SignedDuration = SignedDuration::from_hours(1);

/// It keeps what it has fetched of one train, since that train's later dates need much the same.
#[derive(Default)]
pub(super) struct Earlier {
    train_id: String,
    by_date: HashMap<Date, Option<GetDemandResponse>>,
}

impl Earlier {
    pub(super) async fn of(
        &mut self,
        run: &Run,
        today: Date,
        client: &Client,
    ) -> Result<Vec<GetDemandResponse>> {
        let id = run.id.as_ref().context("a run has no id")?;
        if self.train_id != id.train_id {
            *self = Earlier { train_id: id.train_id.clone(), by_date: HashMap::new() };
        }
        let mut found = Vec::new();
        for date in railstock_planner::earlier_dates(id.service_date.parse()?, today) {
            if let Entry::Vacant(entry) = self.by_date.entry(date) {
                let same = RunId { service_date: date.to_string(), ..id.clone() };
                let demand = match demand(Some(same), client).await? {
                    None => demand(namesake(run, date, client).await?, client).await?,
                    demand => demand,
                };
                entry.insert(demand);
            }
            found.extend(self.by_date[&date].clone());
        }
        Ok(found)
    }
}

async fn demand(run: Option<RunId>, client: &Client) -> Result<Option<GetDemandResponse>> {
    if run.is_none() {
        return Ok(None);
    }
    match client.call(GetDemandRequest { run }).await {
        Err(error) if error.code() == Code::NotFound => Ok(None),
        demand => Ok(Some(demand?)),
    }
}

/// The run on `date` that passengers would take for the same train, though it has another id.
async fn namesake(run: &Run, date: Date, client: &Client) -> Result<Option<RunId>> {
    let (time, mut found) = (operations::departure(run)?.time(), Vec::new());
    let listed = operations::each_run(client, date, Some(&run.train), |other| {
        found.push((operations::departure(&other)?.time().duration_since(time).abs(), other.id));
        Ok(())
    });
    match listed.await {
        Err(error) if error.downcast_ref().map(Error::code) == Some(Code::NotFound) => {
            return Ok(None);
        }
        listed => listed?,
    }
    let near = found.into_iter().filter(|(apart, _)| *apart <= RETIMING);
    Ok(near.min_by_key(|(apart, _)| *apart).and_then(|(_, id)| id))
}
