//! The transaction driver runs the two-phase commit by which a journey, or a change of ticket,
//! takes effect on all of its runs or on none.
//!
//! One booking is the **coordinator**. It is the transaction record: it lists the **participants**,
//! and holds the only decision. In a `journey` it is the first part. In a `change` it is the new
//! booking, and the old one is its only participant.
//!
//! 1. The driver **prepares** the coordinator, and then each participant.
//! 2. It **decides**, by one write to the coordinator. The first router to get there wins.
//! 3. The coordinator's shard **notifies** the participants, through an outbox in its own log.
//!
//! A router keeps no state for this. Every step may be repeated, so a retry through any router
//! carries on where the last one stopped, and a coordinator that stays undecided aborts by itself.
//! The driver sends notifications too, but only so that its caller never sees a participant that is
//! behind.

pub(crate) mod change;
mod driver;
pub(crate) mod journey;
mod record;

pub(crate) use self::driver::{Driver, Transactions};
pub(crate) use self::record::Record;
