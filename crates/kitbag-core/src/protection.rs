//! Which protections an edit would take away from a loadout or a tool.

use std::{fmt, path::PathBuf};

use crate::{
    Action, ActionId, Effect, Exposure, Loadout, Pattern, RateLimit, Sandbox, Selector, Source,
    ToolDefinition,
    policy::{confirm_entry_covers, effect_named},
};

/// Something that keeps an agent or a tool from doing harm. Its `Display` is a phrase that names what a loadout or a
/// tool would lose.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Protection {
    /// These calls need an approval.
    Confirm(Selector),
    /// Only certain people approve calls.
    Approvers,
    /// Each person calls with their own account.
    OwnAccounts,
    /// This argument of these actions has a fixed value.
    Pin(Selector, String),
    /// These actions are hidden.
    Hidden(Selector),
    /// Only what reads is granted.
    ReadOnly,
    /// This action is not granted, since it does more than read.
    ReadOnlyFor(ActionId),
    /// Calls are limited to a rate, or to a number at once.
    Rate,
    /// What tools return is marked as untrusted.
    MarkUntrusted,
    /// Inputs and outputs are recorded.
    AuditContent,
    /// A process is confined.
    Sandbox,
    /// These tools of a server never become actions.
    Deny(Pattern),
    /// Only some tools of a server become actions.
    Allow,
    /// Loopback and private addresses are refused.
    PublicOnly,
    /// The value of this `secretFrom` variable goes to one destination.
    Destination(String),
    /// The tool is offered only in some projects.
    OnlyIn,
    /// The tool is not offered in this project.
    NotIn(PathBuf),
}

impl fmt::Display for Protection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Confirm(entry) => write!(f, "`confirm` for `{entry}`"),
            Self::Approvers => f.write_str("its `approvers`, or a part of whom those keep from approving"),
            Self::OwnAccounts => f.write_str("`credentials: user`, so everybody would call with one account"),
            Self::Pin(entry, argument) => write!(f, "the pin of `{argument}` for `{entry}`"),
            Self::Hidden(entry) => write!(f, "`hidden` for `{entry}`"),
            Self::ReadOnly => f.write_str("`readOnly`"),
            Self::ReadOnlyFor(action) => write!(f, "`readOnly` for `{action}`"),
            Self::Rate => f.write_str("its `rateLimit`, or a part of it"),
            Self::MarkUntrusted => f.write_str("`markUntrusted`"),
            Self::AuditContent => f.write_str("`auditContent`"),
            Self::Sandbox => f.write_str("its `sandbox`, or a part of it"),
            Self::Deny(pattern) => write!(f, "`deny` for `{pattern}`"),
            Self::Allow => f.write_str("its `allow` list, or a part of what that keeps out"),
            Self::PublicOnly => f.write_str("`publicOnly`"),
            Self::Destination(variable) => write!(f, "its destination, so `{variable}` would go to another"),
            Self::OnlyIn => f.write_str("its `onlyIn`, so more projects would get it"),
            Self::NotIn(project) => write!(f, "`notIn` for {}", project.display()),
        }
    }
}

impl Protection {
    /// Whether losing this protection already explains the loss of `other`, which is about the single `action`.
    fn explains(&self, other: &Self, action: &Action) -> bool {
        match (self, other) {
            (Self::Confirm(entry), Self::Confirm(_)) => confirm_entry_covers(entry, action),
            (Self::Pin(entry, name), Self::Pin(_, other)) => name == other && entry.matches(action.id()),
            (Self::Hidden(entry), Self::Hidden(_)) => entry.matches(action.id()),
            (Self::ReadOnly, Self::ReadOnlyFor(_)) => true,
            _ => false,
        }
    }
}

impl Loadout {
    /// The protections that this loadout has and `new` lacks. A protection of something that `new` does not grant is
    /// not counted.
    ///
    /// `actions` pairs each action before the edit with the same action after it. An action can lose a protection
    /// although its entry stays, because another entry now overrides that one or because the action claims a milder
    /// effect.
    #[doc(hidden)]
    pub fn lost_in<'a>(
        &self,
        new: &Self,
        actions: impl IntoIterator<Item = (&'a Action, &'a Action)>,
    ) -> Vec<Protection> {
        let mut lost = self.entries_lost_in(new);
        let entry_losses = lost.len();
        // The action that was looked at last, and where its losses start in `lost`.
        let (mut last_action, mut its_first_loss) = (None, entry_losses);
        let (rules_before, rules_after) = (self.rules(), new.rules());
        for (before, after) in actions {
            if rules_after.exposure_of(after.id(), after.effect()).is_none_or(|how| how == Exposure::Hidden) {
                continue;
            }
            let (id, pins_after) = (before.id(), new.pins_of(after));
            let entry = || Selector::Action(id.clone());
            let mut losses = Vec::new();
            match rules_before.exposure_of(id, Effect::Read) {
                None => {}
                Some(Exposure::Hidden) => losses.push(Protection::Hidden(entry())),
                Some(_) if self.read_only && before.effect() != Effect::Read => {
                    losses.push(Protection::ReadOnlyFor(id.clone()));
                }
                Some(_) => {}
            }
            if self.needs_approval(before) && !new.needs_approval(after) {
                losses.push(Protection::Confirm(entry()));
            }
            let unpinned =
                self.pins_of(before).into_iter().filter(|(name, value)| pins_after.get(name) != Some(value));
            losses.extend(unpinned.map(|(name, _)| Protection::Pin(entry(), name.to_owned())));
            losses.retain(|loss| !lost[..entry_losses].iter().any(|wider| wider.explains(loss, before)));
            // One old action can be paired with several new ones, and each of its losses is reported only once.
            if last_action.replace(id) != Some(id) {
                its_first_loss = lost.len();
            }
            losses.retain(|loss| !lost[its_first_loss..].contains(loss));
            lost.extend(losses);
        }
        lost
    }

    fn entries_lost_in(&self, new: &Self) -> Vec<Protection> {
        let is_granted = |entry: &Selector| {
            new.tool_ids.iter().any(|granted| granted.may_overlap(entry))
                // What is hidden, and that no other entry can show, needs no further protection.
                && !(new.hidden().any(|hidden| hidden.covers(entry))
                    && new.exposure.iter().all(|(it, how)| *how == Exposure::Hidden || !it.may_overlap(entry)))
        };
        let is_confirmed = |entry: &Selector| match effect_named(entry) {
            Some(effect) if new.read_only && effect != Effect::Read => true,
            Some(effect) => new
                .confirm
                .iter()
                .any(|kept| kept.as_str() == "*" || effect_named(kept).is_some_and(|least| least <= effect)),
            None => {
                !is_granted(entry)
                    || new
                        .confirm
                        .iter()
                        .any(|kept| kept.covers(entry) || effect_named(kept) == Some(Effect::Read))
            }
        };
        let mut lost: Vec<_> = self
            .confirm
            .iter()
            .filter(|entry| !is_confirmed(entry))
            .cloned()
            .map(Protection::Confirm)
            .collect();
        for (entry, pins) in self.pin.iter().filter(|(entry, _)| is_granted(entry)) {
            for (name, value) in pins {
                if !new.pin.iter().any(|(kept, pins)| kept.covers(entry) && pins.get(name) == Some(value)) {
                    lost.push(Protection::Pin(entry.clone(), name.clone()));
                }
            }
        }
        let is_shown = |entry: &&Selector| is_granted(entry) && !new.hidden().any(|kept| kept.covers(entry));
        lost.extend(self.hidden().filter(is_shown).cloned().map(Protection::Hidden));
        let has_no_more_approvers = !new.approvers.is_empty() && new.approvers.is_subset(&self.approvers);
        let settings = [
            (!self.approvers.is_empty() && !has_no_more_approvers, Protection::Approvers),
            (self.read_only && !new.read_only, Protection::ReadOnly),
            (is_faster(self.rate_limit, new.rate_limit), Protection::Rate),
            (self.mark_untrusted && !new.mark_untrusted, Protection::MarkUntrusted),
            (self.audit_content && !new.audit_content, Protection::AuditContent),
        ];
        lost.extend(settings.into_iter().filter_map(|(is_lost, protection)| is_lost.then_some(protection)));
        lost
    }

    /// The entries of `exposure` that hide actions.
    pub(crate) fn hidden(&self) -> impl Iterator<Item = &Selector> {
        self.exposure.iter().filter(|(_, how)| **how == Exposure::Hidden).map(|(entry, _)| entry)
    }
}

impl ToolDefinition {
    /// The protections that this tool has and `new` lacks.
    #[doc(hidden)]
    pub fn lost_in(&self, new: &Self) -> Vec<Protection> {
        let mut lost = self.source.lost_in(&new.source);
        let is_confined = !new.only_in.is_empty() && new.only_in.is_subset(&self.only_in);
        lost.extend((!self.only_in.is_empty() && !is_confined).then_some(Protection::OnlyIn));
        let opened = self.not_in.iter().filter(|project| new.applies_in(std::slice::from_ref(project)));
        lost.extend(opened.cloned().map(Protection::NotIn));
        lost
    }
}

impl Source {
    fn lost_in(&self, new: &Self) -> Vec<Protection> {
        use crate::SourceKind::Agent;
        let is_read_only = |source: &Self| source.files().map(|files| files.read_only);
        let is_public_only = |source: &Self| source.endpoint().map(|endpoint| endpoint.public_only);
        let is_less_confined = match (self.confinement().flatten(), new.confinement()) {
            (Some(old), Some(new)) => new.is_none_or(|new| is_wider(old, new)),
            _ => {
                matches!((&self.kind, &new.kind), (Agent(old), Agent(new)) if old.workspace && !new.workspace)
            }
        };
        let settings = [
            (is_faster(self.rate_limit, new.rate_limit), Protection::Rate),
            (is_less_confined, Protection::Sandbox),
            (self.is_personal() && !new.is_personal(), Protection::OwnAccounts),
            ((is_read_only(self), is_read_only(new)) == (Some(true), Some(false)), Protection::ReadOnly),
            (
                (is_public_only(self), is_public_only(new)) == (Some(true), Some(false)),
                Protection::PublicOnly,
            ),
        ];
        let mut lost: Vec<_> =
            settings.into_iter().filter_map(|(is_lost, protection)| is_lost.then_some(protection)).collect();
        if let (Some(old), Some(new)) = (self.mcp(), new.mcp()) {
            let is_among =
                |patterns: &[Pattern], one: &Pattern| patterns.iter().any(|it| it.matches(one.as_str()));
            lost.extend(old.deny.iter().filter(|it| !is_among(&new.deny, it)).cloned().map(Protection::Deny));
            let allows_no_more = !new.allow.is_empty() && new.allow.iter().all(|it| is_among(&old.allow, it));
            lost.extend((!old.allow.is_empty() && !allows_no_more).then_some(Protection::Allow));
        }
        if self.destination() != new.destination() {
            let is_known = |variable: &&String| self.secret_from.values().any(|known| known == *variable);
            lost.extend(new.secret_from.values().filter(is_known).cloned().map(Protection::Destination));
        }
        lost
    }

    /// `None` if the source runs no process. Otherwise the process's sandbox, if it has one.
    fn confinement(&self) -> Option<Option<&Sandbox>> {
        let of_shell = || self.files().filter(|files| files.shell).map(|files| files.sandbox.as_ref());
        self.process().map(|process| process.sandbox.as_ref()).or_else(of_shell)
    }
}

fn is_wider(old: &Sandbox, new: &Sandbox) -> bool {
    let is_under = |path: &std::path::Path, folders: &[std::path::PathBuf]| {
        folders
            .iter()
            .any(|folder| path.strip_prefix(folder).is_ok_and(|rest| rest.iter().all(|step| step != "..")))
    };
    (new.tcp && !old.tcp)
        || new.write.iter().any(|path| !is_under(path, &old.write))
        || new.read.iter().any(|path| !is_under(path, &old.read) && !is_under(path, &old.write))
}

/// Whether `new` lets through calls that `old` would refuse.
fn is_faster(old: Option<RateLimit>, new: Option<RateLimit>) -> bool {
    let (old, new) = (old.unwrap_or_default(), new.unwrap_or_default());
    let periods = old.period().as_millis().div_ceil(new.period().as_millis());
    let is_more_often = |most: std::num::NonZeroU32| {
        new.calls.is_none_or(|calls| u128::from(calls.get()) * periods > most.get().into())
    };
    old.calls.is_some_and(is_more_often)
        || old.concurrent.is_some_and(|most| new.concurrent.is_none_or(|concurrent| concurrent > most))
}
