//! Selling on a run without its bookings.
//!
//! An idle run keeps its stock, and a hash of each id that a sale could meet again. It resumes as a
//! *partial* run, which omits the bookings that it had and adds new ones after them. Whatever a
//! partial run [allows](Run::allows), it decides as the whole run would.

use std::borrow::Cow;

use super::Run;
use crate::ledger::{Ledger, Omitted};
use crate::stock::PackedStock;
use crate::{BookingNumber, History, Request, Stock};

/// A longer history is not worth its memory, and is loaded with the bookings.
const HISTORY_BYTES: usize = 2 << 10;

/// What a call uses of a run's bookings.
#[derive(Clone, Copy, Debug)]
pub enum Access<'a> {
    /// Only those whose timers are due.
    Timers,
    Sale(&'a Request),
    /// It reads, confirms, extends or cancels this one.
    Booking(BookingNumber),
    Everything,
}

pub struct IdleRun {
    stock: PackedStock,
    /// `None` if it cannot resume, and must be loaded.
    omitted: Option<Omitted>,
    history: Option<Box<History>>,
}

impl IdleRun {
    pub fn stock(&self) -> Cow<'_, Stock> {
        self.stock.unpacked()
    }

    pub fn can_resume(&self) -> bool {
        self.omitted.is_some()
    }

    pub fn resume(self) -> Option<Run> {
        let ledger = Ledger::after(self.omitted?);
        let history = self.history.map_or_else(History::default, |history| *history);
        Some(Run { history, ..Run::of(self.stock.unpack(), ledger) })
    }
}

impl Run {
    /// Whether it could resume once idle. A timer or a message would soon need its bookings anyway.
    pub fn is_at_rest(&self) -> bool {
        self.deadlines.is_empty()
            && self.waitlisted() == 0
            && self.refusals.bytes() == 0
            && !self.has_messages()
            && !self.ledger.has_open_accounts()
            && self.history.bytes() <= HISTORY_BYTES
    }

    /// What is kept of it while a checkpoint has the rest.
    pub fn idle(&self) -> IdleRun {
        let omitted = self.is_at_rest().then(|| self.ledger.omit(self.travellers.ids()));
        let has_history = omitted.is_some() && self.history != History::default();
        let history = has_history.then(|| self.history.clone().into());
        IdleRun { stock: PackedStock::new(&self.stock), omitted, history }
    }

    pub fn is_whole(&self) -> bool {
        !self.ledger.omits(BookingNumber(0))
    }

    /// Whether it has all that the call uses. A partial run takes no transaction and no waiter, so
    /// none of its own bookings can lead to one that it omits.
    #[inline]
    pub fn allows(&self, access: Access) -> bool {
        match access {
            _ if self.is_whole() => true,
            Access::Timers => true,
            Access::Sale(request) => {
                let mut ids = request.passengers.iter().map(|passenger| passenger.id.as_str());
                request.role.is_none()
                    && request.wait_until.is_none()
                    && !self.ledger.may_omit(request.key())
                    && !ids.any(|id| !id.is_empty() && self.ledger.may_omit(id))
            }
            Access::Booking(number) => !self.ledger.omits(number),
            Access::Everything => false,
        }
    }
}
