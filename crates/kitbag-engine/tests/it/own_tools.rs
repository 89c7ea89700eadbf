//! The table of the toolbox's own tools, and those that a program adds to it.

use std::sync::Arc;

use kitbag_contract::MemoryStore;
use kitbag_core::{Effect, ErrorCode, Input, Result, ToolResult};
use kitbag_engine::{Intent, OwnTool, OwnToolSpec, PreparedView, Toolbox};
use kitbag_ports::Unattended;
use serde_json::json;

use crate::rig::*;

fn tool(name: &'static str, effect: Effect) -> OwnTool {
    let spec = OwnToolSpec::new(name, "Answers", &json!({ "type": "object" }), effect);
    OwnTool::new(spec, |_| async { Ok(ToolResult::text("done")) })
}

fn names(view: &PreparedView) -> Vec<&'static str> {
    view.own_tools().list().into_iter().map(|spec| spec.name).collect()
}

async fn call(view: &PreparedView, name: &str) -> Result<ToolResult> {
    match view.own_tools().interpret(name, Input::default(), Arc::new(Unattended)).await? {
        Intent::Answered(result) => Ok(result),
        Intent::Call(request) => view.call(request).await,
        _ => panic!("`{name}` neither asks nor reads"),
    }
}

#[test]
fn an_added_tool_is_offered_where_its_condition_holds_and_its_calls_are_recorded() {
    paused(async {
        let added =
            tool("toolbox_mine", Effect::Read).offered_if(|view| view.loadout().result_budget.is_some());
        let rig = Rig::built(|builder| builder.own_tool(added));
        let view = rig.view().await;
        assert_eq!(
            (names(&view), code(call(&view, "toolbox_mine").await)),
            (vec![], ErrorCode::UnknownAction)
        );

        rig.set_loadout(&id("agent"), parse(json!({ "toolIds": [], "resultBudget": 4000 }))).await.unwrap();
        let view = rig.view_of("agent").await;
        assert_eq!(names(&view), ["toolbox_result", "toolbox_mine"]);
        assert_eq!(call(&view, "toolbox_mine").await.unwrap().joined_text(), "done");
        let record = rig.audit_before(None, 1).await.unwrap().remove(0);
        assert_eq!((&*record.action, record.code, record.loadout), ("toolbox_mine", None, Some(id("agent"))));
    });
}

#[test]
fn a_loadout_that_turns_read_only_or_is_deleted_stops_an_added_tool_in_an_earlier_view() {
    paused(async {
        let rig = Rig::built(|builder| {
            builder.own_tool(tool("toolbox_get", Effect::Read)).own_tool(tool("toolbox_put", Effect::Write))
        });
        let set = async |read_only: bool| {
            rig.set_loadout(&id("agent"), parse(json!({ "toolIds": [], "readOnly": read_only })))
                .await
                .unwrap();
            rig.view_of("agent").await
        };
        let earlier = set(false).await;
        call(&earlier, "toolbox_put").await.unwrap();

        assert_eq!(names(&set(true).await), ["toolbox_get"]);
        assert_eq!(code(call(&earlier, "toolbox_put").await), ErrorCode::UnknownAction);
        call(&earlier, "toolbox_get").await.unwrap();

        rig.remove_loadout(&id("agent")).await.unwrap();
        assert_eq!(code(call(&earlier, "toolbox_get").await), ErrorCode::UnknownAction);
    });
}

#[test]
fn an_added_tool_needs_a_free_and_legal_name_and_the_schema_of_an_object() {
    let untyped = OwnToolSpec::new("toolbox_mine", "Answers", &json!({}), Effect::Read);
    let untyped = OwnTool::new(untyped, |_| async { Ok(ToolResult::text("done")) });
    let misnamed = ["git_log", "toolbox_a.b", "toolbox_search"].map(|name| tool(name, Effect::Read));
    for tool in misnamed.into_iter().chain([untyped]) {
        let built = Toolbox::builder(Arc::new(MemoryStore::default())).own_tool(tool).build();
        assert_eq!(code(built.map(drop)), ErrorCode::InvalidDefinition);
    }
}
