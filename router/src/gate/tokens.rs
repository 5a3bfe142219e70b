//! Bearer tokens and their roles. The file is read again every second, so they can be changed while
//! the router runs.

use std::convert::Infallible;
use std::path::PathBuf;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use axum::http::HeaderMap;
use axum::http::header::AUTHORIZATION;
use railstock_net::Env;
use tokio::sync::watch;

use super::pass::{Access, Pass};
use super::rates::Rates;
use super::token_file::{self, Digest, Grants, TokensError};
use crate::failure::{Failure, Outcome, Reason};

const PERIOD: Duration = Duration::from_secs(1);

/// The default asks for no token, and lets everyone do everything.
#[derive(Default)]
pub struct Tokens {
    file: Option<PathBuf>,
    grants: watch::Sender<Grants>,
    rates: Rates,
    is_stale: AtomicBool,
}

impl Tokens {
    pub fn open(file: PathBuf) -> Result<Tokens, TokensError> {
        let grants = watch::Sender::new(token_file::read(&file)?);
        Ok(Tokens { file: Some(file), grants, ..Tokens::default() })
    }

    /// Lets one operation in. Returns `None` if this router asks for no token.
    pub(crate) fn check(&self, headers: &HeaderMap, access: Access) -> Outcome<Option<Pass>> {
        if self.file.is_none() {
            return Ok(None);
        }
        let header = headers.get(AUTHORIZATION).and_then(|it| it.to_str().ok()?.split_once(' '));
        let (_, token) = header
            .filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"))
            .ok_or_else(|| {
                Reason::Unauthenticated
                    .because("this router needs a token, in an `authorization: Bearer` header")
            })?;
        let pass = Pass::new(Digest::of(token.trim()), access, &self.grants.borrow())?;
        self.rates.admit(&pass.grant, 1).map(|()| Some(pass))
    }

    /// For calls on a stream that was opened with `pass`.
    pub(super) fn check_again(&self, pass: &Pass, access: Access, calls: usize) -> Outcome<Pass> {
        let pass = pass.renewed(access, &self.grants.borrow())?;
        self.rates.admit(&pass.grant, calls).map(|()| pass)
    }

    /// Lets the rest of a batch in by its token's rate, once its size is known.
    pub(crate) fn admit_batch(&self, pass: Option<&Pass>, items: usize) -> Outcome<()> {
        pass.map_or(Ok(()), |pass| self.rates.admit_rest(&pass.grant, items.saturating_sub(1)))
    }

    /// Waits until the pass would no longer be let in.
    pub(crate) async fn revocation(&self, pass: Option<&Pass>) -> Failure {
        let Some(pass) = pass else { return std::future::pending().await };
        let mut changes = self.grants.subscribe();
        loop {
            if let Err(failure) = pass.renewed(pass.access, &changes.borrow_and_update()) {
                return failure;
            }
            changes.changed().await.ok();
        }
    }

    /// Whether the file has gone bad, so that its last good contents are in force.
    pub(crate) fn is_stale(&self) -> bool {
        self.is_stale.load(Relaxed)
    }

    pub(crate) async fn follow(&self, env: &Env) -> Infallible {
        let Some(file) = &self.file else { return std::future::pending().await };
        loop {
            tokio::time::sleep(PERIOD).await;
            let file = file.clone();
            let Ok(read) = env.blocking(move || token_file::read(&file)).await else { continue };
            let was_stale = self.is_stale.swap(read.is_err(), Relaxed);
            match read {
                Ok(grants) if was_stale || grants != *self.grants.borrow() => {
                    tracing::info!(tokens = grants.len(), "read the tokens file again");
                    self.grants.send_replace(grants);
                }
                Err(cause) if !was_stale => tracing::error!(%cause, "keeping the old tokens"),
                _ => {}
            }
        }
    }
}
