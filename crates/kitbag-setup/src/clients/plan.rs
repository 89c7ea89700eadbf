//! What importing some configs would do to the catalog.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use kitbag_core::{
    ConnectionStatus, Digest, Result, SecretName, SourceKind, ToolDefinition, ToolId, Warning,
};
use kitbag_engine::{ToolReport, Toolbox};
use kitbag_import::clients::{Server, ids_for};
use kitbag_ports::{Credentials, ExposeSecret};

use super::{Found, sameness};

/// The tools that importing some configs would produce, with duplicates merged.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct ImportPlan {
    /// The tools, in the order of the configs.
    pub tools: Vec<Planned>,
    /// Warnings about conflicts that merging had to resolve.
    pub warnings: Vec<Warning>,
}

/// One tool of an import.
#[derive(Debug)]
#[non_exhaustive]
pub struct Planned {
    /// Its definition, under the id that it has or will get.
    pub definition: ToolDefinition,
    /// The labels of the configs that have it.
    pub labels: Vec<String>,
    /// What the import does with this tool.
    pub intent: Intent,
    pub(super) given: Credentials,
    /// The entries that define this tool, each as the index of a config and the index of a server in that config.
    pub(super) entries: Vec<(usize, usize)>,
    pub(super) is_in_catalog: bool,
    pub(super) may_be_sse: bool,
}

/// What an import does with a server.
#[derive(Debug)]
pub enum Intent {
    /// Nothing, since the catalog has it as this tool.
    Keep(ToolReport),
    /// The catalog's tool is extended with the projects, timeouts, roots or variables that an entry has and the tool
    /// lacks.
    Extend,
    /// It is started, and connected if it answers.
    Connect,
    /// It is stored as disabled, for this reason.
    Disable(String),
    /// It is stored, and waits for these secrets.
    Await(Vec<SecretName>),
}

/// The entries that describe the same server, merged.
struct Merged {
    name: String,
    /// Why the server must stay disabled, if every one of its entries is held back.
    held_back: Option<String>,
    planned: Planned,
}

impl ImportPlan {
    /// Compares the servers of `configs` with each other and with the catalog. It starts and changes nothing.
    pub async fn new(toolbox: &Toolbox, configs: &[Found]) -> Result<Self> {
        let mut plan = Self::default();
        let merged = plan.merge(configs);
        let (mut unclaimed, mut by_reach) = (BTreeMap::new(), BTreeMap::<_, Vec<_>>::new());
        for definition in toolbox.export(None).await?.tools {
            unclaimed.insert(definition.id.clone(), toolbox.tool(&definition.id).await?);
            by_reach.entry(sameness::reach(&definition.source)).or_default().push(definition.id);
        }
        let catalog = toolbox.catalog(None).await?;
        let mut taken: BTreeSet<_> = catalog.tools().map(|tool| tool.id().clone()).collect();
        let mut matches = Vec::new();
        for Merged { planned, .. } in &merged {
            let alike = by_reach.get(&sameness::reach(&planned.definition.source)).into_iter().flatten();
            let same =
                find_same(toolbox, planned, alike.filter_map(|id| unclaimed.get(id)).collect()).await?;
            matches.push(same.and_then(|id| unclaimed.remove(&id)));
        }

        // Each name's numbering resumes where it stopped, so that many servers of one name do not take quadratic time.
        let mut numbered = HashMap::new();
        for (Merged { name, held_back, mut planned }, same) in merged.into_iter().zip(matches) {
            let lacking = planned.lacking();
            let is_ready = held_back.is_none() && lacking.is_empty();
            planned.intent = match held_back {
                Some(reason) => Intent::Disable(reason),
                None if lacking.is_empty() => Intent::Connect,
                None => Intent::Await(lacking),
            };
            let wanted = planned.definition.id.clone();
            if let Some(same) = same {
                let held = catalog.connections().get(same.tool.id()).map(|connection| &connection.secrets);
                plan.warnings.extend(planned.reconcile_with(same, held, is_ready));
            // A tool from an earlier import that never connected is replaced, since its entry may have been corrected.
            } else if unclaimed.get(&wanted).is_some_and(|tool| is_leftover_of(tool, &planned)) {
                unclaimed.remove(&wanted);
            } else {
                let ids = numbered.entry(wanted.clone()).or_insert_with(|| ids_for(&name));
                let Some(id) = ids.find(|id| taken.insert(id.clone())) else { continue };
                if id != wanted {
                    plan.warnings.push(Warning::new(format!(
                        "`{name}` of {} becomes `{id}`, as `{wanted}` is another server or has other secrets",
                        planned.labels[0]
                    )));
                }
                planned.definition.id = id;
            }
            plan.tools.push(planned);
        }
        Ok(plan)
    }

    fn merge(&mut self, configs: &[Found]) -> Vec<Merged> {
        let (mut merged, mut places) = (Vec::<Merged>::new(), BTreeMap::<_, Vec<usize>>::new());
        for (config_index, Found { label, config, .. }) in configs.iter().enumerate() {
            for (server_index, server) in config.servers.iter().enumerate() {
                let Some(next) = Merged::new(server, label, (config_index, server_index)) else { continue };
                let alike = places.entry(identity(server)).or_default();
                let Some(&index) =
                    alike.iter().find(|&&index| merged[index].planned.is_same_server(&next.planned))
                else {
                    alike.push(merged.len());
                    merged.push(next);
                    continue;
                };
                self.warnings.extend(merged[index].join(next));
            }
        }
        merged
    }
}

impl Merged {
    fn new(server: &Server, label: &str, entry: (usize, usize)) -> Option<Self> {
        let mut definition = ToolDefinition::new(ids_for(&server.name).next()?, server.source.clone());
        definition.description.clone_from(&server.description);
        definition.only_in.extend(server.project.clone());
        definition.not_in.extend(server.not_in.iter().cloned());
        let mut given = Credentials::default();
        given.secrets.clone_from(&server.secrets);
        let protection = server.obstacles.iter().find(|obstacle| obstacle.is_protection);
        let held_back = match server.enabled {
            false => Some("where it is switched off".to_owned()),
            true => protection.map(|obstacle| format!("and {}", obstacle.reason)),
        };
        let planned = Planned {
            definition,
            labels: vec![label.to_owned()],
            intent: Intent::Connect,
            given,
            entries: vec![entry],
            is_in_catalog: false,
            may_be_sse: server.may_be_sse,
        };
        Some(Self { name: server.name.clone(), held_back, planned })
    }

    fn join(&mut self, Self { name, held_back, planned: other }: Self) -> Option<Warning> {
        let first = &mut self.planned;
        // An entry that is switched off does not add its project to the server.
        if self.held_back.is_some() && held_back.is_none() {
            first.definition.only_in.clone_from(&other.definition.only_in);
        }
        if held_back.is_none() || self.held_back.is_some() {
            let own_projects = first.definition.only_in.clone();
            sameness::absorb(&mut first.definition, &other.definition);
            first.definition.not_in.retain(|project| !own_projects.contains(project));
            first.given.secrets.extend(other.given.secrets);
        }
        if held_back.is_none() {
            self.held_back = None;
        }
        first.entries.extend(other.entries);
        let label = other.labels.into_iter().next()?;
        if !first.labels.contains(&label) {
            first.labels.push(label.clone());
        }
        let (SourceKind::Mcp(kept), Some(other)) =
            (&mut first.definition.source.kind, other.definition.source.mcp())
        else {
            return None;
        };
        if (&kept.allow, &kept.deny) == (&other.allow, &other.deny) {
            return None;
        }
        sameness::narrow(kept, other);
        let first = &first.labels[0];
        Some(Warning::new(format!(
            "`{name}` has other tool filters in {label} than in {first}, so it keeps what passes both"
        )))
    }
}

impl Planned {
    fn lacking(&self) -> Vec<SecretName> {
        let names = self.definition.secret_slots().into_iter().map(|slot| slot.name);
        names.filter(|name| !self.given.secrets.contains_key(name)).collect()
    }

    /// Whether this is the same server as `other`, given that both have the same [`identity`].
    fn is_same_server(&self, other: &Self) -> bool {
        sameness::need_same_secrets(&self.definition.source, &other.definition.source)
            && !sameness::differ(&self.given.secrets, &other.given.secrets)
    }

    /// Adjusts the plan for a server that the catalog already has as the tool `same`, with the secrets `held`.
    fn reconcile_with(
        &mut self,
        same: ToolReport,
        held: Option<&BTreeSet<SecretName>>,
        is_ready: bool,
    ) -> Option<Warning> {
        let (id, stored) = (same.tool.id().clone(), same.tool.definition().clone());
        let is_unfiltered =
            same.tool.actions().any(|action| !sameness::offers(&self.definition.source, action.id().name()));
        let warning = is_unfiltered.then(|| {
            Warning::new(format!("`{id}` stays as it is, without the tool filter of {}", self.labels[0]))
        });
        let mut extended = ToolDefinition::clone(&stored);
        if is_ready {
            sameness::absorb(&mut extended, &self.definition);
        }
        self.given.secrets.retain(|name, _| !held.is_some_and(|held| held.contains(name)));
        // A tool that has waited for a secret gets it, once the config or the environment has it.
        let has_more = extended != *stored || !self.given.secrets.is_empty();
        self.intent = match same.status {
            _ if same.tool.awaits_capture() && has_more && is_ready => Intent::Connect,
            ConnectionStatus::Connected if extended != *stored => Intent::Extend,
            _ => Intent::Keep(same),
        };
        (self.definition, self.is_in_catalog) = (extended, true);
        warning
    }
}

/// The prefix of the reason that is recorded when an imported tool is disabled.
pub(super) fn provenance(label: &str) -> String {
    format!("imported from {label}, ")
}

fn is_leftover_of(tool: &ToolReport, Planned { labels, definition, .. }: &Planned) -> bool {
    let is_theirs = |reason: &String| labels.iter().any(|label| reason.starts_with(&provenance(label)));
    tool.tool.awaits_capture()
        && tool.reason.as_ref().is_some_and(is_theirs)
        && tool.tool.definition().only_in == definition.only_in
        && !labels.contains(&"stdin".into())
}

/// What two entries of one server have in common: how it is reached, and the secrets that are not environment
/// variables.
fn identity(server: &Server) -> Digest {
    let reach = sameness::reach(&server.source);
    let is_argument =
        |name: &SecretName| server.source.process().is_none_or(|process| !process.secret_env.contains(name));
    let secrets = server.secrets.iter().filter(|(name, _)| is_argument(name));
    let values = secrets.flat_map(|(name, value)| [name.as_str(), value.expose_secret()]);
    Digest::of([reach.as_str()].into_iter().chain(values))
}

/// Finds this server among `alike`, the tools that are reached the same way. The tool with the same id is preferred.
async fn find_same(
    toolbox: &Toolbox,
    planned: &Planned,
    mut alike: Vec<&ToolReport>,
) -> Result<Option<ToolId>> {
    alike.sort_by_key(|report| *report.tool.id() != planned.definition.id);
    let ours = &planned.definition.source;
    for tool in alike.into_iter().map(|report| &report.tool) {
        let theirs = &tool.definition().source;
        // A secret that both read from a variable is the same secret, even if the variable's value has changed.
        let mut given = planned.given.clone();
        given.secrets.retain(|name, _| {
            !(ours.secret_from.contains_key(name) && theirs.secret_from.contains_key(name))
        });
        if sameness::need_same_secrets(ours, theirs)
            && !toolbox.holds_other_secrets(tool.id(), &given).await?
        {
            return Ok(Some(tool.id().clone()));
        }
    }
    Ok(None)
}
