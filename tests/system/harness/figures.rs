//! What a trial did, in numbers.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::time::Duration;

use super::history::{Answer, Event, State, Ticket, closing_list};
use super::schedule::{Change, Played, Round, Victim};
use super::verdict::{Record, Verdict};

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
    println!("bookings: {}", tally(verdict.records.iter().flat_map(fates)));
    println!("runs: {}", verdict.records.len());
    let unknown = verdict.events().filter(|it| it.was_retried() && it.operation.is_write());
    println!("writes with an unknown outcome, settled by a retry: {}", unknown.count());

    let pause = |is_wanted: fn(&Round) -> bool| {
        let times = played.iter().filter(|(round, _)| is_wanted(round)).map(|(_, time)| time);
        let longest = times.filter_map(|time| longest_wait(verdict, time)).max();
        longest.map_or("none seen".into(), |wait| format!("{} ms", wait.as_millis()))
    };
    let calm = Duration::ZERO..played.first().map_or(Duration::ZERO, |(_, time)| time.start);
    println!("longest wait before the first fault: {:?}", longest_wait(verdict, &calm));
    println!("longest pause after a leader kill: {}", pause(Round::is_lone_leader_kill));
    println!("longest pause during a move: {}", pause(Round::is_lone_move));
}

/// The most of `time` that any request spent waiting, through all its retries.
fn longest_wait(verdict: &Verdict, time: &Range<Duration>) -> Option<Duration> {
    let wait = |it: &Event| it.answered.min(time.end).checked_sub(it.first_sent.max(time.start));
    verdict.events().filter_map(wait).max()
}

/// The rarer things that befell a run's bookings, once for each booking.
fn fates(record: &Record) -> impl Iterator<Item = &'static str> {
    let mut fates = BTreeSet::new();
    let listed = closing_list(&record.closing).unwrap_or_default();
    let was_seated = |request| {
        let mut tickets =
            listed.iter().filter(|it| it.request == request).flat_map(|it| &it.tickets);
        tickets.any(|ticket| !ticket.seats.is_empty())
    };
    for event in &record.history {
        match &event.answer {
            Answer::Moved(moved) => {
                fates.extend(moved.reseated.keys().map(|&request| (request, "reseated")));
                fates.extend(moved.displaced.iter().map(|&request| (request, "displaced")));
            }
            Answer::Booking(it) if it.state == State::Waitlisted && was_seated(it.request) => {
                fates.insert((it.request, "served from the waitlist"));
            }
            _ => {}
        }
    }
    let changes_seat = |ticket: &Ticket| ticket.seats.windows(2).any(|pair| pair[0] != pair[1]);
    let changing = listed.iter().filter(|booking| booking.tickets.iter().any(changes_seat));
    fates.extend(changing.map(|booking| (booking.request, "with a change of seat")));
    fates.into_iter().map(|(_, fate)| fate)
}

pub(super) fn outcome(event: &Event) -> &str {
    match &event.answer {
        Answer::Booking(booking) => match booking.state {
            State::Waitlisted => "waitlisted",
            State::Held => "held",
            State::Confirmed => "confirmed",
            State::Cancelled => "cancelled",
            State::Expired => "expired",
            State::Displaced => "displaced",
        },
        Answer::Refused(reason) => reason,
        Answer::Count(_) | Answer::List(_) | Answer::Overview(_) => "counted",
        Answer::Moved(_) => "updated",
    }
}

/// "3 (Kill 2, Pause 1)".
pub(super) fn tally<T: Ord + std::fmt::Display>(kinds: impl Iterator<Item = T>) -> String {
    let mut counts = BTreeMap::<T, usize>::new();
    kinds.for_each(|kind| *counts.entry(kind).or_default() += 1);
    let each: Vec<_> = counts.iter().map(|(kind, count)| format!("{kind} {count}")).collect();
    format!("{} ({})", counts.values().sum::<usize>(), each.join(", "))
}
