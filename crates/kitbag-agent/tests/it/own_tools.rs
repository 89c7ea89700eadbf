//! The agent has the same own tools as an MCP client.

use std::sync::Arc;

use kitbag_agent::{Agent, Task};
use kitbag_contract::{
    MemoryStore,
    model::{FakeModel, Turn},
};
use kitbag_core::{Effect, ToolResult};
use kitbag_engine::{OwnTool, OwnToolSpec, Toolbox};
use serde_json::json;

use crate::rig::*;

#[tokio::test(start_paused = true)]
async fn resources_and_prompts_are_tools_whose_reads_pass_the_gate() {
    let rig = Rig::new();
    let task = rig.task_on(json!({ "toolIds": ["shop"], "resources": "tools", "prompts": "tools" })).await;
    let calls = Turn::call("toolbox_prompts", "{}").and_call("toolbox_read", r#"{"uri": "note://a"}"#);
    let model = FakeModel::new([calls, Turn::text("Done")]);
    rig.agent(&model).run(task).await.unwrap();

    let listed: Vec<_> = model.requests()[0].tools.iter().map(|tool| tool.name.clone()).collect();
    assert_eq!(
        listed[..5],
        ["toolbox_resources", "toolbox_read", "toolbox_prompts", "toolbox_prompt", "toolbox_ask"]
    );
    let heard = heard(&model);
    assert!(
        heard[0].contains(r#""total":0"#) && heard[1].contains("there is no resource `note://a`"),
        "{heard:?}"
    );
}

#[tokio::test(start_paused = true)]
async fn a_searchable_action_can_be_described() {
    let rig = Rig::new();
    let task = rig.task_on(json!({ "toolIds": ["shop"], "exposure": { "shop": "search" } })).await;
    let model = FakeModel::new([Turn::call("toolbox_describe", r#"{"id": "shop.pay"}"#), Turn::text("Done")]);
    rig.agent(&model).run(task).await.unwrap();

    assert!(model.requests()[0].tools.iter().any(|tool| tool.name == "toolbox_describe"));
    assert!(heard(&model)[0].contains(r#""inputSchema":{"#), "{:?}", heard(&model));
}

#[tokio::test(start_paused = true)]
async fn a_tool_that_the_program_added_is_listed_and_called_under_the_sessions_name() {
    let spec =
        OwnToolSpec::new("toolbox_who", "Names its caller", &json!({ "type": "object" }), Effect::Read);
    let who = OwnTool::new(spec, |call| async move { Ok(ToolResult::text(&call.caller.who())) });
    let toolbox = Toolbox::builder(Arc::new(MemoryStore::default())).own_tool(who).build().unwrap();
    let model = FakeModel::new([Turn::call("toolbox_who", "{}"), Turn::text("Done")]);
    let session = Agent::new(&toolbox, Arc::new(model.clone())).run(Task::new("Who am I?")).await.unwrap();

    assert!(model.requests()[0].tools.iter().any(|tool| tool.name == "toolbox_who"));
    assert_eq!(heard(&model), [format!("session {}", session.id)]);
}
