//! The nodes that this one has heard from: where they are now, and in what condition.
//!
//! Nothing here is replicated, and no promise rests on it. It only informs what a leader proposes.

use std::time::Duration;
use tokio::time::Instant;

use foldhash::HashMap;
use parking_lot::Mutex;
use railstock_proto::internal as pb;
use railstock_shard::Clock;
use railstock_stock::Time;

/// A node that sends its heartbeats is never silent for this long.
const LIVE_FOR: Duration = Duration::from_millis(1_500);
const REMEMBERED_FOR: Duration = Duration::from_secs(60 * 60);
const NODES: usize = 4_096;

#[derive(Clone)]
pub(crate) struct Heard {
    pub(crate) member: pb::Member,
    pub(crate) presence: pb::Presence,
    pub(crate) at: Instant,
    /// A heartbeat to it has failed since.
    pub(crate) is_unreachable: bool,
}

impl Heard {
    pub(crate) fn is_live(&self) -> bool {
        self.at.elapsed() < LIVE_FOR
    }

    pub(crate) fn clock(&self) -> Time {
        Time(self.presence.clock) + self.at.elapsed()
    }

    pub(crate) fn agrees_with(&self, now: Time) -> bool {
        Clock::agree(self.clock(), now)
    }
}

#[derive(Default)]
pub(crate) struct Liveness(Mutex<HashMap<u64, Heard>>);

impl Liveness {
    pub(crate) fn note(&self, presence: pb::Presence) {
        let Some(member) = presence.member.clone() else { return };
        let mut nodes = self.0.lock();
        nodes.retain(|_, heard| heard.at.elapsed() < REMEMBERED_FOR);
        if nodes.len() < NODES || nodes.contains_key(&member.id) {
            nodes.insert(
                member.id,
                Heard { member, presence, at: Instant::now(), is_unreachable: false },
            );
        }
    }

    pub(crate) fn note_unreachable(&self, address: &str) {
        let mut nodes = self.0.lock();
        let there = nodes.values_mut().filter(|heard| heard.member.address == address);
        there.for_each(|heard| heard.is_unreachable = true);
    }

    /// What its clock shows by now, unless that has been set back. A silent node's may have been
    /// corrected since, so it can speak only against a leap of the `own` clock.
    pub(crate) fn clock(&self, id: u64, own: Time) -> Option<Time> {
        let is_witness =
            |it: &&Heard| !it.presence.clock_behind && (it.is_live() || it.clock() < own);
        self.0.lock().get(&id).filter(is_witness).map(Heard::clock)
    }

    pub(crate) fn address(&self, id: u64) -> Option<String> {
        self.0.lock().get(&id).map(|heard| heard.member.address.clone())
    }

    pub(crate) fn is(&self, id: u64, test: impl FnOnce(&Heard) -> bool) -> bool {
        self.0.lock().get(&id).is_some_and(test)
    }

    /// Gives them by id. Of several that were heard at one address, only the last is still there.
    pub(crate) fn live(&self) -> Vec<Heard> {
        let mut live: Vec<_> = self.0.lock().values().filter(|h| h.is_live()).cloned().collect();
        live.sort_by(|a, b| (&a.member.address, b.at).cmp(&(&b.member.address, a.at)));
        live.dedup_by(|a, b| a.member.address == b.member.address);
        live.sort_by_key(|heard| heard.member.id);
        live
    }
}
