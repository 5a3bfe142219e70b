//! A shard is lost, and is founded anew from an old copy of its runs and the answers that it gave since.

use pb::RescueStage::{Loading, Suspended, Unspecified};
use pb::command::{Adopt, EndSuspension, Found, Rescue};
use prost::Message;
use railstock_proto::internal as pb;

use super::{Command, DATES, Recorder, Write};
use crate::records::Selection;

const LOST: u32 = 2;

impl Recorder {
    pub(super) fn rescue_the_second_shard(&mut self) {
        self.begin_day(DATES[DATES.len() - 1] + 1);
        (0..150).for_each(|_| self.act());
        let (replica, slots, clock) = (&self.shards[&LOST], self.slots_in_use(LOST), self.now);
        let selection = Selection::moving(
            &replica.shard,
            &replica.runs,
            &pb::Move { slots, ..Default::default() },
        );
        let backup = pb::Records { records: replica.records(selection.unwrap()) }.encode_to_vec();
        for _ in 0..100 {
            self.book();
            self.amend();
            self.change_a_ticket();
        }

        self.shards.remove(&LOST);
        self.logs.insert(LOST, 100 + LOST);
        let founders = self.members(1);
        let step = |stage: pb::RescueStage| {
            Command::Rescue(Rescue {
                shard: LOST,
                incarnation: 1,
                stage: stage.into(),
                founders: founders.clone(),
                backup: 9,
            })
        };
        for stage in [Suspended, Loading, Loading, Unspecified] {
            self.commit(1, step(stage));
        }
        self.commit(
            LOST,
            Command::Found(Found { shard: LOST, topology: Some(self.topology.clone()) }),
        );
        let runs = Some(self.upload(LOST, backup));
        self.commit(LOST, Command::Adopt(Adopt { runs, clock, leapt_millis: 0 }));
        self.commit(1, step(Suspended));

        self.replay();
        (0..20).for_each(|_| self.book());
        self.tick();
        self.update_a_run();
        self.replay();
        self.commit(LOST, Command::EndSuspension(EndSuspension { outgoing: None }));
        self.commit(1, step(Unspecified));
        self.replay();
        (0..300).for_each(|_| self.act());
    }

    /// The answers have missed some changes, so there are conflicts too.
    fn replay(&mut self) {
        for run in self.todays_runs() {
            let shown = self.runs[run].bookings.values().filter(|it| it.version > 0);
            let stored = |it: &pb::Booking| pb::Booking { waitlist_position: 0, ..it.clone() };
            let bookings = shown.map(|it| stored(it).encode_to_vec().into()).collect();
            self.send(run, Write::Replay(pb::write::Replay { bookings }));
        }
    }
}
