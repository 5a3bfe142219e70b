//! A run without its bookings, as its shard reports it.

use railstock_cluster::convert::{FromWire, Malformed};
use railstock_proto::internal as pb;
use railstock_proto::internal::answer::Kind;
use railstock_stock::{Stock, StockImage};

use crate::failure::{Failure, Outcome};
use crate::shards::is_detour;
use crate::view::Planned;

pub(crate) struct Overview {
    pub(crate) on: Planned,
    pub(crate) stock: Stock,
    pub(crate) revision: u64,
    pub(crate) waitlisted: u32,
    pub(crate) refused_passengers: u64,
}

pub(crate) fn read_overview(run: Option<pb::RunRef>) -> pb::Read {
    pb::Read { run, kind: Some(pb::read::Kind::Overview(pb::read::Overview {})) }
}

impl Overview {
    pub(crate) fn new(on: Planned, wire: pb::answer::Overview) -> Outcome<Overview> {
        let pb::answer::Overview { stock, revision, waitlisted, refused_passengers } = wire;
        let stock =
            Stock::from_image(on.plan.plan.clone(), on.day_start, StockImage::from_field(stock)?);
        Ok(Overview {
            on,
            stock: stock.map_err(Malformed::new)?,
            revision,
            waitlisted,
            refused_passengers,
        })
    }

    /// From the answer to [`read_overview`] of `asked`.
    pub(crate) fn from_answer(asked: Planned, mut answer: pb::Answer) -> Outcome<Overview> {
        let on = Planned::returned(asked.run, &mut answer)?.unwrap_or(asked);
        match answer.kind {
            Some(Kind::Overview(wire)) => Overview::new(on, wire),
            _ if is_detour(&answer, pb::Detour::Untouched) => {
                let stock = on.untouched_stock();
                Ok(Overview { on, stock, revision: 0, waitlisted: 0, refused_passengers: 0 })
            }
            _ => Err(Failure::unexpected_answer()),
        }
    }
}
