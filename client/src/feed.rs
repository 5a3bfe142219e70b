//! Following every change to every booking, through any failure of a router.

use std::time::Duration;

use railstock_proto::api::inventory_service_client::InventoryServiceClient;
use railstock_proto::api::{WatchBookingsRequest, WatchBookingsResponse};
use tokio::time::timeout;
use tonic::{Status, Streaming};

use crate::client::Client;
use crate::error::Error;

/// An idle feed sends a cursor twice as often.
const SILENCE: Duration = Duration::from_secs(60);

/// It resumes from its last cursor, on any router, so a change may come twice but is never lost.
pub struct Feed {
    client: Client,
    cursor: String,
    responses: Option<Streaming<WatchBookingsResponse>>,
}

impl Feed {
    /// An empty cursor means from the first call of [`Feed::next`], whose response comes at once.
    pub fn new(client: &Client, cursor: impl Into<String>) -> Feed {
        Feed { client: client.clone(), cursor: cursor.into(), responses: None }
    }

    /// Store a response's cursor once you have stored its bookings. Nothing is lost if this is
    /// cancelled, or is called again after an error.
    pub async fn next(&mut self) -> Result<WatchBookingsResponse, Error> {
        let client = self.client.clone();
        let mut retry = client.retry();
        loop {
            let silent = |_| Err(Status::unavailable("the feed has gone silent").into());
            match timeout(SILENCE, self.read()).await.unwrap_or_else(silent) {
                Ok(response) => {
                    self.cursor.clone_from(&response.cursor);
                    return Ok(response);
                }
                Err(error) => {
                    self.responses = None;
                    retry.after(error).await?;
                }
            }
        }
    }

    async fn read(&mut self) -> Result<WatchBookingsResponse, Error> {
        let responses = match &mut self.responses {
            Some(open) => open,
            closed => {
                let router = self.client.router();
                let request = WatchBookingsRequest { cursor: self.cursor.clone() };
                let opened = InventoryServiceClient::new(router.channel.clone())
                    .watch_bookings(request)
                    .await;
                let opened = opened.map_err(Error::from);
                router.note(opened.as_ref().err());
                closed.insert(opened?.into_inner())
            }
        };
        Ok(responses.message().await?.ok_or(Status::unavailable("the router ended the feed"))?)
    }
}
