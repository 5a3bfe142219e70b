//! A cluster with every guard on, from the files of `railstock secrets`.

use std::fs;

use railstock_client::{Client, Credentials};
use tempfile::TempDir;
use tonic::Request;
use tonic::transport::{Certificate, Channel, ClientTlsConfig, Endpoint, Identity};

use super::railway::Files;
use super::{Api, Outcome, PATIENCE, Server, Web, railstock, run};

pub(crate) struct Secrets(TempDir);

impl Secrets {
    pub(crate) fn new() -> Secrets {
        let secrets = Secrets(TempDir::new().unwrap());
        run(&mut railstock(&["secrets", &secrets.path("")])).success();
        secrets
    }

    pub(crate) fn path(&self, name: &str) -> String {
        self.0.path().join(name).to_str().unwrap().to_owned()
    }

    pub(crate) fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    pub(crate) fn token(&self, role: &str) -> String {
        self.read(&format!("{role}.token")).trim().to_owned()
    }

    /// Adds a token with a line such as `trade name=alpha`, and keeps it in `FILE.token`.
    pub(crate) fn add_token(&self, file: &str, line: &str) {
        let (role, settings) = line.split_once(' ').unwrap_or((line, ""));
        let token = format!("{file}-0123456789abcdefghijklmn");
        fs::write(self.path(&format!("{file}.token")), &token).unwrap();
        fs::write(
            self.path("tokens"),
            format!("{}{role} {token} {settings}\n", self.read("tokens")),
        )
        .unwrap();
    }

    /// For every process, each of which takes what it has a use for.
    pub(crate) fn environment(&self) -> Vec<(String, String)> {
        let files = [
            ("PEER_CA", "peer-ca.crt"),
            ("PEER_CERT", "peer.crt"),
            ("PEER_KEY", "peer.key"),
            ("TLS_CA", "ca.crt"),
            ("TLS_CERT", "tls.crt"),
            ("TLS_KEY", "tls.key"),
            ("TOKENS", "tokens"),
        ];
        files.map(|(name, file)| (format!("RAILSTOCK_{name}"), self.path(file))).into()
    }

    /// The files `NAME.crt` and `NAME.key`.
    pub(crate) fn identity(&self, name: &str) -> Identity {
        Identity::from_pem(self.read(&format!("{name}.crt")), self.read(&format!("{name}.key")))
    }

    pub(crate) fn trusting(&self, authority: &str) -> ClientTlsConfig {
        ClientTlsConfig::new().ca_certificate(Certificate::from_pem(self.read(authority)))
    }
}

pub(crate) fn tls_channel(addr: &str, tls: ClientTlsConfig) -> Channel {
    let endpoint = Endpoint::from_shared(format!("https://{addr}")).unwrap();
    endpoint.tls_config(tls).unwrap().timeout(PATIENCE).connect_lazy()
}

pub(crate) fn bearing<T>(token: &str, message: T) -> Request<T> {
    let mut request = Request::new(message);
    request.metadata_mut().insert("authorization", format!("Bearer {token}").parse().unwrap());
    request
}

pub(crate) struct Secured {
    pub(crate) router: Server,
    pub(crate) nodes: Vec<Server>,
    /// It has TLS, and no token.
    pub(crate) api: Api,
    pub(crate) secrets: Secrets,
}

impl Secured {
    /// One shard, with the test railway on sale. Every server also gets `flags`.
    pub(crate) async fn selling(replicas: usize, flags: &[&str]) -> Secured {
        let secrets = Secrets::new();
        secrets.add_token("staff", "staff");
        Secured::with(secrets, replicas, flags).await
    }

    pub(crate) async fn with(secrets: Secrets, replicas: usize, flags: &[&str]) -> Secured {
        let start = |args: &[&str]| {
            let args = [args, flags, &["--http=127.0.0.1:0"]].concat();
            Server::start_with(&args, &secrets.environment())
        };
        let node = |n| start(&["node", "--shard=a", "--data", &secrets.path(&format!("data-{n}"))]);
        let nodes: Vec<_> = (0..replicas).map(node).collect();
        let join = nodes.iter().map(|node| node.addr.as_str()).collect::<Vec<_>>().join(",");
        let router = start(&["router", "--join", &join]);
        run(railstock(&["cluster", "init", "--join", &join]).envs(secrets.environment())).success();

        let api = Api::over(tls_channel(&router.addr, secrets.trusting("ca.crt")));
        api.serving().await;
        let (secured, saved) = (Secured { router, nodes, api, secrets }, Files::new().save());
        secured.command("operate", &["import", &saved.gtfs, "--fleet", &saved.fleet]).success();
        secured
    }

    pub(crate) fn command(&self, role: &str, words: &[&str]) -> Outcome {
        let token = self.secrets.path(&format!("{role}.token"));
        let flags = ["--addr", &self.router.addr, "--token-file", &token];
        run(railstock(words).args(flags).envs(self.secrets.environment()))
    }

    /// It makes one attempt at each call.
    pub(crate) fn client(&self, token: &str) -> Client {
        let credentials = Credentials::default().with_token(&self.secrets.token(token)).unwrap();
        Client::over([self.api.channel.clone()], credentials).unwrap().with_retries(0)
    }

    pub(crate) fn console(&mut self, role: Option<&str>) -> Web {
        let (authority, token) =
            (self.secrets.read("ca.crt"), role.map(|it| self.secrets.token(it)));
        Web { authority: Some(authority), token, ..self.router.web() }
    }
}
