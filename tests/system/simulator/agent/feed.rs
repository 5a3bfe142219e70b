//! Reads the feed as far as it goes.

use std::time::Duration;

use railstock_client::{Client, Error, Feed};
use railstock_proto::api::WatchBookingsResponse;
use tokio::time::timeout;

/// A read ends when the feed has been quiet for some time, which doubles while events are missing.
pub(super) const LEAST_QUIET: Duration = Duration::from_millis(100);
pub(super) const MOST_QUIET: Duration = Duration::from_secs(20);

pub(super) async fn read(
    client: &Client,
    cursor: &str,
    quiet: Duration,
) -> Result<WatchBookingsResponse, Error> {
    let mut feed = Feed::new(client, cursor);
    let mut all = feed.next().await?;
    while let Ok(next) = timeout(quiet, feed.next()).await {
        let WatchBookingsResponse { bookings, cursor, .. } = next?;
        all.bookings.extend(bookings);
        all.cursor = cursor;
    }
    Ok(all)
}
