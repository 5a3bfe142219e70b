//! What a booking can be found by, across all runs.

use railstock_wire::Record;

use crate::{Booking, Damage, Page};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum SearchKey<'a> {
    PassengerId(&'a str),
    Reference(&'a str),
}

impl Booking {
    /// Its reference and its passengers' ids, where it has them. A cancelled ticket's id counts too.
    #[inline]
    pub fn search_keys(&self) -> impl Iterator<Item = SearchKey<'_>> {
        let ids = self.tickets.iter().map(|ticket| &ticket.passenger).filter(|id| !id.is_empty());
        let reference = Some(&self.details.reference).filter(|it| !it.is_empty());
        ids.map(|id| SearchKey::PassengerId(id)).chain(reference.map(|it| SearchKey::Reference(it)))
    }
}

impl Page {
    /// Reads its bookings without their run.
    pub fn bookings(&self) -> impl Iterator<Item = Result<Booking, Damage>> {
        (0..).map_while(|line| self.record(line)).map(|record| Ok(Booking::read(record)?))
    }
}
