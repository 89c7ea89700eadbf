//! Keeps each input whose schema has `"format": "path"` inside the tool's folder.

use std::{
    io,
    path::{Component, Path, PathBuf},
};

use kitbag_core::{Error, ErrorCode, Input, Process, Result, Subschemas};
use serde_json::Value;

use crate::{arguments::Arg, ready};

/// The most symbolic links that one path may go through, as on Linux.
const MAX_LINKS: usize = 40;
/// A longer path cannot be inspected on the other machine, and so could hide a link.
const MAX_PATH_BYTES: usize = 1000;

/// The paths that one call gives, each with the name of its input.
pub(crate) struct Paths(Vec<(String, String)>);

impl Paths {
    pub(crate) fn of(process: &Process, schema: &Value, input: &Input, args: &[Arg<'_>]) -> Self {
        let (root, mut paths) = (Subschemas::of(schema), Vec::new());
        for (name, value) in input.as_map() {
            let mut found = Vec::new();
            collect(&root.member(name), value, ready::takes_path(process, name), &mut found);
            if found.is_empty() {
                continue;
            }
            // Check the whole argument too: in `docs/{name}.md`, only the full path may name a link that leads out.
            let joined = args.iter().filter(|arg| arg.is_joined && arg.inputs.contains(&name.as_str()));
            found.extend(joined.map(operand));
            paths.extend(found.into_iter().map(|path| (name.clone(), path.to_owned())));
        }
        Self(paths)
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// For a program on another machine: makes each path relative to `folder`, and refuses one whose text leads
    /// outside. That machine then refuses any link in the path.
    pub(crate) fn below(&self, folder: Option<&Path>) -> Result<Vec<String>> {
        let below = |(input, path): &(String, String)| {
            let rest = folder.filter(|it| it.has_root()).and_then(|it| Path::new(path).strip_prefix(it).ok());
            let rest = rest.and_then(Path::to_str).unwrap_or(path);
            let steps: Vec<_> = rest.split('/').filter(|step| !matches!(*step, "" | ".")).collect();
            if rest.starts_with(['/', '~']) || steps.contains(&"..") || rest.len() > MAX_PATH_BYTES {
                return Err(Error::new(
                    ErrorCode::InvalidInput,
                    format!("a path in `{input}` may lead outside the tool's folder"),
                )
                .with_hint("give a path from that folder, without `..`"));
            }
            Ok(steps.join("/"))
        };
        self.0.iter().map(below).collect()
    }

    /// Refuses a path that leads out of `folder`, or by which the program would reach one of `private`.
    pub(crate) fn check(&self, folder: &Path, private: &[PathBuf]) -> Result<()> {
        let real = |path: &Path| without_links(&std::path::absolute(path)?);
        let folder = real(folder).map_err(|error| {
            Error::new(ErrorCode::StartFailed, format!("the tool's folder cannot be found: {error}"))
                .with_hint("create it, or correct `cwd`")
        })?;
        let private: Vec<_> = private.iter().filter_map(|path| real(path).ok()).collect();
        for (input, path) in &self.0 {
            let refused = |what: &str, hint: &str| {
                Error::new(ErrorCode::InvalidInput, format!("a path in `{input}` {what}")).with_hint(hint)
            };
            let stay = format!("use a path within `{}`, through no link that leaves it", folder.display());
            let outside = || refused("leads outside the tool's folder", &stay);
            // Many programs read `~` and `~user` as a home folder.
            let first = Path::new(path).components().next();
            if path.starts_with('~')
                && first.is_some_and(|it| it.as_os_str() == "~" || !folder.join(it).exists())
            {
                return Err(outside());
            }
            // Check both readings of `link/..`: the system goes up from the link's target, and programs such as git
            // from the link.
            let whole = folder.join(path);
            for reading in [without_parents(&whole), whole] {
                let place = without_links(&reading)
                    .map_err(|error| refused(&format!("cannot be followed: {error}"), &stay))?;
                if !place.starts_with(&folder) {
                    return Err(outside());
                }
                if private.iter().any(|own| place.starts_with(own) || own.starts_with(&place)) {
                    let hint = "no tool can reach those; name a file or a folder that does not hold them";
                    return Err(refused("includes Kitbag's own files", hint));
                }
            }
        }
        Ok(())
    }
}

fn collect<'v>(schemas: &Subschemas<'_>, value: &'v Value, is_path: bool, found: &mut Vec<&'v str>) {
    let is_path = is_path || schemas.iter().any(|schema| schema["format"] == "path");
    match value {
        Value::String(path) if is_path => found.push(path),
        Value::Array(items) => {
            let of_items = schemas.items();
            items.iter().for_each(|item| collect(&of_items, item, is_path, found));
        }
        Value::Object(members) if !schemas.is_empty() => {
            members.iter().for_each(|(name, member)| collect(&schemas.member(name), member, false, found));
        }
        _ => {}
    }
}

/// An argument without the option at its start, as in `--file=docs/a` or `-fdocs/a`.
fn operand<'a>(arg: &'a Arg<'_>) -> &'a str {
    let start = match arg.lead.find('=') {
        Some(equals) => equals + 1,
        None if arg.lead.starts_with('-') => 2,
        None => 0,
    };
    arg.text.get(start..).unwrap_or(&arg.text)
}

/// `path` with each `..` taken to undo the step before it.
fn without_parents(path: &Path) -> PathBuf {
    let mut plain = PathBuf::new();
    for step in path.components() {
        match step {
            Component::ParentDir => drop(plain.pop()),
            step => plain.push(step),
        }
    }
    plain
}

/// Resolves the links in an absolute path. Unlike `canonicalize`, it accepts a path that does not exist yet, and
/// follows a dangling link, since a program can create a file through either.
fn without_links(path: &Path) -> io::Result<PathBuf> {
    let steps_of =
        |path: &Path| path.components().rev().map(|step| step.as_os_str().into()).collect::<Vec<PathBuf>>();
    let (mut place, mut steps, mut links) = (PathBuf::new(), steps_of(path), 0);
    while let Some(step) = steps.pop() {
        if step == Path::new("..") {
            place.pop();
        } else if step != Path::new(".") {
            place.push(step);
        }
        match place.symlink_metadata() {
            Ok(metadata) if metadata.is_symlink() => {
                links += 1;
                if links > MAX_LINKS {
                    return Err(io::Error::other("it leads through too many links"));
                }
                steps.extend(steps_of(&place.read_link()?));
                place.pop();
            }
            // A path that is too long for us to inspect could hide a link, which the program could still reach step by
            // step.
            Err(error) if error.kind() == io::ErrorKind::InvalidFilename && cfg!(unix) => return Err(error),
            _ => {}
        }
    }
    Ok(place)
}
