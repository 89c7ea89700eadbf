//! The documents of one API, and the references between them.

use std::{
    borrow::Cow,
    collections::HashSet,
    path::{Component, Path, PathBuf},
    sync::LazyLock,
};

use indexmap::IndexMap;
use kitbag_core::{Error, ErrorCode, Limits, Location, Result, Warning};
use percent_encoding::percent_decode_str;
use url::Url;

use super::{FIND_DOCUMENT_HINT, Version, unusable};
use crate::{
    document::{Document, Members, Node, Value, shown},
    errors::in_file,
};

/// A longer chain of references is taken for a loop.
const MAX_HOPS: usize = 32;
/// Keys whose members are named by the author, so that `example` or `x-id` there is only a name.
const NAME_MAPS: [&str; 2] = ["properties", "securitySchemes"];

/// A node, and the document against which its references are resolved.
#[derive(Clone, Copy)]
pub(super) struct At<'a> {
    source: usize,
    pub(super) node: &'a Node,
}

impl<'a> At<'a> {
    /// `{"type": "null"}`.
    pub(super) fn null_schema() -> Self {
        static SCHEMA: LazyLock<Node> = LazyLock::new(|| {
            let members =
                Members::from([("type".into(), Node { line: 0, value: Value::String("null".into()) })]);
            Node { line: 0, value: Value::Object(members.into()) }
        });
        Self { source: 0, node: &SCHEMA }
    }

    pub(super) fn get(self, key: &str) -> Option<Self> {
        let node = self.node.get(key).filter(|node| !matches!(node.value, Value::Null))?;
        Some(Self { node, ..self })
    }

    /// The items of the list under `key`.
    pub(super) fn items(self, key: &str) -> impl DoubleEndedIterator<Item = Self> + use<'a> {
        self.node.get(key).map_or(&[][..], Node::list_items).iter().map(move |node| Self { node, ..self })
    }

    pub(super) fn members(self) -> impl Iterator<Item = (&'a str, Self)> {
        self.node.object_members().map(move |(key, node)| (key, Self { node, ..self }))
    }

    /// The members of the object under `key`.
    pub(super) fn members_of(self, key: &str) -> impl Iterator<Item = (&'a str, Self)> + use<'a> {
        self.get(key).into_iter().flat_map(Self::members)
    }

    pub(super) fn reference(self) -> Option<&'a str> {
        self.node.text_of("$ref")
    }

    /// Tells this node from all others.
    pub(super) fn id(self) -> usize {
        std::ptr::from_ref(self.node).addr()
    }
}

/// The documents of one API. The main document comes first.
#[derive(Clone, Debug)]
pub(super) struct Sources {
    documents: IndexMap<String, (Location, Document)>,
    bytes: usize,
    pub(super) version: Version,
}

impl Sources {
    pub(super) fn new(location: &Location, bytes: &[u8], limits: &Limits) -> Result<(Self, Vec<Warning>)> {
        let mut sources = Self { documents: IndexMap::new(), bytes: 0, version: Version::V31 };
        let warnings = sources.add(location, bytes, limits)?;
        sources.version = Version::of(sources.root().node).map_err(|error| sources.blame(error))?;
        Ok((sources, warnings))
    }

    pub(super) fn add(&mut self, location: &Location, bytes: &[u8], limits: &Limits) -> Result<Vec<Warning>> {
        if !self.documents.is_empty() && self.bytes.saturating_add(bytes.len()) > limits.document_bytes {
            return Err(limits.document_too_large("the document, with those that it refers to,"));
        }
        if bytes.trim_ascii_start().starts_with(b"<") {
            let error =
                Error::new(ErrorCode::InvalidFile, "this is a web page or XML, and not an OpenAPI document");
            return Err(in_file(error.with_hint(FIND_DOCUMENT_HINT), label(location)));
        }
        let (document, warnings) = Document::read_foreign(label(location), bytes, limits)?;
        let location = normalized(location);
        self.bytes += bytes.len();
        self.documents.entry(location.as_str().to_owned()).or_insert((location, document));
        Ok(warnings)
    }

    pub(super) fn root(&self) -> At<'_> {
        At { source: 0, node: self.documents[0].1.root() }
    }

    pub(super) fn location(&self) -> &Location {
        &self.documents[0].0
    }

    /// Names the main document in `error`.
    pub(super) fn blame(&self, error: Error) -> Error {
        in_file(error, label(self.location()))
    }

    /// What the `$ref` of `at` names.
    pub(super) fn target<'a>(&'a self, at: At<'a>) -> Option<At<'a>> {
        let (document, pointer) = split(at.reference()?);
        let source = match document {
            "" => at.source,
            _ => self.documents.get_index_of(join(&self.documents[at.source].0, document)?.as_str())?,
        };
        let mut node = self.documents[source].1.root();
        for step in pointer.strip_prefix('/').unwrap_or(pointer).split('/').filter(|_| !pointer.is_empty()) {
            let decoded = percent_decode_str(step).decode_utf8_lossy();
            let key =
                if decoded.contains('~') { Cow::Owned(kitbag_core::unescaped(&decoded)) } else { decoded };
            node = node
                .get(&key)
                .or_else(|| node.get(step))
                .or_else(|| node.list_items().get(key.parse::<usize>().ok()?))?;
        }
        Some(At { source, node })
    }

    /// Follows references until it reaches a node that is not a reference.
    pub(super) fn resolve<'a>(&'a self, mut at: At<'a>) -> Result<At<'a>> {
        for _ in 0..MAX_HOPS {
            let Some(reference) = at.reference() else { return Ok(at) };
            at = self.target(at).ok_or_else(|| unusable(unresolved(reference)))?;
        }
        Err(unusable("its references form a loop"))
    }

    /// The documents that are referred to but not loaded. Only references that operations and security schemes reach
    /// count.
    pub(super) fn missing(&self) -> Vec<Location> {
        let root = self.root();
        let schemes = root.get("components").and_then(|components| components.get("securitySchemes"));
        let starts = [schemes, root.get("paths"), root.get("x-ms-paths")];
        let mut unseen: Vec<_> = starts.into_iter().flatten().map(|at| (at, true)).collect();
        let (mut followed, mut missing) = (HashSet::new(), IndexMap::new());
        while let Some((at, holds_names)) = unseen.pop() {
            if let Some(target) = self.target(at) {
                unseen.extend(followed.insert(target.id()).then_some((target, false)));
            } else if let Some((document, _)) = at.reference().map(split)
                && !document.is_empty()
                && let Some(location) = join(&self.documents[at.source].0, document)
                && !self.documents.contains_key(location.as_str())
            {
                missing.insert(location.as_str().to_owned(), location);
            }
            let is_unused = |key: &str| {
                key.starts_with("x-") || ["example", "examples", "callbacks", "links"].contains(&key)
            };
            let members = at.members().filter(|(key, _)| holds_names || !is_unused(key));
            unseen.extend(members.map(|(key, member)| (member, !holds_names && NAME_MAPS.contains(&key))));
            unseen.extend(at.node.list_items().iter().map(|node| (At { node, ..at }, false)));
        }
        missing.sort_keys();
        missing.into_values().collect()
    }
}

pub(super) fn unresolved(reference: &str) -> String {
    let why =
        if reference.contains("://") { "is on the network and was not followed" } else { "leads nowhere" };
    format!("the reference `{}` {why}", shown(reference))
}

/// What messages call a document. A URL's query is left out, since it may hold a token.
fn label(location: &Location) -> &str {
    match location {
        Location::Url(url) => url.as_str().split('?').next().unwrap_or_default(),
        Location::File(path) => path,
    }
}

fn split(reference: &str) -> (&str, &str) {
    reference.split_once('#').unwrap_or((reference, ""))
}

/// Resolves `relative` against `base`. A file may refer to an HTTP URL, but a URL never leads to a file.
fn join(base: &Location, relative: &str) -> Option<Location> {
    let url = match base {
        Location::Url(base) => Url::parse(base.as_str()).ok()?.join(relative).ok()?,
        Location::File(_) if relative.contains("://") => Url::parse(relative).ok()?,
        Location::File(base) => {
            let relative = percent_decode_str(relative).decode_utf8_lossy().replace('\\', "/");
            // `//host/share` is a machine on the network to Windows, and `urn:x` is no path.
            if relative.starts_with("//") || relative.contains(':') {
                return None;
            }
            return Some(file(&Path::new(base).parent()?.join(relative)));
        }
    };
    url.as_str().parse().ok().map(Location::Url)
}

fn normalized(location: &Location) -> Location {
    match location {
        Location::File(path) => file(Path::new(path)),
        Location::Url(_) => join(location, "").unwrap_or_else(|| location.clone()),
    }
}

/// One spelling for each path, so that documents which refer to each other are read once.
fn file(path: &Path) -> Location {
    let mut plain = PathBuf::new();
    for step in path.components() {
        match (step, plain.components().next_back()) {
            (Component::CurDir, _) | (Component::ParentDir, Some(Component::RootDir)) => {}
            (Component::ParentDir, Some(Component::Normal(_))) => drop(plain.pop()),
            _ => plain.push(step),
        }
    }
    Location::File(plain.to_string_lossy().into_owned())
}
