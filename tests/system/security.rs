//! TLS, tokens, and what a server refuses to do without them.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use prost_reflect::DescriptorPool;
use railstock_net::transport::PEER_NAME;
use railstock_proto::internal::DescribeRequest;
use railstock_proto::internal::node_service_client::NodeServiceClient;
use railstock_proto::v1::*;
use tonic::transport::Channel;
use tonic::{Code, Request};

use crate::support::railway::Day;
use crate::support::*;

/// Sends an empty message.
async fn code_of(channel: &Channel, path: &str, token: Option<&str>) -> Code {
    let request = token.map_or_else(|| Request::new(()), |token| bearing(token, ()));
    let mut client = tonic::client::Grpc::new(channel.clone());
    client.ready().await.unwrap();
    let codec = tonic_prost::ProstCodec::<(), ()>::default();
    let answer = client.server_streaming(request, path.parse().unwrap(), codec).await;
    answer.map_or_else(|status| status.code(), |_| Code::Ok)
}

/// The roles that may call a method, beside `operate`.
fn roles_of(service: &str, method: &str) -> &'static [&'static str] {
    let is_public = method.contains("Search") || method.contains("Availability");
    match (service, method) {
        ("InventoryService", _) if is_public => &["read", "staff", "trade"],
        ("InventoryService", "GetSeatMap" | "Exchange")
        | ("TimetableService", "GetTimetable" | "ListStations" | "FindStations" | "GetTrain") => {
            &["read", "staff", "trade"]
        }
        (
            "InventoryService",
            "GetBooking" | "ListBookings" | "FindBookings" | "GetJourney" | "GetWait"
            | "WatchBookings",
        ) => &["staff", "trade"],
        ("InventoryService", _) => &["trade"],
        (_, "ListRuns" | "GetRun" | "ListRunChanges" | "GetDemand" | "GetStatus") => &["staff"],
        _ => &[],
    }
}

#[tokio::test]
async fn every_method_and_the_console_need_their_role() {
    let mut cluster = Secured::selling(1, &[]).await;
    let (channel, roles) = (cluster.api.channel.clone(), ["read", "staff", "trade", "operate"]);
    for service in DescriptorPool::decode(railstock_proto::DESCRIPTORS).unwrap().services() {
        for method in service.methods() {
            let path = format!("/{}/{}", service.full_name(), method.name());
            for token in [None, Some("a-token-that-nobody-was-given")] {
                assert_eq!(code_of(&channel, &path, token).await, Code::Unauthenticated, "{path}");
            }
            for role in roles {
                let code = code_of(&channel, &path, Some(&cluster.secrets.token(role))).await;
                let may =
                    role == "operate" || roles_of(service.name(), method.name()).contains(&role);
                assert_eq!(code == Code::PermissionDenied, !may, "{role} on {path}");
                assert_ne!(code, Code::Unauthenticated, "{role} on {path}");
            }
        }
    }
    let reflection = "/grpc.reflection.v1.ServerReflection/ServerReflectionInfo";
    assert_eq!(code_of(&channel, reflection, None).await, Code::Unauthenticated);
    let of_nodes = "/railstock.internal.v1.NodeService/Describe";
    for (role, code) in [("trade", Code::PermissionDenied), ("operate", Code::Unimplemented)] {
        assert_eq!(code_of(&channel, of_nodes, Some(&cluster.secrets.token(role))).await, code);
    }

    let data = ["timetable", "stations", "search", "run", "cluster"];
    for (role, statuses) in [
        (None, [401; 5]),
        (Some("trade"), [200, 400, 400, 403, 403]),
        (Some("staff"), [200, 400, 400, 400, 200]),
        (Some("operate"), [200, 400, 400, 400, 200]),
    ] {
        let console = cluster.console(role);
        assert_eq!(data.map(|it| console.status(&format!("/data/{it}"))), statuses, "{role:?}");
        assert_eq!(["/", "/metrics", "/livez", "/readyz"].map(|it| console.status(it)), [200; 4]);
    }
}

#[tokio::test]
async fn nodes_replicate_over_mutual_tls_and_answer_only_their_peers() {
    let cluster = Secured::selling(3, &[]).await;
    let day = Day::from_today(2).to_string();
    cluster.command("trade", &["book", "G1", "NOR", "SEA", &day, "--confirm"]).success();
    cluster.command("operate", &["cluster", "check"]).success();
    let (node, secrets) = (&cluster.nodes[0].addr, &cluster.secrets);
    eventually("the node says that it is ready", async || {
        cluster.command("read", &["health", "--node", node]).status.success().then_some(())
    })
    .await;

    let tls = secrets.trusting("peer-ca.crt").domain_name(PEER_NAME);
    let describes = async |channel| {
        let request = bearing(&secrets.token("operate"), DescribeRequest {});
        NodeServiceClient::new(channel).describe(request).await.is_ok()
    };
    assert!(describes(tls_channel(node, tls.clone().identity(secrets.identity("peer")))).await);
    let of_another_cluster = Secrets::new().identity("peer");
    for stranger in [
        Api::new(node).channel,
        tls_channel(node, tls.clone()),
        tls_channel(node, tls.clone().identity(secrets.identity("tls"))),
        tls_channel(node, tls.identity(of_another_cluster)),
    ] {
        assert!(!describes(stranger).await);
    }

    let plain = ["stations", "--addr", &cluster.router.addr];
    assert!(run(&mut railstock(&plain)).failure().contains("--tls-ca"));
    let other_ca = run(railstock(&plain).args(["--tls-ca", &secrets.path("peer-ca.crt")]));
    assert!(other_ca.failure().contains("certificate"));
    let mut in_the_clear = railstock(&["stations", "--addr=0.0.0.0:1"]);
    assert!(run(in_the_clear.env("RAILSTOCK_TOKEN", "any")).failure().contains("in the clear"));
    let no_token = run(railstock(&plain).envs(secrets.environment())).failure();
    assert!(
        no_token.contains("UNAUTHENTICATED") && no_token.contains("--token-file"),
        "{no_token}"
    );
    let mut with_token = railstock(&plain);
    with_token.envs(secrets.environment()).env("RAILSTOCK_TOKEN", secrets.token("read"));
    assert!(run(&mut with_token).success().contains("Lakeside"));
}

#[tokio::test]
async fn tokens_are_rotated_while_it_runs() {
    let mut cluster = Secured::selling(1, &[]).await;
    let (console, file) = (cluster.console(None), cluster.secrets.path("tokens"));
    let (old, new) = (cluster.secrets.token("trade"), "the-token-that-comes-next");
    let call = async |token| {
        cluster.api.timetable().get_timetable(bearing(token, GetTimetableRequest {})).await
    };
    let watching = bearing(&old, WatchBookingsRequest::default());
    let mut feed = cluster.api.inventory().watch_bookings(watching).await.unwrap().into_inner();
    feed.message().await.unwrap();

    fs::write(&file, format!("trade {old}\ntrade {new}\n")).unwrap();
    eventually("the new token works", async || {
        call(&old).await.unwrap();
        call(new).await.ok()
    })
    .await;

    fs::write(&file, format!("trad {new}\n")).unwrap();
    let is_stale = || console.metrics()["railstock_tokens_stale"] == 1.0;
    eventually("the slip is seen", async || is_stale().then_some(())).await;
    call(new).await.unwrap();

    fs::write(&file, format!("trade {new}\n")).unwrap();
    assert_refused(feed.message().await, "UNAUTHENTICATED");
    assert_refused(call(&old).await, "UNAUTHENTICATED");
    call(new).await.unwrap();
    assert!(!is_stale() && !cluster.router.log().contains(new));
}

#[tokio::test]
async fn refusals_of_large_calls_do_not_break_their_connection() {
    let cluster = Secured::selling(1, &[]).await;
    let request = BookRequest { reference: "x".repeat(40_000), ..Default::default() };
    let calls = (0..1_500).map(|_| cluster.api.book(request.clone()));
    for refused in futures::future::join_all(calls).await {
        assert_refused(refused, "UNAUTHENTICATED");
    }
}

#[tokio::test]
async fn no_token_or_passenger_reaches_a_log() {
    const PASSENGER: &str = "passport-X1234567";
    let flags = ["--log=trace,openraft=trace", "--log-format=json"];
    let cluster = Secured::selling(1, &flags).await;
    let day = Day::from_today(2).to_string();
    let book = ["book", "G1", "NOR", "SEA", &day, "--passenger", PASSENGER];
    cluster.command("trade", &book).success();
    assert!(cluster.command("trade", &book).failure().contains("PASSENGER_CONFLICT"));
    assert!(cluster.command("read", &book).failure().contains("PERMISSION_DENIED"));

    let log = cluster.router.log() + &cluster.nodes[0].log();
    assert!(log.contains(r#""reason":"PASSENGER_CONFLICT""#), "{log}");
    let tokens = ["read", "trade", "operate"].map(|role| cluster.secrets.token(role));
    for secret in tokens.iter().map(String::as_str).chain([PASSENGER]) {
        let as_numbers = format!("{:?}", secret.as_bytes());
        assert!(!log.contains(secret) && !log.contains(as_numbers.trim_matches(['[', ']'])));
    }
    let first: serde_json::Value = serde_json::from_str(log.lines().next().unwrap()).unwrap();
    assert!(["timestamp", "level", "message"].iter().all(|key| first[key].is_string()), "{first}");
}

#[test]
fn a_server_beyond_loopback_needs_credentials() {
    let secrets = Secrets::new();
    let (data, tokens) = (secrets.path("data"), secrets.path("tokens"));
    let node = ["node", "--shard=a", "--data", &data, "--advertise=127.0.0.1:1"];
    let router = ["router", "--join=127.0.0.1:1"];
    let with_tokens = ["router", "--join=127.0.0.1:1", "--tokens", &tokens];
    for server in [&node[..], &router, &with_tokens, &["dev"]] {
        for open in [&["--listen=0.0.0.0:0"][..], &["--listen=127.0.0.1:0", "--http=0.0.0.0:0"]] {
            let refusal = run(railstock(server).args(open)).failure();
            assert!(refusal.contains("0.0.0.0") && refusal.contains("--insecure"), "{refusal}");
        }
    }
    let open = [&router[..], &["--http=0.0.0.0:0"]].concat();
    assert!(Server::start_with(&open, &secrets.environment()).web().url.starts_with("https://0.0"));
    let warned = Server::start(&[&open[..], &["--insecure"]].concat());
    assert!(warned.log().contains("listening without credentials"));
}

#[test]
fn a_wrong_file_is_named_at_the_start() {
    let (secrets, other) = (Secrets::new(), Secrets::new());
    for (flag, file, cause) in [
        ("--tls-key", secrets.path("peer.key"), "is not the key of"),
        ("--tls-key", secrets.path("tls.crt"), "is not an unencrypted key"),
        ("--tls-cert", secrets.path("tls.key"), "is not a certificate"),
        ("--peer-ca", other.path("peer-ca.crt"), "peers would refuse"),
        ("--peer-cert", secrets.path("missing.crt"), "cannot read"),
        ("--tokens", secrets.path("read.token"), "line 1 must be a role and a token"),
    ] {
        let mut router = railstock(&["router", "--join=127.0.0.1:1", "--listen=127.0.0.1:0"]);
        let refusal = run(router.args([flag, &file]).envs(secrets.environment())).failure();
        assert!(refusal.contains(cause) && refusal.contains(&file), "{refusal}");
    }
}

#[test]
fn secrets_are_private_and_never_replaced() {
    let secrets = Secrets::new();
    for name in ["tls.key", "peer.key", "tokens", "operate.token"] {
        assert_eq!(fs::metadata(secrets.path(name)).unwrap().permissions().mode() & 0o077, 0);
    }
    let (again, key) =
        (|| run(&mut railstock(&["secrets", &secrets.path("")])), secrets.read("peer.key"));
    again().success();
    fs::remove_file(secrets.path("ca.crt")).unwrap();
    assert!(again().failure().contains("but not ca.crt"));
    assert_eq!(secrets.read("peer.key"), key);
}
