//! A run without its bookings, as its shard reports it.

use railstock_proto::internal::answer::Kind;
use railstock_proto::internal::{self as pb, read};
use railstock_shard::convert::{FromWire, Malformed};
use railstock_stock::{Seating, Stock, StockImage, Time};
use railstock_timetable::RunKey;

use super::task::{Answer, Task, UNTOUCHED};
use crate::failure::{Failure, Outcome};
use crate::view::{Planned, View};

pub(crate) struct Overview {
    pub(crate) on: Planned,
    pub(crate) stock: Stock,
    pub(crate) revision: u64,
    pub(crate) waitlisted: u32,
    pub(crate) refused_passengers: u64,
    /// The places that are held, if they were asked for.
    pub(crate) held: Vec<Seating>,
    /// The shard's clock.
    pub(crate) now: Time,
}

impl Overview {
    pub(crate) fn task(view: &View, run: RunKey, with_holds: bool) -> Task {
        Task::new(view, run, read::Kind::Overview(read::Overview { with_holds }))
    }

    pub(crate) fn from_answer(
        view: &View,
        Answer { on, kind, now, .. }: Answer,
    ) -> Outcome<Overview> {
        let on = on.ok_or_else(|| view.unknown_run())?;
        let (stock, wire) = match kind {
            Kind::Overview(mut wire) => {
                let image = StockImage::from_field(wire.stock.take())?;
                let stock = Stock::from_image(on.plan.plan.clone(), on.day_start, image);
                (stock.map_err(Malformed::new)?, *wire)
            }
            UNTOUCHED => (on.untouched_stock(), pb::answer::Overview::default()),
            _ => return Err(Failure::unexpected_answer()),
        };
        let pb::answer::Overview { revision, waitlisted, refused_passengers, held, .. } = wire;
        let held = Seating::from_each(held)?;
        Ok(Overview { on, stock, revision, waitlisted, refused_passengers, held, now })
    }
}
