//! Settles transactions after a rescue, which may have lost a booking or set it back.
//!
//! Whichever side has forgotten a decision learns it from the other, and a participant that waits for
//! a lost coordinator is let go. What cannot be settled is reported, and no paid ticket is taken for it.

use futures::{StreamExt, TryStreamExt, stream};
use railstock_proto::internal::write;
use railstock_shard::convert::ToWire;
use railstock_stock::{Address, BookingState, Participants, Participation, Stage};
use railstock_timetable::RunKey;

use super::driver::{Driver, Transactions};
use super::record::{Record, RunResult};
use crate::failure::{Failure, Outcome};
use crate::ids::BookingId;
use crate::view::View;

const AT_ONCE: usize = 64;

type Cause = &'static str;

/// Returns the bookings of a run whose transactions stay incomplete.
pub(crate) async fn settle_run(
    transactions: &Transactions,
    view: &View,
    run: RunKey,
    is_rescued: &(dyn Fn(RunKey) -> bool + Sync),
) -> Outcome<Vec<(Record, Cause)>> {
    let crosses = |record: &Record| {
        let participants = record.participants().into_iter().flatten().map(|(run, _)| run);
        let coordinators = coordinators(record).filter_map(|it| BookingId::of(it).ok());
        let mut runs = participants.chain(coordinators.map(|it| it.run)).chain([run]);
        record.booking.links.is_some() && runs.any(is_rescued)
    };
    let records = transactions.for_step(view).scan(run, crosses).await?;
    let settle = |record: Record| async move {
        let driver = transactions.for_step(view);
        let cause =
            as_coordinator(driver, &record).await?.or(as_participant(driver, &record).await?);
        Ok::<_, Failure>(cause.map(|cause| (record, cause)))
    };
    let found: Vec<_> = stream::iter(records).map(settle).buffered(AT_ONCE).try_collect().await?;
    Ok(found.into_iter().flatten().collect())
}

/// Those of the transactions in which a booking takes part, or took part to its cost.
fn coordinators(Record { booking, .. }: &Record) -> impl Iterator<Item = Address> {
    let lock = booking.successor().filter(|it| !it.heard.stage.releases());
    let of_tickets = booking.tickets.iter().filter_map(|it| it.replaced_by.as_deref().copied());
    booking.part().into_iter().chain(lock).map(|it| it.participant.coordinator).chain(of_tickets)
}

async fn as_coordinator(driver: Driver<'_>, record: &Record) -> Outcome<Option<Cause>> {
    // Nobody can see one that is uncommitted, so its participants answer for it.
    if record.booking.coordinator().is_none() || record.is_uncommitted() {
        return Ok(None);
    }
    let heard = heard_of(record, driver.read_participants(record).await?)?;
    // It is read after them, so that only a rescue can have left it behind.
    let Ok(record) = driver.read(record.id()).await? else { return Ok(None) };
    let record = &catch_up(driver, record, &heard).await?;
    let coordinator = record.coordinator()?;
    let stage = coordinator.decision.stage;
    if record.booking.replaces().is_some() && !stage.releases() && heard == [None] {
        for (run, old) in record.participants()? {
            if driver.write(run, write::Kind::Lock(old.to_wire())).await?.is_err() {
                return Ok(Some("the booking that it replaces is lost, or has changed"));
            }
        }
    }
    let told = driver.notify(record).await?.into_iter().collect::<Outcome<Vec<_>>>()?;
    let served =
        coordinator.decision.served.checked_sub(1).and_then(|at| told.get(usize::from(at)));
    let has_places = |it: &Record| it.booking.tickets.iter().any(|it| !it.seatings.is_empty());

    let is_paid = heard.iter().flatten().any(|it| it.heard.stage == Stage::Confirmed);
    let cause = match stage {
        _ if served.is_some_and(|it| !it.as_ref().is_ok_and(has_places)) => {
            Some("it is a wait that has lost the option that it served")
        }
        _ if coordinator.is_wait() => (stage == Stage::Held && heard.contains(&None))
            .then_some("it is a wait that has lost an option"),
        _ if is_paid && coordinator.decision.confirmed.is_none() => {
            Some("it was confirmed, and has lost that and its places")
        }
        // One that was replayed has only the parts that the feed had shown.
        _ if coordinator.is_journey()
            && !stage.releases()
            && (heard.is_empty() || heard.contains(&None)) =>
        {
            Some("a later part of its journey is lost")
        }
        _ => None,
    };
    Ok(cause)
}

/// What each participant knows of this coordinator's transaction, if it is there and knows of it.
fn heard_of(
    coordinator: &Record,
    participants: Vec<Outcome<RunResult>>,
) -> Outcome<Vec<Option<Participation>>> {
    let own = coordinator.id().address();
    let heard = |Record { booking, .. }: Record| {
        booking
            .part()
            .into_iter()
            .chain(booking.successor())
            .find(|it| it.participant.coordinator == own)
            .copied()
    };
    participants.into_iter().map(|it| Ok(it?.ok().and_then(heard))).collect()
}

/// Has a coordinator make a decision again that it has lost, and that a participant has heard.
async fn catch_up(
    driver: Driver<'_>,
    record: Record,
    heard: &[Option<Participation>],
) -> Outcome<Record> {
    let (coordinator, own) = (record.coordinator()?, record.id().booking);
    let stage = coordinator.decision.stage;
    let is_ahead = |it: &&Participation| match it.heard.stage {
        Stage::Confirmed => stage == Stage::Held,
        ended => {
            ended.releases()
                && (stage == Stage::Held || (stage == Stage::Confirmed && coordinator.is_journey()))
        }
    };
    let Some(ahead) = heard.iter().flatten().find(is_ahead) else { return Ok(record) };
    let decision = match (ahead.heard.stage == Stage::Confirmed, &coordinator.participants) {
        (true, Participants::Parts(_)) => write::Kind::ConfirmJourney(own),
        (false, Participants::Parts(_)) => write::Kind::CancelJourney(write::CancelJourney {
            coordinator: Some(own),
            unless_confirmed: false,
        }),
        (true, Participants::Options(_)) => {
            let ready = Some(ahead.heard.served)
                .filter(|it| *it > 0)
                .unwrap_or(ahead.participant.index)
                .into();
            write::Kind::Query(write::Query { coordinator: Some(own), lost: false, ready })
        }
        (false, Participants::Options(_)) => write::Kind::CancelWait(own),
        (true, _) => write::Kind::Confirm(own),
        (false, _) => write::Kind::Cancel(write::Cancel {
            booking: Some(own),
            tickets: Vec::new(),
            unless_confirmed: true,
        }),
    };
    Ok(driver.write(record.on.run, decision).await?.unwrap_or(record))
}

async fn as_participant(driver: Driver<'_>, record: &Record) -> Outcome<Option<Cause>> {
    let (booking, mut cause) = (&record.booking, None);
    for address in Vec::from_iter(coordinators(record)) {
        // One that has been set back to before its decision aborts, and so is as good as lost.
        let coordinator = driver.read(BookingId::of(address)?).await?.ok();
        let coordinator = coordinator.filter(|it| !it.is_uncommitted());
        let part = booking.part().filter(|it| it.participant.coordinator == address);
        let is_listed = |it: &Record| {
            let own = part.map(|part| (record.on.run, part.participant));
            own.is_none_or(|own| {
                own.1.is_option || it.participants().is_ok_and(|all| all.contains(&own))
            })
        };
        cause = cause.or(match part {
            _ if coordinator.as_ref().is_some_and(is_listed) || booking.is_hidden() => None,
            None if booking.is_locked() => None,
            None => Some("the booking that replaced it is lost"),
            Some(it) if it.participant.is_option => {
                booking.is_waiting().then_some("its wait is lost, so it is cancelled")
            }
            Some(_) if booking.state == BookingState::Held && coordinator.is_none() => {
                Some("the first part of its journey is lost, so it is cancelled")
            }
            Some(_) => booking
                .state
                .is_live()
                .then_some("the first part of its journey is lost, or does not know of it"),
        });
    }
    driver.resolve(&mut [record.clone()]).await?;
    Ok(cause)
}
