//! Reaccommodate: moves the displaced and the misconnected of some runs to later trains.
//!
//! Each round finds the `parties`, makes a `plan` on copies of the stocks of the `trains`, and carries
//! it out as ordinary changes of ticket. Sales go on meanwhile, so a run may refuse, and that party is
//! planned again in the next round. The bookings hold all the state, so the call can be repeated.

mod parties;
mod plan;
mod terms;
mod trains;

use std::cmp::Reverse;
use std::sync::Arc;
use std::time::Duration;

use prost::Message;
use railstock_proto::api;
use railstock_proto::api::reaccommodate_response::Result as PartyResult;
use railstock_stock::Ride;
use railstock_timetable::RunKey;
use tokio::time::Instant;

use self::parties::Party;
use self::plan::{Move, Planner, Refusals};
use self::terms::Terms;
use self::trains::Trains;
use super::Operations;
use crate::failure::{Failure, Outcome, Reason};
use crate::limits::{DEFAULT_TIMEOUT, STREAM_TIMEOUT};
use crate::render::{self, explain, write_offer};
use crate::services::rpc::{Responder, Responses, responses};
use crate::transaction::change::Veto;
use crate::transaction::{Record, change};
use crate::view::{Resolved, View};

const ROUNDS: usize = 5;
/// A response ends with the result that takes it past this.
const PAGE_BYTES: usize = 1 << 20;

/// The work stops when its caller goes, or no longer reads.
pub(super) async fn start(
    operations: Operations,
    request: &api::ReaccommodateRequest,
    actor: String,
) -> Outcome<Responses<api::ReaccommodateResponse>> {
    let turn = operations.batch_turn()?;
    let view = operations.stored.views.current().await?;
    let terms = Terms::read(&view, request)?;
    let deadline = Instant::now() + DEFAULT_TIMEOUT;
    operations.dispatcher.check_version("re-accommodations", Some(terms.runs[0]), deadline).await?;

    let (responder, responses) = responses(1);
    tokio::spawn(async move {
        let _turn = turn;
        let mut work = Work { operations, terms, responder, moved: 0, left: 0 };
        if let Err(failure) = work.run().await {
            drop(work.responder.send_timeout(Err(failure.into()), STREAM_TIMEOUT).await);
        }
        if !work.terms.is_dry_run {
            tracing::info!(?actor, moved = work.moved, left = work.left, "re-accommodated parties");
        }
    });
    Ok(responses)
}

struct Work {
    operations: Operations,
    terms: Terms,
    responder: Responder<api::ReaccommodateResponse>,
    moved: usize,
    left: usize,
}

/// A move that was not made.
struct Setback {
    failure: Failure,
    /// No other train would take the party either.
    is_final: bool,
}

impl From<Failure> for Setback {
    fn from(failure: Failure) -> Setback {
        Setback { failure, is_final: false }
    }
}

impl Work {
    async fn run(&mut self) -> Outcome<()> {
        let mut refusals = Refusals::default();
        for round in 1..=ROUNDS {
            let view = &self.operations.stored.views.current().await?;
            let parties = self.parties(view).await?;
            let Operations { dispatcher, stored, .. } = &self.operations;
            let trains = Trains::new(dispatcher, view, self.terms.use_suspended);
            let now = stored.views.now().unwrap_or_default();
            let planner = Planner { terms: &self.terms, trains, refusals: &refusals, now };
            let (moves, mut left) = planner.plan(parties).await?;
            let planned = moves.len();
            let setbacks = self.carry_out(view, moves).await?;
            self.moved += planned - setbacks.len();

            if setbacks.is_empty() || round == ROUNDS {
                left.extend(setbacks.into_iter().map(|(party, _, it)| (party, it.failure)));
                self.left = left.len();
                return self
                    .report(left.into_iter().map(|it| left_over(view, it)).collect::<Outcome<_>>()?)
                    .await;
            }
            for (party, run, Setback { failure, is_final }) in setbacks {
                // A failure that may pass rules out no train.
                if !matches!(failure.reason, Reason::Unavailable | Reason::Overloaded) {
                    refusals
                        .entry(party.record.id().address())
                        .or_default()
                        .push(((!is_final).then_some(run), failure));
                }
            }
        }
        Ok(())
    }

    async fn parties(&mut self, view: &Arc<View>) -> Outcome<Vec<Party>> {
        let (transactions, runs) = (&self.operations.transactions, &self.terms.runs);
        let parties = parties::find(transactions, view, runs).await?;
        if !self.terms.is_dry_run
            && let Some(made) = parties::finish_changes(transactions, view, &parties).await
        {
            self.moved += made.len();
            let result = |(old, new): &(&Record, Record)| made_move(view, old, new);
            self.report(made.iter().map(result).collect::<Outcome<_>>()?).await?;
            return parties::find(transactions, view, runs).await;
        }
        Ok(parties)
    }

    /// Reports the moves that are made, and returns the others, each with its run.
    async fn carry_out(
        &self,
        view: &View,
        mut moves: Vec<Move<'_>>,
    ) -> Outcome<Vec<(Party, RunKey, Setback)>> {
        // A later part goes first, or the new ticket for the one before might overlap it.
        moves.sort_by_key(|it| Reverse(it.depth));
        let mut setbacks = Vec::new();
        for step in moves
            .chunk_by(|one, next| one.depth == next.depth)
            .flat_map(|it| it.chunks(parties::PARTIES_AT_ONCE))
        {
            let mut results = Vec::new();
            if self.terms.is_dry_run {
                for Move { party, to, request, .. } in step {
                    results.push(placed(
                        view,
                        &party.record,
                        &to.ride.resolved,
                        &request.passengers[0].class,
                    )?);
                }
            } else {
                for (planned, made) in step.iter().zip(self.make(view, step).await) {
                    match made {
                        Ok(new) => results.push(made_move(view, &planned.party.record, &new)?),
                        Err(setback) => {
                            setbacks.push((planned.party.clone(), planned.run(), setback))
                        }
                    }
                }
            }
            self.report(results).await?;
        }
        Ok(setbacks)
    }

    async fn make(&self, view: &View, moves: &[Move<'_>]) -> Vec<Result<Record, Setback>> {
        let driver = self.operations.transactions.for_step(view);
        let mut orders = Vec::from_iter(moves.iter().map(Move::order));
        let prepared = driver.halved().prepare(&mut orders).await.into_iter();
        let completed = change::complete(
            driver,
            prepared.map(|it| it?.map_err(explain)).collect(),
            change::Names::Same,
        )
        .await;
        let last = |failure| Err(Setback { failure, is_final: true });
        let made = |completed: Outcome<Result<Record, Veto>>| match completed {
            Ok(Ok(record)) if record.booking.state.is_live() => Ok(record),
            Ok(Ok(_)) | Err(Failure { reason: Reason::RequestIdReused, .. }) => {
                last(Reason::RequestIdReused.because(
                    "an earlier call with this request id gave it a booking that has ended",
                ))
            }
            Ok(Err(Veto::Passenger(refusal))) => Err(explain(refusal).into()),
            Ok(Err(Veto::OldBooking(refusal))) => last(change::explain_lock(refusal)),
            Err(failure) => Err(failure.into()),
        };
        completed.into_iter().map(made).collect()
    }

    async fn report(&self, mut results: Vec<PartyResult>) -> Outcome<()> {
        while !results.is_empty() {
            let mut bytes = 0;
            let is_full = |it: &PartyResult| {
                bytes += it.encoded_len();
                bytes > PAGE_BYTES
            };
            let rest = results
                .iter()
                .position(is_full)
                .map_or_else(Vec::new, |last| results.split_off(last + 1));
            let page =
                Ok(api::ReaccommodateResponse { results: std::mem::replace(&mut results, rest) });
            let sent = self.responder.send_timeout(page, STREAM_TIMEOUT).await;
            sent.map_err(|_| Reason::Unavailable.because("the caller has stopped reading"))?;
        }
        Ok(())
    }
}

fn placed(view: &View, old: &Record, to: &Resolved, class: &str) -> Outcome<PartyResult> {
    let arrival = to.on.time(to.on.ends(to.ride.legs)?[1].expected_arrival_seconds());
    let delay = Duration::from_millis((arrival.0 - old.planned()?.end.0).max(0).unsigned_abs());
    Ok(PartyResult {
        booking: Some(old.render(view)?),
        offer: Some(render::message(|offer| write_offer(offer, view, to, &[], None))?),
        seat_class: class.into(),
        delay: delay.try_into().ok(),
        ..Default::default()
    })
}

fn made_move(view: &View, old: &Record, new: &Record) -> Outcome<PartyResult> {
    let to =
        Resolved { on: new.on.clone(), ride: Ride { legs: new.booking.legs, ..Ride::default() } };
    let placed = placed(view, old, &to, &new.booking.tickets[0].class)?;
    Ok(PartyResult { replacement: Some(new.render(view)?), ..placed })
}

fn left_over(view: &View, (party, failure): (Party, Failure)) -> Outcome<PartyResult> {
    let (booking, failure) = (Some(party.record.render(view)?), Some(failure.into()));
    Ok(PartyResult { booking, failure, ..Default::default() })
}
