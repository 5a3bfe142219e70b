//! Whether to send a call again, and when.

use std::time::Duration;

use tower::retry::budget::{Budget, TpsBudget};

use crate::error::Error;

/// It doubles with each retry.
const FIRST_PAUSE: Duration = Duration::from_millis(50);
const LONGEST_PAUSE: Duration = Duration::from_secs(5);

/// Retries must not be what keeps a cluster overloaded. So in any 10 seconds a client makes at most
/// 1,000, and one more for every five calls.
pub(crate) fn budget() -> TpsBudget {
    TpsBudget::new(Duration::from_secs(10), 100, 0.2)
}

/// The attempts at one call.
pub(crate) struct Retry<'a> {
    budget: &'a TpsBudget,
    left: u32,
    pause: Duration,
    in_doubt: bool,
}

impl Retry<'_> {
    pub(crate) fn new(budget: &TpsBudget, retries: u32) -> Retry<'_> {
        budget.deposit();
        Retry { budget, left: retries, pause: FIRST_PAUSE, in_doubt: false }
    }

    /// Returns when it is time for the next attempt, or else gives the error to report.
    pub(crate) async fn after(&mut self, mut error: Error) -> Result<(), Error> {
        error.outcome_is_unknown |= self.in_doubt && error.was_turned_away();
        if !error.is_transient() || self.left == 0 || !self.budget.withdraw() {
            return Err(error);
        }
        let backoff = self.pause.mul_f64(rand::random_range(0.5..1.5));
        (self.left, self.in_doubt) = (self.left - 1, error.outcome_is_unknown);
        self.pause = LONGEST_PAUSE.min(2 * self.pause);
        tokio::time::sleep(error.retry_delay().unwrap_or_default().min(LONGEST_PAUSE) + backoff)
            .await;
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use railstock_proto::api::Failure;
    use tonic::Code::{self, *};

    use super::*;

    const SILENCE: (Code, &str) = (Unavailable, "");
    const OVERLOADED: (Code, &str) = (ResourceExhausted, "OVERLOADED");

    fn error((code, reason): (Code, &str)) -> Error {
        Failure { code: code.into(), reason: reason.into(), ..Default::default() }.into()
    }

    /// Returns how many attempts were made, and whether the outcome is then unknown.
    async fn meet(budget: &TpsBudget, failures: &[(Code, &str)]) -> (usize, bool) {
        let mut retry = Retry::new(budget, 2);
        for (attempts, failure) in (1..).zip(failures) {
            if let Err(error) = retry.after(error(*failure)).await {
                return (attempts, error.outcome_is_unknown());
            }
        }
        panic!("it wanted another attempt");
    }

    #[tokio::test]
    async fn only_a_decision_settles_an_attempt_that_had_no_answer() {
        let (sold_out, budget) = ((FailedPrecondition, "SOLD_OUT"), &budget());
        assert_eq!(meet(budget, &[sold_out]).await, (1, false));
        assert_eq!(meet(budget, &[SILENCE, sold_out]).await, (2, false));
        assert_eq!(meet(budget, &[OVERLOADED; 3]).await, (3, false));
        assert_eq!(meet(budget, &[SILENCE, OVERLOADED, OVERLOADED]).await, (3, true));
        assert_eq!(meet(budget, &[SILENCE, (ResourceExhausted, "DISK_FULL")]).await, (2, true));
        assert_eq!(meet(budget, &[(Internal, "INTERNAL")]).await, (1, true));
    }

    #[tokio::test]
    async fn retries_stop_when_the_budget_is_spent() {
        let budget = budget();
        let calls = (0..2_000).map(|_| meet(&budget, &[SILENCE; 3]));
        let outcomes = futures::future::join_all(calls).await;
        let retries: usize = outcomes.iter().map(|(attempts, _)| attempts - 1).sum();
        assert!((1_000..4_000).contains(&retries), "{retries}");
    }
}
