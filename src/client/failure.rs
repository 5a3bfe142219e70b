//! Failed calls as errors that read well: the `ErrorInfo` reason, then the router's message.

use std::error::Error;
use std::fmt;

use railstock_net::transport::root_cause;
use railstock_proto::api::Failure;
use tonic::{Code, Response, Status};
use tonic_types::StatusExt;

#[derive(Debug)]
pub(crate) struct CallError {
    code: Code,
    reason: Option<String>,
    message: String,
}

impl CallError {
    /// Whether the call may have taken effect, so that the same request should be sent again.
    pub(crate) fn outcome_is_unknown(&self) -> bool {
        matches!(self.code, Code::Unavailable | Code::DeadlineExceeded)
    }

    /// Whether it was turned away before the request was looked at, so that it says nothing of an
    /// earlier attempt.
    pub(crate) fn was_turned_away(&self) -> bool {
        matches!(
            self.code,
            Code::Unauthenticated | Code::PermissionDenied | Code::ResourceExhausted
        )
    }
}

impl From<Status> for CallError {
    fn from(status: Status) -> CallError {
        // Only a status made on this side has a source, and tonic gives those various codes.
        if let Some(source) = status.source() {
            let cause = root_cause(source);
            let message = format!(
                "the connection to the router failed: {cause}\nIt may have stopped, or want TLS (--tls-ca)."
            );
            return CallError { code: Code::Unavailable, reason: None, message };
        }
        let message = match status.message() {
            "" => status.code().description(),
            message => message,
        };
        CallError {
            code: status.code(),
            reason: status.get_details_error_info().map(|info| info.reason),
            message: message.to_owned(),
        }
    }
}

impl fmt::Display for CallError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.reason {
            Some(reason) if self.code == Code::Unauthenticated => {
                write!(f, "{reason}: {}; see --token-file and RAILSTOCK_TOKEN", self.message)
            }
            Some(reason) => write!(f, "{reason}: {}", self.message),
            None => f.write_str(&self.message),
        }
    }
}

impl Error for CallError {}

/// A failure whose response has been printed, so that `--json` prints nothing more.
#[derive(Debug)]
pub(crate) struct Shown(pub(crate) String);

impl fmt::Display for Shown {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// Unwraps the result of a gRPC call: `client.search(request).await.answer()?`.
pub(crate) trait Answer<T> {
    fn answer(self) -> Result<T, CallError>;
}

impl<T> Answer<T> for Result<Response<T>, Status> {
    fn answer(self) -> Result<T, CallError> {
        Ok(self?.into_inner())
    }
}

/// Any error in the shape that the API gives to failures. Local ones have the code `UNKNOWN`.
pub(super) fn describe(error: &anyhow::Error) -> Failure {
    let call = error.downcast_ref::<CallError>();
    let (reason, message) = match call {
        Some(CallError { reason: Some(reason), message, .. }) => (reason.clone(), message.clone()),
        _ => (String::new(), format!("{error:#}")),
    };
    let code = call.map_or(Code::Unknown, |call| call.code);
    Failure { code: code.into(), reason, message, details: Vec::new() }
}
