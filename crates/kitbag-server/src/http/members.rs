//! The tokens and sign-ins that are in use, and their owners' toolboxes. Each is loaded by a request, and unloaded when idle.

use std::{
    collections::{HashMap, HashSet},
    sync::{Arc, OnceLock},
    time::Duration,
};

use axum::http::{HeaderMap, header, request::Parts};
use futures_util::{FutureExt, StreamExt, future::join_all, stream::FuturesUnordered};
use kitbag_core::{Digest, Error, ErrorCode, OwnerId, Remedy, Result};
use kitbag_engine::{LiveView, Person, Toolbox, Weight};
use kitbag_ports::{IdentityProvider, LoggerExt, fields};
use parking_lot::Mutex;
use tokio::{
    task::JoinSet,
    time::{Instant, sleep, timeout},
};

use super::{
    HttpLimits, Team,
    headers::single,
    oauth::sign_ins::{self, Address, Audience, SignIn},
    principal::Principal,
    problem::Problem,
    share::{ConnectionSlot, OwnerUsage},
};
use crate::{
    Role, Token,
    console::Pass,
    tokens::{self, Issued},
};

/// How often the tokens with an open stream or a call in flight are checked for revocation. Each request also checks its own.
const REVIEW_INTERVAL: Duration = Duration::from_millis(500);
/// Once in this many reviews, idle tokens are checked too, so that a revoked token's servers stop.
const FULL_REVIEW_EVERY: u32 = 60;
const REVIEW_TIMEOUT: Duration = Duration::from_secs(5);

pub(super) struct Members {
    pub(super) team: Team,
    /// The admin token of `kitbag ui`, which is not in the store.
    pub(super) pass: OnceLock<Arc<Pass>>,
    /// A toolbox for work that belongs to no owner, such as the readiness check and sign-in.
    probe: OnceLock<Toolbox>,
    by_hash: Mutex<HashMap<Digest, Arc<Member>>>,
    tenants: Mutex<HashMap<OwnerId, Tenant>>,
    closing: Mutex<JoinSet<()>>,
}

#[derive(Clone)]
struct Tenant {
    toolbox: Arc<Toolbox>,
    share: Arc<OwnerUsage>,
}

/// What a request authenticated with.
pub(super) enum Credential {
    Token(Token),
    /// The token that `kitbag ui` hands to the operator.
    Pass,
    SignIn(Address),
}

/// The state that is shared by all requests with one token, or with the tokens of one sign-in.
pub(super) struct Member {
    pub(super) credential: Credential,
    pub(super) role: Role,
    pub(super) principal: Arc<Principal>,
    /// The view that REST uses. An admin's view can manage the catalog without approvals.
    pub(super) live: LiveView,
    /// The member's name in the audit log.
    pub(super) who: Arc<str>,
    pub(super) toolbox: Arc<Toolbox>,
    last_used: Mutex<Instant>,
}

/// An authenticated request, with what is needed to create its member.
struct Admission {
    owner: OwnerId,
    /// The member's key in `by_hash`.
    hash: Digest,
    credential: Credential,
    role: Role,
    who: Arc<str>,
}

impl Admission {
    fn of_token(Issued { owner, hash, token }: Issued) -> Self {
        Self {
            owner,
            hash,
            role: token.role.clone(),
            who: format!("token:{}", token.name).into(),
            credential: Credential::Token(token),
        }
    }

    /// The key comes from the sign-in and not from its token, so that the client's sessions and servers survive a token
    /// refresh.
    fn of_sign_in(SignIn { address, stored, .. }: SignIn, person: &Person) -> Self {
        let (owner, hash) = (
            address.owner.clone(),
            Digest::of([address.owner.as_str(), address.person.as_str(), &address.id]),
        );
        Self {
            owner,
            hash,
            role: stored.role,
            who: sign_ins::who(person),
            credential: Credential::SignIn(address),
        }
    }
}

impl Members {
    pub(super) fn new(team: Team) -> Self {
        let (pass, probe, by_hash, tenants, closing) = Default::default();
        Self { team, pass, probe, by_hash, tenants, closing }
    }

    /// Authenticates a request. Returns its member, and the person if the token is from a sign-in. The store is read every
    /// time, so revocation is immediate.
    pub(super) async fn admit(
        &self,
        request: &Parts,
        limits: &HttpLimits,
        audience: Audience,
    ) -> Result<(Arc<Member>, Option<Person>), Problem> {
        let text = bearer(&request.headers)?;
        let (admitted, person) = match self.pass.get().and_then(|pass| pass.verify(text)) {
            Some(issued) => (Admission { credential: Credential::Pass, ..Admission::of_token(issued) }, None),
            None if self.team.sign_in.is_some() && sign_ins::is_of_a_sign_in(text) => {
                let verifying = async {
                    let sign_in = SignIn::verify(&*self.team.store, text, audience).await?;
                    let person = sign_in.person(&*self.toolbox(&sign_in.address.owner)?).await?;
                    Ok::<_, Error>((Admission::of_sign_in(sign_in, &person), Some(person)))
                };
                Box::pin(verifying).await?
            }
            None => (Admission::of_token(tokens::verify(&*self.team.store, text).await?), None),
        };
        let known = self.by_hash.lock().get(&admitted.hash).cloned();
        let member = match known {
            Some(member) => member,
            None => Box::pin(self.join(admitted)).await?,
        };
        *member.last_used.lock() = Instant::now();
        if let Some(slot) = request.extensions.get::<Arc<ConnectionSlot>>() {
            slot.charge_to(&member.principal.share, limits)
                .map_err(|error| Problem::overloaded(error).closing())?;
        }
        Ok((member, person))
    }

    async fn join(&self, Admission { owner, hash, credential, role, who }: Admission) -> Result<Arc<Member>> {
        let Tenant { toolbox, share } = self.tenant(owner)?;
        let mut live = toolbox.follow(role.loadout().cloned()).await.map_err(|error| match error.code() {
            ErrorCode::UnknownLoadout => {
                Error::new(ErrorCode::Forbidden, "the token's loadout has been deleted")
                    .with_hint("ask an admin for another token")
            }
            _ => error,
        })?;
        if let Credential::SignIn(address) = &credential {
            live = live.acting_for(address.person.clone());
        }
        let (is_admin, policy) = (role == Role::Admin, self.team.policy());
        let policy =
            if matches!(credential, Credential::Pass) { policy } else { policy.bound_by_approvers() };
        let over_mcp = match is_admin && self.team.manages_over_mcp {
            true => live.clone().managing(policy.clone()),
            false => live.clone(),
        };
        let live = if is_admin { live.managing(policy.without_approval()) } else { live };
        let principal = Principal::new(over_mcp, Some(Arc::clone(&who)), share).await?;
        let member =
            Member { credential, role, principal, live, who, toolbox, last_used: Mutex::new(Instant::now()) };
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

    /// An owner's toolbox, loaded on first use.
    pub(super) fn toolbox(&self, owner: &OwnerId) -> Result<Arc<Toolbox>> {
        Ok(self.tenant(owner.clone())?.toolbox)
    }

    pub(super) fn provider(&self) -> Result<&Arc<dyn IdentityProvider>> {
        self.probe()?.identity_provider().ok_or_else(|| {
            Error::new(ErrorCode::Unsupported, "the team's toolboxes have no identity provider")
                .with_hint("give their builder one")
        })
    }

    /// Logs why an unauthenticated request was refused.
    pub(super) fn log_refusal(&self, what: &'static str, error: &Error) {
        self.team.logger.warn(what, fields![error = error.to_string()]);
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

    /// Disconnects revoked tokens, and unloads members and owners that have been unused for `idle`. Never returns.
    pub(super) async fn review_forever(&self, idle: Duration) {
        for round in (0..FULL_REVIEW_EVERY).cycle() {
            sleep(REVIEW_INTERVAL).await;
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
            let _ = timeout(REVIEW_TIMEOUT, join_all(owners.iter().map(|owner| self.review(owner)))).await;
            self.unload_tenants();
        }
    }

    /// Disconnects the owner's members whose tokens are no longer valid. While the store is down, members keep their open
    /// streams, but their new requests are refused.
    pub(super) async fn review(&self, owner: &OwnerId) {
        // List the members before reading the store. A member that joins later may have a token that the read did not see.
        let (mut revoked, mut checks) = (HashSet::new(), Vec::new());
        for (hash, member) in self.by_hash.lock().iter().filter(|(_, it)| it.toolbox.owner() == owner) {
            match &member.credential {
                Credential::Token(_) => _ = revoked.insert(hash.clone()),
                Credential::Pass => {}
                Credential::SignIn(address) => {
                    let (hash, address, toolbox) =
                        (hash.clone(), address.clone(), Toolbox::clone(&member.toolbox));
                    checks.push(async move {
                        let checked =
                            async { address.read(&**toolbox.store()).await?.person(&toolbox).await }.await;
                        checked.is_err_and(|error| error.code() == ErrorCode::UnknownToken).then_some(hash)
                    });
                }
            }
        }
        let Ok(all) = tokens::issued_by(&self.team.store, owner).await else { return };
        for issued in all.iter().filter(|issued| !issued.token.has_expired()) {
            revoked.remove(&issued.hash);
        }
        self.dismiss(|hash, _| revoked.contains(hash));
        // Check concurrently, so that a slow answer about one person does not delay another's revocation.
        let mut checks = FuturesUnordered::from_iter(checks);
        while let Some(ended) = checks.next().await {
            if let Some(ended) = ended {
                self.dismiss(|hash, _| *hash == ended);
            }
        }
    }

    fn dismiss(&self, mut is_over: impl FnMut(&Digest, &Arc<Member>) -> bool) {
        let over: Vec<_> = self.by_hash.lock().extract_if(|hash, member| is_over(hash, member)).collect();
        for (_, member) in over {
            member.principal.revoke();
            // Freeing a large view takes a while, so it counts as heavy work. So does freeing a catalog, in `unload_tenants`.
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
