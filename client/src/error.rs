//! A failure in one form, whether it came as a gRPC status or on a stream.

use std::error::Error as _;
use std::fmt;
use std::time::Duration;

use prost::Message;
use railstock_proto::api::Failure;
use tonic::{Code, Status};
use tonic_types::StatusExt;

/// Why a call failed.
#[derive(Clone, Debug)]
pub struct Error {
    failure: Box<Failure>,
    pub(crate) outcome_is_unknown: bool,
}

impl Error {
    /// For a call that was never sent.
    pub(crate) fn unsent(code: Code, message: impl fmt::Display) -> Error {
        Error { outcome_is_unknown: false, ..Status::new(code, message.to_string()).into() }
    }

    pub fn code(&self) -> Code {
        self.failure.code.into()
    }

    /// What programs match on, such as `SOLD_OUT`. It is `None` unless a router gave one.
    pub fn reason(&self) -> Option<&str> {
        Some(&self.failure.reason[..]).filter(|reason| !reason.is_empty())
    }

    /// Whether the call may have taken effect, in this attempt or in an earlier one. Only sending the
    /// same request again can tell.
    pub fn outcome_is_unknown(&self) -> bool {
        self.outcome_is_unknown
    }

    /// All that is known, with the details that the router sent.
    pub fn failure(&self) -> &Failure {
        &self.failure
    }

    /// Whether the same request could succeed in a moment.
    pub(crate) fn is_transient(&self) -> bool {
        // tonic reports its own timeout as CANCELLED.
        matches!(self.code(), Code::Unavailable | Code::DeadlineExceeded | Code::Cancelled)
            || self.reason() == Some("OVERLOADED")
    }

    /// Whether the request was not looked at, so that this says nothing of an earlier attempt.
    pub(crate) fn was_turned_away(&self) -> bool {
        use Code::{PermissionDenied, ResourceExhausted, Unauthenticated, Unimplemented};
        matches!(
            self.code(),
            Unauthenticated | PermissionDenied | ResourceExhausted | Unimplemented
        )
    }

    /// How long the router has asked to be left alone.
    pub(crate) fn retry_delay(&self) -> Option<Duration> {
        let details = &self.failure.details;
        let info = details.iter().find(|it| it.type_url == tonic_types::RetryInfo::TYPE_URL)?;
        tonic_types::pb::RetryInfo::decode(&info.value[..]).ok()?.retry_delay?.try_into().ok()
    }
}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Error {
        let mut error = Error { failure: Box::new(failure), outcome_is_unknown: false };
        // Only a reason shows that a router decided it. A response that was too large has none.
        let is_undecided = matches!(error.reason(), None | Some("UNAVAILABLE" | "INTERNAL"));
        error.outcome_is_unknown = is_undecided && !error.was_turned_away();
        error
    }
}

impl From<Status> for Error {
    fn from(status: Status) -> Error {
        // Only a status made on this side has a source, and tonic gives those various codes.
        let (code, message) = match (status.source(), status.message()) {
            (Some(source), _) => {
                let cause = root_cause(source);
                (Code::Unavailable, format!("the connection to the router failed: {cause}"))
            }
            (None, "") => (status.code(), status.code().description().to_owned()),
            (None, message) => (status.code(), message.to_owned()),
        };
        let reason = status.get_details_error_info().map(|info| info.reason).unwrap_or_default();
        let details = tonic_types::Status::decode(status.details()).unwrap_or_default().details;
        Failure { code: code.into(), reason, message, details }.into()
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.reason() {
            Some(reason) => write!(f, "{reason}: {}", self.failure.message),
            None => f.write_str(&self.failure.message),
        }
    }
}

impl std::error::Error for Error {}

/// Transport errors wrap "connection refused" in layers that only say "transport error".
pub(crate) fn root_cause(error: &(dyn std::error::Error + 'static)) -> String {
    error.source().map_or_else(|| error.to_string(), root_cause)
}
