//! The gRPC server: the public services, reflection and health.

use std::error::Error;
use std::sync::Arc;

use railstock_cluster::transport;
use railstock_proto::serving::inventory_service_server::{self, InventoryServiceServer};
use railstock_proto::v1::cluster_service_server::{self, ClusterServiceServer};
use railstock_proto::v1::operations_service_server::{self, OperationsServiceServer};
use railstock_proto::v1::timetable_service_server::{self, TimetableServiceServer};
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;
use tonic::service::Routes;
use tonic_health::ServingStatus;
use tonic_health::server::HealthReporter;

use crate::cluster::ClusterService;
use crate::inventory::InventoryService;
use crate::limits::REQUEST_BYTES;
use crate::operations::OperationsService;
use crate::router::Router;
use crate::timetable::TimetableService;

#[derive(Clone, Debug)]
pub struct Config {
    /// Nodes to ask for the catalog.
    pub join: Vec<String>,
    /// Report SERVING only once there is a timetable. Otherwise having found the cluster is
    /// enough, since a load balancer must let the first import through.
    pub needs_timetable: bool,
}

/// Serves until `stop` is cancelled.
pub async fn serve(
    config: Config,
    listener: TcpListener,
    stop: CancellationToken,
) -> Result<(), Box<dyn Error + Send + Sync>> {
    let router = Arc::new(Router::new(config.join));
    let (health, health_service) = tonic_health::server::health_reporter();
    report(&health, ServingStatus::NotServing).await;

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

    let ending_feeds = async {
        stop.cancelled().await;
        router.watching.stop();
        std::future::pending().await
    };
    let reporting = async {
        router.view_from(config.needs_timetable.into()).await;
        report(&health, ServingStatus::Serving).await;
        stop.cancelled().await;
        report(&health, ServingStatus::NotServing).await;
        std::future::pending().await
    };
    tokio::select! {
        served = transport::serve(routes, listener, stop.clone()) => Ok(served?),
        never = reporting => never,
        never = ending_feeds => never,
        never = router.cluster.follow_catalog() => match never {},
        never = router.follow_timetable() => match never {},
    }
}

async fn report(health: &HealthReporter, status: ServingStatus) {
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
