//! The order of the engine's modules, and the check that none imports one above it.

use std::collections::HashMap;

use anyhow::{Context, Result};

use super::sources::{self, Source};

/// From the bottom up. A module may import those of its own line and of earlier lines.
const LAYERS: &[&[&str]] = &[
    // The parts. Each has its own type and behaviour, and none knows the toolbox.
    &["tasks"],
    &["aside"],
    &["schema"],
    &["records"],
    &["rates", "run_room"],
    &["links"],
    &["vectors"],
    &["system"],
    &["state"],
    &["secrets"],
    &["people"],
    &["permitted"],
    &["fence"],
    &["audit"],
    &["approvals"],
    &["launcher"],
    &["workspace"],
    &["supervisor"],
    &["manage_policy"],
    &["script_host"],
    // These share a layer: the toolbox holds the parts and the added tools, a tool is called with a view, and a view
    // holds the toolbox.
    &["toolbox", "view", "own_tool", "agents", "shapes"],
    // The operations on a toolbox and its views.
    &["sign_in"],
    &["semantic"],
    &["results"],
    &["lookup"],
    // A script's calls pass the gate, and the gate runs saved scripts.
    &["gate", "scripts"],
    &["schedules"],
    &["worker"],
    &["edit"],
    &["live"],
    &["subscription"],
    &["manager"],
    &["own_tools"],
    &["builder"],
];

pub(super) fn violations() -> Result<Vec<String>> {
    among(&sources::under("crates/kitbag-engine/src")?)
}

fn among(sources: &[Source]) -> Result<Vec<String>> {
    let root = sources.iter().find(|source| source.path == "lib.rs").context("the engine has no lib.rs")?;
    let (root, mut found) = (code_of(root), Vec::new());
    let homes = homes(&root);
    for source in sources.iter().filter(|source| source.path != "lib.rs") {
        let (path, module) = (&source.path, first_word(&source.path));
        let Some(own) = layer_of(module) else {
            found.push(format!("the engine's `{module}` has no layer: add it to xtask/src/layers/engine.rs"));
            continue;
        };
        let mut code = code_of(source);
        if !path.contains('/') || *path == format!("{module}/mod.rs") {
            code = code.replace("\nuse super::", "\nuse crate::");
        }
        for name in code.split("crate::").skip(1).flat_map(first_steps) {
            let imported = homes.get(name).copied().unwrap_or(name);
            if layer_of(imported).is_some_and(|layer| layer > own) {
                found.push(format!("the engine's {path} may not import `{name}`: `{imported}` is above it"));
            }
        }
    }
    Ok(found)
}

fn layer_of(module: &str) -> Option<usize> {
    LAYERS.iter().position(|layer| layer.contains(&module))
}

fn code_of(source: &Source) -> String {
    source.code().flat_map(|(_, line)| ["\n", line]).collect()
}

/// The module of each name that the crate's root exports.
fn homes(root: &str) -> HashMap<&str, &str> {
    let exports = root.split("pub use ").skip(1).filter_map(|export| export.split_once("::"));
    exports
        .flat_map(|(module, names)| first_steps(names).into_iter().map(move |name| (name, module)))
        .collect()
}

/// The first step of each path at the start of `text`: `a` for `a::b`, and `a` and `d` for `{a::{b, c}, d}`.
fn first_steps(text: &str) -> Vec<&str> {
    if !text.starts_with('{') {
        return vec![first_word(text)];
    }
    let (mut steps, mut depth) = (Vec::new(), 0);
    for (at, mark) in text.match_indices(['{', ',', '}']) {
        match mark {
            "{" => depth += 1,
            "}" if depth == 1 => break,
            "}" => depth -= 1,
            _ => {}
        }
        if depth == 1 && mark != "}" {
            // Nothing follows a trailing comma.
            steps.extend(Some(first_word(text[at + 1..].trim_start())).filter(|step| !step.is_empty()));
        }
    }
    steps
}

fn first_word(text: &str) -> &str {
    text.split(|c: char| !c.is_alphanumeric() && c != '_').next().unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn found(path: &str, text: &str) -> usize {
        let files = [("lib.rs", "pub use toolbox::{ToolReport, Toolbox,};"), (path, text)];
        among(&files.map(|(path, text)| Source { path: path.to_owned(), text: text.to_owned() }))
            .unwrap()
            .len()
    }

    #[test]
    fn no_module_of_the_engine_imports_one_above_it() {
        assert_eq!(violations().unwrap(), Vec::<String>::new());
    }

    #[test]
    fn an_import_from_above_is_found_however_it_is_written() {
        assert_eq!(found("secrets/tokens.rs", "use crate::Toolbox;"), 1);
        assert_eq!(found("secrets/tokens.rs", "use crate::{\n state::{self, gate},\n edit::Edit,\n};"), 1);
        assert_eq!(found("secrets/tokens.rs", "let request = crate::edit::request();"), 1);
        assert_eq!(found("secrets/mod.rs", "use super::Toolbox;"), 1);
        assert_eq!(found("gate/run.rs", "use crate::{Toolbox, secrets::Resolved};"), 0);
    }

    #[test]
    fn a_module_without_a_layer_is_found() {
        assert_eq!(found("novelty.rs", ""), 1);
    }
}
