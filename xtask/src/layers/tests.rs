//! The layering check, on graphs that are broken on purpose.

use super::graph::{Dependency, Edge, EdgeKind, Graph, Kind, Node, Package};
use super::{inherited_features, violations};

const NORMAL: Option<Kind> = None;
const BUILD: Option<Kind> = Some(Kind::Build);
const DEV: Option<Kind> = Some(Kind::Dev);

/// Checks a graph of edges `(from, to, kind)`, where `to` may end in `/feature`. Crates whose names
/// start with `kitbag` are the workspace.
fn check(edges: &[(&str, &str, Option<Kind>)]) -> Vec<String> {
    let mut graph = Graph::default();
    for &(from, to, kind) in edges {
        let mut parts = to.split('/').map(str::to_owned);
        let name = parts.next().unwrap();
        index(&mut graph, &name);
        let from = index(&mut graph, from);
        graph.resolve.nodes[from].deps.push(Edge { pkg: id(&name), dep_kinds: vec![EdgeKind { kind }] });
        graph.packages[from].dependencies.push(Dependency { name, kind, features: parts.collect() });
    }
    violations(&graph)
}

fn index(graph: &mut Graph, name: &str) -> usize {
    graph.packages.iter().position(|package| package.name == name).unwrap_or_else(|| {
        if name.starts_with("kitbag") {
            graph.workspace_members.push(id(name));
        }
        graph.resolve.nodes.push(Node { id: id(name), deps: Vec::new() });
        graph.packages.push(Package { id: id(name), name: name.into(), dependencies: Vec::new() });
        graph.packages.len() - 1
    })
}

fn id(name: &str) -> String {
    format!("{name}@1.0.0")
}

#[test]
fn a_graph_that_follows_the_table_passes() {
    let found = check(&[
        ("kitbag-cli", "kitbag", NORMAL),
        ("kitbag-cli", "serde_json/preserve_order", NORMAL),
        ("kitbag", "kitbag-mcp", NORMAL),
        ("kitbag-mcp", "kitbag-wire", NORMAL),
        ("kitbag-server", "kitbag-wire", NORMAL),
        ("kitbag-engine", "kitbag-ports", NORMAL),
        ("kitbag-engine", "kitbag-redb", DEV),
        ("kitbag-ports", "tokio", NORMAL),
        ("kitbag-core", "tokio", DEV),
        ("kitbag-core", "serde_json/raw_value", NORMAL),
    ]);
    assert_eq!(found, [""; 0]);
}

#[test]
fn a_dependency_across_the_layers_is_named() {
    for (from, to) in [
        ("kitbag-core", "kitbag-ports"),
        ("kitbag-engine", "kitbag-redb"),
        ("kitbag-mcp", "kitbag-command"),
        ("kitbag-mcp", "kitbag-engine"),
        ("kitbag-server", "kitbag-mcp"),
        ("kitbag", "kitbag-contract"),
        ("kitbag-cli", "kitbag-engine"),
        ("kitbag-engine", "kitbag-testkit"),
    ] {
        for kind in [NORMAL, BUILD] {
            assert_eq!(check(&[(from, to, kind)]), [format!("{from} may not depend on {to}")]);
        }
    }
}

#[test]
fn a_crate_without_a_layer_is_an_error() {
    assert_eq!(check(&[("kitbag-new", "serde", NORMAL)]), ["kitbag-new has no layer: add it to the table"]);
}

#[test]
fn a_library_that_is_kept_out_is_found_at_any_depth() {
    assert_eq!(
        check(&[("kitbag-core", "a", NORMAL), ("a", "b", NORMAL), ("b", "tokio", NORMAL)]),
        ["kitbag-core may not build on tokio: kitbag-core -> a -> b -> tokio"]
    );
    assert_eq!(
        check(&[("kitbag-ports", "rmcp", NORMAL)]),
        ["kitbag-ports may not build on rmcp: kitbag-ports -> rmcp"]
    );
}

#[test]
fn a_library_may_not_turn_on_the_binarys_json_features_even_for_its_tests() {
    for kind in [NORMAL, DEV] {
        assert_eq!(
            check(&[("kitbag-mcp", "serde_json/preserve_order", kind)]),
            ["kitbag-mcp turns on serde_json's preserve_order, which only kitbag-cli may"]
        );
    }
}

#[test]
fn a_json_feature_that_a_third_party_turns_on_is_found() {
    assert_eq!(inherited_features("default,raw_value,std\n"), [""; 0]);
    assert_eq!(inherited_features("arbitrary_precision,default,preserve_order\n").len(), 2);
}

#[test]
fn an_http_library_in_a_build_for_stdio_is_named() {
    let tree = "kitbag v0.1.0\naxum v0.8.1\nhyperlink v1.0.0";
    assert_eq!(super::http_libraries(tree), ["serving stdio alone builds axum"]);
}
