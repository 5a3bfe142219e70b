//! What a call needs of its token, and the pass that it gets.

use std::sync::Arc;

use railstock_stock::Name;

use super::token_file::{Digest, Grant, Grants, Role};
use crate::failure::{Outcome, Reason};
use crate::seller::Seller;

/// The roles that may make a call, beside `operate`, which may make all.
#[derive(Clone, Copy)]
pub(crate) struct Access(&'static [Role]);

impl Access {
    pub(crate) const READ: Access = Access(&[Role::Read, Role::Staff, Role::Trade]);
    /// Bookings show passenger ids.
    pub(crate) const READ_BOOKINGS: Access = Access(&[Role::Trade, Role::Staff]);
    pub(crate) const TRADE: Access = Access(&[Role::Trade]);
    pub(crate) const READ_RUNS: Access = Access(&[Role::Staff]);
    pub(crate) const OPERATE: Access = Access(&[]);
}

/// A token that was let in, and what for.
#[derive(Clone)]
pub(crate) struct Pass {
    pub(super) token: Digest,
    pub(super) access: Access,
    pub(super) grant: Arc<Grant>,
}

impl Pass {
    pub(super) fn new(token: Digest, access: Access, grants: &Grants) -> Outcome<Pass> {
        let unknown = || Reason::Unauthenticated.because("this router does not know that token");
        let grant = grants.get(&token).ok_or_else(unknown)?.clone();
        if grant.role == Role::Operate || access.0.contains(&grant.role) {
            return Ok(Pass { token, access, grant });
        }
        let roles = Vec::from_iter(access.0.iter().chain([&Role::Operate]).map(|role| role.name()));
        let (needed, own) = (roles.join(" or "), grant.role.name());
        Err(Reason::PermissionDenied.because(format_args!(
            "this needs the role {needed}, and the token has the role {own}"
        )))
    }

    /// The same token's pass by a later file. A stream must not go on as another seller's.
    pub(super) fn renewed(&self, access: Access, grants: &Grants) -> Outcome<Pass> {
        let new = Pass::new(self.token, access, grants)?;
        match Pass::seller(Some(&new)).name == Pass::seller(Some(self)).name {
            true => Ok(new),
            false => Err(Reason::Unauthenticated.because("the token is now another seller's")),
        }
    }

    /// A token that can only read has the counts of the seller that it is named for.
    pub(crate) fn seller(pass: Option<&Pass>) -> Seller {
        let grant =
            pass.map(|it| &it.grant).filter(|it| matches!(it.role, Role::Read | Role::Trade));
        grant.map_or_else(Seller::default, |it| Seller {
            name: it.name.clone(),
            max_unpaid: it.max_unpaid,
        })
    }

    /// Who a run's history says made a change.
    pub(crate) fn actor(pass: Option<&Pass>) -> Name {
        pass.map(|it| it.grant.name.clone()).unwrap_or_default()
    }
}
