//! A wait for any one of several rides. Its coordinator is a record on the run of the first option, and
//! serves the first option that is ready.

use std::time::Duration;

use railstock_proto::internal::write;
use railstock_stock::{BookingState, Decision, Findings, Reason as Stock, Refusal};

use super::commit::{self, Kind};
use super::driver::Driver;
use super::record::{Record, RunResult};
use crate::failure::{Failure, Outcome, Reason};
use crate::ids::BookingId;
use crate::render::explain;
use crate::request::order::Order;

pub(crate) struct Wait {
    /// The coordinator's.
    pub(crate) id: BookingId,
    pub(crate) decision: Decision,
    /// All have heard the decision. One that is not served is left out if its shard is down.
    pub(crate) options: Vec<Record>,
    /// Every option has ended, and some by being displaced.
    pub(crate) is_displaced: bool,
}

impl Wait {
    pub(crate) fn served(&self) -> Option<&Record> {
        self.options.iter().find(|it| index_of(it) == self.decision.served)
    }
}

impl Kind for Wait {
    const STEPS: [&str; 3] = ["wait-prepared", "wait-gathered", "wait-concluded"];

    /// The coordinator has the ride of the first option.
    fn blame(index: usize, failure: Failure) -> Failure {
        failure.in_item("options", index.saturating_sub(1))
    }

    fn findings(options: &[Record]) -> Outcome<Findings> {
        let mut findings = Findings { served: first_ready(options), ..Findings::default() };
        for option in options {
            let before = Duration::from_secs(option.on.plan.plan.close_before_seconds.into());
            findings.closes = findings.closes.max(Some(option.expected()?.start - before));
        }
        Ok(findings)
    }
}

pub(crate) async fn join(driver: Driver<'_>, orders: Vec<Order<'_>>) -> Outcome<Wait> {
    let (coordinator, _) = commit::book_all::<Wait>(driver, orders).await?;
    assemble(driver, coordinator).await.map_err(Failure::in_doubt)
}

pub(crate) async fn get(driver: Driver<'_>, id: BookingId) -> Outcome<Wait> {
    assemble(driver, as_coordinator(driver.read(id).await?)?).await
}

pub(crate) async fn cancel(driver: Driver<'_>, id: BookingId) -> Outcome<Wait> {
    let coordinator =
        as_coordinator(driver.write(id.run, write::Kind::CancelWait(id.booking)).await?)?;
    driver.crash_point("wait-decided");
    assemble(driver, coordinator).await.map_err(Failure::in_doubt)
}

/// Takes the steps that the outboxes have yet to, so that a wait is served by the time that it could be.
async fn assemble(driver: Driver<'_>, mut coordinator: Record) -> Outcome<Wait> {
    driver.check_restored()?;
    let (id, mut is_behind) = (coordinator.id(), false);
    // A wait has at most two decisions, and each round but the last passes one on or learns of one.
    loop {
        let decision = coordinator.coordinator()?.decision;
        let results = match is_behind {
            true => driver.halved().notify(&coordinator).await?,
            false => driver.halved().read_participants(&coordinator).await?,
        };
        if let Some(Err(failure)) =
            decision.served.checked_sub(1).and_then(|at| results.get(usize::from(at)))
        {
            return Err(failure.clone());
        }
        let is_whole = results.iter().all(Result::is_ok);
        let options = Vec::from_iter(results.into_iter().flatten().flatten());
        let heard = || options.iter().filter_map(|it| it.booking.option()).map(|it| it.heard.step);
        let ready = first_ready(&options).into();
        is_behind = heard().any(|step| step < decision.step);
        if heard().any(|step| step > decision.step) || (!is_behind && ready > 0) {
            let query = write::Query { coordinator: Some(id.booking), lost: false, ready };
            coordinator = as_coordinator(driver.write(id.run, write::Kind::Query(query)).await?)?;
            driver.crash_point("wait-decided");
            is_behind = true;
        } else if !is_behind {
            let states = || options.iter().map(|it| it.booking.state);
            let is_displaced = is_whole
                && states().all(BookingState::has_ended)
                && states().any(|it| it == BookingState::Displaced);
            return Ok(Wait { id, decision, options, is_displaced });
        }
    }
}

fn index_of(option: &Record) -> u8 {
    option.booking.option().map_or(u8::MAX, |it| it.participant.index)
}

/// Its index, or 0 if none is.
fn first_ready(options: &[Record]) -> u8 {
    options.iter().find(|it| it.booking.is_ready_option()).map_or(0, index_of)
}

/// Accepts only the coordinator of a wait that has begun.
fn as_coordinator(result: RunResult) -> Outcome<Record> {
    let has_begun = |it: &Record| {
        let wait = it.booking.coordinator().filter(|it| it.is_wait());
        wait.is_some_and(|it| !it.decision.stage.is_hidden())
    };
    match result {
        Ok(record) if has_begun(&record) => Ok(record),
        Ok(_) | Err(Refusal { reason: Stock::UnknownBooking, .. }) => {
            Err(Reason::UnknownBooking.because("no wait has that id"))
        }
        Err(Refusal { reason: Stock::WrongState, .. }) => Err(Reason::WrongState
            .because("the wait has been served; GetWait shows its booking, which Cancel ends")),
        Err(refusal) => Err(explain(refusal)),
    }
}
