//! Moves a client's servers behind Kitbag: their rules are carried over, and their entries are taken out.

use std::{
    collections::{BTreeMap, HashSet},
    path::PathBuf,
    sync::Arc,
};

use kitbag_core::{
    Catalog, ConnectionStatus, Error, Loadout, Remedy, Result, Tool, ToolDefinition, ToolId, View,
};
use kitbag_engine::Toolbox;
use kitbag_import::clients::{Decision, Server};

use super::{
    Backup, Client, ConfigEdit, Found, ImportPlan, Intent, OwnEntry, Planned,
    aliases::{Alias, aliases},
    backup::{Moves, RemovedEntry},
    copies::{Addition, RuleCopy},
    policy,
    rulebook::{Rulebook, rule_label},
    sameness, switched_off,
};

/// Which entries Kitbag takes the place of.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Replace {
    /// No entries.
    Nothing,
    /// The entries in the user's own files.
    UserFiles,
    /// The entries in the user's own files and in the current project's files, which teammates may share.
    ProjectFiles,
}

/// What a move does, and what it cannot.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Moved {
    /// The names of the entries that are taken out.
    pub removed: Vec<String>,
    /// The name of each entry that was to be taken out and stays, and why.
    pub kept: Vec<(String, String)>,
    /// The rules that are repeated.
    pub rules: Vec<CarriedRule>,
    /// The protections that do not hold for what Kitbag serves, each as a sentence.
    pub unprotected: Vec<String>,
    /// Whether this edit is what gives the client the unprotected tools.
    pub is_new: bool,
    /// The ask and deny rules that are written for Kitbag's tools, but match none of them.
    pub stale_rules: Vec<String>,
    /// Whether Kitbag is added to the client's allowlist of servers.
    pub admits: bool,
    /// Why the client will not start Kitbag, if an allowlist that cannot be edited leaves Kitbag out.
    pub barred: Option<String>,
    /// The error of each file of rules that cannot be read.
    pub unreadable: Vec<Error>,
}

/// A rule of the client's, repeated for a name that Kitbag serves.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct CarriedRule {
    /// How messages refer to the original rule.
    pub original: String,
    /// What the rule decides.
    pub decision: Decision,
    /// The name or the pattern that the copy is for.
    pub name: String,
    /// The file that gets the copy.
    pub file: PathBuf,
}

impl ConfigEdit {
    /// Copies the client's rules so that each tool is treated through Kitbag as it was through its own server, and
    /// removes the entries that Kitbag then fully replaces. Call [`Self::install`] first.
    ///
    /// Kitbag's entry serves `loadout` of `toolbox`, or else all of it. Saving keeps the removed entries in `backup`.
    pub async fn move_in(
        &mut self,
        toolbox: &Toolbox,
        loadout: Option<&Loadout>,
        replace: Replace,
        backup: Backup,
    ) -> Result<Moved> {
        let (client, catalog) = (self.client, toolbox.catalog(None).await?);
        let everything = View::of_everything(&catalog);
        let loadout = loadout.unwrap_or(everything.loadout());
        let projects: Vec<_> = catalog.tools().flat_map(|tool| tool.definition().only_in.clone()).collect();
        let rulebook = Rulebook::read(client, &projects, &self.places, &self.limits);
        let mut moved = Moved::default();
        moved.unreadable.extend(rulebook.files.iter().filter_map(|file| file.content.clone().err()));
        let mut found = self.found.clone();
        for project in Found::of_projects(&rulebook, &projects, &self.places, &self.limits) {
            match project {
                Ok(project) => found.push(project),
                Err(error) if moved.unreadable.contains(&error) => {}
                Err(error) => moved.unreadable.push(error),
            }
        }
        // Each project's file is planned separately, so that servers which were never imported do not affect the other
        // plans.
        let (of_user, of_projects) = found.split_at(self.found.len());
        let mut plans = Vec::new();
        for configs in [of_user].into_iter().chain(of_projects.chunks(1)) {
            match ImportPlan::new(toolbox, configs).await {
                // Planning fails if the vault does not open. Tools that resemble a server then still get its
                // protections.
                Err(_) if replace == Replace::Nothing => {}
                plan => plans.push((plan?, configs)),
            }
        }
        let stored = backup.moves().await?;
        let (aliases, mut moves) = (aliases(&plans, &found, &stored, &catalog), stored.clone());
        let obstacles = self.carry_rules(&aliases, &rulebook, (&catalog, loadout), &mut moves, &mut moved)?;

        let mut verdicts = BTreeMap::new();
        for (alias, obstacle) in aliases.iter().zip(obstacles) {
            let Some((config, server, planned)) = alias.entry else { continue };
            let reason = (why_not_equivalent(planned, server, loadout).or(obstacle).or(moved.barred.clone()))
                .or_else(|| unknown_rules(&rulebook, server));
            verdicts.insert((&config.path, &server.keys), reason.map_or(Ok(&alias.known_as), Err));
        }
        let here = self.places.projects_here();
        for config in found.iter().filter(|_| replace != Replace::Nothing) {
            for server in &config.config.servers {
                let verdict = verdicts.remove(&(&config.path, &server.keys));
                let is_shared = config.client.is_none();
                let is_here = server.project.as_ref().is_some_and(|project| here.contains(project));
                let verdict = match verdict {
                    _ if is_shared && !is_here => continue,
                    None if is_shared && replace == Replace::UserFiles => continue,
                    None => Err("it has not been imported as it is now".to_owned()),
                    Some(Ok(_)) if is_shared && replace == Replace::UserFiles => {
                        Err(format!("it is in the project's own file, and {}", Remedy::ReplaceInProject))
                    }
                    Some(verdict) => verdict,
                };
                match verdict {
                    Err(reason) => moved.kept.push((server.name.clone(), reason)),
                    Ok(known_as) => {
                        self.take_out(config, server)?;
                        moves.tools.retain(|it| {
                            (&it.tool, &it.server, &it.project)
                                != (&known_as.tool, &server.name, &server.project)
                        });
                        moves.tools.push(known_as.clone());
                        moved.removed.push(server.name.clone());
                    }
                }
            }
        }
        (self.moves, self.backup) = ((moves != stored).then_some(moves), Some(backup));
        Ok(moved)
    }

    /// Writes the copies of rules. For each alias, returns the first thing that cannot be carried over, if any.
    fn carry_rules(
        &mut self,
        aliases: &[Alias<'_>],
        rulebook: &Rulebook,
        (catalog, loadout): (&Catalog, &Loadout),
        moves: &mut Moves,
        moved: &mut Moved,
    ) -> Result<Vec<Option<String>>> {
        let is_granted =
            |id: &ToolId| catalog.status(id) == ConnectionStatus::Connected && loadout.may_grant_in(id);
        let switches = self.follow_switches(aliases, catalog, is_granted, moves)?;
        let installed = self.installed()?;
        let left_out: Vec<_> =
            installed.iter().map(|it| switched_off::left_out(&it.entry, catalog)).collect();
        let is_left_out =
            |id: &ToolId| switches.contains_key(id) || left_out.iter().any(|ids| ids.contains_key(id));
        let is_served = |id: &ToolId| is_granted(id) && !is_left_out(id);
        let (mut copies, mut first_obstacles, mut seen) = (Vec::new(), Vec::new(), HashSet::new());
        for alias in aliases {
            let id = &alias.known_as.tool;
            let (more, obstacles) = catalog
                .tool(id)
                .map(|tool| alias.carry(tool, rulebook, loadout, &installed))
                .unwrap_or_default();
            copies.extend(more);
            let lost = obstacles.iter().filter(|obstacle| obstacle.is_protection && is_served(id));
            let lost = lost.map(|obstacle| format!("Kitbag serves `{id}`, and {}", obstacle.reason));
            moved.unprotected.extend(lost.filter(|sentence| seen.insert(sentence.clone())));
            let absent = is_left_out(id).then(|| format!("Kitbag's entry leaves `{id}` out"));
            first_obstacles.push(absent.or(obstacles.into_iter().next().map(|obstacle| obstacle.reason)));
        }
        if let Some(own) = installed.first().map(|installed| &installed.entry) {
            let (admissions, barred) = admissions(rulebook, own);
            let known: HashSet<_> =
                aliases.iter().filter(|it| it.is_certain).map(|it| &it.known_as.tool).collect();
            let new_to_client =
                catalog.tools().map(|tool| tool.id()).find(|id| is_served(id) && !known.contains(id));
            if let (Some(RuleCopy { original, .. }), Some(id)) = (admissions.first(), new_to_client) {
                moved.unprotected.push(format!(
                    "Kitbag has to join {original}, and then all of its tools run unasked, such as `{id}`"
                ));
            }
            moved.admits = !admissions.is_empty();
            copies.extend(admissions);
            (moved.barred, moved.stale_rules) = (barred, stale_rules(rulebook, own, catalog));
        }
        moved.is_new = installed.iter().any(|installed| installed.is_new);
        moved.rules = self.write_copies(switches.into_values().flatten().chain(copies), moves)?;
        Ok(first_obstacles)
    }

    /// Adds the copies to their files, and returns those that are new. If two copies set the same key, the first wins.
    fn write_copies(
        &mut self,
        copies: impl Iterator<Item = RuleCopy>,
        moves: &mut Moves,
    ) -> Result<Vec<CarriedRule>> {
        let (stored, mut policies) = (self.stored_policies()?, String::new());
        let (mut carried, mut seen) = (Vec::new(), HashSet::new());
        for RuleCopy { original, decision, name, mut file, addition } in copies {
            if !seen.insert((file.clone(), addition.clone())) {
                continue;
            }
            let is_new = if let Addition::Policy(text) = &addition {
                policies.push_str(text);
                file = policy::file(&self.places);
                !stored.contains(text)
            } else {
                let is_new = self.add(&file, &addition)?;
                if is_new {
                    moves.additions.push((file.clone(), addition));
                }
                is_new
            };
            if is_new {
                carried.push(CarriedRule { original, decision, name, file });
            }
        }
        self.set_policies(policies)?;
        carried.sort_by(|one, other| (&one.file, &one.name).cmp(&(&other.file, &other.name)));
        Ok(carried)
    }

    fn take_out(&mut self, config: &Found, server: &Server) -> Result<()> {
        let file = self.file(&config.path)?;
        let cut = file.syntax.remove(&server.keys).ok_or_else(|| file.cannot_edit())?;
        file.is_changed = true;
        self.removed.push(RemovedEntry { file: config.path.clone(), cut });
        Ok(())
    }
}

/// Why the catalog's tool would not work as the entry does.
fn why_not_equivalent(planned: &Planned, server: &Server, loadout: &Loadout) -> Option<String> {
    let id = &planned.definition.id;
    let Intent::Keep(report) = &planned.intent else {
        return Some(format!("it has settings that `{id}` lacks until the next import"));
    };
    if report.status != ConnectionStatus::Connected {
        return Some(format!("`{id}` is {}", report.status));
    }
    if !loadout.may_grant_in(id) {
        return Some(format!("the loadout does not grant `{id}`"));
    }
    let ToolDefinition { only_in, not_in, .. } = &**report.tool.definition();
    let is_served = match &server.project {
        Some(project) => report.tool.definition().applies_in(std::slice::from_ref(project)),
        None => only_in.is_empty() && not_in.iter().all(|project| server.not_in.contains(project)),
    };
    if !is_served {
        return Some(format!("`{id}` is not served in every project that has this entry"));
    }
    let offered = report.tool.capture()?.actions.iter().map(|action| action.name.as_str());
    let mut lost =
        offered.filter(|name| report.tool.action(name).is_none() && sameness::offers(&server.source, name));
    lost.next().map(|name| format!("`{id}` leaves out `{name}`, which this entry offers"))
}

fn unknown_rules(rulebook: &Rulebook, server: &Server) -> Option<String> {
    let mut files = rulebook.files.iter().filter(|file| file.content.is_err());
    let file = files.find(|file| file.project.is_none() || file.project == server.project)?;
    Some(format!("its rules in {} cannot be read", file.path.display()))
}

/// For a client with allowlists of servers: the additions that put Kitbag on each list, and the reason if a list cannot
/// be edited.
fn admissions(rulebook: &Rulebook, own: &OwnEntry) -> (Vec<RuleCopy>, Option<String>) {
    let (mut copies, mut barred) = (Vec::new(), None);
    for file in &rulebook.files {
        let only = file.content.as_ref().ok().and_then(|content| content.only_servers.as_ref());
        if only.is_none_or(|only| only.contains(&own.name)) {
            continue;
        }
        let original = format!("the list of servers in {}", file.path.display());
        if rulebook.client == Client::Gemini && !file.is_fixed {
            let addition =
                Addition::Item { keys: vec!["mcp".into(), "allowed".into()], text: own.name.clone() };
            let (name, file) = (own.name.clone(), file.path.clone());
            copies.push(RuleCopy { original, decision: Decision::Allow, name, file, addition });
        } else {
            barred = Some(format!("{original} does not let `{}` start", own.name));
        }
    }
    (copies, barred)
}

fn stale_rules(rulebook: &Rulebook, own: &OwnEntry, catalog: &Catalog) -> Vec<String> {
    let (client, mut stale) = (rulebook.client, Vec::new());
    for file in &rulebook.files {
        for rule in file.rules().iter().filter(|rule| rule.decision != Decision::Allow) {
            let Some(pattern) = rule.pattern_within(client, &own.name) else { continue };
            let is_matched = |tool: &Arc<Tool>| match tool.awaits_capture() {
                true => pattern.starts_with(tool.id().as_str()),
                false => tool.actions().any(|action| rule.matches(client, &own.name, action.exposed_name())),
            };
            if pattern != "*" && !pattern.starts_with("toolbox_") && !catalog.tools().any(is_matched) {
                stale.push(rule_label(rule, Some(&file.path)));
            }
        }
    }
    stale
}
