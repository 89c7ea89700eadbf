//! What importing some configs would do to the catalog.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use kitbag_core::{
    ConnectionStatus, Digest, McpSource, Result, SecretName, Source, SourceKind, ToolDefinition, ToolId,
    Warning,
};
use kitbag_engine::{ToolReport, Toolbox};
use kitbag_import::clients::{Server, ids_for};
use kitbag_ports::{Credentials, ExposeSecret};

use super::Found;

/// The tools that some configs come to, with duplicates merged.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct ImportPlan {
    /// The tools, in the order of the configs.
    pub tools: Vec<Planned>,
    /// Where merging had to choose.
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
    /// What becomes of it.
    pub intent: Intent,
    pub(super) given: Credentials,
    /// The keys of its entries.
    pub(super) entries: Vec<Vec<String>>,
}

/// What an import does with a server.
#[derive(Debug)]
pub enum Intent {
    /// Nothing, since the catalog has it as this tool.
    Keep(ToolReport),
    /// It is started, and connected if it answers.
    Connect,
    /// It is stored as disabled, as the client has it.
    Disable,
    /// It is stored, and waits for these secrets.
    Await(Vec<SecretName>),
}

/// The entries that are one server.
struct Merged {
    server: Server,
    labels: Vec<String>,
    entries: Vec<Vec<String>>,
}

impl ImportPlan {
    /// Compares the servers of `configs` with each other and with the catalog. It starts and changes nothing.
    pub async fn new(toolbox: &Toolbox, configs: &[Found]) -> Result<Self> {
        let mut plan = Self::default();
        let merged = plan.merge(configs);
        let mut unclaimed = BTreeMap::new();
        for definition in toolbox.export(None).await?.tools {
            unclaimed.insert(definition.id.clone(), toolbox.tool(&definition.id).await?);
        }
        let catalog = toolbox.catalog(None).await?;
        let mut taken: BTreeSet<_> = catalog.tools().map(|tool| tool.id().clone()).collect();
        let mut matches = Vec::new();
        for Merged { server, .. } in &merged {
            let same = find_same(toolbox, server, &unclaimed).await?;
            matches.push(same.and_then(|id| unclaimed.remove(&id)));
        }

        // Each name goes on counting where it stopped, so that many servers of one name cost no more.
        let mut numbered = HashMap::new();
        for (Merged { server, labels, entries }, same) in merged.into_iter().zip(matches) {
            let Some(wanted) = ids_for(&server.name).next() else { continue };
            let lacking = lacking(&server);
            // A tool that has waited for a secret gets it, once the config or the environment has it.
            let is_completed = |same: &ToolReport| {
                let held = catalog.connections().get(same.tool.id()).map(|connection| &connection.secrets);
                let has_more =
                    server.secrets.keys().any(|name| !held.is_some_and(|held| held.contains(name)));
                same.tool.awaits_capture() && has_more && lacking.is_empty() && server.enabled
            };
            let id = match &same {
                Some(same) => same.tool.id().clone(),
                // An entry that never worked has been corrected since.
                None if unclaimed.get(&wanted).is_some_and(|tool| is_leftover_of(tool, &labels)) => {
                    unclaimed.remove(&wanted);
                    wanted
                }
                None => {
                    let ids = numbered.entry(wanted.clone()).or_insert_with(|| ids_for(&server.name));
                    let Some(id) = ids.find(|id| taken.insert(id.clone())) else { continue };
                    if id != wanted {
                        plan.warn(format!(
                            "`{}` of {} becomes `{id}`, as `{wanted}` is another server or has other secrets",
                            server.name, labels[0]
                        ));
                    }
                    id
                }
            };
            let intent = match same {
                Some(same) if !is_completed(&same) => Intent::Keep(same),
                _ if !server.enabled => Intent::Disable,
                _ if !lacking.is_empty() => Intent::Await(lacking),
                _ => Intent::Connect,
            };
            let mut given = Credentials::default();
            given.secrets = server.secrets;
            let definition = ToolDefinition::new(id, server.source).with_description(server.description);
            let planned = Planned { definition, labels, intent, given, entries };
            if planned.is_widened() {
                plan.warn(format!(
                    "`{}` stays as it is, without the tool filter of {}",
                    planned.definition.id, planned.labels[0]
                ));
            }
            plan.tools.push(planned);
        }
        Ok(plan)
    }

    fn warn(&mut self, message: String) {
        self.warnings.push(Warning::new(message));
    }

    fn merge(&mut self, configs: &[Found]) -> Vec<Merged> {
        let (mut merged, mut places) = (Vec::<Merged>::new(), BTreeMap::new());
        for Found { label, config, .. } in configs {
            for server in &config.servers {
                let index = *places.entry(identity(server)).or_insert(merged.len());
                let Some(first) = merged.get_mut(index) else {
                    let (labels, entries) = (vec![label.clone()], vec![server.keys.clone()]);
                    merged.push(Merged { server: server.clone(), labels, entries });
                    continue;
                };
                first.server.enabled |= server.enabled;
                first.entries.push(server.keys.clone());
                first.labels.extend((!first.labels.contains(label)).then(|| label.clone()));
                if let (SourceKind::Mcp(kept), Some(other)) =
                    (&mut first.server.source.kind, server.source.mcp())
                    && (&kept.allow, &kept.deny) != (&other.allow, &other.deny)
                {
                    narrow(kept, other);
                    self.warn(format!(
                        "`{}` has other tool filters in {label} than in {}, so it keeps what passes both",
                        server.name, first.labels[0]
                    ));
                }
            }
        }
        merged
    }
}

impl Planned {
    /// Whether the catalog's tool offers what the config's filters leave out.
    fn is_widened(&self) -> bool {
        let Intent::Keep(same) = &self.intent else { return false };
        let Some(McpSource { allow, deny, .. }) = self.definition.source.mcp() else { return false };
        same.tool.actions().any(|action| {
            let fits = |pattern: &kitbag_core::Pattern| pattern.matches(action.definition().name.as_str());
            deny.iter().any(fits) || !(allow.is_empty() || allow.iter().any(fits))
        })
    }

    /// Whether the catalog's tool can stand in for the config's entries.
    pub(super) fn is_working(&self) -> bool {
        matches!(&self.intent, Intent::Keep(same) if same.status == ConnectionStatus::Connected)
            && !self.is_widened()
    }
}

/// How the reason for disabling an imported tool starts.
pub(super) fn provenance(label: &str) -> String {
    format!("imported from {label}, ")
}

fn is_leftover_of(tool: &ToolReport, labels: &[String]) -> bool {
    let is_theirs = |reason: &String| labels.iter().any(|label| reason.starts_with(&provenance(label)));
    tool.tool.awaits_capture()
        && tool.reason.as_ref().is_some_and(is_theirs)
        && !labels.contains(&"stdin".into())
}

fn lacking(server: &Server) -> Vec<SecretName> {
    let definition = ids_for(&server.name).next().map(|id| ToolDefinition::new(id, server.source.clone()));
    let names = definition.iter().flat_map(ToolDefinition::secret_slots).map(|slot| slot.name);
    names.filter(|name| !server.secrets.contains_key(name)).collect()
}

/// Two entries are one server if they are reached in the same way, with the same secrets.
fn identity(server: &Server) -> Digest {
    let reached = server.source.mcp().map(|mcp| Source::from(McpSource::new(mcp.transport.clone())));
    let reached = serde_json::to_string(&reached).unwrap_or_default();
    let values = server.secrets.iter().flat_map(|(name, value)| [name.as_str(), value.expose_secret()]);
    let unknown = server.source.secret_from.iter().filter(|(name, _)| !server.secrets.contains_key(*name));
    Digest::of([reached.as_str()].into_iter().chain(values).chain(unknown.map(|(_, from)| from.as_str())))
}

fn narrow(kept: &mut McpSource, other: &McpSource) {
    let more: Vec<_> = other.deny.iter().filter(|pattern| !kept.deny.contains(pattern)).cloned().collect();
    kept.deny.extend(more);
    if kept.allow.is_empty() {
        kept.allow.clone_from(&other.allow);
    } else if !other.allow.is_empty() {
        let only_here = kept.allow.iter().filter(|pattern| !other.allow.contains(pattern));
        kept.deny.extend(only_here.cloned());
    }
}

/// The catalog's tool that is this server, by preference the one of its name.
async fn find_same(
    toolbox: &Toolbox,
    server: &Server,
    tools: &BTreeMap<ToolId, ToolReport>,
) -> Result<Option<ToolId>> {
    let named = ids_for(&server.name).next().and_then(|id| tools.get_key_value(&id));
    for (id, report) in named.into_iter().chain(tools) {
        let source = &report.tool.definition().source;
        let (ours, theirs) = (&server.source.secret_from, &source.secret_from);
        if !source.offers_the_same_as(&server.source)
            || ours.iter().any(|(name, from)| theirs.get(name).is_some_and(|other| other != from))
        {
            continue;
        }
        // A variable may change its value, and is still the same secret.
        let mut given = Credentials::default();
        given.secrets.clone_from(&server.secrets);
        given.secrets.retain(|name, _| !(ours.contains_key(name) && theirs.contains_key(name)));
        if !toolbox.holds_other_secrets(id, &given).await? {
            return Ok(Some(id.clone()));
        }
    }
    Ok(None)
}
