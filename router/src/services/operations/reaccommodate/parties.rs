//! Finds the parties that need another train.

use std::sync::Arc;

use foldhash::HashMap;
use railstock_stock::{Address, BookingState, Needs, Passenger, Stage, Station, Time};
use railstock_timetable::RunKey;

use crate::failure::{Failure, Outcome};
use crate::ids::BookingId;
use crate::limits::REACCOMMODATED_BOOKINGS;
use crate::render::explain;
use crate::request::fields::at_most;
use crate::transaction::itinerary::{CONNECTION, Itinerary};
use crate::transaction::{Record, Transactions, assembly, change};
use crate::view::View;

/// These are few enough for the confirmations behind them not to wait long.
pub(super) const PARTIES_AT_ONCE: usize = 256;

#[derive(Clone)]
pub(super) struct Party {
    pub(super) record: Record,
    /// It is a failure if the journey could not be read.
    pub(super) journey: Option<Outcome<Arc<Itinerary>>>,
}

/// The displaced of `runs`, and the misconnected of the journeys that have, or had, a part on one.
pub(super) async fn find(
    transactions: &Transactions,
    view: &View,
    runs: &[RunKey],
) -> Outcome<Vec<Party>> {
    let (mut parties, mut read) = (HashMap::<Address, Party>::default(), 0);
    let mut add =
        |record: Record, journey| parties.insert(record.id().address(), Party { record, journey });
    for &run in runs {
        let driver = transactions.for_step(view);
        let mut records = driver.scan(run, |it| is_displaced(it) || is_in_journey(it)).await?;
        read += records.len();
        at_most(
            "runs",
            read,
            REACCOMMODATED_BOOKINGS,
            "bookings that are displaced or in journeys",
        )?;
        // One that stays locked for want of another shard is left to a later call.
        drop(driver.halved().resolve(&mut records).await);

        let journeys = assembly::get_each(driver.halved(), &records).await.into_iter();
        let journeys =
            HashMap::from_iter(journeys.map(|(id, journey)| (id, journey.map(Arc::new))));
        for journey in journeys.values().flatten() {
            for record in journey.bookings().filter(|it| it.is_misconnected()) {
                add(record.clone(), Some(Ok(journey.clone())));
            }
        }
        for record in records {
            let journey = record.journey().and_then(|id| journeys.get(&id).cloned());
            if is_displaced(&record) || matches!(journey, Some(Err(_))) {
                add(record, journey);
            }
        }
    }
    let mut parties = Vec::from_iter(parties.into_values());
    parties.sort_by_cached_key(Party::turn);
    Ok(parties)
}

/// Carries on with the changes that were being prepared when their router stopped. Returns each old
/// booking with its new one, where that was made, or `None` if there were no such changes.
pub(super) async fn finish_changes<'a>(
    transactions: &Transactions,
    view: &View,
    parties: &'a [Party],
) -> Option<Vec<(&'a Record, Record)>> {
    let unfinished = parties.iter().filter_map(|it| Some((&it.record, it.unfinished_change()?)));
    let (unfinished, mut made) = (Vec::from_iter(unfinished), Vec::new());
    for some in unfinished.chunks(PARTIES_AT_ONCE) {
        let driver = transactions.for_step(view);
        let changes = driver.halved().read_each(some.iter().map(|(_, new)| *new)).await.into_iter();
        let completed = change::complete(
            driver,
            changes.map(|it| it?.map_err(explain)).collect(),
            change::Names::Same,
        )
        .await;
        for ((old, _), new) in some.iter().zip(completed) {
            made.extend(
                new.into_iter()
                    .flatten()
                    .filter(|it| it.booking.state.is_live())
                    .map(|new| (*old, new)),
            );
        }
    }
    (!unfinished.is_empty()).then_some(made)
}

fn is_in_journey(record: &Record) -> bool {
    let state = record.booking.state;
    record.journey().is_some()
        && (state.is_live() || matches!(state, BookingState::Replaced | BookingState::Displaced))
}

/// It had places, and its passengers still mean to travel on them.
fn is_displaced(Record { booking, .. }: &Record) -> bool {
    let only_waited = booking.terms.is_some()
        && booking.confirmed.is_none()
        && booking.tickets.iter().all(|it| it.seatings.is_empty());
    let was_never_served =
        booking.option().is_some_and(|it| it.heard.served != it.participant.index);

    booking.state == BookingState::Displaced
        && !(only_waited
            || was_never_served
            || booking.is_undone()
            || booking.is_hidden()
            || booking.wanted_tickets().is_empty())
}

impl Party {
    /// The confirmed come first, then those who were to leave first, and then those who booked first.
    pub(super) fn turn(&self) -> Turn {
        let Record { on, booking, .. } = &self.record;
        let departure = self.record.planned().unwrap_or_default().start;
        (booking.confirmed.is_none(), departure, booking.created, on.run, booking.number.0)
    }

    /// The new booking of a change that has locked it, and is still being prepared.
    pub(super) fn unfinished_change(&self) -> Option<BookingId> {
        let lock =
            self.record.booking.successor().filter(|it| it.heard.stage == Stage::Preparing)?;
        BookingId::of(lock.participant.coordinator).ok()
    }

    pub(super) fn itinerary(&self) -> Outcome<Option<&Itinerary>> {
        self.journey.as_ref().map(|it| it.as_deref().map_err(Failure::clone)).transpose()
    }

    /// Its wanted tickets, with their products and the features that they require.
    pub(super) fn passengers(&self) -> impl Iterator<Item = Passenger> {
        let booking = &self.record.booking;
        booking.active_tickets().filter(|(at, _)| booking.wanted_tickets().has(*at)).map(
            |(at, ticket)| {
                let require =
                    booking.terms.as_ref().map_or(&[][..], |it| it.passengers[at].required());
                Passenger {
                    id: ticket.passenger.clone(),
                    class: ticket.class.clone(),
                    product: ticket.product.clone(),
                    needs: (!require.is_empty())
                        .then(|| Needs { require: require.to_vec(), near: None }.into()),
                    ..Passenger::default()
                }
            },
        )
    }

    /// Where it needs a train from, and the earliest time. That is not where it was to board if its
    /// train was cut short after it had.
    pub(super) fn start(&self) -> Outcome<(Arc<Station>, Time)> {
        let Record { on, booking, .. } = &self.record;
        let legs =
            on.plan.plan.stops.get(booking.legs.range()).filter(|_| booking.former_stops.is_none());
        // Until a ticket of it is replaced, its last change is its displacement.
        let is_as_displaced = booking.tickets.iter().all(|it| it.replaced_by.is_none());
        let has_boarded = is_as_displaced && booking.updated > self.record.expected()?.start;
        let last =
            legs.into_iter().flatten().enumerate().find(|(_, it)| it.disruption.is_leg_cancelled);
        Ok(match last {
            Some((1.., stop)) if has_boarded => {
                (stop.station.clone(), on.time(stop.expected_arrival_seconds()) + CONNECTION)
            }
            _ => (self.record.ends()?[0].station.clone(), self.record.planned()?.start),
        })
    }
}

pub(super) type Turn = (bool, Time, Time, RunKey, u32);
