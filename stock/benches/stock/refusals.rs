//! A rush on a train that is sold out.

use std::sync::Arc;
use std::time::{Duration, Instant};

use railstock_stock::{Run, StoredRefusals, limits};

use crate::{NOW, is_timed, legs, plan, request};

pub(crate) fn time_a_rush() {
    let count = if is_timed() { 1_000_000 } else { 1_000 };
    let mut run = Run::new(plan(16, &[("second", 12)]), NOW);
    while run.book(request(run.booking_count(), legs(0, 15), 1), NOW, false).is_ok() {}
    println!("\n{count} refusals in five minutes on 16 stops x 1200 seats");

    let (first_id, before) = (run.booking_count(), resident_bytes());
    let end = NOW + limits::REFUSAL_MEMORY;
    for name in ["a refusal", "a retry"] {
        let (mut total, mut slowest) = (Duration::ZERO, Duration::ZERO);
        for turn in 0..count {
            let request = request(first_id + turn as usize, legs(0, 15), 1);
            let now = NOW + limits::REFUSAL_MEMORY * turn / count;
            let took = time(|| assert!(run.book(request, now, true).is_err()));
            (total, slowest) = (total + took, slowest.max(took));
        }
        println!("  {name}: {:.0?}, and the slowest {slowest:.1?}", total / count);
    }
    println!("  estimated memory: {} bytes each", run.refusals().bytes() / count as usize);
    if let Some((before, after)) = before.zip(resident_bytes()) {
        println!("  resident memory: {} bytes each", after.saturating_sub(before) / count as usize);
    }

    println!("  copying the run: {:.1?}", time(|| drop(run.clone())));
    println!("  restoring it: {:.1?}", time(|| drop(restored(&run))));
    println!("  forgetting all: {:.1?}", time(|| run.advance(end + limits::REFUSAL_MEMORY)));
}

fn restored(run: &Run) -> Run {
    let pages = &run.refusals().pages;
    let pages = (0..pages.end()).filter_map(|number| Some((number, pages.get(number)?.clone())));
    let refusals = StoredRefusals { pages: pages.collect(), list: Vec::new() };
    let plan = Arc::clone(run.stock().plan());
    Run::restore(plan, NOW, run.pages().to_vec(), refusals, run.history().clone())
        .expect("a sound run")
}

fn time(call: impl FnOnce()) -> Duration {
    let start = Instant::now();
    call();
    start.elapsed()
}

/// Only Linux says.
fn resident_bytes() -> Option<usize> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let line = status.lines().find_map(|line| line.strip_prefix("VmRSS:"))?;
    Some(line.split_whitespace().next()?.parse::<usize>().ok()? << 10)
}
