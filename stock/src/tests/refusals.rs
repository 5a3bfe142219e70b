//! The pages of refusals, against a map that keeps each refusal whole.

use std::collections::BTreeMap;
use std::time::Duration;

use fastrand::Rng;

use super::*;
use crate::{PAGE_REFUSALS, Reason, RefusalDigest, RefusalMemory, Version, limits};

fn sold_out() -> Run {
    let mut run = Run::new(plan(2, 1, "A", 0), START);
    run.book(request("sold", ride(0, 1)), START, true).unwrap();
    run
}

fn refuse(run: &mut Run, id: usize, fingerprint: u64, now: Time) -> Reason {
    run.book(Request { fingerprint, ..request(id, ride(0, 1)) }, now, true).unwrap_err().reason
}

#[test]
fn each_refusal_lasts_its_own_time_whatever_the_clock_does() {
    for seed in 0..4 {
        let mut rng = Rng::with_seed(seed);
        let (mut run, mut twin, mut now) = (sold_out(), sold_out(), Time(3_600_000));
        let (mut model, mut checkpoint) = (BTreeMap::new(), BTreeMap::new());
        for _ in 0..30 {
            now = Time(now.0 + if rng.u8(..8) == 0 { -400_000 } else { rng.i64(0..90_000) });
            model.retain(|_, (_, until)| *until > now);
            let until = Time(((now + limits::REFUSAL_MEMORY).0 + 59_999) / 60_000 * 60_000);
            for _ in 0..rng.usize(1..2 * PAGE_REFUSALS) {
                let (id, fingerprint) = (rng.usize(..20_000), rng.u64(..2) << 40);
                let is_retry = model.entry(id).or_insert((fingerprint, until)).0 == fingerprint;
                let expected = if is_retry { Reason::SoldOut } else { Reason::RequestIdReused };
                assert_eq!(refuse(&mut run, id, fingerprint, now), expected, "seed {seed}");
                assert_eq!(refuse(&mut twin, id, fingerprint, now), expected, "seed {seed}");
            }
            assert_eq!(run.refusals().pages.count(), model.len());
            assert_eq!(next_timer(&run), model.values().map(|it| it.1).min());
            assert_eq!(run.next_due(), None);

            for number in run.drain_changed_refusal_pages().collect::<Vec<_>>() {
                checkpoint.remove(&number);
                checkpoint.extend(run.refusals().pages.get(number).map(|it| (number, it.clone())));
            }
            assert_eq!(checkpoint, stored_refusals(&run).pages);
            assert_same(&run, &twin);
            twin = restored(&twin).unwrap();
        }
    }
}

#[test]
fn a_minute_may_have_more_refusals_than_one_table_holds() {
    const COUNT: usize = 470_000;
    let key = crate::RequestKey::of_no_seller;
    let (mut memory, refusal) = (RefusalMemory::default(), Reason::SoldOut.at(3));
    for id in 0..COUNT {
        memory.remember(key(&id.to_string()), 0, refusal, START, Version::NEWEST).unwrap();
    }
    assert!(
        (0..COUNT).step_by(97).all(|id| memory.replay(key(&id.to_string()), 0) == Some(refusal))
    );
    memory.forget_due(START + limits::REFUSAL_MEMORY - Duration::from_millis(1));
    assert_eq!(memory.pages.count(), COUNT);
    memory.forget_due(START + limits::REFUSAL_MEMORY);
    assert_eq!((memory.bytes(), memory.pages.end(), memory.replay(key("0"), 0)), (0, 0, None));
}

#[test]
fn a_digest_is_small_and_its_hashes_never_change() {
    let mut run = sold_out();
    let request = Request { fingerprint: 0x1_0000_0002, ..request("", ride(0, 1)) };
    let refusal = run.book(request, START, true).unwrap_err();
    let digest = RefusalDigest { id_hash: 0x2d06_8005_38d3_94c2, fingerprint: 3, refusal };
    assert_eq!(stored_refusals(&run).pages[&0].digests, [digest]);
    assert_eq!(size_of::<RefusalDigest>(), 16);
}

#[test]
fn restore_refuses_pages_that_no_run_could_have() {
    let mut run = sold_out();
    refuse(&mut run, 0, 0, START);
    let page = stored_refusals(&run).pages[&0].clone();
    for (number, size, minutes) in
        [(1, 1, 0), (1, 0, 1), (1, PAGE_REFUSALS + 1, 1), (u32::MAX, 1, 1)]
    {
        let (mut refusals, mut other) = (stored_refusals(&run), (*page).clone());
        other.digests.resize(size, page.digests[0]);
        other.until = page.until + Duration::from_mins(minutes);
        refusals.pages.insert(number, Arc::new(other));
        let outcome = Run::restore(plan(2, 1, "A", 0), START, vec![], refusals, History::default());
        assert_eq!(outcome.unwrap_err(), Damage::RefusalPage(number));
    }
}
