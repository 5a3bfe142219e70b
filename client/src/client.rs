//! The handle that callers share: it picks a router for each attempt, and retries.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use futures::future::select_ok;
use prost::Message;
use railstock_proto::serving::Encoded;
use tonic::transport::{self, Endpoint};
use tonic::{Code, Status};
use tower::retry::budget::TpsBudget;

use crate::call::Call;
use crate::channel::Channel;
use crate::connector::connector;
use crate::credentials::{Credentials, invalid};
use crate::error::{Error, root_cause};
use crate::retry::{self, Retry};
use crate::router::{Attempt, Router};

const TIMEOUT: Duration = Duration::from_secs(10);
/// gRPC cannot say a much longer one.
const LONGEST_TIMEOUT: Duration = Duration::from_secs(24 * 60 * 60);

/// Clones share their connections and their budget of retries, and each has its own settings.
#[derive(Clone)]
pub struct Client {
    shared: Arc<Shared>,
    timeout: Option<Duration>,
    retries: u32,
    uses_stream: bool,
}

struct Shared {
    routers: Vec<Router>,
    turn: AtomicUsize,
    budget: TpsBudget,
}

impl Client {
    /// How often a call is repeated by default, which takes about 6 seconds of pauses.
    pub const RETRIES: u32 = 7;

    /// Takes each router as `HOST:PORT`, and returns once any of them has been reached. An address
    /// that is given twice has two connections.
    pub async fn connect(
        addresses: impl IntoIterator<Item: AsRef<str>>,
        credentials: Credentials,
    ) -> Result<Client, Error> {
        let endpoints = addresses.into_iter().map(|it| credentials.endpoint(it.as_ref()));
        let endpoints = endpoints.collect::<Result<Vec<_>, _>>()?;
        if endpoints.is_empty() {
            return Err(no_router());
        }
        let mut attempts = Vec::new();
        for (position, endpoint) in endpoints.iter().enumerate() {
            attempts.push(Box::pin(reach(position, endpoint)));
        }
        let ((reached, channel), _) = select_ok(attempts).await?;
        let mut channels =
            Vec::from_iter(endpoints.iter().map(|it| it.connect_with_connector_lazy(connector())));
        channels[reached] = channel;
        let client = Client::over(channels, credentials)?;
        client.shared.turn.store(reached, Relaxed);
        Ok(client)
    }

    /// Uses connections that the caller has set up, one to each router.
    pub fn over(
        channels: impl IntoIterator<Item = transport::Channel>,
        credentials: Credentials,
    ) -> Result<Client, Error> {
        let channels = channels.into_iter().map(|it| Channel::new(it, credentials.clone()));
        let routers = Vec::from_iter(channels.map(Router::new));
        if routers.is_empty() {
            return Err(no_router());
        }
        let shared = Arc::new(Shared { routers, turn: 0.into(), budget: retry::budget() });
        Ok(Client { shared, timeout: Some(TIMEOUT), retries: Client::RETRIES, uses_stream: true })
    }

    /// How long each attempt may take: 10 seconds by default. With `None`, the router decides.
    pub fn with_timeout(self, timeout: Option<Duration>) -> Client {
        Client { timeout: timeout.map(|it| it.min(LONGEST_TIMEOUT)), ..self }
    }

    pub fn with_retries(self, retries: u32) -> Client {
        Client { retries, ..self }
    }

    /// Whether the calls that a stream can carry go on one, as they do by default.
    pub fn with_stream(self, uses_stream: bool) -> Client {
        Client { uses_stream, ..self }
    }

    /// Sends a request until it is decided, or the retries run out.
    pub async fn call<C: Call>(&self, request: C) -> Result<C::Response, Error> {
        self.call_as::<C, _>(&request).await
    }

    /// The same with other types that are alike on the wire, such as ones with fewer fields.
    pub async fn call_as<C: Call, R: Message + Default>(
        &self,
        request: &impl Message,
    ) -> Result<R, Error> {
        let (field, request) = (C::FIELD.filter(|_| self.uses_stream), Encoded::of(request));
        let attempt = Attempt { path: C::PATH, field, request, timeout: self.timeout };
        let mut retry = self.retry();
        let response = loop {
            match self.router().call(&attempt).await {
                Ok(response) => break response,
                Err(error) => retry.after(error).await?,
            }
        };
        R::decode(response).map_err(|cause| Status::internal(cause.to_string()).into())
    }

    /// A connection to some router, for imports, backups and restores.
    pub fn channel(&self) -> Channel {
        self.router().channel.clone()
    }

    pub(crate) fn retry(&self) -> Retry<'_> {
        Retry::new(&self.shared.budget, self.retries)
    }

    /// Those that are equally good take turns.
    pub(crate) fn router(&self) -> &Router {
        let Shared { routers, turn, .. } = &*self.shared;
        let (before, rest) = routers.split_at(turn.fetch_add(1, Relaxed) % routers.len());
        rest.iter().chain(before).min_by_key(|router| router.burden()).expect("there is a router")
    }
}

async fn reach(position: usize, endpoint: &Endpoint) -> Result<(usize, transport::Channel), Error> {
    let channel = endpoint.connect_with_connector(connector()).await.map_err(|error| {
        let address = endpoint.uri().authority().map_or("", |it| it.as_str());
        let cause = root_cause(&error);
        Error::unsent(
            Code::Unavailable,
            format_args!("cannot reach a router at {address}: {cause}"),
        )
    })?;
    Ok((position, channel))
}

fn no_router() -> Error {
    invalid("a client needs at least one router")
}
