//! Finds a document's operations, names them and filters them.

use std::{collections::HashMap, fmt};

use indexmap::IndexSet;
use kitbag_core::{Digest, Error, ErrorCode, HttpMethod, ImportOptions, Pattern, Result, Warning};

use super::{
    Skipped,
    sources::{At, Sources},
};
use crate::document::{Node, Value, shown};

const MAX_NAME_BYTES: usize = 200;
const SUFFIX_DIGITS: usize = 8;
/// How many of the tags or paths that exist a hint names.
const MAX_LISTED: usize = 30;

pub(super) struct Operation<'a> {
    pub(super) method: HttpMethod,
    /// The path as it is written, with any query or fragment.
    pub(super) path: &'a str,
    /// Whether the operation is under `x-ms-paths`, where a path's query tells operations apart.
    pub(super) is_overload: bool,
    /// What the operations of this path share.
    pub(super) item: At<'a>,
    pub(super) at: At<'a>,
}

impl fmt::Display for Operation<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.method, self.path.replace(char::is_control, " "))
    }
}

impl<'a> Operation<'a> {
    pub(super) fn tags(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        let tags = self.at.node.get("tags");
        tags.into_iter().chain(tags.map_or(&[][..], Node::list_items)).filter_map(Node::as_text)
    }

    /// The responses with a 2xx status, whose references are not resolved yet.
    pub(super) fn successes(&self) -> impl Iterator<Item = At<'a>> + use<'a> {
        let responses = self.at.members_of("responses");
        responses.filter(|(status, _)| status.starts_with('2')).map(|(_, response)| response)
    }

    pub(super) fn is_kept(&self, options: &ImportOptions) -> bool {
        (options.tags.is_empty() || options.tags.iter().any(|tag| self.has_tag(tag)))
            && (options.paths.is_empty() || options.paths.iter().any(|path| self.has_path(path)))
            && (options.methods.is_empty() || options.methods.contains(&self.method))
    }

    fn has_tag(&self, pattern: &Pattern) -> bool {
        self.tags().any(|tag| pattern.matches(tag))
    }

    fn has_path(&self, pattern: &Pattern) -> bool {
        pattern.matches(self.path)
            || self.path.split_once(['#', '?']).is_some_and(|(path, _)| pattern.matches(path))
    }

    fn plain_name(&self) -> String {
        let words = |text: &str, is_break: fn(char) -> bool| {
            text.split(is_break).filter(|word| !word.is_empty()).collect::<Vec<_>>().join("_")
        };
        let id = self.at.node.text_of("operationId").unwrap_or_default();
        let mut name = words(id, |c| c == '*' || c == ',' || c.is_whitespace() || c.is_control());
        if name.is_empty() {
            name = words(&format!("{} {}", self.method.as_str().to_lowercase(), self.path), |c| {
                !c.is_alphanumeric()
            });
        }
        name.truncate(name.floor_char_boundary(MAX_NAME_BYTES));
        name
    }
}

/// The operations in the document's order, and the paths that cannot be read.
pub(super) fn list(sources: &Sources) -> (Vec<Operation<'_>>, Vec<Skipped>) {
    let (mut operations, mut skipped) = (Vec::new(), Vec::new());
    let mut skip =
        |operation: String, reason: &str| skipped.push(Skipped { operation, reason: reason.to_owned() });
    let paths = [("paths", false), ("x-ms-paths", true)].into_iter().flat_map(|(key, is_overload)| {
        let paths = sources.root().get(key).map(|paths| sources.resolve(paths).unwrap_or(paths));
        paths.into_iter().flat_map(At::members).map(move |(path, written)| (path, written, is_overload))
    });
    for (path, written, is_overload) in paths.filter(|(path, ..)| !path.starts_with("x-")) {
        let item = sources.resolve(written).unwrap_or_else(|error| {
            skip(shown(path), error.message());
            written
        });
        let mut methods = Vec::new();
        for (key, at) in written.members().chain(item.members()) {
            let Some(method) = HttpMethod::named(key).filter(|method| !methods.contains(method)) else {
                continue;
            };
            methods.push(method);
            let operation = Operation { method, path, is_overload, item, at };
            match sources.resolve(at) {
                Ok(at) if matches!(at.node.value, Value::Object(_)) => {
                    operations.push(Operation { at, ..operation })
                }
                Ok(at) => {
                    skip(operation.to_string(), &format!("it is {}, and not an object", at.node.value.kind()))
                }
                Err(error) => skip(operation.to_string(), error.message()),
            }
        }
        for (method, _) in item.members_of("additionalOperations") {
            skip(shown(&format!("{method} {path}")), "Kitbag does not send this method");
        }
    }
    (operations, skipped)
}

/// A unique name for each operation. If several would share a name, all of them get a suffix, so that names do not
/// depend on the document's order.
pub(super) fn names(operations: &[Operation<'_>]) -> Vec<String> {
    let plain: Vec<_> = operations.iter().map(Operation::plain_name).collect();
    let mut uses = HashMap::<&str, usize>::new();
    for name in &plain {
        *uses.entry(name).or_default() += 1;
    }
    let distinct = |(name, operation): (&String, &Operation<'_>)| {
        let mut name = name.clone();
        let mut allowed = 1;
        while uses.get(&*name).is_some_and(|count| *count > allowed) {
            let digest = Digest::of([operation.method.as_str(), operation.path]);
            name.extend(["_", &digest.as_str()[..SUFFIX_DIGITS]]);
            allowed = 0;
        }
        name
    };
    plain.iter().zip(operations).map(distinct).collect()
}

/// Refuses a tag or a path that no operation has, and filters that together keep nothing.
pub(super) fn check_filters(operations: &[Operation<'_>], options: &ImportOptions) -> Result<Vec<Warning>> {
    if let Some(tag) =
        options.tags.iter().find(|tag| !operations.iter().any(|operation| operation.has_tag(tag)))
    {
        return Err(no_match("tag", tag.as_str(), operations.iter().flat_map(Operation::tags)));
    }
    if let Some(path) =
        options.paths.iter().find(|path| !operations.iter().any(|operation| operation.has_path(path)))
    {
        return Err(no_match("path", path.as_str(), operations.iter().map(|operation| operation.path)));
    }
    let mut unused = options
        .methods
        .iter()
        .filter(|method| operations.iter().all(|operation| operation.method != **method));
    if operations.iter().any(|operation| operation.is_kept(options)) {
        return Ok(unused
            .map(|method| Warning::new(format!("no operation has the method `{method}`")))
            .collect());
    }
    Err(match unused.next() {
        Some(method) => {
            no_match("method", method.as_str(), operations.iter().map(|operation| operation.method.as_str()))
        }
        None => Error::new(ErrorCode::InvalidDefinition, "no operation passes all the filters at once")
            .with_hint("drop one; an operation has to fit a tag, a path and a method that are given"),
    })
}

fn no_match<'a>(kind: &str, wanted: &str, existing: impl Iterator<Item = &'a str>) -> Error {
    let existing: IndexSet<_> = existing.collect();
    let mut listed: Vec<_> =
        existing.iter().take(MAX_LISTED).map(|text| format!("`{}`", shown(text))).collect();
    if existing.len() > MAX_LISTED {
        listed.push(format!("and {} more", existing.len() - MAX_LISTED));
    }
    let hint = match kitbag_core::nearest(wanted, existing.iter().copied()) {
        _ if existing.is_empty() => format!("drop the filter; the document has no {kind}s"),
        Some(near) => format!("did you mean `{}`? The document has {}", shown(near), listed.join(", ")),
        None => format!("the document has {}", listed.join(", ")),
    };
    Error::new(ErrorCode::InvalidDefinition, format!("no operation has the {kind} `{}`", shown(wanted)))
        .with_hint(hint)
}
