//! A run without its bookings, as its shard reports it.

use railstock_proto::internal as pb;
use railstock_proto::internal::answer::Kind;
use railstock_shard::convert::{FromWire, Malformed};
use railstock_stock::{Seating, Stock, StockImage};
use railstock_timetable::RunKey;
use tokio::time::Instant;

use crate::failure::{Failure, Outcome};
use crate::router::Router;
use crate::shards::is_error;
use crate::view::{Planned, View};

pub(crate) struct Overview {
    pub(crate) on: Planned,
    pub(crate) stock: Stock,
    pub(crate) revision: u64,
    pub(crate) waitlisted: u32,
    pub(crate) refused_passengers: u64,
    /// Empty unless they were asked for.
    pub(crate) held: Vec<Seating>,
}

pub(crate) fn read_overview(run: Option<pb::RunRef>) -> pb::Read {
    pb::Read { run, kind: Some(pb::read::Kind::Overview(pb::read::Overview::default())) }
}

impl Router {
    pub(crate) async fn overview(
        &self,
        view: &View,
        run: RunKey,
        with_holds: bool,
        deadline: Instant,
    ) -> Outcome<Overview> {
        let kind = Some(pb::read::Kind::Overview(pb::read::Overview { with_holds }));
        let (on, answer) = self.on_run(view, run, |run| pb::Read { run, kind }, deadline).await?;
        Overview::from_answer(on.ok_or_else(|| view.unknown_run())?, answer)
    }
}

impl Overview {
    pub(crate) fn new(on: Planned, wire: pb::answer::Overview) -> Outcome<Overview> {
        let pb::answer::Overview { stock, revision, waitlisted, refused_passengers, held } = wire;
        let stock =
            Stock::from_image(on.plan.plan.clone(), on.day_start, StockImage::from_field(stock)?);
        Ok(Overview {
            on,
            stock: stock.map_err(Malformed::new)?,
            revision,
            waitlisted,
            refused_passengers,
            held: Seating::from_each(held)?,
        })
    }

    /// From the answer to [`read_overview`] of `asked`.
    pub(crate) fn from_answer(asked: Planned, mut answer: pb::Answer) -> Outcome<Overview> {
        let on = Planned::returned(asked.run, &mut answer)?.unwrap_or(asked);
        match answer.kind {
            Some(Kind::Overview(wire)) => Overview::new(on, wire),
            _ if is_error(&answer, pb::ShardError::Untouched) => {
                let stock = on.untouched_stock();
                Ok(Overview {
                    on,
                    stock,
                    revision: 0,
                    waitlisted: 0,
                    refused_passengers: 0,
                    held: Vec::new(),
                })
            }
            _ => Err(Failure::unexpected_answer()),
        }
    }
}
