//! Answers the Raft calls of the other replicas.

use std::sync::Arc;

use openraft::raft::{
    AppendEntriesRequest, AppendEntriesResponse, TransferLeaderRequest, VoteRequest,
};
use prost::Message;
use railstock_net::CallError;
use railstock_proto::internal as pb;
use railstock_proto::internal::append_entries_response::{
    Conflict, Partial, Result as Appended, Success,
};
use tonic::{Request, Response, Status, Streaming};

use crate::eligibility::disk_full;
use crate::raft::{Snapshot, Transfer, wire};
use crate::replica::Replica;
use crate::state::add_record;

pub(crate) struct RaftService(pub(crate) Arc<Replica>);

#[tonic::async_trait]
impl pb::raft_service_server::RaftService for RaftService {
    async fn append_entries(
        &self,
        request: Request<pb::AppendEntriesRequest>,
    ) -> Result<Response<pb::AppendEntriesResponse>, Status> {
        let request = request.into_inner();
        self.0.identity.check(request.recipient)?;
        let bytes: usize = request.entries.iter().map(Message::encoded_len).sum();
        if bytes > 0 && !self.0.space.fits(bytes) {
            return Err(disk_full().into());
        }
        let rpc = AppendEntriesRequest {
            vote: wire::vote_from(request.vote.unwrap_or_default()),
            prev_log_id: request.previous.map(wire::log_id_from),
            entries: request
                .entries
                .into_iter()
                .map(wire::entry_from)
                .collect::<Result<_, _>>()
                .map_err(CallError::from)?,
            leader_commit: request.committed.map(wire::log_id_from),
        };
        let result = match self.0.raft.append_entries(rpc).await.map_err(CallError::unavailable)? {
            AppendEntriesResponse::Success => Appended::Success(Success {}),
            AppendEntriesResponse::PartialSuccess(matched) => {
                Appended::Partial(Partial { matched: matched.as_ref().map(wire::log_id) })
            }
            AppendEntriesResponse::Conflict => Appended::Conflict(Conflict {}),
            AppendEntriesResponse::HigherVote(vote) => Appended::HigherVote(wire::vote(&vote)),
        };
        Ok(Response::new(pb::AppendEntriesResponse { result: Some(result) }))
    }

    async fn request_vote(
        &self,
        request: Request<pb::RequestVoteRequest>,
    ) -> Result<Response<pb::RequestVoteResponse>, Status> {
        let request = request.into_inner();
        self.0.identity.check(request.recipient)?;
        let rpc = VoteRequest {
            vote: wire::vote_from(request.vote.unwrap_or_default()),
            last_log_id: request.last_log_id.map(wire::log_id_from),
            leadership_transfer: request.leadership_transfer,
        };
        let raft = &self.0.raft;
        let answer = if request.pre_vote { raft.pre_vote(rpc).await } else { raft.vote(rpc).await };
        let answer = answer.map_err(CallError::unavailable)?;
        Ok(Response::new(pb::RequestVoteResponse {
            vote: Some(wire::vote(&answer.vote)),
            granted: answer.vote_granted,
            last_log_id: answer.last_log_id.as_ref().map(wire::log_id),
        }))
    }

    async fn transfer_leader(
        &self,
        request: Request<pb::TransferLeaderRequest>,
    ) -> Result<Response<pb::TransferLeaderResponse>, Status> {
        let request = request.into_inner();
        self.0.identity.check(request.recipient)?;
        let rpc = TransferLeaderRequest::new(
            wire::vote_from(request.vote.unwrap_or_default()),
            request.successor,
            request.last_log_id.map(wire::log_id_from),
        );
        self.0
            .raft
            .handle_transfer_leader(rpc)
            .await
            .map_err(CallError::unavailable)?
            .map_err(CallError::unavailable)?;
        Ok(Response::new(pb::TransferLeaderResponse {}))
    }

    async fn install_snapshot(
        &self,
        request: Request<Streaming<pb::InstallSnapshotRequest>>,
    ) -> Result<Response<pb::InstallSnapshotResponse>, Status> {
        let mut messages = request.into_inner();
        let cut_short = || CallError::unavailable("the snapshot was cut short");
        let mut message = messages.message().await?.ok_or_else(cut_short)?;
        self.0.identity.check(message.recipient)?;
        let vote = wire::vote_from(message.vote.unwrap_or_default());
        let meta = wire::snapshot_meta_from(message.position.take().unwrap_or_default())
            .map_err(CallError::from)?;

        let machine = self.0.machine.clone();
        let mut writer = self.0.blocking(move || machine.snapshot_writer()).await?;
        while !message.last {
            message = messages.message().await?.ok_or_else(cut_short)?;
            if !self.0.space.fits_a_checkpoint() {
                return Err(disk_full().into());
            }
            let mut records = std::mem::take(&mut message.records).into_iter();
            let add = move || {
                records.try_for_each(|record| add_record(&mut writer, record)).map(|()| writer)
            };
            writer = self.0.blocking(add).await?;
        }
        let snapshot = Snapshot { meta, snapshot: Transfer::Arrived(Box::new(writer)) };
        let answer = self
            .0
            .raft
            .install_full_snapshot(vote, snapshot)
            .await
            .map_err(CallError::unavailable)?;
        Ok(Response::new(pb::InstallSnapshotResponse { vote: Some(wire::vote(&answer.vote)) }))
    }
}
