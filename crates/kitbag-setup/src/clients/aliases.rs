//! The names under which a client's rules know the catalog's tools.

use std::{
    collections::{BTreeMap, HashSet},
    sync::Arc,
};

use kitbag_core::{Catalog, Loadout, Tool, ToolId};
use kitbag_import::clients::{Decision, Obstacle, Server};

use super::{
    Found, ImportPlan, Planned,
    backup::{KnownAs, Moves},
    copies::{Renaming, RuleCopy},
    edit::Installed,
    rulebook::{Rulebook, cannot_copy},
    sameness,
};

/// A name that a tool has or had in the client.
pub(super) struct Alias<'a> {
    pub(super) known_as: KnownAs,
    /// `false` if the tool only resembles the server of that name. Then no allow rule is carried over.
    pub(super) is_certain: bool,
    /// The client's entry for the server, with its config and its import plan, unless the entry has been removed.
    pub(super) entry: Option<(&'a Found, &'a Server, &'a Planned)>,
}

impl Alias<'_> {
    /// Returns the copies that the rules for this name need, highest precedence first, and the obstacles to carrying
    /// over the rest.
    pub(super) fn carry(
        &self,
        tool: &Tool,
        rulebook: &Rulebook,
        loadout: &Loadout,
        installed: &[Installed],
    ) -> (Vec<RuleCopy>, Vec<Obstacle>) {
        let KnownAs { server, project, rules, .. } = &self.known_as;
        // An entry's rules are copied into Kitbag's own entry, which applies in every project. So an allow rule of one
        // project's entry is copied only if the tool is confined to that project.
        let is_confined = project.is_none() || tool.definition().only_in.iter().eq(project);
        let (of_entry, too_wide): (Vec<_>, Vec<_>) =
            rules.iter().partition(|rule| is_confined || rule.decision != Decision::Allow);
        let mut obstacles: Vec<_> = too_wide.into_iter().map(|rule| cannot_copy(rule, None)).collect();

        let files = rulebook.files.iter().filter(|file| file.concerns(project.as_deref()));
        let of_files = files.flat_map(|file| file.rules().iter().map(|rule| (rule, Some(&*file.path))));
        let mut copies = Vec::new();
        for (rule, file) in of_entry.into_iter().map(|rule| (rule, None)).chain(of_files).rev() {
            if !rule.may_concern(rulebook.client, server)
                || (rule.decision == Decision::Allow && !self.is_certain)
            {
                continue;
            }
            for own in installed {
                let (more, obstacle) =
                    Renaming { client: rulebook.client, server, tool, loadout, own }.carry(rule, file);
                copies.extend(more);
                obstacles.extend(obstacle);
            }
        }
        obstacles.extend(self.entry.iter().flat_map(|(_, server, _)| server.obstacles.iter().cloned()));
        (copies, obstacles)
    }
}

/// The current id of the tool that was known as `id`, which may have been renamed since.
pub(super) fn present_id<'a>(id: &'a ToolId, catalog: &'a Catalog) -> &'a ToolId {
    let mut renamed =
        catalog.connections().iter().filter(|(_, it)| it.former_ids.contains(id)).map(|(now, _)| now);
    renamed.find(|now| catalog.tool(id).is_none() && catalog.tool(now).is_some()).unwrap_or(id)
}

/// Every name under which the client's rules may know a tool of the catalog.
pub(super) fn aliases<'a>(
    plans: &'a [(ImportPlan, &'a [Found])],
    found: &[Found],
    stored: &Moves,
    catalog: &Catalog,
) -> Vec<Alias<'a>> {
    let known_as = |server: &Server, tool: &ToolId| KnownAs {
        server: server.name.clone(),
        project: server.project.clone(),
        tool: tool.clone(),
        rules: server.rules.clone(),
    };
    let mut aliases = Vec::new();
    for (plan, configs) in plans {
        for planned in plan.tools.iter().filter(|planned| planned.is_in_catalog) {
            for &(config, server) in &planned.entries {
                let (config, server) = (&configs[config], &configs[config].config.servers[server]);
                let (known_as, entry) =
                    (known_as(server, &planned.definition.id), Some((config, server, planned)));
                aliases.push(Alias { known_as, is_certain: true, entry });
            }
        }
    }
    aliases.extend(stored.tools.iter().map(|known| Alias {
        known_as: KnownAs { tool: present_id(&known.tool, catalog).clone(), ..known.clone() },
        is_certain: true,
        entry: None,
    }));
    let certain: HashSet<_> = aliases.iter().map(|alias| alias.known_as.tool.clone()).collect();
    let mut alike = BTreeMap::<_, Vec<_>>::new();
    for server in found.iter().flat_map(|found| &found.config.servers) {
        alike.entry(sameness::reach(&server.source)).or_default().push(server);
    }
    let is_unknown =
        |tool: &&Arc<Tool>| tool.definition().source.mcp().is_some() && !certain.contains(tool.id());
    for tool in catalog.tools().filter(is_unknown) {
        let id = tool.id();
        let servers = alike.get(&sameness::reach(&tool.definition().source)).into_iter().flatten();
        // An entry may have been removed without a record of it. Tools are named after their entries, so guess from the
        // id.
        let named = [id.to_string(), id.as_str().replace('-', "_")].map(|server| KnownAs {
            server,
            project: None,
            tool: id.clone(),
            rules: Vec::new(),
        });
        let all = servers.map(|server| known_as(server, id)).chain(named);
        aliases.extend(all.map(|known_as| Alias { known_as, is_certain: false, entry: None }));
    }
    aliases
}
