//! A run's demand, as it is stored and as it is sent to routers.

use railstock_proto::internal as pb;
use railstock_stock::{Cell, Demand, Legs, PERIODS, Tally};

use super::{FromWire, Malformed, ToWire, narrow};

impl ToWire for Demand {
    type Wire = pb::Demand;

    fn to_wire(&self) -> pb::Demand {
        let cell = |(cell, &Tally { sold, released, waited, refused }): (&Cell, _)| {
            let (legs, class, period) =
                (Some(cell.legs.to_wire()), cell.class.into(), cell.period.into());
            pb::demand::Cell { legs, class, period, sold, released, waited, refused }
        };
        pb::Demand { cells: self.0.iter().map(cell).collect() }
    }
}

impl FromWire<pb::Demand> for Demand {
    fn from_wire(wire: pb::Demand) -> Result<Demand, Malformed> {
        let cell = |pb::demand::Cell { legs, class, period, sold, released, waited, refused }| {
            let period = narrow(period).ok().filter(|it: &u8| usize::from(*it) < PERIODS.len());
            let period = period.ok_or_else(|| Malformed::new("an unknown period of demand"))?;
            let cell = Cell { legs: Legs::from_field(legs)?, class: narrow(class)?, period };
            Ok((cell, Tally { sold, released, waited, refused }))
        };
        wire.cells.into_iter().map(cell).collect::<Result<_, _>>().map(Demand)
    }
}
