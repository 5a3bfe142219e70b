//! Why a run would not be reshaped.

use railstock_proto::internal as pb;

use crate::failure::{Failure, Reason};

pub(crate) fn rejected(rejection: pb::answer::Rejection) -> Failure {
    let reason = match rejection.reason() {
        pb::Reason::WouldDisplace => Reason::WouldDisplace,
        pb::Reason::WrongState => Reason::WrongState,
        pb::Reason::TrainCancelled => Reason::TrainCancelled,
        pb::Reason::RequestIdReused => Reason::RequestIdReused,
        pb::Reason::UnknownClass => Reason::UnknownClass,
        pb::Reason::UnknownPlace => Reason::UnknownPlace,
        pb::Reason::LimitExceeded => Reason::LimitExceeded,
        pb::Reason::Overloaded => Reason::Overloaded,
        _ => Reason::InvalidField,
    };
    match rejection.change {
        Some(position) => {
            let field = format!("changes[{position}]");
            reason.about(&field, format_args!("{field}: {}", rejection.message))
        }
        None => reason.because(rejection.message),
    }
}
