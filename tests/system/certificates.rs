//! Certificates that change, go bad and expire while servers run.

use std::fs;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use railstock_net::transport::PEER_NAME;
use railstock_proto::internal::DescribeRequest;
use railstock_proto::internal::node_service_client::NodeServiceClient;
use rcgen::ExtendedKeyUsagePurpose::{ClientAuth, ServerAuth};
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use tonic_health::pb::health_check_response::ServingStatus;

use crate::support::railway::Day;
use crate::support::*;

const DAY: i64 = 24 * 60 * 60;

/// Unlike that of `railstock secrets`, it keeps its key.
struct Authority(CertifiedIssuer<'static, KeyPair>);

impl Authority {
    fn new() -> Authority {
        let mut params = CertificateParams::default();
        params.distinguished_name.push(DnType::CommonName, "An authority");
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        Authority(CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap())
    }

    /// Writes `NAME.crt` and `NAME.key`, and returns their expiry, which is `seconds` from now.
    fn issue(&self, secrets: &Secrets, name: &str, seconds: i64) -> f64 {
        let expiry = SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_secs();
        let expiry = expiry.strict_add_signed(seconds);
        let mut params = CertificateParams::new([PEER_NAME.into(), "127.0.0.1".into()]).unwrap();
        params.not_after = (UNIX_EPOCH + Duration::from_secs(expiry)).into();
        params.extended_key_usages = vec![ServerAuth, ClientAuth];
        let key = KeyPair::generate().unwrap();
        let certificate = params.signed_by(&key, &self.0).unwrap();
        fs::write(secrets.path(&format!("{name}.crt")), certificate.pem()).unwrap();
        fs::write(secrets.path(&format!("{name}.key")), key.serialize_pem()).unwrap();
        expiry as f64
    }
}

fn metric(web: &Web, name: &str, certificate: &str) -> f64 {
    web.metrics()[&format!("railstock_certificate_{name}{{certificate=\"{certificate}\"}}")]
}

fn expiry(web: &Web, certificate: &str) -> f64 {
    metric(web, "expiry_timestamp_seconds", certificate)
}

async fn until(what: &str, check: impl Fn() -> bool) {
    eventually(what, async || check().then_some(())).await;
}

fn sells(cluster: &Secured) -> bool {
    let day = Day::from_today(2).to_string();
    cluster.command("trade", &["book", "G1", "NOR", "SEA", &day]).status.success()
}

#[tokio::test(flavor = "multi_thread")]
async fn a_routers_certificate_is_replaced_and_a_bad_pair_keeps_the_old() {
    let (mut cluster, new) = (Secured::selling(1, &[]).await, Secrets::new());
    let (console, authority) = (cluster.console(None), Authority::new());
    let (old_expiry, new_expiry) = (expiry(&console, "public"), authority.issue(&new, "tls", DAY));
    let put = |name: &str, text: &str| fs::write(cluster.secrets.path(name), text).unwrap();

    let whole = new.read("tls.crt");
    for (text, cause) in [(&whole[..200], "is not a certificate"), (&whole, "is not the key of")] {
        put("tls.crt", text);
        until(cause, || cluster.router.log().contains(cause)).await;
        until("it is stale", || metric(&console, "stale", "public") == 1.0).await;
        assert!(sells(&cluster) && expiry(&console, "public") == old_expiry);
    }

    put("tls.key", &new.read("tls.key"));
    put("ca.crt", &authority.0.pem());
    until("callers are shown the new one", || sells(&cluster)).await;
    let console = cluster.console(None);
    assert_eq!(expiry(&console, "public"), new_expiry);
    until("it is not stale", || metric(&console, "stale", "public") == 0.0).await;
    assert_eq!(cluster.api.health().await.unwrap(), ServingStatus::Serving, "a connection lasts");
}

#[tokio::test(flavor = "multi_thread")]
async fn the_peers_authority_is_rotated_and_the_old_one_is_then_shut_out() {
    let (cluster, authority) = (Secured::selling(3, &[]).await, Authority::new());
    let secrets = &cluster.secrets;
    let both = secrets.read("peer-ca.crt") + &authority.0.pem();
    let tls = tonic::transport::ClientTlsConfig::new()
        .ca_certificate(tonic::transport::Certificate::from_pem(&both));
    let tls = tls.domain_name(PEER_NAME).identity(secrets.identity("peer"));
    let old_peer = NodeServiceClient::new(tls_channel(&cluster.nodes[0].addr, tls));
    let is_let_in = async || old_peer.clone().describe(DescribeRequest {}).await.is_ok();
    let all_have_read = async |times| {
        for server in cluster.nodes.iter().chain([&cluster.router]) {
            let readings = || server.log().matches("read the certificate again").count();
            until("it has read its files", || readings() == times).await;
        }
        until("it sells", || sells(&cluster)).await;
    };

    fs::write(secrets.path("peer-ca.crt"), &both).unwrap();
    all_have_read(1).await;
    authority.issue(secrets, "peer", DAY);
    all_have_read(2).await;
    assert!(is_let_in().await);
    fs::write(secrets.path("peer-ca.crt"), authority.0.pem()).unwrap();
    all_have_read(3).await;
    assert!(!is_let_in().await, "its open connection is closed too");
    let checks = || cluster.command("operate", &["cluster", "check"]).status.success();
    until("every node is in touch", checks).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn an_expired_peer_certificate_shows_at_once_and_is_mended_with_no_restart() {
    let (secrets, authority) = (Secrets::new(), Authority::new());
    fs::write(secrets.path("peer-ca.crt"), authority.0.pem()).unwrap();
    authority.issue(&secrets, "peer", DAY);
    let mut cluster = Secured::with(secrets, 1, &[]).await;
    let webs = [cluster.console(None), cluster.nodes[0].web()];
    let all_say = async |status, health| {
        until("probes say so", || webs.iter().all(|web| web.status("/readyz") == status)).await;
        eventually("so does gRPC", async || {
            cluster.api.health().await.ok().filter(|it| *it == health)
        })
        .await;
    };

    // On a slow machine, one may expire before it has been read.
    for seconds in [5, 15, 45] {
        let soon = authority.issue(&cluster.secrets, "peer", seconds);
        let has_it = |web| expiry(web, "peer") == soon;
        let is_past = || jiff::Timestamp::now().as_second() as f64 > soon;
        until("it is read", || webs.iter().all(has_it) || is_past()).await;
        if webs.iter().all(has_it) {
            break;
        }
    }
    all_say(503, ServingStatus::NotServing).await;
    assert!(cluster.nodes[0].log().contains("the certificate has expired"));
    let status = cluster.command("operate", &["cluster", "status", "--json"]).json();
    assert_eq!(status["health"], "HEALTH_UNAVAILABLE", "{status}");

    authority.issue(&cluster.secrets, "peer", DAY);
    all_say(200, ServingStatus::Serving).await;
    until("it sells again", || sells(&cluster)).await;
}

#[test]
fn a_router_does_not_start_on_an_expired_certificate() {
    let (secrets, nobody) = (Secrets::new(), DeadAddress::new());
    Authority::new().issue(&secrets, "tls", -60);
    let mut router = railstock(&["router", "--join", &nobody.addr, "--listen=127.0.0.1:0"]);
    let refusal = run(router.envs(secrets.environment())).failure();
    assert!(refusal.contains("tls.crt\" expired at"), "{refusal}");
}
