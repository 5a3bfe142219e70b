//! The one retry loop: when to try again, how long to pause first, and what to report in the end.

use std::time::Duration;

use tokio::time::Instant;

use crate::env::Env;
use crate::error::CallError;

const PAUSE_STEP_MILLIS: u64 = 5;
const LONGEST_PAUSE_MILLIS: u64 = 50;

/// The attempts at one call.
#[derive(Clone, Copy)]
pub struct Retry<'a> {
    env: &'a Env,
    deadline: Instant,
    failures: u64,
    in_doubt: bool,
}

impl<'a> Retry<'a> {
    pub fn until(env: &'a Env, deadline: Instant) -> Retry<'a> {
        Retry { env, deadline, failures: 0, in_doubt: false }
    }

    /// Repeats an attempt until it succeeds, fails for good, or the deadline comes.
    pub async fn run<T, F>(mut self, mut attempt: impl FnMut() -> F) -> Result<T, CallError>
    where
        F: Future<Output = Result<T, CallError>>,
    {
        loop {
            match attempt().await {
                Ok(answer) => return Ok(answer),
                Err(error) => self.after(error).await?,
            }
        }
    }

    /// Returns when it is time for the next attempt, or else gives the error to report. It is for
    /// a caller that cannot use [`Retry::run`], because each attempt changes what it sends.
    pub async fn after(&mut self, error: CallError) -> Result<(), CallError> {
        self.in_doubt |= error.is_in_doubt();
        match error {
            // That error promises that nothing was written, and an earlier attempt may have been.
            CallError::DiskFull(cause) if self.in_doubt => Err(CallError::Unavailable(cause)),
            error if !error.is_transient() => Err(error),
            _ if self.pause().await => Ok(()),
            error => Err(CallError::unavailable(error)),
        }
    }

    /// Counts a failure and backs off. Returns false at once if the deadline would come first.
    pub async fn pause(&mut self) -> bool {
        let pause = backoff(self.failures, self.env.random());
        self.failures += 1;
        let in_time = Instant::now() + pause < self.deadline;
        if in_time && !pause.is_zero() {
            tokio::time::sleep(pause).await;
        }
        in_time
    }
}

/// The first failure costs no pause, since most are redirects. Jitter takes off up to half.
fn backoff(earlier_failures: u64, random: u64) -> Duration {
    let most = (earlier_failures * PAUSE_STEP_MILLIS).min(LONGEST_PAUSE_MILLIS);
    Duration::from_millis(most - random % (most / 2 + 1))
}

#[cfg(test)]
mod tests {
    use super::CallError::*;
    use super::*;

    /// Meets each error in turn, and then succeeds. Also gives the number of attempts.
    async fn meet(
        errors: impl IntoIterator<Item = CallError>,
        timeout: Duration,
    ) -> (Result<(), CallError>, usize) {
        let (env, mut errors, mut attempts) = (Env::default(), errors.into_iter(), 0);
        let result = Retry::until(&env, Instant::now() + timeout).run(|| {
            attempts += 1;
            std::future::ready(errors.next().map_or(Ok(()), Err))
        });
        (result.await, attempts)
    }

    const AMPLE: Duration = Duration::from_secs(600);

    #[tokio::test]
    async fn transient_errors_are_outlasted() {
        let errors = [Busy, CallError::timed_out(), CallError::unavailable("x"), NotLeader(None)];
        assert_eq!(meet(errors, AMPLE).await, (Ok(()), 5));
    }

    #[tokio::test]
    async fn a_decision_is_not_asked_for_twice() {
        for error in [Refused, DiskFull, Expired, Unsupported].map(|it| it("why".into())) {
            assert_eq!(meet([error.clone()], AMPLE).await, (Err(error), 1));
        }
    }

    #[tokio::test]
    async fn a_full_disk_is_a_refusal_only_if_no_attempt_is_in_doubt() {
        let full = || DiskFull("full".into());
        assert_eq!(meet([NotLeader(None), Busy, full()], AMPLE).await.0, Err(full()));
        let doubted = meet([CallError::timed_out(), NotLeader(None), full()], AMPLE).await.0;
        assert_eq!(doubted, Err(Unavailable("full".into())));
    }

    #[tokio::test]
    async fn the_deadline_ends_it_with_the_last_cause() {
        let given_up = Err(Unavailable("the shard is busy".into()));
        assert_eq!(meet(std::iter::repeat(Busy), Duration::from_millis(20)).await.0, given_up);
        assert_eq!(meet([Busy], Duration::ZERO).await, (given_up, 1));
    }

    #[test]
    fn pauses_grow_from_nothing_to_a_limit_with_jitter() {
        let range = |failures| {
            let pauses = || (0..100).map(|random| backoff(failures, random).as_millis());
            (pauses().min().unwrap(), pauses().max().unwrap())
        };
        assert_eq!([0, 1, 2, 10, 999].map(range), [(0, 0), (3, 5), (5, 10), (25, 50), (25, 50)]);
    }
}
