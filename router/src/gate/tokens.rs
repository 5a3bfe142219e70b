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

use super::token_file::{self, Digest, Role, Roles, TokensError};
use crate::failure::{Failure, Outcome, Reason};

const PERIOD: Duration = Duration::from_secs(1);

/// A token that was let in, and the role that it needed.
#[derive(Clone, Copy)]
pub(crate) struct Pass(Digest, Role);

impl Pass {
    fn check(self, roles: &Roles) -> Outcome<Pass> {
        let Pass(token, needed) = self;
        match roles.get(&token) {
            None => Err(Reason::Unauthenticated.because("this router does not know that token")),
            Some(role) if *role < needed => Err(Reason::PermissionDenied.because(format_args!(
                "this needs the role {}, and the token has the role {}",
                needed.name(),
                role.name()
            ))),
            Some(_) => Ok(self),
        }
    }
}

/// The default asks for no token, and lets everyone do everything.
#[derive(Default)]
pub struct Tokens {
    file: Option<PathBuf>,
    roles: watch::Sender<Roles>,
    is_stale: AtomicBool,
}

impl Tokens {
    pub fn open(file: PathBuf) -> Result<Tokens, TokensError> {
        let roles = watch::Sender::new(token_file::read(&file)?);
        Ok(Tokens { file: Some(file), roles, is_stale: false.into() })
    }

    /// Returns `None` if this router asks for no token.
    pub(crate) fn check(&self, headers: &HeaderMap, needed: Role) -> Outcome<Option<Pass>> {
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
        Pass(Digest::of(token.trim()), needed).check(&self.roles.borrow()).map(Some)
    }

    /// For a call on a stream that was opened with `pass`.
    pub(crate) fn check_again(&self, Pass(token, _): Pass, needed: Role) -> Outcome<()> {
        Pass(token, needed).check(&self.roles.borrow()).map(drop)
    }

    /// Waits until the pass would no longer be let in.
    pub(crate) async fn revocation(&self, pass: Option<Pass>) -> Failure {
        let Some(pass) = pass else { return std::future::pending().await };
        let mut changes = self.roles.subscribe();
        loop {
            if let Err(failure) = pass.check(&changes.borrow_and_update()) {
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
                Ok(roles) if was_stale || roles != *self.roles.borrow() => {
                    tracing::info!(tokens = roles.len(), "read the tokens file again");
                    self.roles.send_replace(roles);
                }
                Err(cause) if !was_stale => tracing::error!(%cause, "keeping the old tokens"),
                _ => {}
            }
        }
    }
}
