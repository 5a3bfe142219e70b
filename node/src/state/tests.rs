//! The cache shows in no outcome, and an audit finds what is wrong.

#[path = "../../../shard/src/tests/fixtures.rs"]
mod fixtures;

use std::collections::BTreeMap;

use railstock_net::Env;
use railstock_proto::internal as pb;
use railstock_proto::internal::command::Kind;
use railstock_shard::convert::{ToWire, run_ref};
use railstock_shard::records::Changes;
use railstock_shard::{HashedPlan, Job, Runs, SLOTS, Slot, Slow};
use railstock_stock::{Booking, Consist, Details, Plan, SearchKey, Time};
use railstock_store::{Checkpoints, Disk, MemoryStore};
use railstock_timetable::{RunKey, TrainId};
use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};

use self::fixtures::*;
use super::audit::{Bookings, Sample};
use super::*;

struct Replica {
    state: State,
    disk: Disk,
    checkpoints: Checkpoints,
    /// How many runs commands have had to load.
    loads: usize,
}

impl Replica {
    fn founded() -> Replica {
        let disk = Disk::new(MemoryStore::default());
        let checkpoints = Checkpoints::open(disk.clone()).unwrap();
        let state = State::open(&Env::default(), checkpoints.current()).unwrap();
        let mut replica = Replica { state, disk, checkpoints, loads: 0 };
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
        changes.encode().for_each(|(key, edit)| add_change(&mut writer, key, edit).unwrap());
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

/// A run with room for several pages of bookings.
fn roomy_plan() -> HashedPlan {
    let plan = Plan::clone(&plan().plan);
    let mut cars = plan.consist.cars().to_vec();
    cars[0].sections[0].rows = 50;
    HashedPlan::new(Plan { consist: Consist::new(cars, 0).unwrap().into(), ..plan }.into())
}

/// Trains 0 to 2 have two seats, and so waiters and refusals. The others mostly have neither.
fn plan_of(train: u32) -> HashedPlan {
    if train < 3 { plan() } else { roomy_plan() }
}

fn random_run(train: u32) -> Option<pb::RunRef> {
    Some(run_ref(RunKey { train: TrainId(train), ..RUN }, plan_of(train).hash, Time(0)))
}

fn random_booking(random: &mut StdRng, state: &State, train: u32) -> pb::BookingRef {
    let head = state.shard.head(RunKey { train: TrainId(train), ..RUN });
    let age = if random.random() { 0 } else { random.random_range(0..40) };
    pb::BookingRef { number: head.map_or(0, |it| it.bookings).saturating_sub(1 + age), tag: 0 }
}

fn random_command(random: &mut StdRng, state: &State, now: i64) -> Kind {
    use pb::write::Kind::{Cancel, Confirm, Update};
    let train = random.random_range(0..6);
    let booking = random_booking(random, state, train);
    let mut request = request(&random.random_range(0..40 + 100 * train).to_string());
    if random.random_ratio(1, 3) {
        request.passengers[0].id = random.random_range(0..300).to_string();
    }
    let kind = match random.random_range(0..30) {
        0..12 => book(pb::Request { hold_millis: None, ..request }),
        12..16 => book(request),
        16..19 => book(pb::Request { wait_until: Some(now + 3 * HOLD_MILLIS), ..request }),
        19..22 => Confirm(booking),
        22..25 => Cancel(pb::write::Cancel { booking: Some(booking), ..Default::default() }),
        25 => {
            let is_suspended = random.random_ratio(1, 10);
            let state = if is_suspended { pb::RunState::Suspended } else { pb::RunState::Running };
            let changes = vec![pb::Change { kind: Some(pb::change::Kind::SetState(state.into())) }];
            Update(pb::Update { id: request.id, changes, ..Default::default() }.into())
        }
        26 => return Kind::TrimFeed(now - i64::from(booking.number)),
        _ => return Kind::Tick(Default::default()),
    };
    let (run, plan) = (random_run(train), Some(plan_of(train).plan.to_wire().into()));
    batch_of(&pb::Write { run, plan, deadline: i64::MAX, kind: Some(kind), ..Default::default() })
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
    let (mut now, mut taken, mut loaded) = (0, None, Vec::new());
    let (mut read_from_disk, mut with_partial_runs) = (0, 0);
    for step in 0..2_500 {
        // Refusals are forgotten only after minutes.
        now += random.random_range(0..300) + if step % 50 == 0 { 1_000_000 } else { 0 };
        let command = match step {
            500 => Kind::RaiseVersion(2),
            _ => random_command(&mut random, &whole.state, now),
        };
        assert_eq!(small.apply(now, command.clone()), whole.apply(now, command));

        // Commands come between the two halves of a checkpoint, and of a read.
        let train = random.random_range(0..6);
        let key = RunKey { train: TrainId(train), ..RUN };
        match random.random_range(0..12) {
            0..3 if taken.is_none() => taken = small.state.take_changes().ok(),
            0..6 => taken.take().into_iter().for_each(|changes| small.save(changes)),
            6 => loaded.drain(..).for_each(|(run, whole)| small.state.keep(run, whole)),
            7 => small.state.drop_arrived(Slot::of(key), Time(ARRIVAL)),
            _ => drop(small.state.evict(0, 100)),
        }
        with_partial_runs += u32::from(small.state.cache.get(key).is_some_and(|it| !it.is_whole()));
        let one = Some(pb::read::Kind::Booking(random_booking(&mut random, &whole.state, train)));
        let mut reads = reads(random_run(train)).to_vec();
        reads.insert(2, pb::Read { kind: one, ..reads[0].clone() });
        reads.truncate(random.random_range(1..=4));
        let [expected, found] =
            [&whole, &small].map(|it| Reading::begin(&it.state, &reads, Time(now)));
        read_from_disk += u32::from(found.needs_disk());
        let found = found.finish(|run, whole| loaded.push((run, whole))).unwrap();
        assert_eq!(found, expected.finish(|_, _| {}).unwrap());
        if step % 50 == 0 {
            assert_eq!(small.audit(), whole.audit());
        }
    }
    let counts = [small.loads as u32, read_from_disk, with_partial_runs];
    assert!(counts.iter().all(|count| *count > 100), "{counts:?}");
    assert_eq!(whole.loads, 0);
}

#[test]
fn an_idle_run_is_loaded_only_for_what_may_concern_its_earlier_bookings() {
    let sale = |id: &str, passenger: &str| {
        let mut request = pb::Request { hold_millis: None, ..request(id) };
        request.passengers[0].id = passenger.into();
        book(request)
    };
    for (writes, loads) in [
        (vec![sale("new", "bob")], 0),
        (vec![hold("new"), confirm(1), hold("sold out"), hold("new")], 0),
        (vec![sale("first", "ann")], 1),
        (vec![sale("new", "ann")], 1),
        (vec![hold("new"), confirm(0), confirm(1)], 1),
    ] {
        let [mut whole, mut small] = [(); 2].map(|()| Replica::founded());
        for replica in [&mut whole, &mut small] {
            replica.apply(0, Kind::RaiseVersion(2));
            replica.apply(0, write(named(), sale("first", "ann")));
            replica.checkpoint();
        }
        small.state.evict(0, 100);
        for command in writes.into_iter().map(|kind| write(named(), kind)) {
            assert_eq!(small.apply(0, command.clone()), whole.apply(0, command));
        }
        small.checkpoint();
        small.state = State::open(&Env::default(), small.checkpoints.current()).unwrap();
        assert_eq!((small.audit(), small.loads), (whole.audit(), loads));
    }
}

#[test]
fn a_busy_partial_run_is_not_loaded_again_for_each_read() {
    let mut a = Replica::founded();
    a.apply(0, write(named(), book(pb::Request { hold_millis: None, ..request("first") })));
    a.checkpoint();
    a.state.evict(0, 100);
    a.apply(0, write(named(), hold("second")));
    let list = |state: &State| Reading::begin(state, &reads(named())[2..], Time(0));
    let overtaken = list(&a.state);
    assert!(overtaken.needs_disk());
    a.apply(0, write(named(), confirm(1)));
    overtaken.finish(|run, whole| a.state.keep(run, whole)).unwrap();
    assert!(!list(&a.state).needs_disk());
}

#[test]
fn version_1_writes_no_blocks_since_the_first_release_cannot_read_them() {
    let mut a = Replica::founded();
    let has_blocks = [1, 1, 2].map(|version| {
        a.apply(0, Kind::RaiseVersion(version));
        let id = a.state.shard.feed().end().to_string();
        a.apply(0, write(named(), book(pb::Request { hold_millis: None, ..request(&id) })));
        a.checkpoint();
        a.state.evict(0, 100);
        !a.disk.keys_after(b"c$", None, 1).unwrap().is_empty()
    });
    assert_eq!(has_blocks, [false, false, true]);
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
