//! What has happened to a run that its plan and bookings do not show.

use std::sync::Arc;

use crate::{Cell, Demand, PastUpdate, Tally, Time};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct History {
    /// How many updates and timetables have changed the run.
    pub revision: u64,
    pub revisions: Revisions,
    /// The last [`crate::limits::UPDATES`], oldest first.
    pub updates: Vec<PastUpdate>,
    /// For want of places or quota, once for each request.
    pub refused_passengers: u64,
    /// Those of them for whom no other product or seller had room either. It has no other counts.
    pub refused: Demand,
    /// When the waiters were last tried. It is kept only where they are tried at each lapse of a
    /// rule, to know which lapses are yet to come.
    pub waiters_tried: Time,
}

impl History {
    #[inline]
    pub(crate) fn update(&self, id: &str) -> Option<&PastUpdate> {
        self.updates.iter().find(|update| update.id == id)
    }

    /// About how much memory it takes.
    pub(crate) fn bytes(&self) -> usize {
        let updates = self.updates.len() * size_of::<PastUpdate>();
        updates + self.revisions.bytes + 2 * self.refused.0.len() * size_of::<(Cell, Tally)>()
    }
}

/// A record of each revision, oldest first. The stock only carries them.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Revisions {
    records: Vec<Arc<[u8]>>,
    bytes: usize,
}

impl Revisions {
    pub fn records(&self) -> &[Arc<[u8]>] {
        &self.records
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    pub fn push(&mut self, record: Arc<[u8]>) {
        self.bytes += record.len();
        self.records.push(record);
    }
}
