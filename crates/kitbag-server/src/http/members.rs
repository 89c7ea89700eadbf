//! The tokens that are in use, and their owners' toolboxes. Both come with a request, and go when idle.

use std::{
    collections::{HashMap, HashSet},
    sync::{Arc, OnceLock},
    time::Duration,
};

use axum::http::{HeaderMap, header, request::Parts};
use futures_util::{FutureExt, future::join_all};
use kitbag_core::{Digest, Error, ErrorCode, OwnerId, Remedy, Result};
use kitbag_engine::{LiveView, Toolbox, Weight};
use kitbag_ports::{LoggerExt, fields};
use parking_lot::Mutex;
use tokio::{
    task::JoinSet,
    time::{Instant, sleep, timeout},
};

use super::{
    HttpLimits, Team,
    headers::single,
    principal::Principal,
    problem::Problem,
    share::{Seat, Share},
};
use crate::{
    Role, Token,
    console::Pass,
    tokens::{self, Issued},
};

/// How often the tokens with an open stream or a call in flight are checked. Each request checks its own.
const REVIEW: Duration = Duration::from_millis(500);
/// Every so many reviews the other tokens are checked too, so that a revoked one's servers stop.
const REVIEWS_OF_ALL: u32 = 60;
const REVIEW_PATIENCE: Duration = Duration::from_secs(5);

pub(super) struct Members {
    pub(super) team: Team,
    /// The one token that is not in the store.
    pub(super) pass: OnceLock<Arc<Pass>>,
    /// A toolbox that serves no request, and stands for all when the store is checked.
    probe: OnceLock<Toolbox>,
    by_hash: Mutex<HashMap<Digest, Arc<Member>>>,
    tenants: Mutex<HashMap<OwnerId, Tenant>>,
    closing: Mutex<JoinSet<()>>,
}

#[derive(Clone)]
struct Tenant {
    toolbox: Arc<Toolbox>,
    share: Arc<Share>,
}

/// The holders of one token.
pub(super) struct Member {
    pub(super) token: Token,
    pub(super) principal: Arc<Principal>,
    /// Its view for REST. An admin's manages, and needs no approval.
    pub(super) live: LiveView,
    /// What the audit log calls it.
    pub(super) who: Arc<str>,
    pub(super) toolbox: Arc<Toolbox>,
    last_used: Mutex<Instant>,
}

impl Members {
    pub(super) fn new(team: Team) -> Self {
        let (pass, probe, by_hash, tenants, closing) = Default::default();
        Self { team, pass, probe, by_hash, tenants, closing }
    }

    /// The member whose token a request carries. The store is asked every time, so revocation is immediate.
    pub(super) async fn admit(&self, request: &Parts, limits: &HttpLimits) -> Result<Arc<Member>, Problem> {
        let text = bearer(&request.headers)?;
        let issued = match self.pass.get().and_then(|pass| pass.verify(text)) {
            Some(issued) => issued,
            None => tokens::verify(&*self.team.store, text).await?,
        };
        let known = self.by_hash.lock().get(&issued.hash).cloned();
        let member = match known {
            Some(member) => member,
            None => Box::pin(self.join(issued)).await?,
        };
        *member.last_used.lock() = Instant::now();
        if let Some(seat) = request.extensions.get::<Arc<Seat>>() {
            seat.give_to(&member.principal.share, limits)
                .map_err(|error| Problem::overloaded(error).closing())?;
        }
        Ok(member)
    }

    async fn join(&self, Issued { owner, hash, token }: Issued) -> Result<Arc<Member>> {
        let Tenant { toolbox, share } = self.tenant(owner)?;
        let live =
            toolbox.follow(token.role.loadout().cloned()).await.map_err(|error| match error.code() {
                ErrorCode::UnknownLoadout => {
                    Error::new(ErrorCode::Forbidden, "the token's loadout has been deleted")
                        .with_hint("ask an admin for another token")
                }
                _ => error,
            })?;
        let (is_admin, policy) = (token.role == Role::Admin, self.team.policy());
        let over_mcp = match is_admin && self.team.manages_over_mcp {
            true => live.clone().managing(policy.clone()),
            false => live.clone(),
        };
        let live = if is_admin { live.managing(policy.without_approval()) } else { live };
        let who: Arc<str> = format!("token:{}", token.name).into();
        let principal = Principal::new(over_mcp, Some(Arc::clone(&who)), share).await?;
        let member = Member { token, principal, live, who, toolbox, last_used: Mutex::new(Instant::now()) };
        Ok(Arc::clone(self.by_hash.lock().entry(hash).or_insert(Arc::new(member))))
    }

    fn tenant(&self, owner: OwnerId) -> Result<Tenant> {
        let mut tenants = self.tenants.lock();
        if let Some(tenant) = tenants.get(&owner) {
            return Ok(tenant.clone());
        }
        let toolbox = Arc::new((self.team.toolbox_of)(&owner)?);
        toolbox.run_heavy_work_aside();
        self.team.logger.debug("an owner is loaded", fields![owner = owner.as_str()]);
        Ok(tenants.entry(owner).or_insert(Tenant { toolbox, share: Arc::default() }).clone())
    }

    pub(super) fn probe(&self) -> Result<&Toolbox> {
        match self.probe.get() {
            Some(toolbox) => Ok(toolbox),
            None => (self.team.toolbox_of)(&OwnerId::local()).map(|built| self.probe.get_or_init(|| built)),
        }
    }

    pub(super) fn principals(&self) -> Vec<Arc<Principal>> {
        self.by_hash.lock().values().map(|member| Arc::clone(&member.principal)).collect()
    }

    /// Cuts off revoked tokens, and lets go of what has not been used for `idle`. It never returns.
    pub(super) async fn look_after(&self, idle: Duration) {
        for round in (0..REVIEWS_OF_ALL).cycle() {
            sleep(REVIEW).await;
            let mut owners = HashSet::new();
            self.dismiss(|_, member| {
                let is_busy = Arc::strong_count(member) > 1 || member.principal.is_in_use();
                if is_busy {
                    *member.last_used.lock() = Instant::now();
                }
                if is_busy || round == 0 {
                    owners.insert(member.toolbox.owner().clone());
                }
                !is_busy && member.last_used.lock().elapsed() >= idle
            });
            let _ = timeout(REVIEW_PATIENCE, join_all(owners.iter().map(|owner| self.review(owner)))).await;
            self.unload_tenants();
        }
    }

    /// Cuts off those of an owner's members whose tokens no longer hold. While the store is down they keep
    /// their streams, and their requests are refused.
    pub(super) async fn review(&self, owner: &OwnerId) {
        // One that joins during the scan may have a token that the scan has not seen.
        let is_owners = |member: &Member| member.toolbox.owner() == owner;
        let mut doubtful: HashSet<_> = self
            .by_hash
            .lock()
            .iter()
            .filter(|(_, it)| is_owners(it))
            .map(|(hash, _)| hash.clone())
            .collect();
        let Ok(all) = tokens::issued_by(&self.team.store, owner).await else { return };
        for issued in all.iter().filter(|issued| !issued.token.has_expired()) {
            doubtful.remove(&issued.hash);
        }
        if let Some(pass) = self.pass.get() {
            doubtful.remove(&pass.hash);
        }
        if !doubtful.is_empty() {
            self.dismiss(|hash, _| doubtful.contains(hash));
        }
    }

    fn dismiss(&self, mut is_over: impl FnMut(&Digest, &Arc<Member>) -> bool) {
        let over: Vec<_> = self.by_hash.lock().extract_if(|hash, member| is_over(hash, member)).collect();
        for (_, member) in over {
            member.principal.revoke();
            // Freeing a large view takes a while, and so does freeing a large catalog below.
            let toolbox = Toolbox::clone(&member.toolbox);
            self.closing
                .lock()
                .spawn(toolbox.aside(Weight::Heavy, async move { member.principal.close().await }));
        }
    }

    fn unload_tenants(&self) {
        let is_unused = |_: &OwnerId, Tenant { toolbox, .. }: &mut Tenant| {
            Arc::strong_count(toolbox) == 1 && toolbox.drain().now_or_never().is_some()
        };
        let unused: Vec<_> = self.tenants.lock().extract_if(is_unused).collect();
        let mut closing = self.closing.lock();
        while closing.try_join_next().is_some() {}
        for (owner, Tenant { toolbox, .. }) in unused {
            self.team.logger.debug("an idle owner is unloaded", fields![owner = owner.as_str()]);
            closing.spawn(Arc::clone(&toolbox).aside(Weight::Heavy, async move { toolbox.shutdown().await }));
        }
    }

    pub(super) fn toolboxes(&self) -> Vec<Toolbox> {
        self.tenants.lock().values().map(|tenant| Toolbox::clone(&tenant.toolbox)).collect()
    }

    /// Stops every owner's tools, and returns when all is stored.
    pub(super) async fn shut_down(&self) {
        join_all(self.toolboxes().iter().map(Toolbox::shutdown)).await;
        let mut closing = std::mem::take(&mut *self.closing.lock());
        while closing.join_next().await.is_some() {}
    }
}

fn bearer(headers: &HeaderMap) -> Result<&str> {
    let given = single(headers, header::AUTHORIZATION.as_str()).ok().flatten();
    match given.and_then(|value| value.split_once(' ')) {
        Some((scheme, token)) if scheme.eq_ignore_ascii_case("bearer") => Ok(token.trim()),
        _ => Err(Error::new(ErrorCode::UnknownToken, "the request has no bearer token")
            .with_remedy_in(Remedy::GetToken, |step| format!("send `Authorization: Bearer TOKEN`; {step}"))),
    }
}
