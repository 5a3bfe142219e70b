//! A semaphore at which sellers take turns, so that a call does not wait behind another's flood.

use std::sync::Arc;

use foldhash::HashMap;
use parking_lot::Mutex;
use railstock_stock::Name;
use tokio::sync::{AcquireError, Semaphore, SemaphorePermit};

pub(crate) struct FairSemaphore {
    permits: Semaphore,
    /// Only the first of a seller's calls waits for permits. Callers that are no seller share a queue.
    queues: Mutex<HashMap<Name, Arc<tokio::sync::Mutex<()>>>>,
}

impl FairSemaphore {
    pub(crate) fn new(permits: usize) -> FairSemaphore {
        FairSemaphore { permits: Semaphore::new(permits), queues: Mutex::default() }
    }

    pub(crate) async fn acquire(
        &self,
        seller: &Name,
        permits: u32,
    ) -> Result<SemaphorePermit<'_>, AcquireError> {
        let queue = self.queues.lock().entry(seller.clone()).or_default().clone();
        let _first = queue.lock().await;
        self.permits.acquire_many(permits).await
    }
}

#[cfg(test)]
#[tokio::test]
async fn a_call_waits_for_one_of_a_flood_and_not_for_all() {
    let (semaphore, order) = (FairSemaphore::new(1), Mutex::new(String::new()));
    let call = async |seller: char| {
        let _permit = semaphore.acquire(&seller.to_string().into(), 1).await.unwrap();
        order.lock().push(seller);
        tokio::task::yield_now().await;
    };
    futures::future::join_all("aaaaaab".chars().map(call)).await;
    assert_eq!(order.into_inner(), "aabaaaa");
}
