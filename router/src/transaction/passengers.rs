//! Asks passengers' records to consent to new tickets, where the railway keeps such records.
//!
//! A booking that has been prepared adds a claim to the record of each of its passengers, and is
//! given the claims that are there already. Those only name bookings, which are then read. Of two
//! sales to one passenger, the later claim always finds the earlier booking, so both cannot stand.

mod applicant;

use std::time::Duration;

use foldhash::{HashMap, HashSet};
use futures::future::join_all;
use railstock_proto::internal::{Claim, answer, write};
use railstock_shard::passenger_key;
use railstock_stock::Address;
use railstock_timetable::RunKey;

pub(super) use self::applicant::Application;
use self::applicant::{Applicant, ClaimWrite, Rival};
use super::driver::Driver;
use super::record::{Record, RunResult, Votes};
use crate::dispatch::Answer;
use crate::failure::{Failure, Outcome};
use crate::ids::BookingId;

pub(super) const ASK_AGAIN_AFTER: Duration = Duration::from_millis(10);

/// Gives the votes on each application. It has `waited` for rivals so far.
pub(super) async fn ask(
    driver: Driver<'_>,
    all: &[Application<'_>],
    waited: Duration,
) -> Vec<Votes> {
    let mut votes = vec![Votes::AllPrepared; all.len()];
    let each =
        all.iter().enumerate().flat_map(|(at, it)| Applicant::each(it).map(move |it| (at, it)));
    let (positions, applicants): (Vec<_>, Vec<_>) = each.unzip();
    if applicants.is_empty() {
        return votes;
    }
    let records = claim(driver, &applicants).await;
    driver.crash_point("passengers-claimed");
    let suspects = applicants
        .iter()
        .zip(&records)
        .map(|(it, record)| it.suspects(record.as_ref().map_err(Failure::clone)?));
    let suspects = Vec::from_iter(suspects);
    let bookings =
        read(driver, suspects.iter().flatten().flatten().map(|(address, _)| *address)).await;

    let mut corrections = Vec::new();
    for (((at, applicant), record), suspects) in
        positions.into_iter().zip(&applicants).zip(&records).zip(suspects)
    {
        let vote = suspects.and_then(|suspects| {
            let rivals = suspects.into_iter().map(|(address, claim)| {
                let booking = bookings.get(&address).ok_or_else(Failure::unexpected_answer)?;
                Ok(Rival::new(applicant, claim, booking.as_ref().map_err(Failure::clone)?.as_ref()))
            });
            let rivals = rivals.collect::<Outcome<Vec<_>>>()?;
            corrections.extend(rivals.iter().filter_map(Rival::correction));
            applicant.vote(&rivals, record.as_ref().is_ok_and(|it| it.is_full), waited)
        });
        votes[at].add(vote.unwrap_or_else(Votes::Failed));
    }
    let corrections = corrections.into_iter().map(|(claim, kind)| to_record(claim, kind));
    drop(driver.best_effort().ask_each(corrections).await);
    votes
}

/// Adds the claims of bookings that were made before the railway kept records. Returns how many found
/// no room.
pub(crate) async fn enter(driver: Driver<'_>, bookings: &[Record]) -> Outcome<usize> {
    let applications = Vec::from_iter(bookings.iter().map(Application::of));
    let applicants = Vec::from_iter(applications.iter().flat_map(Applicant::each));
    claim(driver, &applicants).await.into_iter().map(|it| Ok(usize::from(it?.is_full))).sum()
}

async fn claim(driver: Driver<'_>, applicants: &[Applicant<'_>]) -> Vec<Outcome<answer::Claims>> {
    let claims =
        Vec::from_iter(applicants.iter().map(|it| to_record(it.claim, write::Kind::Claim)));
    let others = |answer: Outcome<Answer>| match answer?.kind {
        answer::Kind::Claims(others) => Ok(others),
        _ => Err(Failure::unexpected_answer()),
    };
    driver.ask_each(claims).await.into_iter().map(others).collect()
}

fn to_record(claim: Claim, kind: ClaimWrite) -> (RunKey, write::Kind) {
    (passenger_key(claim.passenger), kind(claim))
}

/// Reads each booking once, and brings it up to date with its own transaction. It is `None` if its
/// run has no such booking.
async fn read(
    driver: Driver<'_>,
    addresses: impl Iterator<Item = Address>,
) -> HashMap<Address, Outcome<Option<Record>>> {
    let mut seen = HashSet::default();
    let ids = Vec::from_iter(addresses.filter(|it| seen.insert(*it)).flat_map(BookingId::of));
    let driver = driver.of_no_seller();
    let current = async |result: Outcome<RunResult>| {
        let Ok(record) = result? else { return driver.check_restored().map(|()| None) };
        let mut record = [record];
        driver.resolve(&mut record).await?;
        Ok(record.into_iter().next())
    };
    let results = driver.read_each(ids.iter().copied()).await;
    let bookings = join_all(results.into_iter().map(current)).await;
    ids.into_iter().map(BookingId::address).zip(bookings).collect()
}
