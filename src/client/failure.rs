//! A command's failure, as `--json` shows it.

use std::fmt;

use railstock_client::Error;
use railstock_proto::api::Failure;
use tonic::Code;

/// A failure whose response has been printed, so that `--json` prints nothing more.
#[derive(Debug)]
pub(crate) struct Shown(pub(crate) String);

impl fmt::Display for Shown {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// Any error in the shape that the API gives to failures. Local ones have the code `UNKNOWN`.
pub(crate) fn describe(error: &anyhow::Error) -> Failure {
    let call = error.downcast_ref::<Error>();
    let (reason, message) = match call.filter(|call| call.reason().is_some()).map(Error::failure) {
        Some(Failure { reason, message, .. }) => (reason.clone(), message.clone()),
        None => (String::new(), format!("{error:#}")),
    };
    let code = call.map_or(Code::Unknown, Error::code);
    Failure { code: code.into(), reason, message, details: Vec::new() }
}

/// Readies the failure of one item for `--json`, which cannot write its details, since the API's
/// descriptors lack their types.
pub(super) fn drop_details(failure: &mut Option<Failure>) {
    if let Some(failure) = failure {
        failure.details.clear();
    }
}
