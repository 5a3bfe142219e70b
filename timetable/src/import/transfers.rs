//! Reads `transfers.txt`: the rules for changing trains, and the trips that passengers stay aboard for.

use std::collections::BTreeSet;

use foldhash::HashSet;
use railstock_stock::Name;

use super::report::{Line, Report};
use super::stations::Stations;
use super::table::{Column, Field, Table};
use super::{Feed, ImportError};
use crate::{Change, TransferEnd, TransferRule, limits};

/// One vehicle runs both trips, one after the other.
pub(super) struct Link {
    pub(super) from: Name,
    pub(super) to: Name,
    pub(super) stays_aboard: bool,
    pub(super) line: Line<'static>,
}

#[derive(Default)]
pub(super) struct Transfers {
    pub(super) rules: BTreeSet<TransferRule>,
    pub(super) links: Vec<Link>,
}

impl Transfers {
    pub(super) fn read(feed: &Feed, stations: &Stations, report: &Report) -> Transfers {
        let mut transfers = Transfers::default();
        transfers.add(feed, stations, report).unwrap_or_else(|error| report.pass_over(error));
        transfers
    }

    /// The ids of the platforms that the rules name.
    pub(super) fn platforms(&self) -> HashSet<&Name> {
        let ends = self.rules.iter().flat_map(|rule| [&rule.from, &rule.to]);
        ends.map(|end| &end.platform).filter(|id| !id.is_empty()).collect()
    }

    fn add(
        &mut self,
        feed: &Feed,
        stations: &Stations,
        report: &Report,
    ) -> Result<(), ImportError> {
        let Some(table) = Table::optional(feed, "transfers.txt")? else { return Ok(()) };
        let [kind] = table.columns(["transfer_type"])?;
        let [time] = table.optional_columns(["min_transfer_time"])?;
        let from = table.optional_columns(["from_stop_id", "from_route_id", "from_trip_id"])?;
        let to = table.optional_columns(["to_stop_id", "to_route_id", "to_trip_id"])?;
        let read = |row: &Table| {
            let change =
                match (row.get(kind).code_or_zero(5)?, row.get(time).optional(Field::number)?) {
                    (0..=2, Some(seconds)) => Change::Takes { seconds },
                    // The second train waits for the first.
                    (1, None) => Change::Takes { seconds: 0 },
                    (0 | 2, None) => Change::Possible,
                    (3, _) => Change::Forbidden,
                    (kind, _) => {
                        let (from, to) = (row.get(from[2]).name()?, row.get(to[2]).name()?);
                        self.links.push(Link {
                            from,
                            to,
                            stays_aboard: kind == 4,
                            line: row.line(),
                        });
                        return Ok(());
                    }
                };
            let (from, to) = (end(row, from, stations)?, end(row, to, stations)?);
            self.rules.insert(TransferRule { from, to, change });
            Ok(())
        };
        table.each_row((limits::OPTIONAL_ROWS, "transfers"), |it| report.pass_over(it), read)
    }
}

fn end(row: &Table, columns: [Column; 3], stations: &Stations) -> Result<TransferEnd, ImportError> {
    let [stop, route, trip] = columns.map(|column| row.get(column));
    let site = stations.sites.get(stop.text).ok_or_else(|| stop.error("is not in stops.txt"))?;
    Ok(TransferEnd {
        station: site.index,
        platform: site.platform.clone(),
        route: route.optional(Field::name)?.unwrap_or_default(),
        trip: trip.optional(Field::name)?.unwrap_or_default(),
    })
}
