//! The task that asks one shard's leader how its stocks have changed, again and again.

use std::sync::{Arc, Weak};
use std::time::Duration;

use railstock_net::{CallError, ShardClient};
use railstock_proto::internal as pb;
use railstock_shard::{ShardId, Topology};
use railstock_stock::Time;
use tokio::time::{Instant, sleep, sleep_until};

use super::table::{Exact, Table};
use crate::views::Views;

/// Copies are about this far behind at most, and the time of a call more.
const PERIOD: Duration = Duration::from_millis(40);
const TIMEOUT: Duration = Duration::from_secs(2);
/// A leader of the first release refuses at once.
const PAUSE_AFTER_FAILURE: Duration = Duration::from_millis(500);

pub(super) struct Poller {
    pub(super) client: Arc<ShardClient>,
    pub(super) views: Arc<Views>,
    pub(super) table: Weak<Table>,
    pub(super) shard: ShardId,
}

impl Poller {
    pub(super) async fn run(self) {
        let mut incarnation = 0;
        while let Some(table) = self.table.upgrade() {
            let began = Instant::now();
            let serves = |it: Arc<Topology>| it.serving().any(|it| it.id == self.shard.0);
            if table.is_in_use()
                && self.client.topology().is_some_and(serves)
                && let Err(cause) = self.ask(&table, began, &mut incarnation).await
            {
                tracing::debug!(shard = self.shard.0, %cause, "cannot follow a shard's stock");
                sleep(PAUSE_AFTER_FAILURE).await;
            }
            sleep_until(began + PERIOD).await;
        }
    }

    /// `incarnation` is that of the shard at its last answer.
    async fn ask(
        &self,
        table: &Table,
        began: Instant,
        incarnation: &mut u32,
    ) -> Result<(), CallError> {
        let after = table.progress().get(&self.shard).map_or(0, |progress| progress.index);
        let timetable_version = self.views.get().map_or(0, |view| view.file.version);
        let news = self.client.on_leader(self.shard, began + TIMEOUT, |mut node, recipient| {
            let request = pb::FollowStockRequest { recipient, after, timetable_version };
            async move { node.follow_stock(request).await }
        });
        let mut news = news.await?;
        // A rescued shard has another log.
        let latest = self.client.incarnation(self.shard);
        news.has_gap |= std::mem::replace(incarnation, latest) != latest;
        let exact = news.lag_millis.map(Duration::from_millis).and_then(|lag| {
            Some(Exact { at: began.checked_sub(lag)?, clock: Time(news.now) - lag })
        });
        table.follow(self.shard, news, exact);
        Ok(())
    }
}
