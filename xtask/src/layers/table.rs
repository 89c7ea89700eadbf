//! Which crate may depend on which.

type Group = &'static [&'static str];

const CORE: Group = &["kitbag-core"];
const IMPORT: Group = &["kitbag-import"];
const PORTS: Group = &["kitbag-ports"];
const ENGINE: Group = &["kitbag-engine"];
const ABOVE_ENGINE: Group = &["kitbag-agent", "kitbag-setup"];
const SYSTEM: Group = &["kitbag-process", "kitbag-net"];
const WIRE: Group = &["kitbag-wire"];
const VAULT: Group = &["kitbag-vault"];
const COPY: Group = &["kitbag-copy"];
const BACKUP: Group = &["kitbag-backup"];
const ADAPTERS: Group = &[
    "kitbag-api",
    "kitbag-broker",
    "kitbag-command",
    "kitbag-files",
    "kitbag-keychain",
    "kitbag-mcp",
    "kitbag-models",
    "kitbag-oauth",
    "kitbag-postgres",
    "kitbag-quickjs",
    "kitbag-redb",
    "kitbag-tracing",
];
const SERVER: Group = &["kitbag-server"];
const COMPOSITION: Group = &["kitbag"];
const TESTKIT: Group = &["kitbag-testkit"];

/// The one crate that may turn on [`BINARY_ONLY_FEATURES`].
pub(super) const BINARY: &str = "kitbag-cli";

/// Features of serde_json that change the behaviour of every program which links it.
pub(super) const BINARY_ONLY_FEATURES: Group = &["arbitrary_precision", "preserve_order"];

/// Crates, and the workspace crates that they may depend on outside their tests.
const LAYERS: &[(Group, &[Group])] = &[
    (CORE, &[]),
    (IMPORT, &[CORE]),
    (PORTS, &[CORE]),
    (ENGINE, &[CORE, PORTS]),
    (ABOVE_ENGINE, &[CORE, IMPORT, PORTS, ENGINE]),
    (SYSTEM, &[CORE]),
    (WIRE, &[CORE]),
    (VAULT, &[CORE, PORTS]),
    (COPY, &[CORE, PORTS]),
    (BACKUP, &[CORE, PORTS, VAULT]),
    (ADAPTERS, &[CORE, IMPORT, PORTS, SYSTEM, WIRE, VAULT, COPY]),
    (SERVER, &[CORE, IMPORT, PORTS, ENGINE, ABOVE_ENGINE, WIRE]),
    (&["kitbag-contract"], &[CORE, PORTS]),
    (
        COMPOSITION,
        &[CORE, IMPORT, PORTS, ENGINE, ABOVE_ENGINE, SYSTEM, WIRE, VAULT, BACKUP, ADAPTERS, SERVER],
    ),
    (&[BINARY], &[COMPOSITION]),
    (&["kitbag-bench"], &[CORE, TESTKIT]),
    (&["kitbag-checks"], &[CORE, IMPORT, PORTS, ENGINE, SYSTEM, ADAPTERS, COMPOSITION]),
    (&["kitbag-soak"], &[TESTKIT]),
    (&["kitbag-testkit", "xtask"], &[]),
];

/// Crates, and the libraries that must be nowhere among what they build on.
pub(super) const KEPT_OUT: &[(&str, Group)] = &[
    ("kitbag-core", &["tokio", "reqwest", "rmcp", "redb", "axum"]),
    ("kitbag-ports", &["reqwest", "rmcp", "redb", "axum"]),
];

/// Libraries that a program which serves only stdio must not build.
pub(super) const HTTP_SERVER_ONLY: Group = &["axum", "hyper", "rustls"];

/// The workspace crates that `name` may depend on, or `None` if it has no layer.
pub(super) fn allowed(name: &str) -> Option<Vec<&'static str>> {
    LAYERS.iter().find(|(crates, _)| crates.contains(&name)).map(|(_, groups)| groups.concat())
}
