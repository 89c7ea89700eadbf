//! Goes through a tree in the order of its names, following no link.

use std::{
    ffi::{OsStr, OsString},
    ops::ControlFlow,
    path::{Path, PathBuf},
};

use cap_std::fs::{Dir, FileType};
use globset::{GlobBuilder, GlobSet, GlobSetBuilder};
use ignore::gitignore::{Gitignore, GitignoreBuilder};
use kitbag_core::Result;

use crate::{
    fault::{failed, invalid},
    folder::{MAX_DEPTH, Place},
    job::Job,
    page::Page,
    text::{Content, Opened},
};

/// Globs are limited in length, since compiling one recurses into its braces.
const MAX_GLOB_CHARS: usize = 1000;

/// An entry of the tree that is not a folder.
pub(crate) struct Entry<'a> {
    pub(crate) dir: &'a Dir,
    pub(crate) name: &'a OsStr,
    pub(crate) kind: FileType,
    /// The path from the root.
    pub(crate) path: &'a Path,
    /// The path from where the walk started.
    pub(crate) below: &'a Path,
}

type Visit<'a> = dyn FnMut(&Entry<'_>) -> Result<ControlFlow<()>> + 'a;

pub(crate) struct Walk<'a> {
    job: &'a Job,
    /// Whether `.git` and what `.gitignore` names are visited too.
    includes_ignored: bool,
    /// The most steps from the start to an entry.
    depth: usize,
    start: PathBuf,
    /// The rules of each folder from the root to the current one, with its path.
    rules: Vec<(PathBuf, Gitignore)>,
    ignored: usize,
    unreadable: usize,
}

impl<'a> Walk<'a> {
    pub(crate) fn new(job: &'a Job, includes_ignored: bool, depth: usize) -> Self {
        let (start, rules) = (PathBuf::new(), Vec::new());
        Self { job, includes_ignored, depth, start, rules, ignored: 0, unreadable: 0 }
    }

    /// Visits what is under the folder `start`, until `visit` breaks.
    pub(crate) fn run(&mut self, start: &Place<'_>, visit: &mut Visit<'_>) -> Result<()> {
        start.expect_folder()?;
        self.start = start.path();
        let paths: Vec<_> = self.start.ancestors().map(Path::to_owned).collect();
        for (dir, path) in start.dirs().zip(paths.iter().rev()) {
            self.learn_rules(dir, path);
        }
        let entries = entries(self.job, start.dir(), &self.start)?;
        self.descend(start.dir(), &start.path(), entries, 1, visit).map(drop)
    }

    /// Adds notes on what was skipped. Ignored files are mentioned only if nothing was found.
    pub(crate) fn explain(&self, page: &mut Page) {
        if self.unreadable > 0 {
            page.note(format!(
                "folders that are unreadable or too deep were passed over: {}",
                self.unreadable
            ));
        }
        if self.ignored > 0 && page.lines() == 0 {
            page.note(
                "`.git` and what `.gitignore` names were passed over; set `includeIgnored` to see them",
            );
        }
    }

    fn descend(
        &mut self,
        dir: &Dir,
        path: &Path,
        listed: Vec<(OsString, FileType)>,
        depth: usize,
        visit: &mut Visit<'_>,
    ) -> Result<ControlFlow<()>> {
        for (name, kind) in listed {
            self.job.cancellation.check()?;
            let path = path.join(&name);
            let flow = if self.is_ignored(&path, kind.is_dir()) {
                self.ignored += 1;
                continue;
            } else if !kind.is_dir() {
                let below = path.strip_prefix(&self.start).unwrap_or(&path);
                visit(&Entry { dir, name: &name, kind, path: &path, below })?
            } else if depth >= self.depth {
                continue;
            } else if path.iter().count() <= MAX_DEPTH
                && let Ok(inner) = self.job.folder.enter(dir, &name, &path)
                && let Ok(listed) = entries(self.job, &inner, &path)
            {
                let known = self.rules.len();
                self.learn_rules(&inner, &path);
                let flow = self.descend(&inner, &path, listed, depth + 1, visit)?;
                self.rules.truncate(known);
                flow
            } else {
                self.unreadable += 1;
                continue;
            };
            if flow.is_break() {
                return Ok(flow);
            }
        }
        Ok(ControlFlow::Continue(()))
    }

    fn learn_rules(&mut self, dir: &Dir, path: &Path) {
        if !self.includes_ignored {
            self.rules.extend(read_rules(self.job, dir).map(|rules| (path.to_owned(), rules)));
        }
    }

    /// The matching rule in the nearest `.gitignore` decides.
    fn is_ignored(&self, path: &Path, is_dir: bool) -> bool {
        let verdict = |(base, rules): &(PathBuf, Gitignore)| {
            let verdict = rules.matched(path.strip_prefix(base).ok()?, is_dir);
            (!verdict.is_none()).then(|| verdict.is_ignore())
        };
        !self.includes_ignored
            && (path.ends_with(".git") || self.rules.iter().rev().find_map(verdict) == Some(true))
    }
}

fn read_rules(job: &Job, dir: &Dir) -> Option<Gitignore> {
    let name = Path::new(".gitignore");
    let (file, metadata) = job.folder.open_file(dir, name.as_os_str(), name).ok()?;
    let opened = Opened::new(job, name, file, metadata.len()).ok()?;
    let Content::Text(encoding) = opened.content() else { return None };
    let mut lines = opened.lines(encoding).ok()?;
    let mut rules = GitignoreBuilder::new(".");
    while let Some(line) = lines.next().ok()? {
        if line.len() <= MAX_GLOB_CHARS {
            // Git also skips a line that is not a valid pattern.
            let _ = rules.add_line(None, &String::from_utf8_lossy(line));
        }
    }
    rules.build().ok()
}

/// What the folder at `path` holds, sorted, without what is private.
pub(crate) fn entries(job: &Job, dir: &Dir, path: &Path) -> Result<Vec<(OsString, FileType)>> {
    let mut entries = Vec::new();
    for entry in dir.entries().map_err(|error| failed(path, &error))? {
        job.cancellation.check()?;
        let entry = entry.map_err(|error| failed(path, &error))?;
        let name = entry.file_name();
        // Some file systems list no types. An entry can also be gone by now.
        let listed = entry.file_type().ok().filter(|kind| *kind != FileType::unknown());
        let kind = listed.or_else(|| Some(dir.symlink_metadata(&name).ok()?.file_type()));
        if let Some(kind) = kind.filter(|_| !job.folder.is_private(&path.join(&name))) {
            entries.push((name, kind));
        }
    }
    entries.sort_unstable_by(|one, other| one.0.cmp(&other.0));
    Ok(entries)
}

/// A glob in which only `**` crosses a `/`.
pub(crate) fn compile_glob(pattern: &str) -> Result<GlobSet> {
    if pattern.starts_with('/') || pattern.split('/').any(|step| step == "..") {
        return Err(invalid("a glob cannot start with `/` or hold `..`", "put the folder in `path`"));
    }
    if pattern.chars().count() > MAX_GLOB_CHARS {
        return Err(invalid(format!("the glob is longer than {MAX_GLOB_CHARS} characters"), "shorten it"));
    }
    let glob = GlobBuilder::new(pattern.trim_start_matches("./")).literal_separator(true).build();
    glob.and_then(|glob| GlobSetBuilder::new().add(glob).build()).map_err(|error| {
        invalid(
            format!("the glob is not valid: {}", error.kind()),
            "use `*`, `**`, `?`, `[abc]` and `{a,b}`, as in `src/**/*.rs`",
        )
    })
}
