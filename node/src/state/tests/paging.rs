//! Paging shows in no outcome, and a deleted run stays deleted.

use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};

use super::*;

const ARRIVAL: i64 = 81_000_000;
const DAY_MILLIS: i64 = 86_400_000;

fn run_of(train: u32) -> Option<pb::RunRef> {
    Some(run_ref(RunKey { train: TrainId(train), ..RUN }, plan().hash, Time(0)))
}

fn write(run: Option<pb::RunRef>, kind: pb::write::Kind) -> Kind {
    let plan = Some(plan().plan.to_wire());
    let write = pb::Write { run, plan, deadline: i64::MAX, kind: Some(kind), validate_only: false };
    batch_of(&write)
}

fn random_command(random: &mut StdRng, now: i64) -> Kind {
    let (run, number) = (run_of(random.random_range(0..6)), random.random_range(0..12));
    let pb::write::Kind::Book(request) = hold(&random.random_range(0..40).to_string()) else {
        unreachable!()
    };
    let booking = Some(pb::BookingRef { number, tag: 0 });
    match random.random_range(0..20) {
        0..5 => write(run, pb::write::Kind::Book(request)),
        5..10 => {
            let wait_until = Some(now + 3 * HOLD_MILLIS);
            write(run, pb::write::Kind::Book(pb::Request { wait_until, ..request }))
        }
        10..12 => write(run, confirm(number)),
        12..15 => {
            write(run, pb::write::Kind::Cancel(pb::write::Cancel { booking, ..Default::default() }))
        }
        15 => {
            let state = [pb::RunState::Running, pb::RunState::Suspended][number as usize / 10];
            let changes = vec![pb::Change { kind: Some(pb::change::Kind::SetState(state.into())) }];
            let update = pb::Update { id: format!("at {now}"), changes, ..Default::default() };
            write(run, pb::write::Kind::Update(update))
        }
        16 => Kind::TrimFeed(now - i64::from(number)),
        _ => Kind::Tick(Default::default()),
    }
}

fn apply(state: &mut State, now: i64, kind: Kind) -> pb::Outcome {
    state.apply(Time(now), pb::Command { kind: Some(kind) }.encode_to_vec().into()).unwrap()
}

fn reads(run: Option<pb::RunRef>) -> [pb::Read; 3] {
    use pb::read::Kind::{Bookings, Counts, Overview};
    let all = pb::read::Bookings { limit: 100, ..Default::default() };
    [Counts(ride()), Overview(Default::default()), Bookings(all)]
        .map(|kind| pb::Read { run, kind: Some(kind) })
}

#[test]
fn a_replica_that_pages_agrees_with_one_that_does_not() {
    let mut random = StdRng::seed_from_u64(1);
    let (mut whole, mut paged) = (Shard::founded(1).state, Shard::founded(1));
    let (mut now, mut taken, mut fetched) = (0, None, Vec::new());
    let (mut evicted, mut read_from_disk) = (0, 0);
    for step in 0..1_500 {
        now += random.random_range(0..300);
        let command = random_command(&mut random, now);
        assert_eq!(apply(&mut paged.state, now, command.clone()), apply(&mut whole, now, command));

        // Commands come between the two halves of a checkpoint, and of a read.
        match random.random_range(0..12) {
            0 | 1 if taken.is_none() => taken = Some(paged.state.take_changes()),
            2 | 3 => {
                if let Some(changes) = taken.take() {
                    paged.state.shelve(paged.checkpoints.update(changes.encode()).unwrap());
                    paged.checkpoints.sweep().unwrap();
                }
            }
            4 => fetched.drain(..).for_each(|run| paged.state.admit(run)),
            5 => {
                let slot = Slot::of(RunKey::from_field(run_of(step % 6)).unwrap());
                paged.state.archive(slot, Time(ARRIVAL));
            }
            _ => {
                evicted += paged.state.condition().hot_runs;
                paged.state.evict(0, 100);
                evicted -= paged.state.condition().hot_runs;
            }
        }
        let reads = &reads(run_of(random.random_range(0..6)))[..random.random_range(1..=3)];
        let [expected, found] = [&whole, &paged.state].map(|it| it.read(reads, Time(now)).unwrap());
        read_from_disk += u32::from(found.as_ref().is_some_and(|it| it.needs_disk()));
        let found = found.map(|it| it.finish(|run| fetched.push(run)).unwrap());
        assert_eq!(found, expected.map(|it| it.finish(drop).unwrap()));
        if step % 50 == 0 {
            assert_eq!(audit(&mut paged.state), audit(&mut whole));
        }
    }
    assert!(evicted > 50 && read_from_disk > 20, "{evicted}, {read_from_disk}");
}

#[test]
fn only_a_run_that_a_checkpoint_has_leaves_memory() {
    let mut a = Shard::founded(1);
    apply(&mut a.state, 0, write(named(), hold("first")));
    assert_eq!(
        [0, 1 << 20].map(|budget| a.state.backlog(budget)),
        [Backlog::Small, Backlog::Slight]
    );
    a.state.evict(0, 100);
    assert_eq!(a.state.condition().hot_runs, 1);

    let shelf = a.checkpoints.update(a.state.take_changes().encode()).unwrap();
    a.state.shelve(shelf);
    a.state.evict(0, 100);
    assert_eq!((a.state.condition().hot_bytes, a.state.backlog(0)), (0, Backlog::Slight));
    let needs_disk = |state: &State| {
        reads(named()).map(|it| state.read(&[it], Time(0)).unwrap().unwrap().needs_disk())
    };
    assert_eq!(needs_disk(&a.state), [false, false, true]);

    a.state.archive(Slot::of(RUN), Time(ARRIVAL - 1));
    assert_eq!(needs_disk(&a.state), [false, false, true]);
    a.state.archive(Slot::of(RUN), Time(ARRIVAL));
    assert_eq!(needs_disk(&a.state), [true; 3]);

    let cold = |state: &State, now| state.to_warm(Slot::of(RUN), Time(now)).unwrap().0.pop();
    assert!(cold(&a.state, ARRIVAL).is_none());
    a.state.admit(cold(&a.state, 0).unwrap().fetch().unwrap());
    assert_eq!(needs_disk(&a.state), [false, false, true]);
}

#[test]
fn a_deleted_run_is_never_opened_again_wherever_its_slot_goes() {
    for deleted_at in [ARRIVAL, 100 * DAY_MILLIS] {
        let (mut a, mut b) = (Shard::founded(1), Shard::founded(2));
        a.write(hold("first"));
        a.now = deleted_at;
        a.apply(Kind::DeleteRuns(ARRIVAL - 1));
        assert_eq!(a.state.condition().bookings, 1);
        a.apply(Kind::DeleteRuns(ARRIVAL));
        assert_eq!((a.state.condition().runs, a.state.next_due()), (0, None));

        a.hand_over(&mut b, the_move(1, 1, 2));
        // As after an import that made it leave much later.
        let later = Some(run_ref(RUN, plan().hash, Time(deleted_at)));
        let answer = only(&b.outcome(write(later, hold("second"))).answers);
        assert_eq!(answer, refusal(pb::Reason::SaleClosed));
        assert_eq!(b.state.condition().runs, 0);
        assert!(a.state.runs.deleted.is_empty());

        assert!(a.state.plan(plan().hash).is_some(), "an event names it");
        a.apply(Kind::TrimFeed(deleted_at));
        assert_eq!(a.checkpoints.shelf().labels(crate::shelf::EVERYTHING).count(), 1);
    }
}

#[test]
fn a_run_with_messages_stays_in_memory_and_is_not_deleted() {
    let mut a = Shard::founded(1);
    let coordinator =
        pb::Address { run: Some(pb::RunAddress { train: 2, date: 0 }), number: 0, tag: 0 };
    let participant = pb::Participant { coordinator: Some(coordinator), index: 0, replaced: None };
    let role = Some(Box::new(pb::Role { kind: Some(pb::role::Kind::Part(participant)) }));
    let pb::write::Kind::Book(request) = hold("part") else { unreachable!() };
    a.write(pb::write::Kind::Book(pb::Request { role, ..request }));
    a.now = ARRIVAL;
    a.apply(Kind::DeleteRuns(ARRIVAL));
    a.state.evict(0, 100);
    a.state.archive(Slot::of(RUN), Time(ARRIVAL));
    assert_eq!(a.state.outbox(Time(ARRIVAL)).count(), 1);

    let aborted = pb::Decision { stage: pb::Stage::Aborted.into(), step: 1, ..Default::default() };
    let tell = pb::write::Notify { participant: Some(participant), decision: Some(aborted) };
    assert_eq!(number(a.write(pb::write::Kind::Notify(tell))), 0);
    a.apply(Kind::DeleteRuns(ARRIVAL));
    assert_eq!((a.state.condition().runs, a.state.feed_end()), (0, 0));
}

#[test]
fn a_late_tick_reports_each_version() {
    let mut a = Shard::founded(1);
    let pb::write::Kind::Book(request) = hold("waiter") else { unreachable!() };
    a.write(hold("first"));
    a.write(hold("second"));
    a.write(pb::write::Kind::Book(pb::Request { wait_until: Some(ARRIVAL), ..request }));
    a.now = 10 * HOLD_MILLIS;
    a.apply(Kind::Tick(Default::default()));

    let events = pb::Events::decode(a.state.excerpt(2).unwrap().read().unwrap()).unwrap().events;
    let bookings = events.into_iter().filter_map(|event| event.booking);
    let versions: Vec<_> = bookings.map(|it| (it.number, it.version)).collect();
    assert_eq!(versions, [(2, 1), (0, 2), (1, 2), (2, 2), (2, 3)]);
}

#[test]
fn a_large_checkpoint_stops_pacing_itself_before_writes_must_wait() {
    let saving = |records| State { saving: vec![Key::Shard; records], ..State::default() };
    assert_eq!(
        [100_000, 150_000, 200_000, 400_000].map(|records| saving(records).backlog(1 << 30)),
        [Backlog::Slight, Backlog::Due, Backlog::Heavy, Backlog::Full]
    );
}
