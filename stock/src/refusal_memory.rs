//! The refusals that a run replays, so that a late duplicate of a request cannot become a ticket.
//!
//! They are kept as digests in pages. Version 1 kept them whole in a list, which a run goes on
//! honouring after the version has risen, until it has emptied.

mod first_version;
mod pages;

use std::collections::BTreeMap;
use std::sync::Arc;

pub use self::first_version::{ListedRefusal, RefusalList};
pub use self::pages::{PAGE_REFUSALS, RefusalDigest, RefusalPage, RefusalPages};
use crate::ledger::Ledger;
use crate::{Damage, Reason, Refusal, RequestKey, Time, Version, limits};

const MINUTE_MILLIS: i64 = 60_000;

#[derive(Clone, Debug, Default)]
pub struct RefusalMemory {
    pub pages: RefusalPages,
    pub list: RefusalList,
}

/// What a checkpoint has of a [`RefusalMemory`].
#[derive(Debug, Default, PartialEq, Eq)]
pub struct StoredRefusals {
    /// The key is the page's number.
    pub pages: BTreeMap<u32, Arc<RefusalPage>>,
    pub list: Vec<ListedRefusal>,
}

impl RefusalMemory {
    pub(crate) fn restore(stored: StoredRefusals, ledger: &Ledger) -> Result<Self, Damage> {
        let list = RefusalList::restore(stored.list, ledger)?;
        Ok(RefusalMemory { pages: RefusalPages::restore(stored.pages)?, list })
    }

    pub(crate) fn stored(&self) -> StoredRefusals {
        let pages = (0..self.pages.end()).filter_map(|at| Some((at, self.pages.get(at)?.clone())));
        StoredRefusals { pages: pages.collect(), list: self.list.to_vec() }
    }

    /// About how much memory it takes, with its indexes.
    pub fn bytes(&self) -> usize {
        self.pages.count() * (size_of::<RefusalDigest>() + 16)
            + self.list.count() * (size_of::<ListedRefusal>() + 48)
    }

    /// The answer for a request whose id has been refused.
    #[inline]
    pub(crate) fn replay(&self, key: RequestKey, fingerprint: u64) -> Option<Refusal> {
        let listed = || self.list.replay(key.id, fingerprint).filter(|_| key.seller.is_empty());
        self.pages.replay(key, fingerprint).or_else(listed)
    }

    /// It fails only at version 1, which has a limit for each run.
    pub(crate) fn remember(
        &mut self,
        key: RequestKey,
        fingerprint: u64,
        refusal: Refusal,
        now: Time,
        version: Version,
    ) -> Result<(), Reason> {
        // The time is rounded up to a whole minute, so that one tick forgets many.
        let Time(least) = now + limits::REFUSAL_MEMORY;
        let until = Time(least.saturating_add(least.wrapping_neg().rem_euclid(MINUTE_MILLIS)));
        // A seller's request comes only once every node can read pages.
        if !version.pages_refusals() && key.seller.is_empty() {
            let request_id = key.id.into();
            return self.list.remember(ListedRefusal { request_id, fingerprint, refusal, until });
        }
        self.pages.remember(RefusalDigest::new(key, fingerprint, refusal), until);
        Ok(())
    }

    #[inline]
    pub(crate) fn forget_due(&mut self, now: Time) {
        self.pages.forget_due(now);
        self.list.forget_due(now);
    }
}
