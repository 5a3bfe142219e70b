//! The cluster that the harness's clients call, which may be real or simulated.

use std::path::Path;

use crate::support::{Api, Inspector, Testbed};

pub(crate) trait Target {
    /// A client of each router.
    fn apis(&self) -> Vec<Api>;

    /// Where the evidence of a breach goes.
    fn folder(&self) -> &Path;

    /// Waits until the cluster has settled, and returns a way to look inside it.
    async fn inspector(&self) -> Inspector;
}

impl Target for Testbed {
    fn apis(&self) -> Vec<Api> {
        self.apis()
    }

    fn folder(&self) -> &Path {
        self.folder()
    }

    async fn inspector(&self) -> Inspector {
        self.inspector().await
    }
}
