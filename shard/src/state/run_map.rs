//! A map from runs that never pauses for long to grow.

use foldhash::HashMap;
use railstock_timetable::RunKey;

/// With many more, finding a run would also miss the processor's cache on the way to its part.
const PARTS: usize = 64;

pub struct RunMap<T>([HashMap<RunKey, T>; PARTS]);

impl<T> Default for RunMap<T> {
    fn default() -> RunMap<T> {
        RunMap(std::array::from_fn(|_| HashMap::default()))
    }
}

fn part(key: RunKey) -> usize {
    (key.train.0 as usize + key.date.day() as usize) % PARTS
}

impl<T> RunMap<T> {
    #[inline]
    pub fn get(&self, key: RunKey) -> Option<&T> {
        self.0[part(key)].get(&key)
    }

    #[inline]
    pub fn get_mut(&mut self, key: RunKey) -> Option<&mut T> {
        self.0[part(key)].get_mut(&key)
    }

    /// With `None`, it removes the run. Returns what it had.
    #[inline]
    pub fn set(&mut self, key: RunKey, value: Option<T>) -> Option<T> {
        match value {
            Some(value) => self.0[part(key)].insert(key, value),
            None => self.0[part(key)].remove(&key),
        }
    }

    /// In no order.
    pub(crate) fn iter(&self) -> impl Iterator<Item = (&RunKey, &T)> {
        self.0.iter().flatten()
    }
}
