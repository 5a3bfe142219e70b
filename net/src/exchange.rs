//! Proposals and queries, on streams that are used again.
//!
//! With small batches, opening an HTTP/2 stream for each takes a sixth of a router's and a node's time.
//! A stream carries one call at a time, and is dropped if that fails or is given up. So a call's
//! errors and its cancellation are those of a unary call, and no call waits behind another.

use std::io;
use std::time::Duration;

use futures::{FutureExt, stream};
use parking_lot::Mutex;
use prost::Message;
use railstock_proto::internal as pb;
use railstock_proto::internal::exchange_request::Call;
use railstock_proto::internal::node_service_client::NodeServiceClient;
use railstock_shard::ENTRY_BYTES;
use tokio::sync::mpsc;
use tokio::time::Instant;
use tonic::service::interceptor::InterceptedService;
use tonic::{Code, Request, Status, Streaming};

use crate::traces::Traced;
use crate::transport::Channel;

/// A router has at most 12 batches in flight to a shard.
const IDLE_STREAMS: usize = 16;
/// A node of the first release has no streams. It is asked again this often, as it may be upgraded.
const UNARY_FOR: Duration = Duration::from_secs(10);

type Interceptor = fn(Request<()>) -> Result<Request<()>, Status>;
pub type NodeClient = NodeServiceClient<InterceptedService<Channel, Interceptor>>;

struct Stream {
    requests: mpsc::Sender<pb::ExchangeRequest>,
    responses: Streaming<pb::ExchangeResponse>,
}

pub(crate) struct Exchange {
    pub(crate) node: NodeClient,
    idle: Mutex<Vec<Stream>>,
    unary_until: Mutex<Instant>,
}

impl Exchange {
    pub(crate) fn new(node: NodeClient) -> Exchange {
        Exchange { node, idle: Mutex::default(), unary_until: Instant::now().into() }
    }

    pub(crate) async fn call(&self, call: Call) -> Result<pb::ExchangeResponse, Status> {
        // A trace travels in a call's own headers.
        if Traced::here().is_some() || Instant::now() < *self.unary_until.lock() {
            return self.unary(call).await;
        }
        let request = |call| pb::ExchangeRequest { call: Some(call) };
        let mut stream = match self.take_idle() {
            Some(stream) => {
                stream.requests.try_send(request(call)).map_err(|_| ended())?;
                stream
            }
            None => match Box::pin(self.open(request(call.clone()))).await {
                Err(status) if status.code() == Code::Unimplemented => {
                    *self.unary_until.lock() = Instant::now() + UNARY_FOR;
                    return self.unary(call).await;
                }
                opened => opened?,
            },
        };
        let response = stream.responses.message().await?.ok_or_else(ended)?;
        // Both ends keep buffers as large as a stream's largest message, and answers can be huge.
        let (is_small, mut idle) = (response.encoded_len() <= ENTRY_BYTES, self.idle.lock());
        if is_small && idle.len() < IDLE_STREAMS {
            idle.push(stream);
        }
        Ok(response)
    }

    /// Drops those that the node has ended, or whose connection has broken.
    fn take_idle(&self) -> Option<Stream> {
        let mut streams = std::iter::from_fn(|| self.idle.lock().pop());
        streams.find_map(|mut it| it.responses.message().now_or_never().is_none().then_some(it))
    }

    async fn open(&self, first: pb::ExchangeRequest) -> Result<Stream, Status> {
        let (requests, mut queued) = mpsc::channel(1);
        requests.try_send(first).map_err(|_| ended())?;
        let queued = stream::poll_fn(move |context| queued.poll_recv(context));
        Ok(Stream { requests, responses: self.node.clone().exchange(queued).await?.into_inner() })
    }

    async fn unary(&self, call: Call) -> Result<pb::ExchangeResponse, Status> {
        let (mut node, mut response) = (self.node.clone(), pb::ExchangeResponse::default());
        match call {
            Call::Propose(it) => {
                response.propose = Some(Box::pin(node.propose(it)).await?.into_inner())
            }
            Call::Query(it) => response.query = Some(Box::pin(node.query(it)).await?.into_inner()),
        }
        Ok(response)
    }
}

/// It has a source, as the status of a broken connection does.
fn ended() -> Status {
    Status::from_error(io::Error::other("the node ended the stream").into())
}
