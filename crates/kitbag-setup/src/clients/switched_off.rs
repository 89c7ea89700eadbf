//! Keeps a server that a client has switched off from reaching that client through Kitbag.

use std::collections::{BTreeMap, HashSet};

use kitbag_core::{Catalog, Result, ToolId};
use kitbag_import::clients::Decision;

use super::{
    Client, ConfigEdit, OwnEntry,
    aliases::{Alias, present_id},
    backup::Moves,
    copies::{Addition, RuleCopy, keys_in},
};

/// The prefix of the argument with which Kitbag's entry leaves one tool out.
pub(super) const WITHOUT: &str = "--without=";

/// The tools that `own` leaves out, under their present ids, each with the argument that says so.
pub(super) fn left_out<'a>(own: &'a OwnEntry, catalog: &Catalog) -> BTreeMap<ToolId, &'a String> {
    let id = |arg: &str| Some(present_id(&arg.strip_prefix(WITHOUT)?.parse().ok()?, catalog).clone());
    own.args.iter().filter_map(|arg| Some((id(arg)?, arg))).collect()
}

impl ConfigEdit {
    /// Returns the `--without` arguments to add for each served tool whose entries are all switched off. Also removes
    /// those that an earlier move wrote, for tools that are no longer switched off.
    pub(super) fn follow_switches(
        &mut self,
        aliases: &[Alias<'_>],
        catalog: &Catalog,
        is_served: impl Fn(&ToolId) -> bool,
        moves: &mut Moves,
    ) -> Result<BTreeMap<ToolId, Vec<RuleCopy>>> {
        let is_off = |alias: &&Alias<'_>| alias.entry.is_some_and(|(_, server, _)| !server.enabled);
        let (off, on): (Vec<_>, Vec<_>) = aliases.iter().filter(|alias| alias.is_certain).partition(is_off);
        let on: HashSet<_> = on.iter().map(|alias| &alias.known_as.tool).collect();
        let off = off.iter().map(|alias| (&alias.known_as.tool, &alias.known_as.server));
        let off: BTreeMap<_, _> = off.filter(|(id, _)| !on.contains(id)).collect();

        let mut copies = BTreeMap::<_, Vec<_>>::new();
        for installed in self.installed()? {
            let list = if self.client == Client::OpenCode { "command" } else { "args" };
            let keys = keys_in(&installed.entry, &[list]);
            let argument = |text: String| Addition::Item { keys: keys.clone(), text };
            let left_out = left_out(&installed.entry, catalog);
            for (_, text) in left_out.iter().filter(|(id, _)| !off.contains_key(id)) {
                let written = (installed.file.clone(), argument((*text).clone()));
                if let Some(index) = moves.additions.iter().position(|it| *it == written) {
                    moves.additions.remove(index);
                    let file = self.file(&written.0)?;
                    file.is_changed |= file.syntax.withdraw(&written.1);
                }
            }
            for (&id, server) in off.iter().filter(|(id, _)| is_served(id) && !left_out.contains_key(**id)) {
                copies.entry(id.clone()).or_default().push(RuleCopy {
                    original: format!("the switch that turns `{server}` off"),
                    decision: Decision::Deny,
                    name: id.to_string(),
                    file: installed.file.clone(),
                    addition: argument(format!("{WITHOUT}{id}")),
                });
            }
        }
        Ok(copies)
    }
}
