//! A journey as its passengers now travel it: with the bookings that have replaced its parts, and the
//! connections that delays, retimings and changes have broken.

use std::ops::Range;
use std::time::Duration;

use foldhash::{HashMap, HashSet};
use railstock_proto::internal::write;
use railstock_stock::{Address, Decision, Name, Time};

use super::driver::Driver;
use super::record::Record;
use crate::failure::Outcome;
use crate::ids::BookingId;
use crate::render::explain;

/// A connection needs this long, unless it was sold with less.
pub(crate) const CONNECTION: Duration = Duration::from_secs(15 * 60);

pub(crate) struct Itinerary {
    /// The coordinator's.
    pub(crate) id: BookingId,
    pub(crate) decision: Decision,
    /// How many bookings it has had, with those that have given way.
    pub(super) size: usize,
    bookings: Vec<Record>,
    /// The positions of two bookings, in any state, that some passenger takes one after the other.
    connections: Vec<(usize, usize)>,
}

impl Itinerary {
    /// `parts` are as of one decision, with the coordinator first.
    pub(super) async fn read(driver: Driver<'_>, parts: Vec<Record>) -> Outcome<Itinerary> {
        let (id, decision) = (parts[0].id(), parts[0].coordinator()?.decision);
        let mut replacements = read_replacements(driver, &parts).await?;
        let size = parts.len() + replacements.len();
        let (mut bookings, mut rides) = (Vec::new(), Vec::new());
        for part in parts {
            let ride = part.booked()?;
            let mut unlisted = vec![part];
            while let Some(record) = unlisted.pop() {
                // It gives way only to a replacement that can be seen.
                let gives_way =
                    record.booking.replacement().is_some_and(|it| replacements.contains_key(&it));
                let own = Vec::from_iter(
                    replacements_of(&record).filter_map(|it| replacements.remove(&it)),
                );
                unlisted.extend(own.into_iter().rev());
                bookings.extend((!gives_way).then_some(record));
            }
            rides.resize(bookings.len(), ride);
        }
        let connections = connections(&bookings, &rides);
        Ok(Itinerary { id, decision, size, bookings, connections })
    }

    pub(crate) fn bookings(&self) -> impl Iterator<Item = &Record> {
        self.bookings.iter()
    }

    /// The bookings that some passengers of `booking` take next after it.
    pub(crate) fn onward(&self, booking: &Record) -> impl Iterator<Item = &Record> {
        self.pairs().filter(|(before, _)| before.id() == booking.id()).map(|(_, after)| after)
    }

    /// Those that some of them take just before it.
    pub(crate) fn inbound(&self, booking: &Record) -> impl Iterator<Item = &Record> {
        self.pairs().filter(|(_, after)| after.id() == booking.id()).map(|(before, _)| before)
    }

    fn pairs(&self) -> impl Iterator<Item = (&Record, &Record)> {
        self.connections
            .iter()
            .map(|&(before, after)| (&self.bookings[before], &self.bookings[after]))
    }

    /// Tells each booking whether it will be missed, so that the feed does. Says whether any had it
    /// wrong, and the journey must then be read again, since a later change may have been marked first.
    pub(super) async fn mark_connections(&self, driver: Driver<'_>) -> Outcome<bool> {
        let mut missed = HashSet::default();
        for (before, after) in self.pairs().filter(|(before, _)| before.booking.state.is_live()) {
            let given = u64::try_from(after.booked()?.start.0 - before.booked()?.end.0);
            let needed = match before.on.run == after.on.run {
                // The two may have been sold by different timetables, but the passenger stays aboard.
                true => Duration::ZERO,
                false => given.map_or(CONNECTION, |it| Duration::from_millis(it).min(CONNECTION)),
            };
            if after.expected()?.start < before.expected()?.end + needed {
                missed.insert(after.id().address());
            }
        }
        let mut writes = Vec::new();
        for record in self.bookings().filter(|it| it.booking.state.is_live()) {
            let misconnected = missed.contains(&record.id().address());
            if misconnected != record.is_misconnected() {
                let mark =
                    write::MarkConnection { booking: Some(record.id().booking), misconnected };
                writes.push((record.on.run, write::Kind::MarkConnection(mark)));
            }
        }
        let had_it_wrong = !writes.is_empty();
        for marked in driver.send_each(writes).await {
            marked?.map_err(explain)?;
        }
        Ok(had_it_wrong)
    }
}

/// That of the whole booking comes first.
fn replacements_of(record: &Record) -> impl Iterator<Item = Address> {
    let of_tickets = record.booking.tickets.iter().filter_map(|it| it.replaced_by.as_deref());
    record.booking.replacement().into_iter().chain(of_tickets.copied())
}

/// It leaves out another seller's, and those made before replacements stayed in their journeys.
async fn read_replacements(
    driver: Driver<'_>,
    parts: &[Record],
) -> Outcome<HashMap<Address, Record>> {
    let (mut all, mut seen) = (HashMap::default(), HashSet::default());
    let mut unread = Vec::from_iter(parts.iter().flat_map(replacements_of));
    while !unread.is_empty() {
        let ids = unread.drain(..).filter(|it| seen.insert(*it)).map(BookingId::of);
        let mut found = Vec::new();
        for replacement in driver.read_each(ids.collect::<Result<Vec<_>, _>>()?).await {
            found.extend(replacement?.ok().filter(|it| it.journey().is_some()));
        }
        driver.resolve(&mut found).await?;
        unread.extend(found.iter().flat_map(replacements_of));
        all.extend(found.into_iter().map(|it| (it.id().address(), it)));
    }
    Ok(all)
}

/// Each booking connects to those of the next part, by the `rides` that were first sold, that has any
/// of its passengers.
fn connections(bookings: &[Record], rides: &[Range<Time>]) -> Vec<(usize, usize)> {
    let ids =
        |it: &Record| it.booking.active_tickets().map(|(_, it)| it.passenger.clone()).collect();
    let parties: Vec<HashSet<Name>> = bookings.iter().map(ids).collect();
    // An anonymous passenger may be anybody.
    let share = |one: &HashSet<Name>, other: &HashSet<Name>| {
        !one.is_empty()
            && !other.is_empty()
            && (one.contains("") || other.contains("") || !one.is_disjoint(other))
    };
    let mut connections = Vec::new();
    for (before, own) in rides.iter().enumerate() {
        let is_later = |at: &usize| rides[*at] != *own && own.end <= rides[*at].start;
        let later = Vec::from_iter(
            (0..rides.len()).filter(is_later).filter(|at| share(&parties[before], &parties[*at])),
        );
        let next = later.iter().map(|at| rides[*at].start).min();
        connections.extend(
            later
                .into_iter()
                .filter(|at| Some(rides[*at].start) == next)
                .map(|after| (before, after)),
        );
    }
    connections
}
