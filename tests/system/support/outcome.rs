//! Checks on failures, which hold every reason to the gRPC code that the API gives it.

use std::error::Error;
use std::fmt::Debug;

use railstock_proto::v1::Failure;
use tonic::{Code, Status};
use tonic_types::StatusExt;

use super::eventually;

fn code_of(reason: &str) -> Code {
    match reason {
        "INVALID_FIELD" | "AMBIGUOUS_RIDE" | "AMBIGUOUS_STATION" | "LIMIT_EXCEEDED" => {
            Code::InvalidArgument
        }
        "UNKNOWN_STATION" | "UNKNOWN_TRAIN" | "NO_SUCH_RIDE" | "UNKNOWN_CLASS"
        | "UNKNOWN_PLACE" | "UNKNOWN_BOOKING" => Code::NotFound,
        "SOLD_OUT" | "NO_THROUGH_SEAT" | "QUOTA_REACHED" | "PLACE_TAKEN" | "PASSENGER_CONFLICT"
        | "SALE_NOT_OPEN" | "SALE_CLOSED" | "SALE_SUSPENDED" | "TRAIN_CANCELLED"
        | "HOLD_EXPIRED" | "TOO_MANY_HOLDS" | "WRONG_STATE" | "WOULD_DISPLACE"
        | "UPGRADE_PENDING" => Code::FailedPrecondition,
        "UNAUTHENTICATED" => Code::Unauthenticated,
        "PERMISSION_DENIED" => Code::PermissionDenied,
        "UNAVAILABLE" => Code::Unavailable,
        "CURSOR_EXPIRED" => Code::OutOfRange,
        "REQUEST_ID_REUSED" => Code::AlreadyExists,
        "OVERLOADED" | "DISK_FULL" => Code::ResourceExhausted,
        _ => panic!("{reason} is not a reason of the API"),
    }
}

/// Returns the status, for a look at its message.
#[track_caller]
pub(crate) fn assert_refused<T: Debug>(outcome: Result<T, Status>, reason: &str) -> Status {
    let status = outcome.expect_err(reason);
    let info = status.get_details_error_info();
    let found = info.as_ref().map(|info| (info.domain.as_str(), info.reason.as_str()));
    assert_eq!((status.code(), found), (code_of(reason), Some(("railstock", reason))), "{status}");
    assert_ne!(status.message(), "");
    status
}

/// `INVALID_FIELD`, with a `BadRequest` whose path includes `field`.
#[track_caller]
pub(crate) fn assert_invalid<T: Debug>(outcome: Result<T, Status>, field: &str) {
    let status = assert_refused(outcome, "INVALID_FIELD");
    let violations = status.get_details_bad_request().expect("a BadRequest").field_violations;
    assert!(violations.iter().any(|it| it.field.contains(field)), "not {field}: {violations:?}");
}

/// For an item of a batch.
#[track_caller]
pub(crate) fn assert_failure<T: Debug>(outcome: &Result<T, Failure>, reason: &str) {
    let failure = outcome.as_ref().expect_err(reason);
    let found = (Code::from(failure.code), failure.reason.as_str());
    assert_eq!(found, (code_of(reason), reason), "{}", failure.message);
    assert_ne!(failure.message, "");
}

/// Sends a request again for as long as its outcome is unknown, as a trading system must.
pub(crate) async fn until_decided<T>(
    mut call: impl AsyncFnMut() -> Result<T, Status>,
) -> Result<T, Status> {
    eventually("a call is decided", async || match call().await {
        Err(status) if outcome_is_unknown(&status) => None,
        decided => Some(decided),
    })
    .await
}

pub(crate) fn outcome_is_unknown(status: &Status) -> bool {
    // A status with a source was made on this side, from a broken connection.
    matches!(status.code(), Code::Unavailable | Code::DeadlineExceeded) || status.source().is_some()
}
