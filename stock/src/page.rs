//! The records of some consecutive bookings, in just the form in which they are stored.

use std::ops::Range;

use railstock_wire::{Fields, Reader, Unreadable};

use crate::{Booking, Damage};

/// Bookings in every page of a run but the last.
pub const PAGE_BOOKINGS: usize = 32;

pub fn page_count(bookings: u32) -> u32 {
    bookings.div_ceil(PAGE_BOOKINGS as u32)
}

/// The field of a `BookingsRecord` that lists them.
const BOOKINGS_FIELD: u32 = 1;
/// The size of a booking for one, with a request id as long as a UUID.
const USUAL_BYTES: usize = 128;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Page {
    /// An encoded `BookingsRecord`, or what follows the omitted start of one.
    bytes: Vec<u8>,
    omitted_bytes: u32,
    len: u8,
    /// Where each booking's field ends.
    ends: [u32; PAGE_BOOKINGS],
}

impl Page {
    /// It checks only where the records lie. Restoring their run reads them.
    pub fn from_bytes(bytes: Vec<u8>) -> Result<Page, Damage> {
        let (mut page, mut reader) = (Page::default(), Reader(&bytes));
        while let Some((field, value)) = reader.field()? {
            let end = page.ends.get_mut(usize::from(page.len)).filter(|_| field == BOOKINGS_FIELD);
            *value.bytes().and(end.ok_or(Unreadable("it has more than a page's bookings")))? =
                (bytes.len() - reader.0.len()) as u32;
            page.len += 1;
        }
        Ok(Page { bytes, ..page })
    }

    /// A page to add to, whose first lines are only in the checkpoint.
    pub(crate) fn omitting(lines: usize, omitted_bytes: u32) -> Page {
        Page { len: lines as u8, omitted_bytes, ..Page::default() }
    }

    /// How many bytes of the stored page come before [`Page::bytes`]. It is 0 in a whole run.
    pub fn omitted_bytes(&self) -> usize {
        self.omitted_bytes as usize
    }

    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    pub(crate) fn len(&self) -> usize {
        self.len.into()
    }

    /// An encoded `Booking`.
    #[inline]
    pub(crate) fn record(&self, line: usize) -> Option<&[u8]> {
        let span = (line < self.len()).then(|| self.span(line))?;
        Reader(&self.bytes[span]).field().ok()??.1.bytes().ok()
    }

    /// Replaces a line, or adds the next one.
    pub(crate) fn put(&mut self, line: usize, booking: &Booking) {
        if line == self.len() {
            return self.push(booking);
        }
        let mut new = Fields::with_capacity(2 * USUAL_BYTES);
        new.field(BOOKINGS_FIELD, booking);
        let (old, added) = (self.span(line), new.0.len());
        for end in &mut self.ends[line..self.len.into()] {
            *end = *end + added as u32 - old.len() as u32;
        }
        self.bytes.reserve_exact(added.saturating_sub(old.len()));
        self.bytes.splice(old, new.0);
    }

    fn push(&mut self, booking: &Booking) {
        let (line, mut fields) = (self.len(), Fields(std::mem::take(&mut self.bytes)));
        if fields.0.capacity() - fields.0.len() < USUAL_BYTES {
            // Most runs have few bookings, so the room doubles, but only as far as a full page needs.
            let room = fields.0.len().clamp(USUAL_BYTES, (PAGE_BOOKINGS - line) * USUAL_BYTES);
            fields.0.reserve_exact(room);
        }
        fields.field(BOOKINGS_FIELD, booking);
        self.bytes = fields.0;
        self.ends[line] = self.bytes.len() as u32;
        self.len += 1;
    }

    #[inline]
    fn span(&self, line: usize) -> Range<usize> {
        line.checked_sub(1).map_or(0, |before| self.ends[before]) as usize..self.ends[line] as usize
    }
}
