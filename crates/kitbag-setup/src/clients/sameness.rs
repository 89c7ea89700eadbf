//! Decides whether two definitions are the same server, and merges what they need.

use std::collections::BTreeMap;

use kitbag_core::{Digest, McpSource, McpTransport, Pattern, SecretName, Source, SourceKind, ToolDefinition};
use kitbag_import::clients::Server;
use kitbag_ports::{ExposeSecret, SecretString};

/// A digest of how a server is reached. It leaves out what differs between clients and shells: the variables that are
/// passed on, and which of the two HTTP transports answered.
pub(super) fn reach(source: &Source) -> Digest {
    let reached = source.mcp().map(|mcp| match mcp.transport.clone() {
        McpTransport::Sse(endpoint) => McpTransport::Http(endpoint),
        McpTransport::Stdio(mut process) => {
            process.pass_env.clear();
            process.secret_env.clear();
            McpTransport::Stdio(process)
        }
        transport => transport,
    });
    Digest::of(serde_json::to_string(&reached.map(|transport| Source::from(McpSource::new(transport)))))
}

/// Whether the secret `name` is only a variable of the user's, passed on under its own name.
fn is_passed(source: &Source, name: &SecretName) -> bool {
    source.secret_from.get(name).is_some_and(|variable| variable == name.as_str())
}

/// Whether two sources that are [reached](reach) alike want the same secrets, from the same variables.
pub(super) fn need_same_secrets(one: &Source, other: &Source) -> bool {
    let has_all = |from: &Source, to: &Source| {
        let has = |name| to.process().is_some_and(|process| process.secret_env.contains(name));
        from.process()
            .is_none_or(|process| process.secret_env.iter().all(|name| has(name) || is_passed(from, name)))
    };
    let reads_another =
        |(name, variable)| other.secret_from.get(name).is_some_and(|theirs| theirs != variable);
    has_all(one, other) && has_all(other, one) && !one.secret_from.iter().any(reads_another)
}

/// Whether the two hold different values for some secret.
pub(super) fn differ(
    one: &BTreeMap<SecretName, SecretString>,
    other: &BTreeMap<SecretName, SecretString>,
) -> bool {
    one.iter().any(|(name, ours)| {
        other.get(name).is_some_and(|theirs| theirs.expose_secret() != ours.expose_secret())
    })
}

pub(super) fn is_same_entry(one: &Server, other: &Server) -> bool {
    reach(&one.source) == reach(&other.source)
        && need_same_secrets(&one.source, &other.source)
        && !differ(&one.secrets, &other.secrets)
}

/// Whether the filters of `source` let the server's tool `name` through.
pub(super) fn offers(source: &Source, name: &str) -> bool {
    let fits = |patterns: &[Pattern]| patterns.iter().any(|pattern| pattern.matches(name));
    source.mcp().is_none_or(|mcp| (mcp.allow.is_empty() || fits(&mcp.allow)) && !fits(&mcp.deny))
}

/// Extends `kept` with what `other`, a definition of the same server, needs in order to work as it did: projects,
/// timeouts, roots and variables.
pub(super) fn absorb(kept: &mut ToolDefinition, other: &ToolDefinition) {
    if other.only_in.is_empty() {
        kept.only_in.clear();
    } else if !kept.only_in.is_empty() {
        kept.only_in.extend(other.only_in.iter().cloned());
    }
    kept.not_in.extend(other.not_in.iter().cloned());
    kept.not_in.retain(|project| !other.only_in.contains(project));

    let (source, theirs) = (&mut kept.source, &other.source);
    let usual = Source::from(source.kind.clone());
    // A timeout below the default is one that the user chose.
    if theirs.timeout > source.timeout && source.timeout >= usual.timeout {
        (source.timeout, source.max_time) = (theirs.timeout, source.max_time.max(theirs.timeout));
    }
    let (SourceKind::Mcp(mcp), Some(their_mcp)) = (&mut source.kind, theirs.mcp()) else { return };
    if mcp.start_timeout >= McpSource::new(mcp.transport.clone()).start_timeout {
        mcp.start_timeout = mcp.start_timeout.max(their_mcp.start_timeout);
    }
    mcp.roots |= their_mcp.roots;
    let (McpTransport::Stdio(process), Some(their_process)) = (&mut mcp.transport, theirs.process()) else {
        return;
    };
    for name in &their_process.secret_env {
        if !process.secret_env.contains(name) {
            process.pass_env.retain(|passed| passed != name.as_str());
            process.secret_env.push(name.clone());
            source.secret_from.extend(theirs.secret_from.get(name).map(|from| (name.clone(), from.clone())));
        }
    }
    for name in &their_process.pass_env {
        if !process.pass_env.contains(name)
            && !process.secret_env.iter().any(|secret| secret.as_str() == name)
        {
            process.pass_env.push(name.clone());
        }
    }
}

/// Narrows the filters of `kept` to the tools that pass the filters of both.
pub(super) fn narrow(kept: &mut McpSource, other: &McpSource) {
    let more: Vec<_> = other.deny.iter().filter(|pattern| !kept.deny.contains(pattern)).cloned().collect();
    kept.deny.extend(more);
    if kept.allow.is_empty() {
        kept.allow.clone_from(&other.allow);
    } else if !other.allow.is_empty() {
        let only_here = kept.allow.iter().filter(|pattern| !other.allow.contains(pattern));
        kept.deny.extend(only_here.cloned());
    }
}
