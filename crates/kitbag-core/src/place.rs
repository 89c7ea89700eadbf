//! Where in a document a fault lies.

use std::fmt;

/// One step of a path into a document.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Step {
    /// A key of an object.
    Key(String),
    /// A position in a list, from 0.
    Index(usize),
}

impl From<&str> for Step {
    fn from(key: &str) -> Self {
        Self::Key(key.to_owned())
    }
}

impl From<usize> for Step {
    fn from(index: usize) -> Self {
        Self::Index(index)
    }
}

/// A path into a document and, once someone who has the text has looked it up, its file and line.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Place {
    /// The file, as the user named it.
    pub file: Option<String>,
    /// The line, from 1.
    pub line: Option<usize>,
    /// The keys and indexes that lead to the value.
    pub path: Vec<Step>,
}

impl Place {
    pub(crate) fn prepend(&mut self, step: Step) {
        self.path.insert(0, step);
    }

    /// Whether the place has no file, line or path.
    pub fn is_empty(&self) -> bool {
        self.file.is_none() && self.line.is_none() && self.path.is_empty()
    }

    pub(crate) fn write_before(&self, message: &str, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.is_empty() { f.write_str(message) } else { write!(f, "{self}: {message}") }
    }
}

/// Reads like `kitbag.toml, line 12, tools[0].source`.
impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut path = String::new();
        for step in &self.path {
            match step {
                Step::Key(key) if path.is_empty() => path.push_str(key),
                Step::Key(key) => path.extend([".", key]),
                Step::Index(index) => path.push_str(&format!("[{index}]")),
            }
        }
        let line = self.line.map(|line| format!("line {line}"));
        let path = Some(path).filter(|path| !path.is_empty());
        let parts: Vec<_> = [self.file.clone(), line, path].into_iter().flatten().collect();
        f.write_str(&parts.join(", "))
    }
}
