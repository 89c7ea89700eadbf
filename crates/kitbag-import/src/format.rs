//! The formats of a document, and how one is recognised.

use std::{fmt, path::Path};

/// How a document is written.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Format {
    /// JSON, with comments and trailing commas.
    Json,
    /// YAML 1.2, with merge keys.
    Yaml,
    /// TOML 1.1.
    Toml,
}

impl Format {
    /// The format that a file's extension stands for, in any case.
    pub fn of_path(path: &Path) -> Option<Self> {
        match path.extension()?.to_str()?.to_ascii_lowercase().as_str() {
            "json" | "jsonc" => Some(Self::Json),
            "yaml" | "yml" => Some(Self::Yaml),
            "toml" => Some(Self::Toml),
            _ => None,
        }
    }

    /// Guesses the format from the first line that is neither blank nor a `#` comment.
    pub(crate) fn sniff(text: &str) -> Self {
        let mut lines = text.lines().map(str::trim);
        let first = lines.find(|line| !line.is_empty() && !line.starts_with('#')).unwrap_or_default();
        let is_key = |key: &str| {
            !key.trim().is_empty() && key.chars().all(|c| c.is_alphanumeric() || "_-.$\"' \t".contains(c))
        };
        let header = first.strip_prefix('[').and_then(|rest| rest.trim_start_matches('[').split_once(']'));
        if header.or_else(|| first.split_once('=')).is_some_and(|(key, _)| is_key(key)) {
            Self::Toml
        } else if ["{", "[", "//", "/*"].iter().any(|start| text.trim_start().starts_with(start)) {
            Self::Json
        } else {
            Self::Yaml
        }
    }
}

impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Json => "JSON",
            Self::Yaml => "YAML",
            Self::Toml => "TOML",
        })
    }
}
