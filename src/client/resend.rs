//! Writes that carry a request id, sent again while their outcome is unknown.

use anyhow::Result;
use railstock_client::{Call, Client};

pub(crate) fn random_id() -> String {
    format!("{:032x}", rand::random::<u128>())
}

/// If it gives up, the error begins with `advice` on how to find out what happened.
pub(super) async fn until_decided<C: Call>(
    client: Client,
    request: C,
    advice: String,
) -> Result<C::Response> {
    match client.with_retries(Client::RETRIES).call(request).await {
        Err(error) if error.outcome_is_unknown() => Err(anyhow::Error::new(error).context(advice)),
        decided => Ok(decided?),
    }
}
