//! The parts of `cargo metadata` that the layering check reads.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use serde::Deserialize;

#[derive(Default, Deserialize)]
pub(super) struct Graph {
    pub(super) packages: Vec<Package>,
    pub(super) workspace_members: Vec<String>,
    pub(super) resolve: Resolve,
}

#[derive(Deserialize)]
pub(super) struct Package {
    pub(super) id: String,
    pub(super) name: String,
    /// As the manifest declares them, optional ones included.
    pub(super) dependencies: Vec<Dependency>,
}

#[derive(Deserialize)]
pub(super) struct Dependency {
    pub(super) name: String,
    pub(super) kind: Option<Kind>,
    pub(super) features: Vec<String>,
}

/// An ordinary dependency has no kind.
#[derive(Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Kind {
    Build,
    Dev,
}

#[derive(Default, Deserialize)]
pub(super) struct Resolve {
    pub(super) nodes: Vec<Node>,
}

#[derive(Deserialize)]
pub(super) struct Node {
    pub(super) id: String,
    pub(super) deps: Vec<Edge>,
}

#[derive(Deserialize)]
pub(super) struct Edge {
    pub(super) pkg: String,
    pub(super) dep_kinds: Vec<EdgeKind>,
}

#[derive(Deserialize)]
pub(super) struct EdgeKind {
    pub(super) kind: Option<Kind>,
}

impl Graph {
    pub(super) fn members(&self) -> impl Iterator<Item = &Package> {
        self.packages.iter().filter(|package| self.workspace_members.contains(&package.id))
    }

    /// A shortest chain of crate names from `start` to each crate that it builds on, tests aside.
    pub(super) fn chains<'a>(&'a self, start: &'a Package) -> Vec<Vec<&'a str>> {
        let names: BTreeMap<_, _> = self.packages.iter().map(|it| (&it.id, it.name.as_str())).collect();
        let edges: BTreeMap<_, _> = self.resolve.nodes.iter().map(|node| (&node.id, &node.deps)).collect();
        let mut seen = BTreeSet::from([&start.id]);
        let mut queue = VecDeque::from([(&start.id, vec![start.name.as_str()])]);
        let mut chains = Vec::new();
        while let Some((id, chain)) = queue.pop_front() {
            for edge in edges[id] {
                if edge.dep_kinds.iter().any(|it| it.kind != Some(Kind::Dev)) && seen.insert(&edge.pkg) {
                    queue.push_back((&edge.pkg, [&chain[..], &[names[&edge.pkg]]].concat()));
                }
            }
            chains.push(chain);
        }
        chains
    }
}
