//! An Exchange stream that is driven by hand.

use prost::Message;
use railstock_proto::api::exchange_request::Call;
use railstock_proto::api::exchange_response::Outcome;
use railstock_proto::api::inventory_service_client::InventoryServiceClient;
use railstock_proto::api::{ExchangeRequest, ExchangeResponse};
use railstock_proto::v1::Failure;
use tokio::sync::mpsc;
use tonic::{Request, Status, Streaming};

use super::{Api, PATIENCE, bearing};

pub(crate) struct Exchange {
    pub(crate) requests: mpsc::Sender<ExchangeRequest>,
    pub(crate) responses: Streaming<ExchangeResponse>,
}

/// The same message in another of the API's modules.
pub(crate) fn grown<M: Message + Default>(message: impl Message) -> M {
    M::decode(&*message.encode_to_vec()).unwrap()
}

impl Exchange {
    pub(crate) async fn open(api: &Api, token: Option<&str>) -> Result<Exchange, Status> {
        let (requests, mut queue) = mpsc::channel(1);
        let queue = futures::stream::poll_fn(move |context| queue.poll_recv(context));
        let request = match token {
            Some(token) => bearing(token, queue),
            None => Request::new(queue),
        };
        let opened = InventoryServiceClient::new(api.channel.clone()).exchange(request).await?;
        Ok(Exchange { requests, responses: opened.into_inner() })
    }

    pub(crate) async fn send(&self, tag: u64, call: Call) {
        self.requests.send(ExchangeRequest { tag, call: Some(call), timeout: None }).await.unwrap();
    }

    pub(crate) async fn next(&mut self) -> Result<(u64, Result<Outcome, Failure>), Status> {
        let response = tokio::time::timeout(PATIENCE, self.responses.message()).await.unwrap()?;
        let ExchangeResponse { tag, outcome } = response.expect("the stream is open");
        Ok(match outcome.unwrap() {
            Outcome::Failure(failure) => (tag, Err(grown(failure))),
            answer => (tag, Ok(answer)),
        })
    }

    pub(crate) async fn call(&mut self, call: Call) -> Result<Outcome, Failure> {
        self.send(7, call).await;
        let (tag, outcome) = self.next().await.unwrap();
        assert_eq!(tag, 7);
        outcome
    }
}
