//! Keeps each named token to its rate, by the generic cell rate algorithm.

use std::time::Duration;

use foldhash::HashMap;
use parking_lot::Mutex;
use railstock_stock::Name;
use tokio::time::Instant;

use super::token_file::{Grant, Role};
use crate::failure::{Outcome, Reason};

/// How far ahead of its rate a token may be.
const BURST: Duration = Duration::from_secs(1);

/// For the tokens of each role and name, the instant until which they have used their rate.
#[derive(Default)]
pub(super) struct Rates(Mutex<HashMap<(Role, Name), Instant>>);

impl Rates {
    /// Takes all of `operations` or none. What exceeds the burst is paid off before any more are
    /// taken, so a batch that is larger than the rate can still be sent.
    pub(super) fn admit(&self, grant: &Grant, operations: usize) -> Outcome<()> {
        self.spend(grant, operations, BURST)
    }

    /// For the further items of a call that has been admitted, which may itself have taken a second.
    pub(super) fn admit_rest(&self, grant: &Grant, operations: usize) -> Outcome<()> {
        self.spend(grant, operations, BURST + Duration::from_secs(1))
    }

    fn spend(&self, grant: &Grant, operations: usize, allowed: Duration) -> Outcome<()> {
        let Some(rate) = grant.rate else { return Ok(()) };
        let (now, mut used) = (Instant::now(), self.0.lock());
        let until = used.entry((grant.role, grant.name.clone())).or_insert(now);
        if until.duration_since(now) >= allowed {
            return Err(Reason::Overloaded.because(format_args!(
                "{:?} is over its rate of {rate} operations a second; try again soon",
                grant.name
            )));
        }
        *until = now.max(*until) + Duration::from_secs(operations as u64) / rate.get();
        Ok(())
    }
}

#[cfg(test)]
#[tokio::test(start_paused = true)]
async fn a_token_gets_a_burst_and_then_its_rate() {
    let rate = std::num::NonZeroU32::new(10);
    let grant = |name: &str| Grant { role: Role::Trade, name: name.into(), rate, max_unpaid: None };
    let rates = Rates::default();
    let admitted = |name| (0..100).filter(|_| rates.admit(&grant(name), 1).is_ok()).count();
    assert_eq!((admitted("a"), admitted("a"), admitted("b")), (10, 0, 10));
    tokio::time::sleep(BURST / 2).await;
    assert_eq!(admitted("a"), 5);
    assert_eq!([20, 20].map(|rest| rates.admit_rest(&grant("a"), rest).is_ok()), [true, false]);
    tokio::time::sleep(2 * BURST).await;
    assert_eq!(admitted("a"), 0, "the batch has only just been paid for");
}
