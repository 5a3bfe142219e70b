//! Work that takes milliseconds, such as rendering a large answer. It runs away from the threads
//! that serve calls, on half of the cores, so that sales go on beside it.

use std::sync::Arc;

use railstock_net::Env;
use railstock_stock::Name;
use tokio::sync::Semaphore;

use crate::failure::{Outcome, Reason};
use crate::fair_semaphore::FairSemaphore;

pub(crate) struct Workers {
    env: Env,
    cores: Arc<Semaphore>,
    queue: FairSemaphore,
}

impl Workers {
    pub(crate) fn new(env: &Env) -> Workers {
        let half = env.cores().div_ceil(2);
        let (cores, queue) = (Arc::new(Semaphore::new(half)), FairSemaphore::new(half));
        Workers { env: env.clone(), cores, queue }
    }

    /// The same cores for another kind of work. Kinds take turns, so a flood of one starves none.
    pub(crate) fn with_own_queue(&self) -> Workers {
        Workers { cores: self.cores.clone(), ..Workers::new(&self.env) }
    }

    /// Callers take turns in order, and must bound how many of them wait.
    pub(crate) async fn run<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> Outcome<T> + Send + 'static,
    ) -> Outcome<T> {
        self.run_for(&Name::default(), work).await
    }

    /// The same, where sellers take turns with each other.
    pub(crate) async fn run_for<T: Send + 'static>(
        &self,
        seller: &Name,
        work: impl FnOnce() -> Outcome<T> + Send + 'static,
    ) -> Outcome<T> {
        let _turn = self.queue.acquire(seller, 1).await;
        let core = self.cores.clone().acquire_owned().await;
        let core = core.map_err(|closed| Reason::Internal.because(closed))?;
        let work = move || {
            // The work itself holds the core, since it goes on if the caller hangs up.
            let _core = core;
            work()
        };
        self.env.blocking(work).await?
    }
}
