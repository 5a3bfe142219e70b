//! A shard's version says by which rules its log is applied.
//!
//! The log holds requests, and every replica decides them again at each restart. So whatever a
//! release changes in `apply` must depend on the version at the entry's place in the log, or it
//! would move sold seats and split a shard. Every such difference is a method here.

use std::fmt;

/// It also numbers the formats of data folders and backups, since they hold a shard's state.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Version(u32);

impl Version {
    /// The first release's.
    pub const FIRST: Version = Version(1);
    /// The highest that this release supports.
    pub const NEWEST: Version = Version(2);
    /// The lowest whose backups can say that they are partial.
    pub const OF_PARTIAL_BACKUPS: Version = Version(2);

    /// Version 1 answers a write whose fields it cannot read as malformed, and goes on. That would
    /// split a shard if another replica could read them, so later versions stop the replica.
    pub fn skips_malformed_writes(self) -> bool {
        self == Version::FIRST
    }

    /// Version 1 takes any time from a leader or from arriving runs, deletes by it, and has no way
    /// back.
    pub fn guards_its_clock(self) -> bool {
        self > Version::FIRST
    }

    /// Version 1 has no timetable fence. Each run remembers the last timetable that changed it, and
    /// a restore starts the timetable's versions again.
    pub fn fences_timetables(self) -> bool {
        self > Version::FIRST
    }

    /// Version 1 does all that a log entry asks for, however long that takes, and has no jobs.
    pub fn budgets_work(self) -> bool {
        self > Version::FIRST
    }

    /// Version 1 deletes a run that still has holds or waits, on which other runs may depend.
    pub fn keeps_runs_with_timers(self) -> bool {
        self > Version::FIRST
    }

    /// Version 1 remembers each refusal whole, in one record for the run. It has room for far fewer,
    /// and keeps none of that for operators.
    pub fn pages_refusals(self) -> bool {
        self > Version::FIRST
    }

    /// Version 1 displaces and reseats passengers who have already arrived.
    pub(crate) fn leaves_ended_rides(self) -> bool {
        self > Version::FIRST
    }

    /// Version 1 takes a journey's part for an unpaid hold until it hears otherwise, and does not
    /// list it as moved while it is hidden. Its coordinator may have confirmed it already.
    pub(crate) fn protects_undecided_parts(self) -> bool {
        self > Version::FIRST
    }

    /// Version 1 forgets the replacement of a booking that was displaced while it was locked.
    pub(crate) fn replaces_displaced_bookings(self) -> bool {
        self > Version::FIRST
    }

    /// Version 1 can be locked again by a late message of a change that has ended.
    pub(crate) fn remembers_ended_changes(self) -> bool {
        self > Version::FIRST
    }

    /// Version 1 keeps a ticket's places, quota and journey from its own replacement. It lets nothing
    /// replace a displaced booking, and takes no note if one is cancelled. Its answers give no
    /// position on the waitlist.
    pub fn looks_after_passengers(self) -> bool {
        self > Version::FIRST
    }

    /// Version 1 counts only the parties that it repacks, however long each takes, and asks junior
    /// parties to yield their places without any bound.
    pub(crate) fn bounds_reseating_work(self) -> bool {
        self > Version::FIRST
    }

    /// Version 1 refuses any rule that names a place which the train lacks.
    pub fn blocks_absent_places(self) -> bool {
        self > Version::FIRST
    }

    /// Version 1 does not say which rule a party was refused by.
    pub fn names_rules_in_refusals(self) -> bool {
        self > Version::FIRST
    }

    /// Version 1 keeps no history of a run's changes, and no count of refusals for each ride.
    pub fn keeps_history(self) -> bool {
        self > Version::FIRST
    }

    /// Version 1 can neither change a shard's number of replicas, nor rescue one.
    pub fn changes_shards(self) -> bool {
        self > Version::FIRST
    }

    /// A replica of version 1 may drop these unseen: a car's fittings, a passenger's needs, sellers,
    /// products and the rules that name them, a plan's policy, disruptions, waits with options, and
    /// changes of single tickets. So routers send none before this holds.
    pub fn knows_new_fields(self) -> bool {
        self > Version::FIRST
    }

    /// `None` unless this release supports it.
    pub fn known(number: u32) -> Option<Version> {
        Some(Version(number)).filter(|it| (Version::FIRST..=Version::NEWEST).contains(it))
    }

    /// It may be a later release's.
    pub fn from_wire(field: u32) -> Version {
        Version(field.max(Version::FIRST.0))
    }

    /// Version 1 leaves the field unset, so that its bytes are those of the first release.
    pub fn to_wire(self) -> u32 {
        if self == Version::FIRST { 0 } else { self.0 }
    }

    pub fn number(self) -> u32 {
        self.0
    }
}

impl Default for Version {
    fn default() -> Version {
        Version::FIRST
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}
