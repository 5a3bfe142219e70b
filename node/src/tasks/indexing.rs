//! Keeps the search index whole and lean. Followers do so too, so a new leader can search at once.

use std::convert::Infallible;
use std::io;
use std::time::Duration;

use crate::replica::Replica;
use crate::state::tend_index;

/// A search may wait this long for a page that has just been queued.
const PERIOD: Duration = Duration::from_millis(50);

pub(super) async fn run(replica: &Replica) -> io::Result<Infallible> {
    loop {
        let index = replica.machine.read().cache.search.clone();
        if index.has_work() {
            let machine = replica.machine.clone();
            replica.env.blocking(move || tend_index(|| machine.read())).await??;
        } else {
            tokio::time::sleep(PERIOD).await;
        }
    }
}
