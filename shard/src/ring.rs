//! Where runs belong: a run hashes to a slot, and the ring says which shard should have each slot.

use std::hash::{Hash, Hasher};

use hashring::HashRing;
use railstock_timetable::RunKey;
use xxhash_rust::xxh3::{Xxh3Builder, xxh3_64};

use crate::convert::days_since_epoch;

pub const SLOTS: usize = 4_096;

/// Enough to keep the busiest shard within a few percent of the mean.
const POINTS_PER_SHARD: u32 = 256;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ShardId(pub u32);

impl ShardId {
    /// The shard that replicates the catalog.
    pub const FIRST: ShardId = ShardId(1);

    /// Ids begin at 1, so a field that is unset names no shard.
    pub fn from_wire(field: u32) -> Option<ShardId> {
        (field >= ShardId::FIRST.0).then_some(ShardId(field))
    }

    pub fn to_wire(id: Option<ShardId>) -> u32 {
        id.map(|id| id.0).unwrap_or_default()
    }
}

/// The unit in which runs move between shards.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Slot(u16);

impl Slot {
    pub fn new(number: u32) -> Option<Slot> {
        ((number as usize) < SLOTS).then_some(Slot(number as u16))
    }

    /// Stored data is laid out by this hash, so it can never change.
    pub fn of(run: RunKey) -> Slot {
        let key = u64::from(run.train.0) << 32 | u64::from(days_since_epoch(run.date) as u32);
        Slot((xxh3_64(&key.to_be_bytes()) % SLOTS as u64) as u16)
    }

    pub fn all() -> impl Iterator<Item = Slot> {
        (0..SLOTS as u16).map(Slot)
    }

    pub fn number(self) -> u16 {
        self.0
    }

    pub fn index(self) -> usize {
        self.0.into()
    }
}

/// A position on the ring. It hashes as plain bytes, since `std`'s encodings may change.
struct Point<T>(Vec<u8>, T);

impl<T> Hash for Point<T> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write(&self.0);
    }
}

/// The shard that each slot should be on, given the ids and names of those on the ring.
pub(crate) fn spread<'a>(shards: impl Iterator<Item = (ShardId, &'a str)>) -> Vec<ShardId> {
    let points = shards.flat_map(|(id, name)| {
        (0..POINTS_PER_SHARD).map(move |n| Point([name.as_bytes(), &n.to_be_bytes()].concat(), id))
    });
    let mut ring = HashRing::with_hasher(Xxh3Builder::new());
    ring.batch_add(points.collect());
    Slot::all()
        .filter_map(|slot| ring.get(&Point(slot.0.to_be_bytes().to_vec(), ())))
        .map(|point| point.1)
        .collect()
}

#[cfg(test)]
mod tests {
    use jiff::civil::date;
    use railstock_timetable::TrainId;

    use super::*;

    fn spread_over(count: usize) -> Vec<ShardId> {
        let names: Vec<_> = (1..=count).map(|n| format!("s{n}")).collect();
        spread((1..).map(ShardId).zip(names.iter().map(String::as_str)))
    }

    #[test]
    fn the_hashes_never_change() {
        let slot = |train, date| Slot::of(RunKey { train: TrainId(train), date }).number();
        assert_eq!([slot(1, date(2016, 3, 1)), slot(4_458, date(1969, 12, 31))], [1807, 2993]);
        let owners: Vec<_> = spread_over(3)[..12].iter().map(|shard| shard.0).collect();
        assert_eq!(owners, [1, 2, 2, 3, 3, 3, 2, 3, 3, 1, 3, 2]);
    }

    #[test]
    fn eight_shards_get_like_shares() {
        let owners = spread_over(8);
        for shard in (1..=8).map(ShardId) {
            let share = owners.iter().filter(|owner| **owner == shard).count();
            assert!((410..=615).contains(&share), "{shard:?} has {share} slots");
        }
    }

    #[test]
    fn a_new_shard_moves_only_its_own_share() {
        let (before, after) = (spread_over(3), spread_over(4));
        let moved: Vec<_> = before.iter().zip(&after).filter(|(old, new)| old != new).collect();
        assert!(moved.len() > SLOTS / 5);
        assert!(moved.iter().all(|(_, new)| **new == ShardId(4)));
    }
}
