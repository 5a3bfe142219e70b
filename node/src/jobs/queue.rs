//! The writes to one run that wait for jobs, or for their senders to collect the answers. No job starts
//! while an answer waits, so that it is still true when it is given.

use std::time::Duration;

use bytes::Bytes;
use prost::Message;
use railstock_proto::internal as pb;
use railstock_shard::{ENTRY_BYTES, Purpose, error_answer};
use tokio::time::Instant;
use xxhash_rust::xxh3::xxh3_128;

/// A write is forgotten if its sender is silent for this long. Routers send it every 50 ms.
const SILENCE: Duration = Duration::from_millis(500);
/// Past this, a write is only answered as busy. A job has no more, and so fits in a log entry.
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
    is_slow: bool,
    heard: Instant,
    stage: Stage,
}

#[derive(Clone, PartialEq)]
enum Stage {
    Waiting,
    Taken,
    Answered(Bytes),
}

pub(super) fn busy() -> Bytes {
    error_answer(pb::ShardError::Busy).encode_to_vec().into()
}

fn identity(write: &Bytes) -> u128 {
    let write = pb::Write::decode(write.clone()).unwrap_or_default();
    xxh3_128(&pb::Write { plan: None, deadline: 0, clock_epoch: None, ..write }.encode_to_vec())
}

impl Queue {
    /// Gives the write's answer, if there is one yet. A write that is not slow takes its turn among
    /// those that are, and otherwise waits for the queue to end.
    pub(super) fn receive(
        &mut self,
        write: &Bytes,
        purpose: Purpose,
        is_slow: bool,
        heard: Instant,
    ) -> Option<Bytes> {
        let (identity, write) = (identity(write), Bytes::copy_from_slice(write));
        if let Some(at) = self.writes.iter().position(|it| it.identity == identity) {
            let known = &mut self.writes[at];
            // It may now have a later deadline.
            (known.write, known.heard) = (write, heard);
            let Stage::Answered(answer) = known.stage.clone() else { return None };
            self.writes.remove(at);
            return Some(answer);
        }
        if is_slow || self.writes.iter().any(|it| it.is_slow) {
            self.bytes += write.len();
            if self.bytes <= BYTES || self.writes.is_empty() {
                let stage = Stage::Waiting;
                self.writes.push(Pending { identity, write, purpose, is_slow, heard, stage });
            }
        }
        None
    }

    pub(super) fn note_timers(&mut self) {
        self.has_timers = true;
    }

    /// Returns whether a job is now due. It first forgets the writes whose senders have gone.
    pub(super) fn start_job(&mut self, now: Instant) -> bool {
        if self.has_job {
            return false;
        }
        self.writes.retain(|it| it.purpose == Purpose::Acknowledgement || now < it.heard + SILENCE);
        self.has_job = !self.is_empty() && self.writes.iter().all(|it| it.stage == Stage::Waiting);
        self.has_job
    }

    /// Timers come first. Only sales share a job, or acknowledgements, since another write could
    /// outdate an earlier answer.
    pub(super) fn take_writes(&mut self) -> Vec<Bytes> {
        let first = self.writes.first().map(|it| it.purpose).filter(|_| !self.has_timers);
        let shares = matches!(first, Some(Purpose::Sale | Purpose::Acknowledgement));
        let (mut taken, mut bytes) = (Vec::new(), 0);
        for it in self.writes.iter_mut().take_while(|it| Some(it.purpose) == first) {
            bytes += it.write.len();
            if !(taken.is_empty() || (shares && bytes <= BYTES)) {
                break;
            }
            it.stage = Stage::Taken;
            taken.push(it.write.clone());
        }
        taken
    }

    /// A write that has no answer is forgotten, and joins the end when it comes again.
    pub(super) fn finish(&mut self, answers: Vec<Bytes>, now: Instant) {
        let (mut answers, busy, mut must_come_again) = (answers.into_iter(), busy(), false);
        self.writes.retain_mut(|it| {
            if it.stage == Stage::Waiting {
                // A sale must not overtake an earlier one of its batch.
                return !(must_come_again && it.purpose == Purpose::Sale);
            }
            let answer = answers.next().filter(|answer| *answer != busy);
            must_come_again |= answer.is_none();
            let awaited = answer.filter(|_| it.purpose != Purpose::Acknowledgement);
            awaited.map(|answer| (it.stage, it.heard) = (Stage::Answered(answer), now)).is_some()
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

    /// Writes with this number or a higher one are not slow.
    const QUICK: u32 = 10;

    fn send(queue: &mut Queue, purpose: Purpose, number: u32, deadline: i64) -> Option<Bytes> {
        let kind = Some(pb::write::Kind::Confirm(pb::BookingRef { number, tag: 0 }));
        let write = pb::Write { deadline, kind, ..Default::default() }.encode_to_vec();
        queue.receive(&write.into(), purpose, number < QUICK, Instant::now())
    }

    /// Returns how many writes the job had.
    fn work(queue: &mut Queue, answers: &[Bytes]) -> usize {
        assert!(queue.start_job(Instant::now()));
        let writes = queue.take_writes();
        queue.finish(answers.to_vec(), Instant::now());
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
        assert!(!queue.start_job(Instant::now()));
        assert_eq!(send(&mut queue, Sale, 1, 6), Some("first".into()));
        for number in [3, 4] {
            assert_eq!(work(&mut queue, &["next".into()]), 1);
            assert_eq!(send(&mut queue, Other, number, 6), Some("next".into()));
        }
        assert!(queue.is_empty(), "the last sale would have overtaken the second");
    }

    #[test]
    fn slow_writes_keep_out_neither_quick_ones_nor_timers_and_quick_ones_do_not_prolong_the_queue()
    {
        let mut queue = Queue::default();
        send(&mut queue, Other, 1, 5);
        send(&mut queue, Sale, QUICK, 5);
        queue.note_timers();
        assert_eq!(work(&mut queue, &[]), 0);
        for (purpose, number) in [(Other, 1), (Sale, QUICK)] {
            assert_eq!(work(&mut queue, &["next".into()]), 1);
            assert_eq!(send(&mut queue, purpose, number, 6), Some("next".into()));
            send(&mut queue, Sale, QUICK + 1, 6);
        }
        assert!(queue.is_empty());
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
