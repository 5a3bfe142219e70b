//! The cache shows in no outcome, and an audit finds what is wrong.

#[path = "../../../shard/src/tests/fixtures.rs"]
mod fixtures;

use std::collections::BTreeMap;

use railstock_net::Env;
use railstock_proto::internal as pb;
use railstock_proto::internal::command::Kind;
use railstock_shard::convert::{FromWire, run_ref};
use railstock_shard::records::Changes;
use railstock_shard::{Job, SLOTS, Slot, Slow};
use railstock_stock::{Booking, Details, SearchKey, Time};
use railstock_store::{Checkpoints, Disk, MemoryStore};
use railstock_timetable::{RunKey, TrainId};
use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};

use self::fixtures::*;
use super::audit::{Bookings, Sample};
use super::*;

struct Replica {
    state: State,
    checkpoints: Checkpoints,
    /// How many runs commands have had to load.
    loads: usize,
}

impl Replica {
    fn founded() -> Replica {
        let checkpoints = Checkpoints::open(Disk::new(MemoryStore::default())).unwrap();
        let state = State::open(&Env::default(), checkpoints.current()).unwrap();
        let mut replica = Replica { state, checkpoints, loads: 0 };
        replica.apply(0, founding(1));
        replica
    }

    /// Runs are evicted while others are loaded, as they may be when the lock is not held.
    fn apply(&mut self, now: i64, kind: Kind) -> pb::Outcome {
        let (mut command, mut loaded) = (command(kind), BTreeMap::new());
        self.state.recall(&mut command);
        while let Some(stored) = self.state.missing(Time(now), &command, &loaded).pop() {
            loaded.insert(stored.key, stored.load().unwrap().run);
            self.state.evict(0, 100);
            self.loads += 1;
        }
        self.state.apply(Time(now), command, loaded).unwrap()
    }

    fn save(&mut self, changes: Changes) {
        let mut writer = self.checkpoints.update().unwrap();
        changes.encode().for_each(|(key, value)| writer.put(key, value).unwrap());
        self.checkpoints.publish(writer.finish().unwrap()).unwrap();
        self.state.mark_saved(self.checkpoints.current());
        self.checkpoints.sweep().unwrap();
    }

    fn checkpoint(&mut self) {
        let changes = self.state.take_changes().unwrap();
        self.save(changes);
    }

    fn audit(&self) -> pb::GetAuditResponse {
        let report = Audit::new(0, &self.state).finish(|| &self.state).unwrap();
        assert_eq!(report.problems, [""; 0]);
        report
    }
}

fn run_of(train: u32) -> Option<pb::RunRef> {
    Some(run_ref(RunKey { train: TrainId(train), ..RUN }, plan().hash, Time(0)))
}

fn random_command(random: &mut StdRng, now: i64) -> Kind {
    let (run, number) = (run_of(random.random_range(0..6)), random.random_range(0..12));
    let request = request(&random.random_range(0..40).to_string());
    let booking = Some(pb::BookingRef { number, tag: 0 });
    match random.random_range(0..20) {
        0..5 => write(run, book(request)),
        5..10 => {
            let wait_until = Some(now + 3 * HOLD_MILLIS);
            write(run, book(pb::Request { wait_until, ..request }))
        }
        10..12 => write(run, confirm(number)),
        12..15 => {
            write(run, pb::write::Kind::Cancel(pb::write::Cancel { booking, ..Default::default() }))
        }
        15 => {
            let state = [pb::RunState::Running, pb::RunState::Suspended][number as usize / 10];
            let changes = vec![pb::Change { kind: Some(pb::change::Kind::SetState(state.into())) }];
            let update = pb::Update { id: format!("at {now}"), changes, ..Default::default() };
            write(run, pb::write::Kind::Update(update.into()))
        }
        16 => Kind::TrimFeed(now - i64::from(number)),
        _ => Kind::Tick(Default::default()),
    }
}

fn reads(run: Option<pb::RunRef>) -> [pb::Read; 3] {
    use pb::read::Kind::{Bookings, Counts, Overview};
    let all = pb::read::Bookings { limit: 100, ..Default::default() };
    [Counts(ride()), Overview(Default::default()), Bookings(all)].map(|kind| pb::Read {
        run,
        kind: Some(kind),
        ..Default::default()
    })
}

#[test]
fn a_replica_that_evicts_agrees_with_one_that_does_not() {
    let mut random = StdRng::seed_from_u64(1);
    let (mut whole, mut small) = (Replica::founded(), Replica::founded());
    let (mut now, mut taken, mut loaded, mut read_from_disk) = (0, None, Vec::new(), 0);
    for step in 0..1_500 {
        now += random.random_range(0..300);
        let command = random_command(&mut random, now);
        assert_eq!(small.apply(now, command.clone()), whole.apply(now, command));

        // Commands come between the two halves of a checkpoint, and of a read.
        match random.random_range(0..12) {
            0 | 1 if taken.is_none() => taken = small.state.take_changes().ok(),
            2 | 3 => taken.take().into_iter().for_each(|changes| small.save(changes)),
            4 => loaded.drain(..).for_each(|(run, whole)| small.state.keep(run, whole)),
            5 => {
                let slot = Slot::of(RunKey::from_field(run_of(step % 6)).unwrap());
                small.state.drop_arrived(slot, Time(ARRIVAL));
            }
            _ => drop(small.state.evict(0, 100)),
        }
        let reads = &reads(run_of(random.random_range(0..6)))[..random.random_range(1..=3)];
        let [expected, found] =
            [&whole, &small].map(|it| Reading::begin(&it.state, reads, Time(now)));
        read_from_disk += u32::from(found.needs_disk());
        let found = found.finish(|run, whole| loaded.push((run, whole))).unwrap();
        assert_eq!(found, expected.finish(|_, _| {}).unwrap());
        if step % 50 == 0 {
            assert_eq!(small.audit(), whole.audit());
        }
    }
    assert!(small.loads > 50 && read_from_disk > 20, "{}, {read_from_disk}", small.loads);
    assert_eq!(whole.loads, 0);
}

#[test]
fn a_jobs_result_is_used_only_if_its_run_has_not_changed_since() {
    for is_overtaken in [false, true] {
        let [mut leader, mut follower] = [(); 2].map(|()| Replica::founded());
        for replica in [&mut leader, &mut follower] {
            replica.apply(0, Kind::RaiseVersion(2));
            replica.apply(0, write(named(), hold("first")));
            replica.apply(0, write(named(), hold("second")));
            replica.checkpoint();
            replica.state.evict(0, 100);
        }
        let Kind::Writes(batch) = write(named(), confirm(0)) else { unreachable!() };
        let detached = leader.state.begin_job(Job::new(RUN, batch.writes).unwrap()).unwrap();
        let decided = detached.decide().unwrap();
        let job = Kind::Job(decided.entry.clone());
        assert!(leader.state.keep_result(RUN, decided.into()).is_none());

        // This change leaves the run's head as it was.
        let between = is_overtaken.then(|| write(named(), confirm(1)));
        for command in between.into_iter().chain([job]) {
            assert_eq!(leader.apply(0, command.clone()), follower.apply(0, command));
        }
        assert_eq!(leader.audit(), follower.audit());
        assert_eq!((leader.loads, follower.loads), (is_overtaken.into(), 1));
    }
}

#[test]
fn a_run_is_rated_as_slow_for_as_long_as_it_is() {
    let mut a = Replica::founded();
    let rating = |replica: &Replica| replica.state.cache.slow.ratings.get(&RUN).copied();
    for id in 0..3_000 {
        let request = request(&id.to_string());
        let request = pb::Request { wait_until: Some(10), ..request };
        a.apply(0, write(named(), book(request)));
    }
    assert_eq!(rating(&a), Some(Slow::Reshaping));
    a.checkpoint();
    a.state.evict(0, 100);
    assert_eq!((rating(&a), a.state.cache.slow.garbage.len()), (Some(Slow::Reshaping), 1));
    a.apply(10, Kind::Tick(Default::default()));
    assert_eq!(rating(&a), None);
}

#[test]
fn one_large_run_is_kept_beside_the_budget() {
    let mut a = Replica::founded();
    for train in [1, 2] {
        for id in 0..65 + train {
            let request = request(&format!("{id}{}", "-".repeat(1 << 20)));
            let request = pb::Request { wait_until: Some(10), ..request };
            a.apply(0, write(run_of(train), book(request)));
        }
    }
    a.checkpoint();
    a.state.evict(0, 100);
    assert_eq!((a.state.condition().hot_runs, Backlog::of(&a.state, 0)), (1, Backlog::Slight));
}

#[test]
fn an_event_for_each_booking_of_a_large_run_holds_up_no_writes() {
    let mut a = Replica::founded();
    for id in 0..1_100 {
        let request = request(&format!("{id}{}", "-".repeat(128 << 10)));
        a.apply(0, write(named(), book(pb::Request { wait_until: Some(10), ..request })));
    }
    assert!(a.state.shard.feed().unsaved_bytes() > 128 << 20);
    assert_eq!(Backlog::of(&a.state, 0), Backlog::Due);
}

#[test]
fn only_a_run_that_a_checkpoint_has_leaves_memory() {
    let mut a = Replica::founded();
    a.apply(0, write(named(), hold("first")));
    let backlogs = [0, 1 << 20].map(|budget| Backlog::of(&a.state, budget));
    assert_eq!(backlogs, [Backlog::Small, Backlog::Slight]);
    a.state.evict(0, 100);
    assert_eq!(a.state.condition().hot_runs, 1);

    a.checkpoint();
    a.state.evict(0, 100);
    assert_eq!((a.state.condition().hot_bytes, Backlog::of(&a.state, 0)), (0, Backlog::Slight));
    let needs_disk =
        |state: &State| reads(named()).map(|it| Reading::begin(state, &[it], Time(0)).needs_disk());
    assert_eq!(needs_disk(&a.state), [false, false, true]);

    a.state.drop_arrived(Slot::of(RUN), Time(ARRIVAL - 1));
    assert_eq!(needs_disk(&a.state), [false, false, true]);
    a.state.drop_arrived(Slot::of(RUN), Time(ARRIVAL));
    assert_eq!(needs_disk(&a.state), [true; 3]);

    let cold = |state: &State, now| state.cold_runs_to_come(Slot::of(RUN), Time(now)).pop();
    assert!(cold(&a.state, ARRIVAL).is_none());
    a.state.keep(cold(&a.state, 0).unwrap().load().unwrap(), false);
    assert_eq!(needs_disk(&a.state), [false, false, true]);
}

#[test]
fn a_run_with_messages_stays_in_memory_even_through_a_restart() {
    let mut a = Replica::founded();
    let coordinator =
        pb::Address { run: Some(pb::RunAddress { train: 2, date: 0 }), number: 0, tag: 0 };
    let participant = pb::Participant { coordinator: Some(coordinator), ..Default::default() };
    let role = Some(pb::Role { kind: Some(pb::role::Kind::Part(participant)) });
    let request = request("part");
    a.apply(0, write(named(), book(pb::Request { role, ..request })));
    a.checkpoint();
    for mut state in [State::open(&Env::default(), a.checkpoints.current()).unwrap(), a.state] {
        state.evict(0, 100);
        state.drop_arrived(Slot::of(RUN), Time(ARRIVAL));
        assert_eq!(state.shard.outbox(&state.cache, Time(ARRIVAL)).count(), 1);
    }
}

#[test]
fn an_audit_finds_stock_that_its_bookings_do_not_explain() {
    let mut a = Replica::founded();
    a.apply(0, write(named(), hold("first")));
    let healthy = a.audit();
    assert_eq!((healthy.runs, healthy.bookings), (1, 1));

    let mut sample = Sample::of_slot(&a.state, Slot::of(RUN)).remove(0);
    sample.bookings = Bookings::Pages(plan().plan, Vec::new());
    let problem = "G1 on 1970-01-01: its stock differs from a recount of its bookings";
    assert_eq!(sample.problem().unwrap().unwrap(), problem);
    a.apply(0, write(named(), confirm(0)));
    assert_ne!(a.audit().hash, healthy.hash);
}

#[test]
fn a_state_that_a_command_failed_on_is_not_stored() {
    let mut a = Replica::founded();
    a.apply(0, Kind::RaiseVersion(2));
    let malformed = command(write(named(), book(pb::Request::default())));
    assert!(a.state.apply(Time(0), malformed, BTreeMap::new()).is_err());
    assert!(a.state.take_changes().is_err());
}

/// Sells ann a seat on the run of that train.
fn book_ann(replica: &mut Replica, train: u32) {
    let mut request = pb::Request { hold_millis: None, ..request("sale") };
    request.passengers[0].id = "ann".into();
    replica.apply(0, write(run_of(train), book(request)));
}

/// The trains on whose runs the search index has ann, and whether that answer is incomplete.
fn search(state: &State) -> (Vec<u32>, bool) {
    let found =
        state.cache.search.find_runs(&state.shard, SearchKey::PassengerId("ann"), "", None, 100);
    assert_eq!(found.slots.len() < SLOTS, found.is_indexing);
    (found.runs.iter().map(|run| run.train).collect(), found.is_indexing)
}

fn index_all(state: &State) {
    while state.cache.search.has_work() {
        tend_index(|| state).unwrap();
    }
}

#[test]
fn the_search_index_vouches_for_a_slot_only_once_it_has_scanned_its_pages() {
    let mut replica = Replica::founded();
    (1..=3).for_each(|train| book_ann(&mut replica, train));
    assert_eq!(search(&replica.state), (vec![1, 2, 3], false));

    replica.checkpoint();
    replica.state = State::open(&Env::default(), replica.checkpoints.current()).unwrap();
    book_ann(&mut replica, 4);
    assert_eq!(search(&replica.state), (vec![4], true));
    index_all(&replica.state);
    assert_eq!(search(&replica.state), (vec![1, 2, 3, 4], false));
}

#[test]
fn the_search_index_forgets_deleted_runs_and_gives_their_memory_back() {
    let mut replica = Replica::founded();
    (1..=3).for_each(|train| book_ann(&mut replica, train));
    replica.apply(ARRIVAL, Kind::DeleteRuns(ARRIVAL));
    assert_eq!(search(&replica.state), (vec![], false));
    let index = replica.state.cache.search.clone();
    assert!(index.bytes() > 0);
    index_all(&replica.state);
    assert_eq!(index.bytes(), 0);

    // A run that takes over an id must not inherit its entries.
    let booking = Booking { details: Details { reference: "1".into() }, ..Default::default() };
    index.add(RUN, &booking);
    assert_eq!(search(&replica.state), (vec![], false));
}
