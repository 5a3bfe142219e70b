//! What a trial did, in numbers.

use std::collections::BTreeMap;
use std::ops::Range;
use std::time::Duration;

use super::history::{Answer, Event, State};
use super::schedule::{Change, Played, Round, Victim};
use super::verdict::Verdict;

pub(super) fn print(played: &[Played], verdict: &Verdict) {
    let rounds = || played.iter().map(|(round, _)| round);
    let faults = rounds().flat_map(|round| &round.faults).map(|(harm, victim)| match victim {
        Victim::Leader(_) | Victim::Follower(_) => format!("{harm:?}"),
        Victim::Shard(_) => format!("{harm:?} shard"),
        Victim::Router(_) => format!("{harm:?} router"),
    });
    let changes = rounds().flat_map(|round| &round.change).map(|change| match change {
        Change::Add(_) => "Add",
        Change::Drain(_) => "Drain",
        Change::Backup => "Backup",
    });
    println!("faults: {}", tally(faults));
    println!("changes: {}", tally(changes));
    println!("operations: {}", tally(verdict.events().map(outcome)));
    println!("runs: {}", verdict.records.len());
    let unknown = verdict.events().filter(|it| it.was_retried() && it.operation.is_write());
    println!("writes with an unknown outcome, settled by a retry: {}", unknown.count());

    let pause = |is_wanted: fn(&Round) -> bool| {
        let times = played.iter().filter(|(round, _)| is_wanted(round)).map(|(_, time)| time);
        let longest = times.filter_map(|time| longest_wait(verdict, time)).max();
        longest.map_or("none seen".into(), |wait| format!("{} ms", wait.as_millis()))
    };
    println!("longest pause after a leader kill: {}", pause(Round::is_lone_leader_kill));
    println!("longest pause during a move: {}", pause(Round::is_lone_move));
}

/// The most of `time` that any request spent waiting, through all its retries.
fn longest_wait(verdict: &Verdict, time: &Range<Duration>) -> Option<Duration> {
    let wait = |it: &Event| it.answered.min(time.end).checked_sub(it.first_sent.max(time.start));
    verdict.events().filter_map(wait).max()
}

fn outcome(event: &Event) -> &str {
    match &event.answer {
        Answer::Booking(booking) => match booking.state {
            State::Held => "held",
            State::Confirmed => "confirmed",
            State::Cancelled => "cancelled",
            State::Expired => "expired",
        },
        Answer::Refused(reason) => reason,
        Answer::Count(_) | Answer::List(_) => "counted",
    }
}

/// "3 (Kill 2, Pause 1)".
fn tally<T: Ord + std::fmt::Display>(kinds: impl Iterator<Item = T>) -> String {
    let mut counts = BTreeMap::<T, usize>::new();
    kinds.for_each(|kind| *counts.entry(kind).or_default() += 1);
    let each: Vec<_> = counts.iter().map(|(kind, count)| format!("{kind} {count}")).collect();
    format!("{} ({})", counts.values().sum::<usize>(), each.join(", "))
}
