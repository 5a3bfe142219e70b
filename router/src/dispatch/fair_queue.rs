//! Start-time fair queuing: sellers take turns, by how many operations they have sent.
//!
//! An item starts where its seller's last one ends, or at the present if that is past. The earliest
//! goes first. So one seller's items stay in order, and its backlog does not delay another's.

use std::collections::BTreeMap;

use foldhash::HashMap;
use railstock_stock::Name;

pub(super) struct FairQueue<T> {
    /// By start, and then by arrival.
    items: BTreeMap<(u64, u64), T>,
    ends: HashMap<Name, u64>,
    /// The start of the item that was taken last.
    present: u64,
    arrivals: u64,
}

impl<T> FairQueue<T> {
    pub(super) fn new() -> FairQueue<T> {
        FairQueue { items: BTreeMap::new(), ends: HashMap::default(), present: 0, arrivals: 0 }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.items.is_empty()
    }

    pub(super) fn push(&mut self, seller: Name, size: usize, item: T) {
        let end = self.ends.entry(seller).or_default();
        let start = self.present.max(*end);
        (*end, self.arrivals) = (start + size as u64, self.arrivals + 1);
        self.items.insert((start, self.arrivals), item);
    }

    pub(super) fn pop_if(&mut self, is_wanted: impl FnOnce(&T) -> bool) -> Option<T> {
        let first = self.items.first_entry().filter(|first| is_wanted(first.get()))?;
        self.present = first.key().0;
        Some(first.remove())
    }
}

#[cfg(test)]
#[test]
fn small_calls_pass_the_backlog_of_another_seller() {
    let mut queue = FairQueue::new();
    (1..=3).for_each(|n| queue.push("flood".into(), 500, n));
    assert_eq!(queue.pop_if(|_| true), Some(1));
    (11..=13).for_each(|n| queue.push("kiosk".into(), 1, n));
    assert_eq!(Vec::from_iter(std::iter::from_fn(|| queue.pop_if(|_| true))), [11, 12, 13, 2, 3]);
}
