//! One run: its places, and the bookings that take them. No I/O, clock, randomness or async.
//!
//! A [`Plan`] says what a run is. Its [`Stock`] says what is free, and answers every read. A
//! [`Run`] adds the bookings, and is the state machine that replicas keep identical.
//!
//! This crate is a part of the `railstock` binary, and has no stable API of its own.

mod allotment;
mod booking;
mod chart;
mod consist;
mod damage;
mod demand;
mod footprint;
mod grid;
mod history;
mod id_index;
#[doc(hidden)]
pub mod internals;
mod layout;
mod ledger;
pub mod limits;
mod link;
mod offer;
mod page;
mod party;
mod place_set;
mod placement;
mod plan;
mod prefetch;
mod records;
mod refusal;
mod refusal_memory;
mod remap;
mod reseat;
mod rule;
mod rulebook;
mod run;
mod scope;
mod search_key;
mod sellers;
mod stock;
#[cfg(test)]
mod tests;
mod ticket_set;
mod travellers;
mod units;
mod update;
mod version;
mod waitlist;

pub use allotment::Allotment;
pub use booking::{
    Booking, BookingState, Cancellation, Claimed, Details, Needs, Passenger, Request, RequestKey,
    Ride, Seating, Terms, Ticket, TicketUpdate, TicketUpdates,
};
pub use chart::{ChartRow, Use};
pub use consist::{
    Car, Consist, ConsistError, Feature, Fittings, Place, Row, STANDING, Section, SectionError,
    Spot,
};
pub use damage::Damage;
pub use demand::{Cell, Demand, PERIODS, Tally};
pub use history::{History, Revisions};
pub use ledger::Changed;
pub use link::{
    Address, Coordinator, Decision, Findings, Links, Participant, Participants, Participation,
    Role, RunAddress, Stage,
};
pub use page::{PAGE_BOOKINGS, Page, page_count};
pub use place_set::Words;
pub use plan::{Amendments, Disruption, Plan, Policy, RunState, Station, Stop};
pub use prefetch::{PREFETCHED, prefetch};
pub use refusal::{Reason, Refusal};
pub use refusal_memory::{
    ListedRefusal, PAGE_REFUSALS, RefusalDigest, RefusalList, RefusalMemory, RefusalPage,
    RefusalPages, StoredRefusals,
};
pub use rule::{Buyers, Endpoint, Mentions, Names, Places, Rides, Rule, RuleKind};
pub use run::{Access, IdleRun, OutboxMessage, Replayed, Run};
pub use scope::Scope;
pub use search_key::SearchKey;
pub use stock::{Audience, Availability, LegLoad, SaleState, SeatView, Stock, StockImage};
pub use ticket_set::TicketSet;
pub use units::{BookingNumber, Legs, Name, StopIndex, Time};
pub use update::{Change, Moved, PastUpdate, Rejection, StationPair, Update, changed_plan};
pub use version::Version;
