//! The market's trains, their runs and the rides on them.

use jiff::ToSpan;
use jiff::civil::Date;
use railstock_proto::api::Ride;

use super::Market;
use crate::simulator::agent::legs::{LEGS, Legs};
use crate::simulator::agent::trains::{add_trip, today};
use crate::support::railway::{FLEET, Files};

pub(super) const TRAINS: [&str; 2] = ["P1", "P2"];
/// No other train runs this way, so a search has few runs to count.
pub(super) const STOPS: [&str; LEGS + 1] = ["VI1", "LAK", "EAS", "NOR"];
/// They are all in car 1.
pub(super) const SEATS: [&str; 5] = ["1A", "1B", "1C", "1D", "1F"];
pub(super) const CLASS: &str = "second";
/// The first is no product.
pub(super) const PRODUCTS: [&str; 3] = ["", "saver", "tour"];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Run {
    pub(super) date: Date,
    pub(super) train: &'static str,
}

impl Run {
    /// Those of the next two days, by date.
    pub(super) fn on_sale() -> impl Iterator<Item = Run> {
        let dates = [1, 2].map(|days| today() + days.days());
        dates.into_iter().flat_map(|date| TRAINS.map(|train| Run { date, train }))
    }

    /// Journeys and changes of ticket keep to one train. They take and free places out of sight,
    /// so its counts need only come right, whereas the other's must be right at once.
    pub(super) fn has_links(self) -> bool {
        self.train == TRAINS[1]
    }
}

impl Market {
    pub(super) fn ride(&self, run: Run, legs: &Legs) -> Option<Ride> {
        let [origin, destination] = [legs.start, legs.end].map(|stop| STOPS[stop].into());
        Some(Ride { origin, destination, run: self.id(run), ..Ride::default() })
    }

    pub(in crate::simulator::agent) fn add_to(&self, mut files: Files) -> Files {
        for (train, hour) in TRAINS.into_iter().zip([15, 19]) {
            let leaves = 60 * hour + if self.is_retimed { 30 } else { 0 };
            let calls = Vec::from_iter(STOPS.into_iter().zip((leaves..).step_by(60)));
            add_trip(&mut files, &format!("trip-{train}"), train, &calls);
        }
        let car = format!("[cars]\nrow = [{{ class = '{CLASS}', rows = 1, letters = 'ABC DF' }}]");
        let last = "[[assign]]\ntrains = [\"*\"]";
        let own = "[consists.row]\ncars = ['row']\n\n[[assign]]\ntrains = ['P?']\nconsist = 'row'";
        files.replace(FLEET, "[cars]", &car).replace(FLEET, last, &format!("{own}\n\n{last}"))
    }
}
