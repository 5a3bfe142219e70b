//! Compiles each plan's rules once, however many runs have that plan.
//!
//! A plan is plain data with no room for this, so its consist keeps it.

use std::sync::{Arc, PoisonError, RwLock, Weak};

use foldhash::HashMap;

use super::tables::Tables;
use crate::Plan;

/// By the plan's address.
#[derive(Default)]
pub(crate) struct TableCache(RwLock<HashMap<usize, Entry>>);

struct Entry {
    /// Keeps any other plan from getting the same address.
    plan: Weak<Plan>,
    tables: Arc<Tables>,
}

impl TableCache {
    pub(super) fn get(&self, plan: &Arc<Plan>) -> Arc<Tables> {
        let address = Arc::as_ptr(plan).addr();
        if let Some(entry) = self.0.read().unwrap_or_else(PoisonError::into_inner).get(&address) {
            return entry.tables.clone();
        }
        let tables = Arc::new(Tables::new(plan));
        let mut entries = self.0.write().unwrap_or_else(PoisonError::into_inner);
        // Plans that have gone make way before the table grows.
        if entries.len() == entries.capacity() {
            entries.retain(|_, entry| entry.plan.strong_count() > 0);
        }
        entries.insert(address, Entry { plan: Arc::downgrade(plan), tables: tables.clone() });
        tables
    }
}

/// A copy of a consist belongs to other plans, so it starts empty.
impl Clone for TableCache {
    fn clone(&self) -> TableCache {
        TableCache::default()
    }
}
