//! `kill -9` loses no acknowledged booking, and the retries that follow book nothing twice.

use std::cell::{Cell, RefCell};

use futures::future::join_all;
use railstock_proto::v1::{BookRequest, Booking, Ride};

use crate::support::railway::{Day, G11_SEATS};
use crate::support::*;

/// Enough runs that every shard has some, and a buyer for each.
const RUNS: i32 = 24;
const SALES_BETWEEN_KILLS: usize = 150;

/// Buyers who go on until told to stop, and everything that they were sold.
struct Load {
    rides: Vec<Ride>,
    sold: RefCell<Vec<(BookRequest, Booking)>>,
    stopped: Cell<bool>,
}

impl Load {
    fn new() -> Load {
        let rides = (2..2 + RUNS).map(|days| Day::from_today(days).ride("G11", "VI1", "VI2"));
        Load { rides: rides.collect(), sold: RefCell::default(), stopped: Cell::new(false) }
    }

    async fn run(&self, api: &Api) {
        join_all((0..self.rides.len()).map(|buyer| self.buy(api, buyer))).await;
    }

    /// Each buyer goes round the runs, so that all of them soon wait on a shard that is down.
    async fn buy(&self, api: &Api, buyer: usize) {
        for ride in self.rides.iter().cycle().skip(buyer).take(G11_SEATS as usize) {
            if self.stopped.get() {
                return;
            }
            let request = sale(ride);
            let booking = until_decided(async || api.book(request.clone()).await).await.unwrap();
            self.sold.borrow_mut().push((request, booking));
        }
    }

    async fn more_sales(&self) {
        let goal = self.sold.borrow().len() + SALES_BETWEEN_KILLS;
        eventually("sales go on", async || (self.sold.borrow().len() >= goal).then_some(())).await;
    }

    /// The cluster has exactly the bookings that it acknowledged, and a retry of each returns it.
    async fn verify(&self, api: &Api) {
        let (requests, mut sold): (Vec<_>, Vec<_>) = self.sold.borrow().iter().cloned().unzip();
        for (requests, sold) in requests.chunks(1_000).zip(sold.chunks(1_000)) {
            let retried = api.batch_book(requests.to_vec()).await.unwrap();
            for (retried, booking) in retried.iter().zip(sold) {
                assert_eq!(retried.as_ref(), Ok(booking));
            }
        }

        let mut stored = Vec::new();
        for ride in &self.rides {
            stored.extend(audit(api, ride).await);
        }
        for bookings in [&mut stored, &mut sold] {
            bookings.sort_by(|a, b| a.id.cmp(&b.id));
        }
        assert_eq!(stored, sold);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn killing_nodes_under_load_loses_nothing() {
    let (mut cluster, api) = Cluster::selling(&["a", "b"]).await;
    let load = Load::new();

    let faults = async {
        for index in [1, 0, 1, 0] {
            load.more_sales().await;
            cluster.nodes[index].server.stop(Signal::KILL);
            cluster.restart(index);
        }
        load.more_sales().await;
        load.stopped.set(true);
    };
    tokio::join!(load.run(&api), faults);
    load.verify(&api).await;

    // Then the whole cluster at once, which comes back with every address changed.
    cluster.routers.clear();
    for node in &mut cluster.nodes {
        node.server.stop(Signal::KILL);
    }
    for index in 0..cluster.nodes.len() {
        cluster.restart(index);
    }
    let api = cluster.add_router();
    api.serving().await;
    load.verify(&api).await;
}
