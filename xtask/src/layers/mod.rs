//! Checks the crate graph against the architecture's table of layers.

mod engine;
mod graph;
mod sources;
mod table;
#[cfg(test)]
mod tests;
mod wording;

use anyhow::{Context, Result, ensure};

use self::graph::{Graph, Kind, Package};
use self::table::{BINARY, BINARY_ONLY_FEATURES, HTTP_SERVER_ONLY, KEPT_OUT};
use crate::programs::{self, cargo};

pub(crate) fn check() -> Result<()> {
    let metadata = programs::read(&mut cargo("metadata --locked --all-features --format-version 1"))?;
    let graph: Graph = serde_json::from_str(&metadata).context("cannot read cargo's metadata")?;
    let mut violations = violations(&graph);

    // The metadata merges every crate's features, so it cannot show what a library's own
    // dependencies turn on. A tree without the binary can.
    let features = programs::read(
        cargo("tree --locked --workspace --edges normal --invert serde_json --depth 0 --format {f}")
            .args(["--exclude", BINARY]),
    )?;
    violations.extend(inherited_features(&features));
    violations.extend(engine::violations()?);
    violations.extend(wording::violations()?);

    let stdio_alone = programs::read(&mut cargo(
        "tree --locked -p kitbag --no-default-features --features stdio-server --edges normal --prefix none",
    ))?;
    violations.extend(http_libraries(&stdio_alone));

    for violation in &violations {
        eprintln!("{violation}");
    }
    ensure!(violations.is_empty(), "the code breaks the rules in xtask/src/layers");
    Ok(())
}

fn violations(graph: &Graph) -> Vec<String> {
    let of = |member| [wrong_layers(graph, member), leaks(graph, member), declared_features(member)].concat();
    graph.members().flat_map(of).collect()
}

fn wrong_layers(graph: &Graph, member: &Package) -> Vec<String> {
    let Some(allowed) = table::allowed(&member.name) else {
        return vec![format!("{} has no layer: add it to the table", member.name)];
    };
    member
        .dependencies
        .iter()
        .filter(|dependency| dependency.kind != Some(Kind::Dev))
        .map(|dependency| dependency.name.as_str())
        .filter(|name| graph.members().any(|other| other.name == *name) && !allowed.contains(name))
        .map(|name| format!("{} may not depend on {name}", member.name))
        .collect()
}

fn leaks(graph: &Graph, member: &Package) -> Vec<String> {
    let Some((_, kept_out)) = KEPT_OUT.iter().find(|(name, _)| *name == member.name) else {
        return Vec::new();
    };
    let describe = |chain: &Vec<&str>| {
        let library = chain.last().filter(|name| kept_out.contains(name))?;
        Some(format!("{} may not build on {library}: {}", member.name, chain.join(" -> ")))
    };
    graph.chains(member).iter().filter_map(describe).collect()
}

/// Dev-dependencies count here, or a library's tests would never run without these features.
fn declared_features(member: &Package) -> Vec<String> {
    member
        .dependencies
        .iter()
        .filter(|dependency| member.name != BINARY && dependency.name == "serde_json")
        .flat_map(|dependency| &dependency.features)
        .filter(|feature| BINARY_ONLY_FEATURES.contains(&feature.as_str()))
        .map(|feature| format!("{} turns on serde_json's {feature}, which only {BINARY} may", member.name))
        .collect()
}

/// `features` lists those that serde_json has in a build without the binary.
fn inherited_features(features: &str) -> Vec<String> {
    let describe = |feature| {
        format!(
            "serde_json has {feature} even without {BINARY}; to see why, run \
             `cargo tree --workspace --exclude {BINARY} --edges features --invert serde_json`"
        )
    };
    features.split([',', '\n']).filter(|it| BINARY_ONLY_FEATURES.contains(it)).map(describe).collect()
}

/// `tree` has a line for each crate in a build that serves stdio alone.
fn http_libraries(tree: &str) -> Vec<String> {
    let is_built = |library: &&&str| tree.lines().any(|line| line.split(' ').next() == Some(library));
    HTTP_SERVER_ONLY
        .iter()
        .filter(is_built)
        .map(|library| format!("serving stdio alone builds {library}"))
        .collect()
}
