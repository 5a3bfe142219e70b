//! Fetches the demand of a train's earlier runs.

use std::collections::hash_map::{Entry, HashMap};

use anyhow::{Context, Result};
use jiff::civil::Date;
use railstock_client::{Client, Code, Error};
use railstock_proto::api::{GetDemandRequest, GetDemandResponse, Run, RunId};

use crate::client::operations;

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

async fn namesake(run: &Run, date: Date, client: &Client) -> Result<Option<RunId>> {
    let (departure, mut found) = (|run: &Run| run.legs.first()?.origin.clone(), Vec::new());
    let listed =
        operations::each_run(client, operations::listing(date, Some(&run.train)), |other| {
            found.extend(departure(&other).zip(other.id));
            Ok(())
        });
    match listed.await {
        Err(error) if error.downcast_ref().map(Error::code) == Some(Code::NotFound) => {
            return Ok(None);
        }
        listed => listed?,
    }
    Ok(departure(run).and_then(|own| railstock_planner::namesake(&own, found)))
}
