//! The operator's terms for those who manage.

use std::sync::Arc;

use kitbag_core::{Error, ErrorCode, Exposure, Loadout, Result, Selector, ToolDefinition};

type Rule = Arc<dyn Fn(&ToolDefinition) -> Result<()> + Send + Sync>;

/// The operator's terms for those who manage. By default any definition may be registered, and whatever
/// starts a tool or widens a grant needs a person's approval.
#[derive(Clone, Default)]
#[must_use]
pub struct ManagePolicy {
    rule: Option<Rule>,
    pub(crate) is_trusted: bool,
    pub(crate) is_bound_by_approvers: bool,
    is_public_only: bool,
}

impl ManagePolicy {
    /// Lets only the definitions that `rule` accepts be added, connected, refreshed or logged in to.
    /// Its error is the refusal.
    pub fn registering(
        mut self,
        rule: impl Fn(&ToolDefinition) -> Result<()> + Send + Sync + 'static,
    ) -> Self {
        self.rule = Some(Arc::new(rule));
        self
    }

    /// Gives every network tool that is added `publicOnly`, whatever its definition says.
    pub fn public_only(mut self) -> Self {
        self.is_public_only = true;
        self
    }

    /// Asks for no approval, since the callers are the people who would give it. It is not for agents.
    pub fn without_approval(mut self) -> Self {
        self.is_trusted = true;
        self
    }

    /// Keeps the callers from approving any call whose loadout names `approvers`, since nothing shows that a caller is
    /// one of them.
    pub fn bound_by_approvers(mut self) -> Self {
        self.is_bound_by_approvers = true;
        self
    }

    /// Adjusts a definition that is about to be added so that it meets these terms, as far as a setting can do that.
    pub(crate) fn restrict(&self, definition: &mut ToolDefinition) {
        if let Some(endpoint) = definition.source.endpoint_mut() {
            endpoint.public_only |= self.is_public_only;
        }
    }

    /// Refuses a definition whose source may not be used.
    pub(crate) fn check_source(&self, definition: &ToolDefinition) -> Result<()> {
        self.rule.as_ref().map_or(Ok(()), |rule| rule(definition))
    }

    /// Refuses a definition that an edit may not store.
    pub(crate) fn check_stored(&self, definition: &ToolDefinition) -> Result<()> {
        self.check_source(definition)?;
        if self.is_public_only && definition.source.endpoint().is_some_and(|endpoint| !endpoint.public_only) {
            let message =
                format!("tool `{}` would lack `publicOnly`, which the operator requires", definition.id);
            return Err(Error::new(ErrorCode::Forbidden, message)
                .with_hint("set `publicOnly`, or ask the operator to make the change"));
        }
        Ok(())
    }
}

/// Whether `new` allows no more than `old`, whatever tools the catalog gets later. In doubt, the answer is no.
pub(crate) fn is_within(new: &Loadout, old: &Loadout) -> bool {
    let hides =
        |loadout: &Loadout, entry: &Selector| loadout.exposure.get(entry).map(|how| *how == Exposure::Hidden);
    let mut hidden = old.exposure.keys().filter(|entry| hides(old, entry) == Some(true)).peekable();
    // A new entry that shows something could outrank one that hides it.
    let hides_as_much = hidden.peek().is_none()
        || (hidden.all(|entry| hides(new, entry) == Some(true))
            && new
                .exposure
                .keys()
                .all(|entry| hides(new, entry) == Some(true) || hides(old, entry).is_some()));
    let mut rest = new.clone();
    rest.description.clone_from(&old.description);
    rest.tool_ids.clone_from(&old.tool_ids);
    rest.exposure.clone_from(&old.exposure);
    rest.confirm.clone_from(&old.confirm);
    rest.read_only &= old.read_only;
    hides_as_much
        && new.tool_ids.is_subset(&old.tool_ids)
        && new.confirm.is_superset(&old.confirm)
        && rest == *old
}
