//! The plans that runs share. An event names its run's plan by hash, so a plan that no run has any
//! more is *retired*, and stays until the feed has forgotten the events from before that.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use railstock_stock::Plan;

use super::feed::Feed;
use crate::key::Key;
use crate::plan::HashedPlan;

#[derive(Default)]
pub(crate) struct Plans {
    /// Each plan comes with the number of runs that have it.
    by_hash: HashMap<u64, (Arc<Plan>, usize)>,
    /// For each retired plan, where the feed ended when its last run left it.
    pub(crate) retired: HashMap<u64, u64>,
    pub(crate) changed: HashSet<Key>,
}

impl Plans {
    pub(crate) fn get(&self, hash: u64) -> Option<HashedPlan> {
        self.by_hash.get(&hash).map(|(plan, _)| HashedPlan { hash, plan: plan.clone() })
    }

    /// In no order.
    pub(crate) fn all(&self) -> impl Iterator<Item = (u64, &Arc<Plan>)> {
        self.by_hash.iter().map(|(hash, (plan, _))| (*hash, plan))
    }

    /// Adds a stored plan, which no run has yet.
    pub(crate) fn load(&mut self, hash: u64, plan: Arc<Plan>) {
        self.by_hash.insert(hash, (plan, 0));
    }

    pub(crate) fn acquire(&mut self, hash: u64, plan: &Arc<Plan>) {
        let (_, users) = self.by_hash.entry(hash).or_insert_with(|| {
            self.changed.insert(Key::Plan(hash));
            (plan.clone(), 0)
        });
        *users += 1;
        if self.retired.remove(&hash).is_some() {
            self.changed.insert(Key::Retired(hash));
        }
    }

    pub(crate) fn release(&mut self, hash: u64, feed: &Feed) {
        let Some((_, users)) = self.by_hash.get_mut(&hash) else { return };
        *users -= 1;
        if *users == 0 && feed.start() == feed.end() {
            self.by_hash.remove(&hash);
            self.changed.insert(Key::Plan(hash));
        } else if *users == 0 {
            self.retired.insert(hash, feed.end());
            self.changed.insert(Key::Retired(hash));
        }
    }

    pub(crate) fn forget_retired(&mut self, feed_start: u64) {
        for (hash, _) in self.retired.extract_if(|_, end| *end <= feed_start) {
            self.by_hash.remove(&hash);
            self.changed.extend([Key::Plan(hash), Key::Retired(hash)]);
        }
    }
}
