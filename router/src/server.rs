//! Puts a router together, and serves it: the public services behind the gate, reflection and
//! health.

use std::convert::Infallible;
use std::error::Error;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use axum::middleware::from_fn_with_state;
use futures::future::OptionFuture;
use prometheus_client::registry::Registry;
use railstock_net::transport::{self, Peers, Tls};
use railstock_net::{Env, Listener, ShardClient};
use railstock_proto::api::cluster_service_server::{self, ClusterServiceServer};
use railstock_proto::api::operations_service_server::{self, OperationsServiceServer};
use railstock_proto::api::timetable_service_server::{self, TimetableServiceServer};
use railstock_proto::serving::EXCHANGED_BYTES;
use railstock_proto::serving::inventory_service_server::{self, InventoryServiceServer};
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;
use tonic::codec::CompressionEncoding::Gzip;
use tonic::service::Routes;
use tonic_health::ServingStatus;
use tonic_health::server::HealthReporter;

use crate::console::{self, Console, Planning};
use crate::dispatch::{Dispatcher, RideDispatcher, Traffic};
use crate::failure::Reason;
use crate::gate::{self, Gate, Intake, Tokens};
use crate::limits::{
    BATCH_UPDATES, CACHE_BYTES, CONSOLE_CALLS, HEALTH_WATCHES, REQUEST_BYTES, SMALL_REQUEST_BYTES,
    UNREAD_BYTES,
};
use crate::metrics::{Metrics, register_cache};
use crate::services::cluster::ClusterService;
use crate::services::feed::Feed;
use crate::services::inventory::{InventoryService, Parts, StockCache};
use crate::services::operations::Operations;
use crate::services::timetable::{OpenRuns, StoredTimetable, TimetableService};
use crate::transaction::Transactions;
use crate::views::Views;
use crate::workers::Workers;

/// A service that takes messages of up to this size, which holds after gzip too. Generated services
/// share no trait.
macro_rules! limited {
    ($service:expr, $bytes:expr) => {
        $service.accept_compressed(Gzip).max_decoding_message_size($bytes)
    };
}

pub struct Config {
    pub env: Env,
    /// Nodes to ask for the catalog.
    pub join: Vec<String>,
    pub peers: Peers,
    /// What the router shows to callers.
    pub tls: Option<Tls>,
    /// Callers are asked to connect again after this long, so that routers which are added get some.
    pub connection_age: Option<Duration>,
    pub tokens: Tokens,
    /// Report SERVING only once there is a timetable. Otherwise having found the cluster is
    /// enough, since a load balancer must let the first import through.
    pub needs_timetable: bool,
    /// The memory for copies of stocks, from which stale counts are made.
    pub cache_bytes: u64,
}

impl Default for Config {
    fn default() -> Config {
        let (env, join, peers, tls, connection_age, tokens, needs_timetable) = Default::default();
        let cache_bytes = CACHE_BYTES;
        Config { env, join, peers, tls, connection_age, tokens, needs_timetable, cache_bytes }
    }
}

pub struct Server {
    client: Arc<ShardClient>,
    views: Arc<Views>,
    gate: Arc<Gate>,
    cache: Arc<StockCache>,
    /// It ends the streams that would otherwise last for ever.
    stopping: CancellationToken,
    services: Routes,
    console: Arc<Console>,
    tls: Option<Tls>,
    peers: Peers,
    connection_age: Option<Duration>,
    needs_timetable: bool,
    is_ready: AtomicBool,
}

impl Server {
    pub fn new(config: Config) -> Server {
        let Config { env, join, peers, tls, connection_age, tokens, needs_timetable, cache_bytes } =
            config;
        let (metrics, tokens) = (Metrics::new(Reason::NAMES), Arc::new(tokens));
        let client = Arc::new(ShardClient::new(env, join, peers.clone()));
        let views = Arc::new(Views::new(client.clone()));
        let dispatcher = Arc::new(Dispatcher::new(client.clone(), views.clone(), &metrics));
        let (intake, health_watches) = (Intake::default(), Semaphore::new(HEALTH_WATCHES).into());
        let gate = Arc::new(Gate {
            tokens: tokens.clone(),
            intake,
            health_watches,
            metrics,
            dispatcher: dispatcher.clone(),
        });
        let (workers, stopping) = (Workers::new(&client.env), CancellationToken::new());
        let feed = Arc::new(Feed::new(
            client.clone(),
            views.clone(),
            tokens.clone(),
            workers.with_own_queue(),
            stopping.clone(),
        ));
        // An import or a restore takes much memory, so a router does one at a time.
        let importing = Arc::new(Semaphore::new(1));

        let rides = Arc::new(RideDispatcher::new(dispatcher.clone()));
        let transactions = Transactions::new(client.env.clone(), dispatcher.clone(), rides.clone());
        let cache = Arc::new(StockCache::new(
            client.clone(),
            views.clone(),
            dispatcher.clone(),
            cache_bytes,
        ));
        let parts = Parts {
            gate: gate.clone(),
            views: views.clone(),
            rides,
            cache: cache.clone(),
            transactions: transactions.clone(),
            feed,
            stopping: stopping.clone(),
        };
        let inventory = InventoryService::new(parts, &workers);
        let operations = Operations {
            batches: Semaphore::new(BATCH_UPDATES).into(),
            stored: StoredTimetable { client: client.clone(), views: views.clone() },
            dispatcher: dispatcher.clone(),
            transactions: transactions.clone(),
        };
        let open_runs =
            OpenRuns { client: client.clone(), dispatcher: dispatcher.clone(), transactions };
        let timetable = TimetableService::new(open_runs.clone(), &views, importing.clone());
        let cluster = ClusterService::new(open_runs, views.clone(), importing);
        let console = Arc::new(Console {
            tokens,
            turns: Semaphore::new(CONSOLE_CALLS),
            client: client.clone(),
            views: views.clone(),
            dispatcher,
            search: inventory.search.clone(),
            bookings: inventory.bookings.clone(),
            finder: inventory.finder.clone(),
            operations: operations.clone(),
            workers: workers.with_own_queue(),
            planning: Planning::new(&workers),
        });
        let inventory = InventoryServiceServer::new(inventory);
        // The gate does not read a stream's messages, so only a lower limit bounds their memory.
        let exchange = limited!(inventory.clone(), EXCHANGED_BYTES);
        let services = Routes::default()
            .add_service(limited!(inventory, REQUEST_BYTES))
            .add_service(limited!(OperationsServiceServer::new(operations), REQUEST_BYTES))
            .add_service(limited!(TimetableServiceServer::new(timetable), REQUEST_BYTES))
            .add_service(limited!(ClusterServiceServer::new(cluster), REQUEST_BYTES))
            .into_axum_router()
            .route_service("/railstock.v1.InventoryService/Exchange", exchange)
            .into();
        let is_ready = false.into();
        Server {
            client,
            views,
            gate,
            cache,
            stopping,
            services,
            console,
            tls,
            peers,
            connection_age,
            needs_timetable,
            is_ready,
        }
    }

    /// What its gRPC health check says.
    pub fn is_ready(&self) -> bool {
        self.is_ready.load(Relaxed)
    }

    /// Adds its metrics as they stand.
    pub fn measure(&self, registry: &mut Registry) {
        let Gate { tokens, metrics, dispatcher, .. } = &*self.gate;
        let waiting = Traffic::ALL.map(|traffic| (traffic.name(), dispatcher.waiting(traffic)));
        metrics.register(registry, &waiting, &self.client.catalog.get(), tokens.is_stale());
        register_cache(registry, self.cache.condition());
    }

    /// The web console's pages and data.
    pub fn console(&self) -> axum::Router {
        console::routes(self.console.clone())
    }

    /// Serves until `stop` is cancelled.
    pub async fn serve(
        &self,
        listener: Listener,
        stop: CancellationToken,
    ) -> Result<(), Box<dyn Error + Send + Sync>> {
        let (health, health_service) = tonic_health::server::health_reporter();
        self.report(&health, ServingStatus::NotServing).await;

        let reflection = || {
            tonic_reflection::server::Builder::configure()
                .register_encoded_file_descriptor_set(railstock_proto::DESCRIPTORS)
                .register_encoded_file_descriptor_set(tonic_health::pb::FILE_DESCRIPTOR_SET)
                .register_encoded_file_descriptor_set(tonic_types::pb::FILE_DESCRIPTOR_SET)
        };
        let routes = self
            .services
            .clone()
            .add_service(limited!(health_service, SMALL_REQUEST_BYTES))
            .add_service(limited!(reflection().build_v1()?, SMALL_REQUEST_BYTES))
            .add_service(limited!(reflection().build_v1alpha()?, SMALL_REQUEST_BYTES));
        let gate = from_fn_with_state(self.gate.clone(), gate::guard);
        let routes = Routes::from(routes.into_axum_router().layer(gate));
        let mut server = transport::server().initial_stream_window_size(UNREAD_BYTES);
        if let Some(age) = self.connection_age {
            // With no grace set, calls and streams that are under way may last as long as they like.
            server = server.max_connection_age(age);
        }

        let ending_streams = async {
            stop.cancelled().await;
            self.stopping.cancel();
            std::future::pending().await
        };
        let reporting = async {
            self.views.wait_for(|view| view.has_timetable() || !self.needs_timetable).await;
            tokio::select! {
                biased;
                () = stop.cancelled() => {}
                never = self.report_while_in_date(&health) => match never {},
            }
            self.report(&health, ServingStatus::NotServing).await;
            std::future::pending().await
        };
        tokio::select! {
            served = transport::serve(server, routes, listener, self.tls.clone(), stop.clone()) => Ok(served?),
            never = reporting => never,
            never = ending_streams => never,
            never = self.gate.tokens.follow(&self.client.env) => match never {},
            never = self.client.follow_catalog() => match never {},
            never = self.views.follow() => match never {},
        }
    }

    /// With an expired peer certificate it can reach no node.
    async fn report_while_in_date(&self, health: &HealthReporter) -> Infallible {
        let mut tls = self.peers.tls();
        loop {
            let is_expired = |tls: &mut Tls| tls.borrow_and_update().withdrawn.is_cancelled();
            let status = match tls.as_mut().is_some_and(is_expired) {
                true => ServingStatus::NotServing,
                false => ServingStatus::Serving,
            };
            self.report(health, status).await;
            let Some(Ok(())) = OptionFuture::from(tls.as_mut().map(Tls::changed)).await else {
                return std::future::pending().await;
            };
        }
    }

    async fn report(&self, health: &HealthReporter, status: ServingStatus) {
        self.is_ready.store(status == ServingStatus::Serving, Relaxed);
        let services = [
            cluster_service_server::SERVICE_NAME,
            inventory_service_server::SERVICE_NAME,
            operations_service_server::SERVICE_NAME,
            timetable_service_server::SERVICE_NAME,
        ];
        for service in services.into_iter().chain([""]) {
            health.set_service_status(service, status).await;
        }
    }
}
