//! One run's slow writes, in the order in which they came, from their first arrival until their
//! answers are collected. No job starts before then, so that an answer is still true when it is given.

use std::time::Duration;

use bytes::Bytes;
use prost::Message;
use railstock_proto::internal as pb;
use railstock_shard::{ENTRY_BYTES, Purpose};
use tokio::time::Instant;
use xxhash_rust::xxh3::xxh3_128;

/// A sender that is still there sends its write again well within this.
const SILENCE: Duration = Duration::from_millis(500);
/// Past this, a write is only answered as busy. So a job fits in a log entry.
const BYTES: usize = ENTRY_BYTES / 2;

#[derive(Default)]
pub(super) struct Queue {
    writes: Vec<Pending>,
    /// It also counts the writes that found no room, so that a smaller one cannot overtake them.
    bytes: usize,
    has_timers: bool,
    has_job: bool,
}

struct Pending {
    /// A hash of what stays the same when the write is sent again.
    identity: u128,
    write: Bytes,
    purpose: Purpose,
    heard: Instant,
    stage: Stage,
}

#[derive(PartialEq)]
enum Stage {
    Waiting,
    Taken,
    Answered(Bytes),
}

pub(super) fn busy() -> Bytes {
    let kind = Some(pb::answer::Kind::Error(pb::ShardError::Busy.into()));
    pb::Answer { kind, ..Default::default() }.encode_to_vec().into()
}

fn identity(write: &Bytes) -> u128 {
    let write = pb::Write::decode(write.clone()).unwrap_or_default();
    xxh3_128(&pb::Write { plan: None, deadline: 0, clock_epoch: None, ..write }.encode_to_vec())
}

impl Queue {
    /// Gives the write's answer, if there is one yet. One that is not slow only waits for the end.
    pub(super) fn receive(
        &mut self,
        write: &Bytes,
        purpose: Purpose,
        is_slow: bool,
    ) -> Option<Bytes> {
        let (identity, heard) = (identity(write), Instant::now());
        match self.writes.iter().position(|it| it.identity == identity) {
            Some(at) => match self.writes[at].stage {
                Stage::Waiting if !is_slow => drop(self.writes.remove(at)),
                Stage::Waiting | Stage::Taken => self.writes[at].heard = heard,
                Stage::Answered(ref answer) => {
                    let answer = answer.clone();
                    self.writes.remove(at);
                    return Some(answer);
                }
            },
            None if is_slow => {
                self.bytes += write.len();
                if self.bytes <= BYTES || self.writes.is_empty() {
                    let (write, stage) = (Bytes::copy_from_slice(write), Stage::Waiting);
                    self.writes.push(Pending { identity, write, purpose, heard, stage });
                }
            }
            None => {}
        }
        None
    }

    pub(super) fn note_timers(&mut self) {
        self.has_timers = true;
    }

    /// Returns whether a job is now due. It first forgets the writes whose senders have gone.
    pub(super) fn start_job(&mut self) -> bool {
        if self.has_job {
            return false;
        }
        self.writes
            .retain(|it| it.purpose == Purpose::Acknowledgement || it.heard.elapsed() < SILENCE);
        self.has_job = !self.is_empty() && self.writes.iter().all(|it| it.stage == Stage::Waiting);
        self.has_job
    }

    /// Only sales share a job, or acknowledgements. Another write could outdate an earlier answer.
    pub(super) fn take_writes(&mut self) -> Vec<Bytes> {
        let first = self.writes.first().map(|it| it.purpose);
        let shares = matches!(first, Some(Purpose::Sale | Purpose::Acknowledgement));
        let alike = self.writes.iter_mut().take_while(|it| Some(it.purpose) == first);
        let taken = alike.take(if shares { usize::MAX } else { 1 }).map(|it| {
            it.stage = Stage::Taken;
            it.write.clone()
        });
        taken.collect()
    }

    /// A write that has no answer is forgotten, and joins the end when it comes again.
    pub(super) fn finish(&mut self, answers: Vec<Bytes>) {
        let (mut answers, busy, mut must_come_again) = (answers.into_iter(), busy(), false);
        self.writes.retain_mut(|it| {
            if it.stage == Stage::Waiting {
                // A sale must not overtake an earlier one of its batch.
                return !(must_come_again && it.purpose == Purpose::Sale);
            }
            let answer = answers.next().filter(|answer| *answer != busy);
            must_come_again |= answer.is_none();
            let awaited = answer.filter(|_| it.purpose != Purpose::Acknowledgement);
            awaited.map(|answer| it.stage = Stage::Answered(answer)).is_some()
        });
        self.bytes = self.writes.iter().map(|it| it.write.len()).sum();
        (self.has_timers, self.has_job) = (false, false);
    }

    pub(super) fn forget_answers(&mut self) {
        self.writes.retain(|it| !matches!(it.stage, Stage::Answered(_)));
    }

    pub(super) fn is_empty(&self) -> bool {
        self.writes.is_empty() && !self.has_timers && !self.has_job
    }
}

#[cfg(test)]
mod tests {
    use Purpose::{Acknowledgement, Other, Sale};

    use super::*;

    fn send(queue: &mut Queue, purpose: Purpose, number: u32, deadline: i64) -> Option<Bytes> {
        let kind = Some(pb::write::Kind::Confirm(pb::BookingRef { number, tag: 0 }));
        let write = pb::Write { deadline, kind, ..Default::default() }.encode_to_vec();
        queue.receive(&write.into(), purpose, true)
    }

    /// Returns how many writes the job had.
    fn work(queue: &mut Queue, answers: &[Bytes]) -> usize {
        assert!(queue.start_job());
        let writes = queue.take_writes();
        queue.finish(answers.to_vec());
        writes.len()
    }

    #[test]
    fn writes_take_turns_and_no_job_starts_until_the_last_ones_answers_are_collected() {
        let mut queue = Queue::default();
        for (purpose, number) in
            [(Sale, 1), (Sale, 1), (Sale, 2), (Other, 3), (Other, 4), (Sale, 5)]
        {
            assert_eq!(send(&mut queue, purpose, number, 5), None);
        }
        assert_eq!(work(&mut queue, &["first".into(), busy()]), 2);
        assert!(!queue.start_job());
        assert_eq!(send(&mut queue, Sale, 1, 6), Some("first".into()));
        for number in [3, 4] {
            assert_eq!(work(&mut queue, &["next".into()]), 1);
            assert_eq!(send(&mut queue, Other, number, 6), Some("next".into()));
        }
        assert!(queue.is_empty(), "the last sale would have overtaken the second");
    }

    #[test]
    fn nothing_waits_for_a_sender_that_will_not_come_back() {
        let mut queue = Queue::default();
        for (purpose, number) in
            [(Other, 1), (Other, 2), (Acknowledgement, 3), (Acknowledgement, 4)]
        {
            send(&mut queue, purpose, number, 5);
        }
        assert_eq!(work(&mut queue, &["first".into()]), 1);
        queue.writes.iter_mut().for_each(|it| it.heard -= SILENCE);
        assert_eq!(work(&mut queue, &["third".into(), "fourth".into()]), 2);
        assert!(queue.is_empty());
    }
}
