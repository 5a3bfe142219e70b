//! What an operator sees: metrics, probes, traces and the console's data.

use std::sync::{Arc, Mutex};

use opentelemetry_proto::tonic::collector::trace::v1::trace_service_server::{
    TraceService, TraceServiceServer,
};
use opentelemetry_proto::tonic::collector::trace::v1::{
    ExportTraceServiceRequest, ExportTraceServiceResponse,
};
use opentelemetry_proto::tonic::trace::v1::Span;
use railstock_proto::v1::BookRequest;
use tonic::codec::CompressionEncoding::Gzip;
use tonic::transport::ServerTlsConfig;
use tonic::transport::server::TcpIncoming;
use tonic::{Request, Response, Status};

use crate::support::change::{block, couple, reserve, rides};
use crate::support::railway::{Day, Files};
use crate::support::*;

#[tokio::test]
async fn metrics_count_calls_refusals_and_what_nodes_hold() {
    let mut dev = Server::dev(&Files::new());
    let (api, ride) = (Api::new(&dev.addr), Day::from_today(2).ride("G5", "NOR", "SEA"));
    api.book(sale(&ride)).await.unwrap();
    api.batch_book(vec![sale(&ride), sale(&ride), sale(&ride)]).await.unwrap();
    assert_refused(api.book(sale(&ride)).await, "SOLD_OUT");

    let metrics = dev.web().metrics();
    let total = |name: &str| -> f64 {
        metrics.iter().filter(|(series, _)| series.starts_with(name)).map(|(_, it)| it).sum()
    };
    for (series, expected) in [
        (r#"railstock_calls_total{method="Book",code="OK"}"#, 1.0),
        (r#"railstock_calls_total{method="Book",code="FAILED_PRECONDITION"}"#, 1.0),
        (r#"railstock_call_duration_seconds_count{method="Book"}"#, 2.0),
        (r#"railstock_refusals_total{reason="SOLD_OUT"}"#, 3.0),
        ("railstock_slots{", 4_096.0),
        ("railstock_node_slots{", 4_096.0),
        ("railstock_node_leader{", 2.0),
        ("railstock_node_bookings{", 2.0),
    ] {
        assert_eq!(total(series), expected, "{series}");
    }
    assert!(total("railstock_node_sync_duration_seconds_count") >= 3.0);
    assert!(total("process_resident_memory_bytes") > 1e6 || !cfg!(target_os = "linux"));
}

#[tokio::test]
async fn a_node_is_alive_without_a_quorum_and_ready_only_with_one() {
    let data = tempfile::tempdir().unwrap();
    let start = |n| {
        let data = format!("--data={}/{n}", data.path().display());
        Server::start(&["node", "--shard=a", &data, "--http=127.0.0.1:0"])
    };
    let mut nodes = [0, 1, 2, 3, 4].map(start);
    let webs = nodes.each_mut().map(Server::web);
    let probes = |at: usize| ["/livez", "/readyz"].map(|path| webs[at].status(path));
    let until = async |at, wanted| {
        eventually("the probes say so", async || (probes(at) == wanted).then_some(())).await;
    };
    assert_eq!(probes(0), [200, 503], "there is no cluster yet");
    let join = nodes.each_ref().map(|node| node.addr.as_str()).join(",");
    run(&mut railstock(&["cluster", "init", "--join", &join])).success();
    for at in 0..5 {
        until(at, [200, 200]).await;
    }

    let metric =
        |at: usize, name| webs[at].metrics()[&format!("railstock_node_{name}{{shard=\"a\"}}")];
    let leader =
        eventually("one leads", async || (0..5).find(|at| metric(*at, "leader") == 1.0)).await;
    let [left, lost, others @ ..] = [1, 2, 3, 4].map(|step| (leader + step) % 5);
    nodes[lost].stop(Signal::KILL);
    // Founding again commits an entry, which the lost node lacks.
    run(&mut railstock(&["cluster", "init", "--join", &nodes[leader].addr])).success();
    let lags = || {
        [leader, left, others[0], others[1]].iter().any(|at| metric(*at, "raft_lag_entries") >= 1.0)
    };
    eventually("the leader reports it", async || lags().then_some(())).await;
    for at in others {
        nodes[at].stop(Signal::KILL);
    }
    until(leader, [200, 503]).await;
    until(left, [200, 503]).await;
    let health = || run(&mut railstock(&["health", "--node", &nodes[left].addr])).stderr;
    eventually("so does gRPC", async || health().contains("not caught up").then_some(())).await;
}

#[derive(Clone, Default)]
struct Collector {
    spans: Arc<Mutex<Vec<Span>>>,
    /// The headers and the resource of each export, as text.
    senders: Arc<Mutex<String>>,
}

impl Collector {
    /// Also returns its address.
    async fn start(mut server: tonic::transport::Server) -> (Collector, String) {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let (collector, addr) = (Collector::default(), listener.local_addr().unwrap().to_string());
        let service = TraceServiceServer::new(collector.clone()).accept_compressed(Gzip);
        tokio::spawn(server.add_service(service).serve_with_incoming(TcpIncoming::from(listener)));
        (collector, addr)
    }
}

#[tonic::async_trait]
impl TraceService for Collector {
    async fn export(
        &self,
        request: Request<ExportTraceServiceRequest>,
    ) -> Result<Response<ExportTraceServiceResponse>, Status> {
        let resources =
            Vec::from_iter(request.get_ref().resource_spans.iter().map(|it| &it.resource));
        *self.senders.lock().unwrap() += &format!("{:?} {resources:?}", request.metadata());
        let scopes = request.into_inner().resource_spans.into_iter().flat_map(|it| it.scope_spans);
        self.spans.lock().unwrap().extend(scopes.flat_map(|scope| scope.spans));
        Ok(Response::new(ExportTraceServiceResponse::default()))
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_trace_follows_a_call_from_its_caller_to_the_node() {
    let (collector, addr) = Collector::start(tonic::transport::Server::builder()).await;
    let otlp = format!("--otlp=http://{addr}");
    let mut cluster = Secured::selling(1, &[&otlp, "--trace-ratio=0"]).await;
    let ride = Day::from_today(2).ride("G1", "NOR", "SEA");
    let mut request = bearing(&cluster.secrets.token("trade"), sale(&ride));
    let parent = format!("00-{}-{}-01", "ab".repeat(16), "cd".repeat(8));
    request.metadata_mut().insert("traceparent", parent.parse().unwrap());
    cluster.api.inventory().book(request).await.unwrap();
    // A server sends what it has as it stops.
    cluster.router.stop(Signal::TERM);
    cluster.nodes[0].stop(Signal::TERM);

    let spans = collector.spans.lock().unwrap();
    assert!(spans.iter().all(|span| span.trace_id == [0xab; 16]), "only that call was traced");
    let child_of = |id: &[u8]| spans.iter().find(|span| span.parent_span_id == id);
    let line = std::iter::successors(child_of(&[0xcd; 8]), |span| child_of(&span.span_id));
    assert_eq!(
        line.map(|span| span.name.as_str()).collect::<Vec<_>>(),
        [
            "railstock.v1.InventoryService/Book",
            "batch",
            "railstock.internal.v1.NodeService/Propose",
            "commit"
        ]
    );
}

/// Runs a router that has these variables for one call, and returns its log.
async fn trace_a_call(variables: &[(&str, &str)]) -> String {
    let variables =
        Vec::from_iter(variables.iter().map(|(name, it)| (name.to_string(), it.to_string())));
    let nobody = DeadAddress::new();
    let mut router = Server::start_with(&["router", "--join", &nobody.addr], &variables);
    Api::new(&router.addr).book(BookRequest::default()).await.unwrap_err();
    assert!(router.stop(Signal::TERM).success());
    router.log()
}

#[tokio::test(flavor = "multi_thread")]
async fn the_standard_variables_set_up_traces() {
    let secrets = Secrets::new();
    let tls = ServerTlsConfig::new().identity(secrets.identity("tls"));
    let server = tonic::transport::Server::builder().tls_config(tls).unwrap();
    let ((collector, addr), authority) = (Collector::start(server).await, secrets.path("ca.crt"));
    let url = format!("https://{addr}");
    let variables = [
        ("OTEL_EXPORTER_OTLP_ENDPOINT", &*url),
        ("OTEL_EXPORTER_OTLP_CERTIFICATE", &authority),
        ("OTEL_EXPORTER_OTLP_COMPRESSION", "gzip"),
        ("OTEL_EXPORTER_OTLP_HEADERS", "tenant=northern"),
        ("OTEL_SERVICE_NAME", "ticketing"),
        ("OTEL_RESOURCE_ATTRIBUTES", "site=Amberley"),
        ("OTEL_TRACES_SAMPLER", "always_on"),
    ];
    let unless = [
        ("OTEL_SDK_DISABLED", "true"),
        ("OTEL_TRACES_EXPORTER", "none"),
        ("OTEL_EXPORTER_OTLP_PROTOCOL", "http/protobuf"),
        ("RAILSTOCK_TRACE_RATIO", "0"),
    ];
    for variable in unless {
        trace_a_call(&[&variables[..], &[variable]].concat()).await;
        assert!(collector.spans.lock().unwrap().is_empty(), "{variable:?}");
    }

    // A server that stops gives up on a slow collector.
    let senders = eventually("a trace arrives", async || {
        trace_a_call(&variables).await;
        collector.spans.lock().unwrap().first()?;
        Some(collector.senders.lock().unwrap().clone())
    })
    .await;
    assert!(
        ["northern", "ticketing", "Amberley"].iter().all(|it| senders.contains(it)),
        "{senders}"
    );
    assert!(!senders.contains("railstock-router"), "{senders}");
}

#[tokio::test]
async fn a_server_with_no_authorities_for_its_collector_says_so_and_runs() {
    let (nobody, empty) = (DeadAddress::new(), tempfile::tempdir().unwrap());
    let url = format!("https://{}", nobody.addr);
    let no_file = ("SSL_CERT_FILE", "/dev/null");
    let no_folder = ("SSL_CERT_DIR", empty.path().to_str().unwrap());
    let log = trace_a_call(&[("RAILSTOCK_OTLP", &url), no_file, no_folder]).await;
    assert!(log.contains("sending no traces") && log.contains("ca-certificates"), "{log}");
}

#[tokio::test]
async fn the_consoles_chart_tells_each_use_of_a_seat() {
    let mut dev = Server::dev(&Files::new());
    let (api, day) = (Api::new(&dev.addr), Day::from_today(2));
    let ride = |origin, destination| day.ride("G5", origin, destination);
    let changes = [
        couple("2", "second-2", "RIV", ""),
        block("crew", &["1:1B"], "LAK", ""),
        reserve("long", &["2:1B"], rides(&["RIV"], &["SEA"])),
    ];
    api.change(&ride("NOR", "SEA"), changes).await.unwrap();
    let paid = BookRequest { confirm: true, ..party(&ride("NOR", "RIV"), &[seat("1:1A")]) };
    api.book(paid).await.unwrap();
    let held = api.book(party(&ride("RIV", "SEA"), &[seat("1:1A")])).await.unwrap();

    let (web, train) = (dev.web(), held.run.unwrap().train_id);
    let chart = || {
        let run = web.json(&format!("/data/run?train={train}&date={day}"));
        let places = run["places"].as_array().unwrap().iter();
        places.map(|place| place["legs"].as_str().unwrap().to_owned()).collect::<Vec<_>>()
    };
    assert_eq!(chart(), ["shh", "ffb", "uff", "urr"]);
    api.confirm(&held.id).await.unwrap();
    assert_eq!(chart()[0], "sss");
    assert_eq!(web.status(&format!("/data/run?train=t999&date={day}")), 404);
}
