//! Answering a batch of reads, from memory where that has enough, and otherwise from the disk.

use std::collections::BTreeMap;
use std::io;

use prost::Message;
use railstock_proto::internal as pb;
use railstock_shard::{Lookup, Question, Runs, look_up};
use railstock_stock::{PREFETCHED, Stock, Time};
use railstock_timetable::RunKey;
use railstock_wire::Messages;

use super::cache::Resident;
use super::local::State;
use super::stored::{Loaded, StoredRun};

/// About the size of the usual answer.
const COUNTS_BYTES: usize = 24;

pub(crate) struct Reading {
    response: pb::QueryResponse,
    /// Whether some run was busy for want of a tick.
    pub(crate) needs_tick: bool,
    /// The runs that must be loaded, each with its questions and their places in the response.
    deferred: BTreeMap<RunKey, (StoredRun, Vec<(usize, Question)>)>,
}

impl Reading {
    pub(crate) fn begin(state: &State, reads: &[pb::Read], now: Time) -> Reading {
        let mut answers = Messages::with_capacity(reads.len(), COUNTS_BYTES);
        let (mut deferred, mut needs_tick) = (BTreeMap::new(), false);
        let mut lookups = Vec::new();
        for reads in reads.chunks(PREFETCHED) {
            lookups.extend(reads.iter().map(|read| look_up(&state.shard, read, now)));
            prefetch_counts(state, &lookups);
            for lookup in lookups.drain(..) {
                let answer = match lookup {
                    Lookup::Answer(answer) => answer,
                    Lookup::TickDue(busy) => {
                        needs_tick = true;
                        busy
                    }
                    Lookup::Question(question) => {
                        from_memory(state, &question).unwrap_or_else(|| {
                            let key = question.run.key;
                            let entry =
                                deferred.entry(key).or_insert_with(|| (state.stored(key), vec![]));
                            entry.1.push((answers.count(), question.into_owned()));
                            pb::Answer::default()
                        })
                    }
                };
                answers.push(|fields| fields.merge(&answer));
            }
        }
        let (answers, index) = (answers.finish(), Some(state.index()));
        let response = pb::QueryResponse { now: now.0, answers, index };
        Reading { response, needs_tick, deferred }
    }

    pub(crate) fn needs_disk(&self) -> bool {
        !self.deferred.is_empty()
    }

    /// The answers are as of [`Reading::begin`], whatever has changed since. `keep` is offered each
    /// run that was loaded, and is told whether its bookings were wanted.
    pub(crate) fn finish(
        mut self,
        mut keep: impl FnMut(Loaded, bool),
    ) -> io::Result<pb::QueryResponse> {
        for (stored, questions) in self.deferred.into_values() {
            let loaded = stored.load()?;
            for (index, question) in &questions {
                self.response.answers[*index] = question.of_run(&loaded.run).encode_to_vec().into();
            }
            keep(loaded, questions.iter().any(|(_, question)| question.access().is_some()));
        }
        Ok(self.response)
    }
}

fn prefetch_counts(state: &State, lookups: &[Lookup]) {
    let counts = lookups.iter().filter_map(|lookup| match lookup {
        Lookup::Question(it) => Some((state.cache.get(it.run.key)?.stock(), it.legs()?)),
        _ => None,
    });
    Stock::prefetch(Vec::from_iter(counts).iter().copied());
}

fn from_memory(state: &State, question: &Question<&pb::Read>) -> Option<pb::Answer> {
    match (state.cache.resident(question.run.key)?, question.access()) {
        (resident, None) => Some(question.of_stock(&resident.stock())),
        (Resident::Hot(hot), Some(access)) if hot.run.allows(access) => {
            hot.touch();
            Some(question.of_run(&hot.run))
        }
        (Resident::Hot(hot), Some(_)) => {
            hot.want_whole();
            None
        }
        (Resident::Idle(_), Some(_)) => None,
    }
}
