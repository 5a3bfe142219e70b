//! The gRPC server: the public services, reflection and health.

use std::error::Error;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use axum::middleware::from_fn_with_state;
use prometheus_client::registry::Registry;
use railstock_net::transport::{self, Peers};
use railstock_net::{Env, Listener};
use railstock_proto::api::cluster_service_server::{self, ClusterServiceServer};
use railstock_proto::api::operations_service_server::{self, OperationsServiceServer};
use railstock_proto::api::timetable_service_server::{self, TimetableServiceServer};
use railstock_proto::serving::inventory_service_server::{self, InventoryServiceServer};
use tokio_util::sync::CancellationToken;
use tonic::service::Routes;
use tonic::transport::ServerTlsConfig;
use tonic_health::ServingStatus;
use tonic_health::server::HealthReporter;

use crate::cluster::ClusterService;
use crate::gate::{self, Tokens};
use crate::inventory::InventoryService;
use crate::limits::REQUEST_BYTES;
use crate::operations::OperationsService;
use crate::router::Router;
use crate::timetable::TimetableService;

#[derive(Default)]
pub struct Config {
    pub env: Env,
    /// Nodes to ask for the catalog.
    pub join: Vec<String>,
    pub peers: Peers,
    /// For callers.
    pub tls: Option<ServerTlsConfig>,
    pub tokens: Tokens,
    /// Report SERVING only once there is a timetable. Otherwise having found the cluster is
    /// enough, since a load balancer must let the first import through.
    pub needs_timetable: bool,
}

pub struct Server {
    router: Arc<Router>,
    tls: Option<ServerTlsConfig>,
    needs_timetable: bool,
    is_ready: AtomicBool,
}

impl Server {
    pub fn new(Config { env, join, peers, tls, tokens, needs_timetable }: Config) -> Server {
        let router = Arc::new(Router::new(env, join, peers, tokens));
        Server { router, tls, needs_timetable, is_ready: false.into() }
    }

    /// What its gRPC health check says.
    pub fn is_ready(&self) -> bool {
        self.is_ready.load(Relaxed)
    }

    /// Adds its metrics as they stand.
    pub fn measure(&self, registry: &mut Registry) {
        self.router.measure(registry);
    }

    /// The web console's pages and data.
    pub fn console(&self) -> axum::Router {
        crate::console::routes(self.router.clone())
    }

    /// Serves until `stop` is cancelled.
    pub async fn serve(
        &self,
        listener: Listener,
        stop: CancellationToken,
    ) -> Result<(), Box<dyn Error + Send + Sync>> {
        let router = &self.router;
        let (health, health_service) = tonic_health::server::health_reporter();
        self.report(&health, ServingStatus::NotServing).await;

        let reflection = || {
            tonic_reflection::server::Builder::configure()
                .register_encoded_file_descriptor_set(railstock_proto::DESCRIPTORS)
                .register_encoded_file_descriptor_set(tonic_health::pb::FILE_DESCRIPTOR_SET)
                .register_encoded_file_descriptor_set(tonic_types::pb::FILE_DESCRIPTOR_SET)
        };
        let inventory = InventoryServiceServer::new(InventoryService(router.clone()));
        let timetable = TimetableServiceServer::new(TimetableService(router.clone()));
        let cluster = ClusterServiceServer::new(ClusterService::new(router.clone()));
        let operations = OperationsServiceServer::new(OperationsService(router.clone()));
        let routes = Routes::new(health_service)
            .add_service(inventory.max_decoding_message_size(REQUEST_BYTES))
            .add_service(operations.max_decoding_message_size(REQUEST_BYTES))
            .add_service(timetable.max_decoding_message_size(REQUEST_BYTES))
            .add_service(cluster.max_decoding_message_size(REQUEST_BYTES))
            .add_service(reflection().build_v1()?)
            .add_service(reflection().build_v1alpha()?);
        let gate = from_fn_with_state(router.clone(), gate::guard);
        let routes = Routes::from(routes.into_axum_router().layer(gate));
        let server = transport::server(self.tls.clone())?;

        let ending_feeds = async {
            stop.cancelled().await;
            router.watching.stop();
            std::future::pending().await
        };
        let reporting = async {
            router.view_from(self.needs_timetable.into()).await;
            self.report(&health, ServingStatus::Serving).await;
            stop.cancelled().await;
            self.report(&health, ServingStatus::NotServing).await;
            std::future::pending().await
        };
        tokio::select! {
            served = transport::serve(server, routes, listener, stop.clone()) => Ok(served?),
            never = reporting => never,
            never = ending_feeds => never,
            never = router.tokens.follow() => match never {},
            never = router.cluster.follow_catalog() => match never {},
            never = router.follow_timetable() => match never {},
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
