//! Some of a booking's tickets.

use crate::limits;

/// A bit for each ticket, by its position from 0.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct TicketSet(pub(crate) u128);

impl TicketSet {
    pub const ALL: TicketSet = TicketSet(u128::MAX);

    /// Takes ticket numbers, from 1, of a booking that has `count`. Fails with the position in the
    /// list of one that it lacks.
    pub fn of_numbers(numbers: &[u32], count: usize) -> Result<TicketSet, usize> {
        let known = 1..=count.min(limits::PASSENGERS) as u32;
        match numbers.iter().position(|number| !known.contains(number)) {
            Some(unknown) => Err(unknown),
            None => Ok(numbers.iter().map(|number| *number as usize - 1).collect()),
        }
    }

    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    /// A change of ticket that names none is of all.
    pub fn or_all(self) -> TicketSet {
        if self.is_empty() { TicketSet::ALL } else { self }
    }

    #[inline]
    pub fn has(self, position: usize) -> bool {
        self.0.unbounded_shr(position as u32) & 1 == 1
    }

    pub(crate) fn and(self, other: TicketSet) -> TicketSet {
        TicketSet(self.0 & other.0)
    }

    pub(crate) fn without(self, other: TicketSet) -> TicketSet {
        TicketSet(self.0 & !other.0)
    }
}

impl FromIterator<usize> for TicketSet {
    fn from_iter<I: IntoIterator<Item = usize>>(positions: I) -> TicketSet {
        TicketSet(positions.into_iter().fold(0, |set, at| set | 1u128.unbounded_shl(at as u32)))
    }
}
