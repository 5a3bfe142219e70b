//! Writes that carry a request id, sent again while their outcome is unknown.

use std::time::Duration;

use anyhow::Result;
use tonic::{Response, Status};

use super::failure::Answer;

const RESENDS: u32 = 5;
/// Doubles with each resend.
const FIRST_PAUSE: Duration = Duration::from_millis(200);

pub(super) fn random_id() -> String {
    format!("{:032x}", rand::random::<u128>())
}

/// If it gives up, the error begins with `advice` on how to find out what happened.
pub(super) async fn until_decided<T>(
    advice: String,
    mut call: impl AsyncFnMut() -> Result<Response<T>, Status>,
) -> Result<T> {
    let mut resends = 0;
    loop {
        let error = match call().await.answer() {
            Err(error) if error.outcome_is_unknown() => error,
            Err(error) if resends > 0 && error.was_turned_away() => {
                return Err(anyhow::Error::new(error).context(advice));
            }
            decided => return Ok(decided?),
        };
        if resends == RESENDS {
            return Err(anyhow::Error::new(error).context(advice));
        }
        let jitter = rand::random_range(0.5..1.5);
        tokio::time::sleep((FIRST_PAUSE * (1 << resends)).mul_f64(jitter)).await;
        resends += 1;
    }
}
