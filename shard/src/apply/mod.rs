//! The boundary of the state machine: which runs a command needs, and applying it to them.
//!
//! Every command is safe to apply twice, because its sender repeats it when in doubt. What is
//! decided here must never change for a released version: see [`Version`].

mod budget;
mod entry;
mod job;
mod moves;
mod rescue;
mod reshape;
mod revision;
mod writes;

use railstock_proto::internal as pb;
use railstock_proto::internal::command::{Kind, Tick};
use railstock_stock::{Access, PREFETCHED, Time, Version};
use railstock_timetable::RunKey;
use railstock_wire::Messages;

use self::budget::Budget;
pub use self::budget::Slow;
use self::entry::Body;
pub use self::entry::Command;
pub use self::job::{Decided, Draft, Job};
pub use self::moves::Arrival;
use crate::answer::error;
use crate::command::{Write, version_of};
use crate::convert::{Malformed, ToWire, run_address};
use crate::declined::Declined;
use crate::ring::{ShardId, Slot};
use crate::state::{Runs, Shard};
use crate::topology::Topology;

/// About the size of a booking for one.
const ANSWER_BYTES: usize = 128;

/// These bound the work of one tick or one deletion, so that it never holds up sales for long.
const RUNS_AT_ONCE: usize = 500;
const BOOKINGS_DELETED_AT_ONCE: u32 = 500_000;

/// What must be in memory before [`apply`], of the runs that are open. A run may come more than once.
pub fn needs<'a>(shard: &Shard, stamp: Time, command: &'a Command) -> Vec<(RunKey, Access<'a>)> {
    match &command.0 {
        _ if shard.pause.is_on() => Vec::new(),
        Body::Writes(writes) => {
            let needs = writes.iter().flatten().map(|write| (write.run.key, writes::access(write)));
            needs.filter(|(key, _)| shard.slots.serves(Slot::of(*key))).collect()
        }
        Body::Job(job, _) => vec![(job.run(), Access::Everything)],
        Body::Other(kind, _) if let Kind::Tick(tick) = &**kind => {
            let keys = due(shard, shard.clock.now.max(stamp), tick);
            keys.into_iter().map(|key| (key, Access::Timers)).collect()
        }
        Body::Decided(_) | Body::Other(..) => Vec::new(),
    }
}

/// Decides a command that a leader stamped with its time. It fails only for a write that this
/// replica cannot read. The command may then be half applied, and the replica must stop.
pub fn apply(
    shard: &mut Shard,
    stamp: Time,
    command: Command,
    runs: &mut dyn Runs,
) -> Result<pb::Outcome, Malformed> {
    shard.clock = shard.clock.advanced(stamp, shard.version);
    let budget = &mut Budget::new(shard.version);
    let mut outcome = pb::Outcome { now: shard.clock.now.0, ..Default::default() };
    outcome.set_verdict(pb::Verdict::Done);
    match command.0 {
        Body::Writes(writes) => {
            let mut answers = Messages::with_capacity(writes.len(), ANSWER_BYTES);
            let mut writes = writes.into_iter();
            while let Some(next) = writes.as_slice().chunks(PREFETCHED).next() {
                writes::prefetch_sales(shard, next, runs);
                for write in writes.by_ref().take(PREFETCHED) {
                    let answer = answer(shard, write, runs, budget)?;
                    answers.push(|fields| fields.merge(&answer));
                }
            }
            outcome.answers = answers.finish();
        }
        Body::Job(job, time) => {
            // The clock may have been set back since.
            let (key, draft) = (job.run(), job.draft(shard, time.min(shard.clock.now)));
            let copy = runs.get(key).filter(|_| draft.needs_run()).cloned();
            outcome.answers = draft.decide(copy)?.adopt(shard, runs);
        }
        Body::Decided(decided) => outcome.answers = decided.adopt(shard, runs),
        Body::Other(kind, arrival) => {
            match decide(shard, stamp, *kind, arrival, runs, budget) {
                Ok(()) => {}
                Err(Declined::Busy) => outcome.set_verdict(pb::Verdict::Busy),
                Err(Declined::Refused(message)) => {
                    outcome.set_verdict(pb::Verdict::Refused);
                    outcome.message = message;
                }
            }
            outcome.topology = shard.catalog().topology.as_ref().map(|it| it.to_wire());
            outcome.feed_end = shard.feed().end();
            if shard.version.fences_timetables() {
                outcome.timetable_version = shard.catalog().timetable.version;
                outcome.now = shard.clock.now.0;
            }
        }
    }
    Ok(pb::Outcome { version: shard.version.to_wire(), clock_epoch: shard.clock.epoch, ..outcome })
}

fn answer(
    shard: &mut Shard,
    write: Result<Write, Malformed>,
    runs: &mut dyn Runs,
    budget: &mut Budget,
) -> Result<pb::Answer, Malformed> {
    match write.and_then(|write| writes::apply(shard, write, runs, budget)) {
        Err(_) if shard.version.skips_malformed_writes() => Ok(error(pb::ShardError::Malformed)),
        answer => answer,
    }
}

fn decide(
    shard: &mut Shard,
    stamp: Time,
    command: Kind,
    arrival: Option<Box<Arrival>>,
    runs: &mut dyn Runs,
    budget: &mut Budget,
) -> Result<(), Declined> {
    let version = version_of(&command);
    match command {
        Kind::Found(founding) => found(shard, founding, version)?,
        _ if !shard.is_founded() => return Err(Declined::Busy),
        Kind::Tick(it) => tick(shard, &it, runs, budget)?,
        Kind::Stage(piece) => shard.uploads.stage(piece, shard.clock.now)?,
        Kind::RaiseVersion(_) => shard.version = shard.version.max(version),
        Kind::SetClock(set) => set_clock(shard, stamp, set.automatic),
        Kind::FenceTimetable(version) => {
            shard.table.timetable_fence = shard.table.timetable_fence.max(version);
        }

        Kind::PutTimetable(put) => {
            shard.catalog.put_timetable(put, &mut shard.uploads, shard.version)?
        }
        Kind::SetMembers(members) => shard.catalog.set_members(members)?,
        Kind::AddShard(new) => shard.catalog.add_shard(new, shard.version)?,
        Kind::Drain(drain) => shard.catalog.drain(drain.shard)?,
        Kind::BeginMove(r#move) => shard.catalog.begin_move(r#move, shard.pause.is_on())?,
        Kind::EndMove(end) => shard.catalog.end_move(end)?,
        Kind::BeginRestore(backup) => shard.catalog.begin_restore(backup)?,
        Kind::SetReplicas(set) => shard.catalog.set_replicas(set)?,
        Kind::Rescue(step) => shard.catalog.rescue(step, shard.version)?,
        Kind::EndSuspension(end) => rescue::end_suspension(shard, end.outgoing)?,

        Kind::Freeze(r#move) => moves::freeze(shard, r#move)?,
        Kind::Install(install) => moves::install(shard, install, arrival, runs)?,
        Kind::Release(number) => moves::release(shard, number, runs)?,
        Kind::Adopt(adopt) => moves::adopt(shard, adopt, runs)?,

        Kind::PauseWrites(backup) => {
            shard.pause.begin(backup)?;
            shard.catalog.wait_for_moves()?;
        }
        Kind::ResumeWrites(backup) => shard.pause.end(backup),
        Kind::TrimFeed(until) => {
            shard.table.feed.trim(Time(until));
            shard.table.plans.forget_retired(shard.table.feed.start());
        }
        Kind::DeleteRuns(arrived_by) => delete_runs(shard, Time(arrived_by), runs)?,
        // An audit only marks the place in the log at which each node takes its hash.
        Kind::Audit(_) => {}
        Kind::Writes(_) | Kind::Job(_) => unreachable!("it is decoded as its writes"),
    }
    Ok(())
}

/// No slot moves to or from a shard before this, so any version of the table gives the same.
fn found(
    shard: &mut Shard,
    founding: pb::command::Found,
    version: Version,
) -> Result<(), Declined> {
    if !shard.is_founded() {
        let topology = Topology::try_from(founding.topology.unwrap_or_default())?;
        let id = *shard.id.insert(ShardId(founding.shard));
        shard.version = version;
        shard.slots.found(id, &topology);
        rescue::begin(shard, id, &topology);
        shard.catalog.current.topology = (id == ShardId::FIRST).then(|| topology.into());
    }
    Ok(())
}

/// The runs whose timers a tick at this time runs.
fn due(shard: &Shard, now: Time, tick: &Tick) -> Vec<RunKey> {
    let is_skipped = |key: &RunKey| tick.skipped.contains(&run_address(*key).to_wire());
    shard.timers(now).filter(|key| !is_skipped(key)).take(RUNS_AT_ONCE).collect()
}

fn tick(
    shard: &mut Shard,
    tick: &Tick,
    runs: &mut dyn Runs,
    budget: &mut Budget,
) -> Result<(), Declined> {
    shard.pause.check_off()?;
    for key in due(shard, shard.clock.now, tick) {
        writes::run_timers(&mut shard.owned_run(key, runs), budget);
    }
    shard.uploads.drop_abandoned(shard.clock.now);
    Ok(())
}

fn set_clock(shard: &mut Shard, stamp: Time, is_automatic: bool) {
    if shard.clock.is_ahead_of(stamp) {
        shard.table.feed.redate(stamp);
        shard.uploads.drop_abandoned(Time(i64::MAX));
    }
    shard.clock.set(stamp, is_automatic);
}

fn delete_runs(shard: &mut Shard, arrived_by: Time, runs: &mut dyn Runs) -> Result<(), Declined> {
    shard.pause.check_off()?;
    let now = shard.clock.witnessed();
    let keys: Vec<_> = shard.deletable(arrived_by.min(now)).take(RUNS_AT_ONCE).collect();
    let mut bookings = 0;
    for key in keys {
        bookings += shard.table.remove(key, runs).map_or(0, |head| head.bookings);
        shard.table.deleted.add(key, now);
        if bookings >= BOOKINGS_DELETED_AT_ONCE {
            break;
        }
    }
    Ok(())
}
