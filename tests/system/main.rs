//! Railstock as its users meet it: real processes of the binary, called over loopback.
//!
//! Most tests share one `railstock dev` and keep to a day of their own in its timetable
//! ([`support::Desk`]). Those that stop a server or change the timetable start their own.

// A helper's panic is its test's failure.
#![allow(clippy::unwrap_used)]

mod availability;
mod backups;
mod bad_input;
mod bench;
mod booking;
mod cars;
mod certificates;
mod cluster;
mod connections;
mod crashes;
mod dev;
mod discovery;
mod exchange;
#[cfg(target_os = "linux")]
mod faults;
mod find;
mod formats;
mod harness;
mod holds;
mod import;
mod journey_commands;
mod journeys;
mod messages;
mod monitoring;
mod night_train;
mod one_train;
mod operations;
mod paging;
mod passenger_commands;
mod passengers;
mod planner;
mod products;
mod retries;
mod revenue_commands;
mod rides;
mod rules;
mod run_history;
mod runs;
mod seat_changes;
mod security;
mod sellers;
#[cfg(target_os = "linux")]
mod simulator;
mod staff_commands;
mod support;
mod terminal;
mod ticket_changes;
mod timetable;
mod transfers;
mod upgrades;
mod waitlist;
mod watch;

/// The simulator spends a fifth of its time in the system's allocator.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;
