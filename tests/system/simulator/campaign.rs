//! Runs seeds, each in a process of this test binary.

use std::process::Command;
use std::sync::Mutex;
use std::{env, thread};

use super::report::Report;

const REPLAY: [&str; 4] = ["simulator::replay", "--exact", "--ignored", "--nocapture"];

/// A failure has the seed's output, and the command that replays it.
pub(super) fn in_a_process(seed: u64, settings: &[(&str, &str)]) -> Result<Report, String> {
    let mut command = Command::new(env::current_exe().unwrap());
    command.args(REPLAY).env("SIM_SEED", seed.to_string()).envs(settings.iter().copied());
    let output = command.output().unwrap();
    let [said, complained] = [&output.stdout, &output.stderr].map(|it| String::from_utf8_lossy(it));
    Report::find_in(&said).ok_or_else(|| {
        let settings = String::from_iter(settings.iter().map(|(name, it)| format!("{name}={it} ")));
        let replay = format!("cargo test --workspace --test system -- {}", REPLAY.join(" "));
        let status = output.status;
        format!("{said}{complained}{status}\nTo replay it:\n  SIM_SEED={seed} {settings}{replay}")
    })
}

/// Runs seeds in order, on every core, until `is_enough` says so of the number that have been begun
/// and the total of those that have ended. It panics at the first that fails.
pub(super) fn run_seeds(
    seeds: impl Iterator<Item = u64> + Send,
    settings: &[(&str, &str)],
    is_enough: impl Fn(u64, &Report) -> bool + Sync,
) -> Report {
    let progress = Mutex::new((0, Report::default(), None));
    let seeds = Mutex::new(seeds);
    let next = || {
        let (begun, total, failure) = &mut *progress.lock().unwrap();
        let goes_on = failure.is_none() && !is_enough(*begun, total);
        seeds.lock().unwrap().next().filter(|_| goes_on).inspect(|_| *begun += 1)
    };
    let work = || {
        while let Some(seed) = next() {
            let result = in_a_process(seed, settings);
            let (_, total, failure) = &mut *progress.lock().unwrap();
            match result {
                Ok(report) => total.add(report),
                Err(output) => *failure = Some(output),
            }
        }
    };
    thread::scope(|scope| {
        for _ in 0..thread::available_parallelism().map_or(1, usize::from) {
            scope.spawn(work);
        }
    });
    let (_, total, failure) = progress.into_inner().unwrap();
    assert!(failure.is_none(), "{}", failure.unwrap_or_default());
    total
}
