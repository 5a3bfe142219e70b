//! Refusals as version 1 remembers them: whole, in one list from which the oldest are forgotten.

use std::collections::VecDeque;
use std::mem;

use crate::id_index::IdIndex;
use crate::ledger::Ledger;
use crate::{Damage, Name, Reason, Refusal, RequestKey, Time, limits};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ListedRefusal {
    pub request_id: Name,
    pub fingerprint: u64,
    pub refusal: Refusal,
    pub until: Time,
}

#[derive(Clone, Debug, Default)]
pub struct RefusalList {
    /// In order of `until`.
    queue: VecDeque<ListedRefusal>,
    /// Holds serial numbers, which wrap.
    by_request: IdIndex,
    oldest_serial: u32,
    changed: bool,
}

impl RefusalList {
    pub(super) fn restore(refusals: Vec<ListedRefusal>, ledger: &Ledger) -> Result<Self, Damage> {
        let mut list = RefusalList::default();
        for refusal in refusals {
            let id = &refusal.request_id;
            if list.get(id).is_some() || ledger.by_request(RequestKey::of_no_seller(id)).is_some() {
                return Err(Damage::DuplicateRequest(refusal.request_id));
            }
            if list.queue.back().is_some_and(|last| last.until > refusal.until) {
                return Err(Damage::RefusalOrder(refusal.request_id));
            }
            list.push(refusal);
        }
        Ok(list)
    }

    pub fn count(&self) -> usize {
        self.queue.len()
    }

    /// The oldest comes first.
    pub fn to_vec(&self) -> Vec<ListedRefusal> {
        self.queue.iter().cloned().collect()
    }

    #[inline]
    pub(super) fn replay(&self, id: &str, fingerprint: u64) -> Option<Refusal> {
        let first = self.get(id)?;
        let is_retry = first.fingerprint == fingerprint;
        Some(if is_retry { first.refusal } else { Reason::RequestIdReused.into() })
    }

    pub(super) fn remember(&mut self, mut refusal: ListedRefusal) -> Result<(), Reason> {
        if self.count() >= limits::LISTED_REFUSALS {
            return Err(Reason::Overloaded);
        }
        // The queue stays in order even if the clock does not.
        if let Some(last) = self.queue.back() {
            refusal.until = refusal.until.max(last.until);
        }
        self.push(refusal);
        self.changed = true;
        Ok(())
    }

    pub(crate) fn next_due(&self) -> Option<Time> {
        self.queue.front().map(|oldest| oldest.until)
    }

    pub(super) fn forget_due(&mut self, now: Time) {
        while let Some(oldest) = self.queue.pop_front_if(|oldest| oldest.until <= now) {
            self.by_request.remove(oldest.request_id.as_str(), self.oldest_serial);
            self.oldest_serial = self.oldest_serial.wrapping_add(1);
            if self.queue.is_empty() {
                // The rush is over: give its memory back.
                *self = RefusalList::default();
            }
            self.changed = true;
        }
    }

    pub(crate) fn take_changed(&mut self) -> bool {
        mem::take(&mut self.changed)
    }

    #[inline]
    fn get(&self, id: &str) -> Option<&ListedRefusal> {
        if self.queue.is_empty() {
            return None;
        }
        self.by_request
            .candidates(id)
            .map(|serial| &self.queue[serial.wrapping_sub(self.oldest_serial) as usize])
            .find(|refusal| refusal.request_id == id)
    }

    fn push(&mut self, refusal: ListedRefusal) {
        let serial = self.oldest_serial.wrapping_add(self.queue.len() as u32);
        self.by_request.insert(refusal.request_id.as_str(), serial);
        self.queue.push_back(refusal);
    }
}
