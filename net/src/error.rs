//! Why a call to a node failed. This is the only place where that becomes a gRPC status, or is
//! read from one.

use std::error::Error;
use std::fmt::Display;

use railstock_shard::convert::Malformed;
use tonic::metadata::MetadataValue;
use tonic::{Code, Status};

const LEADER_TRAILER: &str = "railstock-leader-bin";

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum CallError {
    /// The node did nothing, because it does not lead. It may know the leader's address.
    #[error("the shard has no leader that a majority can reach")]
    NotLeader(Option<String>),
    /// The shard did nothing, because a move or a backup is under way.
    #[error("the shard is busy")]
    Busy,
    /// The node could not be reached, or did not answer in time. A write may still take effect.
    #[error("{0}")]
    Unreachable(String),
    /// The node could not finish the call. A write may still take effect.
    #[error("{0}")]
    Unavailable(String),
    #[error("{0}")]
    DiskFull(String),
    /// The state of the shard or the cluster does not allow it.
    #[error("{0}")]
    Refused(String),
    /// The shard no longer has that part of its feed.
    #[error("{0}")]
    Expired(String),
    /// The node's release does not know the call.
    #[error("{0}")]
    Unsupported(String),
    #[error("{0}")]
    Malformed(#[from] Malformed),
}

impl CallError {
    pub fn unavailable(cause: impl Display) -> CallError {
        CallError::Unavailable(cause.to_string())
    }

    pub fn timed_out() -> CallError {
        CallError::Unreachable("the node did not answer in time".to_owned())
    }

    /// Whether the call may have taken effect, or may yet.
    pub fn is_in_doubt(&self) -> bool {
        matches!(self, CallError::Unreachable(_) | CallError::Unavailable(_))
    }

    /// Whether the same call could succeed in a moment.
    pub fn is_transient(&self) -> bool {
        self.is_in_doubt() || matches!(self, CallError::NotLeader(_) | CallError::Busy)
    }
}

impl From<Status> for CallError {
    fn from(status: Status) -> CallError {
        // tonic gives a broken connection any of several codes, but only then is there a source.
        if let Some(source) = status.source() {
            return CallError::Unreachable(root_cause(source).to_string());
        }
        if let Some(leader) = status.metadata().get_bin(LEADER_TRAILER) {
            let address = leader.to_bytes().ok().and_then(|it| String::from_utf8(it.into()).ok());
            return CallError::NotLeader(address.filter(|address| !address.is_empty()));
        }
        let message = status.message().to_owned();
        match status.code() {
            Code::ResourceExhausted => CallError::DiskFull(message),
            Code::FailedPrecondition => CallError::Refused(message),
            Code::OutOfRange => CallError::Expired(message),
            Code::Unimplemented => CallError::Unsupported(message),
            Code::InvalidArgument => Malformed::new(message).into(),
            _ => CallError::Unavailable(message),
        }
    }
}

impl From<CallError> for Status {
    fn from(error: CallError) -> Status {
        let code = match error {
            CallError::DiskFull(_) => Code::ResourceExhausted,
            CallError::Refused(_) => Code::FailedPrecondition,
            CallError::Expired(_) => Code::OutOfRange,
            CallError::Unsupported(_) => Code::Unimplemented,
            CallError::Malformed(_) => Code::InvalidArgument,
            _ => Code::Unavailable,
        };
        let mut status = Status::new(code, error.to_string());
        if let CallError::NotLeader(leader) = error {
            let address = MetadataValue::from_bytes(leader.unwrap_or_default().as_bytes());
            status.metadata_mut().insert_bin(LEADER_TRAILER, address);
        }
        status
    }
}

/// Transport errors wrap "connection refused" in layers that only say "transport error".
pub fn root_cause<'a>(error: &'a (dyn Error + 'static)) -> &'a (dyn Error + 'static) {
    error.source().map_or(error, root_cause)
}

#[cfg(test)]
mod tests {
    use super::CallError::*;
    use super::*;

    #[test]
    fn what_a_node_decides_crosses_the_wire_unchanged() {
        let why = || "why".to_owned();
        let errors = [
            NotLeader(None),
            NotLeader(Some("a:1".into())),
            Unavailable(why()),
            DiskFull(why()),
            Refused(why()),
            Expired(why()),
            Unsupported(why()),
            railstock_shard::convert::Malformed::new(why()).into(),
        ];
        for error in errors {
            assert_eq!(CallError::from(Status::from(error.clone())), error);
        }
    }

    #[test]
    fn a_broken_connection_is_in_doubt_whatever_its_code() {
        let mut status = Status::resource_exhausted("transport error");
        status.set_source(std::sync::Arc::new(std::io::Error::other("reset")));
        assert_eq!(CallError::from(status), Unreachable("reset".into()));
    }
}
