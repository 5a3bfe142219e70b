//! Why a run cannot be planned.

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the router's account of the demand is incomplete: {0}")]
    Incomplete(&'static str),
    #[error("the values name no ride that is asked for on this train")]
    NoValues,
    #[error("the run's rules limit too many rides on too many legs for it to be planned")]
    TooLarge,
    #[error("the linear programme could not be solved: {0}")]
    Solver(String),
}
