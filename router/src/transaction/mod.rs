//! The transaction driver runs the two-phase commit by which a journey, a change of ticket or a wait
//! takes effect on all of its runs or on none.
//!
//! One booking is the **coordinator**. It is the transaction record: it lists the **participants**,
//! and holds the only decision. In a `journey` it is the first part. In a `change` it is the new
//! booking, and the old one is its only participant. In a `wait` the participants are the options.
//! Where the railway keeps records of its `passengers`, those take part in each of these, and in a
//! plain booking.
//!
//! 1. The driver **prepares** the coordinator, and then each participant.
//! 2. It **decides**, by one write to the coordinator (`commit`). The first router to get there wins.
//! 3. The coordinator's shard **notifies** the participants, through an outbox in its own log.
//!
//! A router keeps no state for this. Every step may be repeated, so a retry through any router
//! carries on where the last one stopped, and a coordinator that stays undecided aborts by itself.
//! The driver sends notifications too, but only so that its caller never sees a participant that is
//! behind.

pub(crate) mod assembly;
pub(crate) mod change;
mod commit;
mod driver;
pub(crate) mod itinerary;
pub(crate) mod journey;
pub(crate) mod passengers;
mod record;
pub(crate) mod settlement;
pub(crate) mod wait;

pub(crate) use self::driver::{Driver, Transactions};
pub(crate) use self::record::Record;
