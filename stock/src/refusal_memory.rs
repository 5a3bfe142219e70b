//! The refusals that a run replays, in a queue from which the oldest are forgotten.

use std::collections::VecDeque;
use std::mem;

use crate::id_index::IdIndex;
use crate::{Damage, Name, Refusal, RememberedRefusal, Time, limits};

const MINUTE_MILLIS: i64 = 60_000;

#[derive(Clone, Debug, Default)]
pub(crate) struct RefusalMemory {
    /// In order of `until`.
    queue: VecDeque<RememberedRefusal>,
    /// Holds serial numbers, which wrap.
    by_request: IdIndex,
    oldest_serial: u32,
    changed: bool,
}

impl RefusalMemory {
    pub(crate) fn restore(refusals: Vec<RememberedRefusal>) -> Result<RefusalMemory, Damage> {
        let mut memory = RefusalMemory::default();
        for refusal in refusals {
            if memory.get(&refusal.request_id).is_some() {
                return Err(Damage::DuplicateRequest(refusal.request_id));
            }
            if memory.queue.back().is_some_and(|last| last.until > refusal.until) {
                return Err(Damage::RefusalOrder(refusal.request_id));
            }
            memory.push(refusal);
        }
        Ok(memory)
    }

    pub(crate) fn len(&self) -> usize {
        self.queue.len()
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = &RememberedRefusal> {
        self.queue.iter()
    }

    #[inline]
    pub(crate) fn get(&self, id: &str) -> Option<&RememberedRefusal> {
        if self.queue.is_empty() {
            return None;
        }
        self.by_request
            .candidates(id)
            .map(|serial| &self.queue[serial.wrapping_sub(self.oldest_serial) as usize])
            .find(|refusal| refusal.request_id == id)
    }

    pub(crate) fn remember(
        &mut self,
        request_id: Name,
        fingerprint: u64,
        refusal: Refusal,
        now: Time,
    ) {
        // Whole minutes, so that one tick forgets many.
        let Time(least) = now + limits::REFUSAL_MEMORY;
        let until = Time(least.saturating_add((-least).rem_euclid(MINUTE_MILLIS)));
        // The queue stays in order even if the clock does not.
        let until = self.queue.back().map_or(until, |last| last.until.max(until));
        self.push(RememberedRefusal { request_id, fingerprint, refusal, until });
        self.changed = true;
    }

    fn push(&mut self, refusal: RememberedRefusal) {
        let serial = self.oldest_serial.wrapping_add(self.queue.len() as u32);
        self.by_request.insert(&refusal.request_id, serial);
        self.queue.push_back(refusal);
    }

    pub(crate) fn next_due(&self) -> Option<Time> {
        self.queue.front().map(|oldest| oldest.until)
    }

    pub(crate) fn forget_due(&mut self, now: Time) {
        while let Some(oldest) = self.queue.pop_front_if(|oldest| oldest.until <= now) {
            self.by_request.remove(&oldest.request_id, self.oldest_serial);
            self.oldest_serial = self.oldest_serial.wrapping_add(1);
            if self.queue.is_empty() {
                // The rush is over: give its memory back.
                *self = RefusalMemory::default();
            }
            self.changed = true;
        }
    }

    pub(crate) fn take_changed(&mut self) -> bool {
        mem::take(&mut self.changed)
    }
}
