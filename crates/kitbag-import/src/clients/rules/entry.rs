//! The rules that stand in a server's own entry.

use kitbag_core::McpSource;

use super::{Decision, Rule, RuleForm, Subject};
use crate::document::Node;

/// The policy that `trust: true` is equivalent to in Gemini.
const TRUSTED: &str = r#"{"decision":"allow","priority":200,"modes":["default","autoEdit","yolo"]}"#;

/// The rules of the entry `server`, whose filters are in `mcp`. Of two that fit one tool, the later wins.
pub(in crate::clients) fn of_entry(server: &str, node: &Node, mcp: &McpSource) -> Vec<Rule> {
    let named =
        |pattern: &str| Subject::Named { server: Some(server.to_owned()), pattern: pattern.to_owned() };
    let label = |key: &str| format!("`{key}` of `{server}`");
    let mut rules = Vec::new();
    if node.flag("trust") == Some(true) {
        rules.push(Rule::new(label("trust"), Decision::Allow, RuleForm::Policy(TRUSTED.into()), named("*")));
    }
    let of_tools = node.get("tools").into_iter().flat_map(Node::object_members);
    let modes = of_tools.map(|(tool, settings)| (tool, settings, "approval_mode"));
    for (pattern, settings, key) in [("*", node, "default_tools_approval_mode")].into_iter().chain(modes) {
        let Some(mode) = settings.text_of(key) else { continue };
        let decision = if mode == "approve" { Decision::Allow } else { Decision::Ask };
        rules.push(Rule::new(label(key), decision, RuleForm::ApprovalMode(mode.to_owned()), named(pattern)));
    }
    let filter = |subject| {
        Rule::new(format!("the tool filter of `{server}`"), Decision::Deny, RuleForm::Filter, subject)
    };
    if !mcp.allow.is_empty() {
        let patterns = mcp.allow.iter().map(ToString::to_string).collect();
        rules.push(filter(Subject::Except { server: server.to_owned(), patterns }));
    }
    rules.extend(mcp.deny.iter().map(|pattern| filter(named(pattern.as_str()))));
    rules
}
