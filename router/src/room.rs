//! A limit that sellers share, and that none of them can use up.
//!
//! A seller gets more only while it would then have no more than is still free. One alone thus takes
//! at most half, and however many flood, there is room for the next.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use foldhash::HashMap;
use parking_lot::Mutex;
use railstock_stock::Name;

pub(crate) struct Room {
    size: usize,
    taken: AtomicUsize,
    /// A caller that is no seller is not listed, and may take all that is free.
    by_seller: Mutex<HashMap<Name, usize>>,
}

/// It is given back when it is dropped.
pub(crate) struct Share {
    room: Arc<Room>,
    seller: Name,
    amount: usize,
}

/// Whether a seller that has `own` of the `taken` may have `amount` more.
pub(crate) fn admits(size: usize, taken: usize, own: usize, amount: usize) -> bool {
    let Some(free) = size.checked_sub(taken + amount) else { return false };
    own == 0 || own + amount <= free
}

impl Room {
    pub(crate) fn new(size: usize) -> Arc<Room> {
        Arc::new(Room { size, taken: 0.into(), by_seller: Mutex::default() })
    }

    pub(crate) fn taken(&self) -> usize {
        self.taken.load(Relaxed)
    }

    pub(crate) fn taken_by(&self, seller: &str) -> usize {
        if seller.is_empty() { 0 } else { self.by_seller.lock().get(seller).copied().unwrap_or(0) }
    }

    pub(crate) fn take(self: &Arc<Room>, seller: &Name, amount: usize) -> Option<Share> {
        let take = |own| {
            let more = |taken| admits(self.size, taken, own, amount).then_some(taken + amount);
            self.taken.fetch_update(Relaxed, Relaxed, more).ok()
        };
        if seller.is_empty() {
            take(0)?;
        } else {
            let mut by_seller = self.by_seller.lock();
            let own = by_seller.entry(seller.clone()).or_default();
            take(*own)?;
            *own += amount;
        }
        Some(Share { room: self.clone(), seller: seller.clone(), amount })
    }
}

impl Share {
    pub(crate) fn room(&self) -> &Room {
        &self.room
    }
}

impl Drop for Share {
    fn drop(&mut self) {
        self.room.taken.fetch_sub(self.amount, Relaxed);
        if !self.seller.is_empty()
            && let Some(own) = self.room.by_seller.lock().get_mut(&self.seller)
        {
            *own -= self.amount;
        }
    }
}

#[cfg(test)]
#[test]
fn sellers_that_flood_leave_room_for_another() {
    let room = Room::new(100);
    let flood = |name: &str| Vec::from_iter(std::iter::from_fn(|| room.take(&name.into(), 1)));
    let floods = ["a", "b", "c"].map(flood);
    assert_eq!(floods.each_ref().map(Vec::len), [50, 25, 12]);
    assert_eq!(flood("").len(), 13, "a caller that is no seller may take the rest");
    drop(floods);
    assert_eq!((room.taken(), room.taken_by("a")), (0, 0));
}
