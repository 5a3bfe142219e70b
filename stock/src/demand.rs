//! How many passengers asked for each ride and class, by how long before its departure they asked.
//!
//! Only refusals are counted as they happen. The bookings tell the rest, so a sale costs nothing.

use std::collections::BTreeMap;
use std::time::Duration;

use crate::layout::ClassId;
use crate::remap::StopMap;
use crate::{Booking, Legs, Stock, Time, limits};

/// How long before a departure each period ends. They are stored by position, and cannot change.
pub const PERIODS: [Duration; 16] = {
    let hours = [1440, 1080, 720, 504, 336, 240, 168, 120, 72, 48, 24, 12, 6, 3, 1, 0];
    let (mut periods, mut at) = ([Duration::ZERO; 16], 0);
    while at < hours.len() {
        periods[at] = Duration::from_hours(hours[at]);
        at += 1;
    }
    periods
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Cell {
    pub legs: Legs,
    /// Its position in [`Stock::classes`].
    pub class: u8,
    /// Its position in [`PERIODS`].
    pub period: u8,
}

impl Cell {
    pub(crate) fn new(stock: &Stock, legs: Legs, class: ClassId, asked: Time) -> Cell {
        let departure = stock.departure(legs);
        let ended = PERIODS.partition_point(|&before| departure - before <= asked);
        Cell { legs, class: class.0, period: ended.min(PERIODS.len() - 1) as u8 }
    }
}

/// Passengers, by what came of their asking.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Tally {
    pub sold: u32,
    /// They had a place, and no longer do.
    pub released: u32,
    /// They joined the waitlist, and have not been served.
    pub waited: u32,
    pub refused: u32,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Demand(pub BTreeMap<Cell, Tally>);

impl Demand {
    pub fn add(&mut self, more: Demand) {
        for (cell, more) in more.0 {
            let Tally { sold, released, waited, refused } = self.0.entry(cell).or_default();
            (*sold, *released) = (*sold + more.sold, *released + more.released);
            (*waited, *refused) = (*waited + more.waited, *refused + more.refused);
        }
    }

    pub(crate) fn add_refusal(&mut self, cell: Cell) {
        if self.0.len() < limits::DEMAND_CELLS || self.0.contains_key(&cell) {
            let refused = &mut self.0.entry(cell).or_default().refused;
            *refused = refused.saturating_add(1);
        }
    }

    pub(crate) fn add_booking(&mut self, stock: &Stock, booking: &Booking) {
        if booking.is_hidden() || booking.is_detached() {
            return;
        }
        for ticket in &booking.tickets {
            let Some(class) = stock.layout().class(&ticket.class) else { continue };
            let cell = Cell::new(stock, booking.legs, class, booking.created);
            let tally = self.0.entry(cell).or_default();
            match booking.state.is_live() && !ticket.cancelled {
                _ if booking.is_waiting() => tally.waited += 1,
                true => tally.sold += 1,
                false if ticket.seatings.is_empty() => tally.waited += 1,
                false => tally.released += 1,
            }
        }
    }

    /// Renumbers it for a new plan, and drops the rides and classes which that lacks.
    pub(crate) fn carry_over(&mut self, stops: &StopMap, old: &Stock, new: &Stock) {
        let carried = |(cell, tally): (&Cell, &Tally)| {
            let class = new.layout().class(old.classes().get(usize::from(cell.class))?)?;
            Some((Cell { legs: stops.ride(cell.legs)?, class: class.0, ..*cell }, *tally))
        };
        self.0 = self.0.iter().filter_map(carried).collect();
    }

    /// Whether the run has every ride and class that it names.
    pub(crate) fn fits(&self, stock: &Stock) -> bool {
        self.0.keys().all(|cell| {
            usize::from(cell.legs.to()) < stock.plan().stops.len()
                && usize::from(cell.class) < stock.classes().len()
        })
    }
}
