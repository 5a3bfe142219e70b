//! Every size that the stock bounds.

use std::time::Duration;

pub const STOPS: usize = 256;
/// Seats and berths in a run.
pub const PLACES: usize = 8_192;
/// Classes of seats and berths in a run.
pub const CLASSES: usize = 32;
/// Cars in a run, for one more to be added.
pub const CARS: usize = 256;
/// Rules in a run.
pub const RULES: usize = 256;
/// Products, and sellers, in each list of a rule.
pub const BUYERS: usize = 64;
/// Names of rules that operators have put or deleted on a run.
pub const AMENDED_RULES: usize = 4 * RULES;
/// Changes in an update.
pub const CHANGES: usize = 1_000;
/// Rules in an update that ask for a number of places.
pub const ALLOTMENTS: usize = 16;
/// The latest updates, whose retries a run recognises.
pub const UPDATES: usize = 1_000;
/// Parties on a run's waitlist.
pub const WAITERS: usize = 10_000;
/// Changes of seat on a ticket.
pub const SEAT_CHANGES: u8 = 8;
/// Passengers in a booking.
pub const PASSENGERS: usize = 100;
/// Features that a passenger requires.
pub const REQUIRED_FEATURES: usize = 8;
/// Parts of a journey.
pub const PARTS: usize = 8;
/// Options of a wait.
pub const OPTIONS: usize = 20;
/// The longest delay.
pub const DELAY: Duration = Duration::from_secs(24 * 60 * 60);
/// Bookings in a run that have a message in the outbox, or are waiting for a first decision.
pub const UNSETTLED: usize = 10_000;
/// How long a journey or a change of ticket may take to prepare its participants.
pub const PREPARATION: Duration = Duration::from_secs(30);
/// Bookings in a run, in every state.
pub const BOOKINGS: usize = 2_000_000;
/// Booking numbers that one replay may pass over, since the feed had no booking for them.
pub const REPLAY_GAP: usize = 20_000;
/// Refusals that a run remembers at once at version 1. Later, only its shard has a limit.
pub const LISTED_REFUSALS: usize = 200_000;
/// The longest a hold can last, extensions included.
pub const HOLD: Duration = Duration::from_secs(24 * 60 * 60);
/// The least time for which a refusal is replayed.
pub const REFUSAL_MEMORY: Duration = Duration::from_secs(5 * 60);
/// Combinations of ride, class and period for which a run counts refused passengers.
pub const DEMAND_CELLS: usize = 20_000;
