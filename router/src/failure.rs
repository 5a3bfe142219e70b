//! Why a call, or one item of a batch, failed: a reason for programs and a message for people.
//!
//! This is the router's one error type. It becomes a gRPC status only as it leaves a service.

use std::collections::HashMap;
use std::fmt::Display;
use std::time::Duration;

use prost::Message;
use railstock_net::{CallError, Panicked};
use railstock_proto::api;
use railstock_shard::convert::Malformed;
use railstock_timetable::LookupError;
use tonic::{Code, Status};
use tonic_types::{ErrorDetails, StatusExt};

const DOMAIN: &str = "railstock";
const RETRY_DELAY: Duration = Duration::from_millis(200);

/// Messages quote callers' text, and travel in headers, whose size clients limit.
pub(crate) const MESSAGE_BYTES: usize = 1_000;

macro_rules! reasons {
    ($($code:ident: $($variant:ident = $name:literal),+;)+) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub(crate) enum Reason { $($($variant,)+)+ }

        impl Reason {
            pub(crate) const NAMES: &[&str] = &[$($($name,)+)+];

            pub(crate) fn describe(self) -> (Code, &'static str) {
                match self { $($(Reason::$variant => (Code::$code, $name),)+)+ }
            }
        }
    };
}

reasons! {
    InvalidArgument:
        InvalidField = "INVALID_FIELD",
        AmbiguousRide = "AMBIGUOUS_RIDE",
        AmbiguousStation = "AMBIGUOUS_STATION",
        LimitExceeded = "LIMIT_EXCEEDED";
    NotFound:
        UnknownStation = "UNKNOWN_STATION",
        UnknownTrain = "UNKNOWN_TRAIN",
        NoSuchRide = "NO_SUCH_RIDE",
        UnknownClass = "UNKNOWN_CLASS",
        UnknownPlace = "UNKNOWN_PLACE",
        UnknownBooking = "UNKNOWN_BOOKING",
        UnknownShard = "UNKNOWN_SHARD";
    FailedPrecondition:
        SoldOut = "SOLD_OUT",
        NoThroughSeat = "NO_THROUGH_SEAT",
        QuotaReached = "QUOTA_REACHED",
        PlaceTaken = "PLACE_TAKEN",
        PassengerConflict = "PASSENGER_CONFLICT",
        SaleNotOpen = "SALE_NOT_OPEN",
        SaleClosed = "SALE_CLOSED",
        SaleSuspended = "SALE_SUSPENDED",
        TrainCancelled = "TRAIN_CANCELLED",
        HoldExpired = "HOLD_EXPIRED",
        TooManyHolds = "TOO_MANY_HOLDS",
        WrongState = "WRONG_STATE",
        WouldDisplace = "WOULD_DISPLACE",
        UpgradePending = "UPGRADE_PENDING";
    AlreadyExists:
        RequestIdReused = "REQUEST_ID_REUSED";
    OutOfRange:
        CursorExpired = "CURSOR_EXPIRED";
    ResourceExhausted:
        Overloaded = "OVERLOADED",
        DiskFull = "DISK_FULL";
    Unauthenticated:
        Unauthenticated = "UNAUTHENTICATED";
    PermissionDenied:
        PermissionDenied = "PERMISSION_DENIED";
    Unavailable:
        Unavailable = "UNAVAILABLE";
    Internal:
        Internal = "INTERNAL";
}

impl Reason {
    pub(crate) fn because(self, message: impl Display) -> Failure {
        let mut message = message.to_string();
        if message.len() > MESSAGE_BYTES {
            message.truncate(message.floor_char_boundary(MESSAGE_BYTES));
            message.push('…');
        }
        Failure { reason: self, message, field: None, part: None }
    }

    pub(crate) fn about(self, field: &str, message: impl Display) -> Failure {
        Failure { field: Some(field.to_owned()), ..self.because(message) }
    }

    /// A failure whose message begins with the field at fault.
    pub(crate) fn in_field(self, field: impl Display, problem: impl Display) -> Failure {
        self.about(&field.to_string(), format_args!("{field} {problem}"))
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Failure {
    pub(crate) reason: Reason,
    pub(crate) message: String,
    field: Option<String>,
    /// The part of a journey, or the option of a wait, that failed, from 0.
    part: Option<u8>,
}

pub(crate) type Outcome<T> = Result<T, Failure>;

/// The result of a batch of one.
pub(crate) fn only<T>(mut results: Vec<Outcome<T>>) -> Outcome<T> {
    results.pop().unwrap_or_else(|| Err(Failure::unexpected_answer()))
}

impl Failure {
    /// An answer of a kind that the question cannot have.
    pub(crate) fn unexpected_answer() -> Failure {
        Malformed::new("an answer of the wrong kind").into()
    }

    /// A write may have taken effect, or may yet.
    pub(crate) fn unknown_outcome(cause: impl Display) -> Failure {
        Reason::Unavailable
            .because(format_args!("the outcome is unknown ({cause}); send the same request again"))
    }

    pub(crate) fn overloaded() -> Failure {
        Reason::Overloaded.because("too many calls are waiting; try again soon")
    }

    /// This failure, as that of one field of a larger request.
    pub(crate) fn within(self, outer: &str) -> Failure {
        let field = self.field.map(|field| format!("{outer}.{field}"));
        Failure { field, ..self.reason.because(format_args!("{outer}: {}", self.message)) }
    }

    pub(crate) fn in_part(self, part: usize) -> Failure {
        self.in_item("parts", part)
    }

    pub(crate) fn in_item(self, list: &str, at: usize) -> Failure {
        Failure { part: at.try_into().ok(), ..self.within(&format!("{list}[{at}]")) }
    }

    /// A failure that follows a write must not say that nothing was done.
    pub(crate) fn in_doubt(self) -> Failure {
        match self.reason {
            Reason::Overloaded | Reason::DiskFull => Failure::unknown_outcome(self.message),
            _ => self,
        }
    }
}

impl From<Failure> for Status {
    fn from(failure: Failure) -> Status {
        let (code, reason) = failure.reason.describe();
        tracing::debug!(reason, "refused");
        crate::metrics::count_refusal(reason);
        let part = failure.part.map(|part| ("part".to_owned(), part.to_string()));
        let mut details = ErrorDetails::with_error_info(reason, DOMAIN, HashMap::from_iter(part));
        if let Some(field) = failure.field {
            details.add_bad_request_violation(field, &failure.message);
        }
        if failure.reason == Reason::Overloaded {
            details.set_retry_info(Some(RETRY_DELAY));
        }
        Status::with_error_details(code, failure.message, details)
    }
}

impl From<Failure> for api::Failure {
    fn from(failure: Failure) -> api::Failure {
        let reason = failure.reason.describe().1.to_owned();
        let tonic_types::Status { code, message, details } =
            Message::decode(Status::from(failure).details()).unwrap_or_default();
        api::Failure { code, reason, message, details }
    }
}

impl From<LookupError> for Failure {
    fn from(error: LookupError) -> Failure {
        let reason = match error {
            LookupError::UnknownStation(_) => Reason::UnknownStation,
            LookupError::AmbiguousStation(_) => Reason::AmbiguousStation,
            LookupError::UnknownTrain(_) => Reason::UnknownTrain,
            LookupError::NoSuchRide(_) => Reason::NoSuchRide,
            LookupError::AmbiguousRide(_) => Reason::AmbiguousRide,
        };
        reason.because(error)
    }
}

impl From<CallError> for Failure {
    fn from(error: CallError) -> Failure {
        match error {
            CallError::DiskFull(cause) => Reason::DiskFull.because(cause),
            CallError::Refused(cause) => Reason::WrongState.because(cause),
            CallError::Unsupported(cause) => Reason::UpgradePending.because(cause),
            CallError::Malformed(_) | CallError::Expired(_) => Malformed::new(error).into(),
            cause => Failure::unknown_outcome(cause),
        }
    }
}

impl From<Panicked> for Failure {
    fn from(panic: Panicked) -> Failure {
        Reason::Internal.because(panic)
    }
}

impl From<Malformed> for Failure {
    fn from(cause: Malformed) -> Failure {
        tracing::error!(%cause, "a router and a node do not understand each other");
        Reason::Internal.because(format_args!("a router and a node disagree: {cause}"))
    }
}
