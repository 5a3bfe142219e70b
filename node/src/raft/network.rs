//! Raft's calls to the other replicas. Each stream of calls has a connection of its own, so that
//! neither sales nor a snapshot can delay a heartbeat.

use std::sync::Arc;
use std::time::Duration;

use openraft::errors::{RPCError, ReplicationClosed, StreamingError, Unreachable};
use openraft::network::RPCOption;
use openraft::network::v2::RaftNetworkV2;
use openraft::raft::{
    AppendEntriesRequest, AppendEntriesResponse, SnapshotResponse, TransferLeaderRequest,
    TransferLeaderResponse, VoteRequest, VoteResponse,
};
use openraft::{BasicNode, RaftNetworkFactory};
use railstock_net::transport::{self, Channel, Peers, within};
use railstock_net::{CallError, Env};
use railstock_proto::internal as pb;
use railstock_proto::internal::append_entries_response::Result as Appended;
use railstock_proto::internal::raft_service_client::RaftServiceClient;

use super::instance::TRIPS_PER_CALL;
use super::types::{Snapshot, Transfer, Types, Vote, index};
use super::wire;
use crate::identity::Identity;
use crate::liveness::Liveness;

/// openraft suggests the heartbeat interval, which one slow sync exceeds.
const APPEND_TIMEOUT: Duration = Duration::from_secs(3);
const CALL_TIMEOUT: Duration = Duration::from_millis(500);
/// A dead peer is noticed by keep-alive long before this.
const SNAPSHOT_TIMEOUT: Duration = Duration::from_secs(60 * 60);

#[derive(Clone)]
pub(crate) struct Network {
    pub(crate) env: Env,
    pub(crate) identity: Arc<Identity>,
    pub(crate) liveness: Arc<Liveness>,
    pub(crate) peers: Peers,
    pub(crate) round_trip: Duration,
}

impl RaftNetworkFactory<Types> for Network {
    type Network = Peer;

    async fn new_client(&mut self, id: u64, node: &BasicNode) -> Peer {
        Peer { network: self.clone(), id, address: node.addr.clone(), client: None, matched: None }
    }
}

pub(crate) struct Peer {
    network: Network,
    id: u64,
    address: String,
    client: Option<RaftServiceClient<Channel>>,
    /// The last log index that it has acknowledged.
    matched: Option<u64>,
}

/// Any failure makes openraft back off before it tries again.
fn unreachable(error: CallError) -> Unreachable<Types> {
    Unreachable::new(&error)
}

impl Peer {
    /// The membership has the address at which a node joined. It may have moved since.
    fn client(&mut self) -> Result<RaftServiceClient<Channel>, Unreachable<Types>> {
        if let Some(moved) =
            self.network.liveness.address(self.id).filter(|now| *now != self.address)
        {
            (self.address, self.client) = (moved, None);
        }
        if let Some(client) = &self.client {
            return Ok(client.clone());
        }
        let channel = transport::channel(&self.network.env, &self.address, &self.network.peers)
            .map_err(|error| Unreachable::new(&error))?;
        Ok(self.client.insert(RaftServiceClient::new(channel)).clone())
    }

    fn call_timeout(&self) -> Duration {
        CALL_TIMEOUT + TRIPS_PER_CALL * self.network.round_trip
    }

    fn recipient(&self) -> Option<pb::Recipient> {
        self.network.identity.recipient().map(|own| pb::Recipient { node_id: self.id, ..own })
    }

    async fn request_vote(
        &mut self,
        rpc: VoteRequest<Types>,
        pre_vote: bool,
    ) -> Result<VoteResponse<Types>, RPCError<Types>> {
        let request = pb::RequestVoteRequest {
            recipient: self.recipient(),
            vote: Some(wire::vote(&rpc.vote)),
            last_log_id: rpc.last_log_id.as_ref().map(wire::log_id),
            pre_vote,
            leadership_transfer: rpc.leadership_transfer,
        };
        let answer = within(self.call_timeout(), self.client()?.request_vote(request)).await;
        let answer = answer.map_err(unreachable)?;
        let vote = wire::vote_from(answer.vote.unwrap_or_default());
        Ok(VoteResponse::new(vote, answer.last_log_id.map(wire::log_id_from), answer.granted))
    }
}

impl RaftNetworkV2<Types> for Peer {
    type SnapshotData = Transfer;

    async fn append_entries(
        &mut self,
        rpc: AppendEntriesRequest<Types>,
        _: RPCOption,
    ) -> Result<AppendEntriesResponse<Types>, RPCError<Types>> {
        let request = pb::AppendEntriesRequest {
            recipient: self.recipient(),
            vote: Some(wire::vote(&rpc.vote)),
            previous: rpc.prev_log_id.as_ref().map(wire::log_id),
            entries: rpc.entries.iter().map(wire::entry).collect(),
            committed: rpc.leader_commit.as_ref().map(wire::log_id),
        };
        let answer = within(APPEND_TIMEOUT, self.client()?.append_entries(request)).await;
        Ok(match answer.map_err(unreachable)?.result {
            Some(Appended::Success(_)) => {
                self.matched = index(rpc.entries.last().map(|it| it.log_id).or(rpc.prev_log_id));
                AppendEntriesResponse::Success
            }
            Some(Appended::Partial(partial)) => {
                AppendEntriesResponse::PartialSuccess(partial.matched.map(wire::log_id_from))
            }
            Some(Appended::Conflict(_)) => {
                if self.matched.take().is_some_and(|had| Some(had) >= index(rpc.prev_log_id)) {
                    let node = &self.address;
                    tracing::warn!(
                        node,
                        "a replica's log has gone back, as in an old copy of its folder"
                    );
                }
                AppendEntriesResponse::Conflict
            }
            Some(Appended::HigherVote(vote)) => {
                AppendEntriesResponse::HigherVote(wire::vote_from(vote))
            }
            None => return Err(unreachable(CallError::unavailable("an empty answer")).into()),
        })
    }

    async fn vote(
        &mut self,
        rpc: VoteRequest<Types>,
        _: RPCOption,
    ) -> Result<VoteResponse<Types>, RPCError<Types>> {
        self.request_vote(rpc, false).await
    }

    async fn pre_vote(
        &mut self,
        rpc: VoteRequest<Types>,
        _: RPCOption,
    ) -> Result<VoteResponse<Types>, RPCError<Types>> {
        self.request_vote(rpc, true).await
    }

    async fn transfer_leader(
        &mut self,
        rpc: TransferLeaderRequest<Types>,
        _: RPCOption,
    ) -> Result<TransferLeaderResponse<Types>, RPCError<Types>> {
        let request = pb::TransferLeaderRequest {
            recipient: self.recipient(),
            vote: Some(wire::vote(rpc.from_leader())),
            successor: *rpc.to_node_id(),
            last_log_id: rpc.last_log_id().map(wire::log_id),
        };
        within(self.call_timeout(), self.client()?.transfer_leader(request))
            .await
            .map_err(unreachable)?;
        Ok(Ok(()))
    }

    async fn full_snapshot(
        &mut self,
        vote: Vote,
        snapshot: Snapshot,
        cancel: impl Future<Output = ReplicationClosed> + Send + 'static,
        _: RPCOption,
    ) -> Result<SnapshotResponse<Types>, StreamingError<Types>> {
        let first = pb::InstallSnapshotRequest {
            recipient: self.recipient(),
            vote: Some(wire::vote(&vote)),
            position: Some(wire::position(&snapshot.meta)),
            ..Default::default()
        };
        let Transfer::Outgoing(image) = snapshot.snapshot else {
            return Err(unreachable(CallError::unavailable("the snapshot has no image")).into());
        };
        let body = image.into_batches().map(|batch| {
            batch.map(|records| pb::InstallSnapshotRequest { records, ..Default::default() })
        });
        let last = pb::InstallSnapshotRequest { last: true, ..Default::default() };
        // After a failed read there is no last message.
        let messages = [Ok(first)].into_iter().chain(body).chain([Ok(last)]).map_while(Result::ok);
        let messages = self.network.env.blocking_stream(messages);

        let mut client = self.client()?;
        tokio::select! {
            closed = cancel => Err(closed.into()),
            answer = within(SNAPSHOT_TIMEOUT, client.install_snapshot(messages)) => {
                let vote = answer.map_err(unreachable)?.vote.unwrap_or_default();
                Ok(SnapshotResponse::new(wire::vote_from(vote)))
            }
        }
    }
}
