//! An ordered set of numbers, in little more than their own eight bytes each. A `BTreeSet` would
//! take nearly twice that, and one sorted list would be slow to insert into.

/// A chunk that reaches this length is split.
const CHUNK: usize = 256;
/// A chunk grows by this many at a time, since doubling would leave a third of it empty.
const GROWTH: usize = 16;

#[derive(Default)]
pub(super) struct SortedSet {
    /// In order, each with its greatest number. None is empty.
    chunks: Vec<(u64, Vec<u64>)>,
}

impl SortedSet {
    /// Returns whether the number is new.
    pub(super) fn insert(&mut self, number: u64) -> bool {
        let Some(last) = self.chunks.len().checked_sub(1) else {
            self.chunks = vec![(number, vec![number])];
            return true;
        };
        let at = self.chunk_of(number).min(last);
        let (greatest, chunk) = &mut self.chunks[at];
        let Err(place) = chunk.binary_search(&number) else { return false };
        if chunk.len() == chunk.capacity() {
            chunk.reserve_exact(chunk.len().min(GROWTH));
        }
        chunk.insert(place, number);
        *greatest = number.max(*greatest);
        if chunk.len() == CHUNK {
            let lower = Vec::from_iter(chunk.drain(..CHUNK / 2));
            chunk.shrink_to_fit();
            self.chunks.insert(at, (lower[CHUNK / 2 - 1], lower));
        }
        true
    }

    /// The numbers from `least` on, in order.
    pub(super) fn iter_from(&self, least: u64) -> impl Iterator<Item = u64> {
        let chunks = self.chunks[self.chunk_of(least)..].iter();
        chunks.flat_map(|(_, chunk)| chunk).copied().skip_while(move |number| *number < least)
    }

    /// Returns how many it has removed.
    pub(super) fn retain(&mut self, keeps: impl Fn(u64) -> bool) -> usize {
        let before: usize = self.chunks.iter().map(|(_, chunk)| chunk.len()).sum();
        let kept = Vec::from_iter(self.iter_from(0).filter(|number| keeps(*number)));
        let chunk = |numbers: &[u64]| (numbers[numbers.len() - 1], numbers.to_vec());
        self.chunks = kept.chunks(CHUNK / 2).map(chunk).collect();
        before - kept.len()
    }

    fn chunk_of(&self, number: u64) -> usize {
        self.chunks.partition_point(|(greatest, _)| *greatest < number)
    }
}

#[cfg(test)]
#[test]
fn it_agrees_with_the_standard_set() {
    use rand::{Rng, SeedableRng};

    let rng = &mut rand::rngs::StdRng::seed_from_u64(1);
    let (mut set, mut model) = (SortedSet::default(), std::collections::BTreeSet::new());
    for divisor in [7, 2, 1, 3] {
        for _ in 0..10 * CHUNK {
            let number = rng.random_range(0..5_000);
            assert_eq!(set.insert(number), model.insert(number));
        }
        for least in (0..5_100).step_by(17) {
            assert!(set.iter_from(least).eq(model.range(least..).copied()));
        }
        let removed = model.extract_if(.., |number| number % divisor == 0).count();
        assert_eq!(set.retain(|number| number % divisor != 0), removed);
    }
}
