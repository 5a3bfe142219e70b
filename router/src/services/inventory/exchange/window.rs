//! How much one stream may have under way.
//!
//! A call counts only while it is recent. One that waits for a shard that is down would otherwise
//! hold up the calls behind it, and from then on that shard's queue bounds it.

use std::collections::BTreeMap;
use std::time::Duration;

use tokio::time::{Instant, sleep_until};

use crate::limits::{EXCHANGE_WINDOW_BYTES, EXCHANGE_WINDOWS_BYTES};

const RECENT: Duration = Duration::from_millis(250);

/// A group's part of a window.
pub(super) type Ticket = u64;

#[derive(Default)]
pub(super) struct Window {
    /// When each group stops counting, and its bytes. The oldest is first.
    counted: BTreeMap<Ticket, (Instant, usize)>,
    bytes: usize,
    tickets: Ticket,
}

impl Window {
    /// How many more bytes it takes, while the router has so many `streams`.
    pub(super) fn room(&self, streams: usize) -> usize {
        EXCHANGE_WINDOW_BYTES.min(EXCHANGE_WINDOWS_BYTES / streams).saturating_sub(self.bytes)
    }

    pub(super) fn take(&mut self, bytes: usize) -> Ticket {
        self.tickets += 1;
        self.bytes += bytes;
        self.counted.insert(self.tickets, (Instant::now() + RECENT, bytes));
        self.tickets
    }

    pub(super) fn release(&mut self, ticket: Ticket) {
        self.bytes -= self.counted.remove(&ticket).map_or(0, |(_, bytes)| bytes);
    }

    /// Waits until the oldest group no longer counts.
    pub(super) async fn relief(&mut self) {
        if let Some((&oldest, &(until, _))) = self.counted.first_key_value() {
            sleep_until(until).await;
            self.release(oldest);
        }
    }
}
