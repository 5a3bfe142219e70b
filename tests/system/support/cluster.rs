//! A cluster of separate processes, whose nodes a test can stop and start again.

use tempfile::TempDir;

use super::railway::Files;
use super::{Api, Outcome, Server, railstock, run};

pub(crate) struct Node {
    pub(crate) server: Server,
    shard: String,
    data: TempDir,
}

#[derive(Default)]
pub(crate) struct Cluster {
    pub(crate) nodes: Vec<Node>,
    pub(crate) routers: Vec<Server>,
}

impl Cluster {
    /// A node for each name, so that a name given three times is a shard of three. Not yet founded.
    pub(crate) fn of(shards: &[&str]) -> Cluster {
        let mut cluster = Cluster::default();
        for shard in shards {
            let data = TempDir::new().unwrap();
            let server = start_node(shard, &data, &[]);
            cluster.nodes.push(Node { server, shard: (*shard).to_owned(), data });
        }
        cluster
    }

    /// A founded cluster with the test railway on sale, and a client of its one router.
    pub(crate) async fn selling(shards: &[&str]) -> (Cluster, Api) {
        let mut cluster = Cluster::of(shards);
        cluster.init().success();
        let api = cluster.add_router();
        api.import(&Files::new()).await.unwrap();
        api.serving().await;
        (cluster, api)
    }

    pub(crate) fn init(&self) -> Outcome {
        run(&mut railstock(&["cluster", "init", "--join", &self.join()]))
    }

    pub(crate) fn add_router(&mut self) -> Api {
        let router = Server::start(&["router", "--join", &self.join()]);
        let api = Api::new(&router.addr);
        self.routers.push(router);
        api
    }

    /// Runs a command on the newest router, while the test's other tasks go on.
    pub(crate) async fn command(&self, words: &[&str]) -> Outcome {
        let mut command = railstock(words);
        command.args(["--addr", &self.routers.last().unwrap().addr]);
        tokio::task::spawn_blocking(move || run(&mut command)).await.unwrap()
    }

    /// Starts a node of a new shard. Slots move to that once it has as many nodes as the first.
    pub(crate) fn add_node(&mut self, shard: &str) {
        let data = TempDir::new().unwrap();
        let server = start_node(shard, &data, &["--join", &self.join()]);
        self.nodes.push(Node { server, shard: shard.to_owned(), data });
    }

    /// Starts a stopped node on its data folder, and on a new port.
    pub(crate) fn restart(&mut self, index: usize) {
        let join = self.join();
        let node = &mut self.nodes[index];
        node.server = start_node(&node.shard, &node.data, &["--join", &join]);
    }

    fn join(&self) -> String {
        let addresses: Vec<_> = self.nodes.iter().map(|node| node.server.addr.as_str()).collect();
        addresses.join(",")
    }
}

fn start_node(shard: &str, data: &TempDir, flags: &[&str]) -> Server {
    let data = data.path().to_str().unwrap();
    // Checkpoints come often, so that a kill finds some behind it and may land in one.
    let node = ["node", "--shard", shard, "--data", data, "--checkpoint-bytes", "8192"];
    Server::start(&[&node, flags].concat())
}
