//! Modern tasks, against the task manager of rmcp, which is the protocol makers' own SDK.

use std::sync::Arc;

use kitbag_contract::RecordingCaller;
use kitbag_core::{Era, McpSource, McpTransport};
use kitbag_mcp::McpDriver;
use rmcp::{
    ErrorData, RoleServer, ServerHandler, ServiceExt,
    model::{
        CallToolRequestParams, CallToolResponse, CallToolResult, CancelTaskParams, ClientCapabilities,
        ContentBlock, CreateTaskResult, GetTaskParams, GetTaskResult, ServerCapabilities, ServerConfig,
        UpdateTaskParams,
    },
    service::RequestContext,
    task_manager::{TaskContext, TaskExit, TaskManager, TaskOptions},
};
use serde_json::json;

use super::puppet::text;
use crate::rig::{Started, call, launch, until};

/// Runs every call as a task. `ask` returns the answer to a question, and any other tool waits to be cancelled.
struct Server(TaskManager);

async fn work(tool: String, task: TaskContext) -> Result<CallToolResult, TaskExit> {
    if tool != "ask" {
        task.cancelled().await;
        return Err(TaskExit::Cancelled);
    }
    let form = json!({ "mode": "form", "message": "Which?", "requestedSchema": { "type": "object", "properties": {} } });
    let question = serde_json::from_value(json!({ "method": "elicitation/create", "params": form })).unwrap();
    let answer = task.request_input("which", question).await?;
    Ok(CallToolResult::success(vec![ContentBlock::text(answer["action"].as_str().unwrap())]))
}

type Context = RequestContext<RoleServer>;

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().enable_tasks().build())
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: Context,
    ) -> Result<CallToolResponse, ErrorData> {
        if !context.client_capabilities().is_some_and(|it| it.supports_tasks()) {
            let required = ClientCapabilities::builder().enable_tasks().build();
            return Err(ErrorData::missing_required_client_capability(required));
        }
        let options = TaskOptions::new().with_poll_interval_ms(1);
        let task = self.0.spawn(options, |task| Box::pin(work(request.name.into_owned(), task)));
        Ok(CallToolResponse::Task(CreateTaskResult::new(task)))
    }

    async fn get_task(&self, request: GetTaskParams, _: Context) -> Result<GetTaskResult, ErrorData> {
        self.0.get_task(&request.task_id).map(GetTaskResult::new)
    }

    async fn update_task(&self, request: UpdateTaskParams, _: Context) -> Result<(), ErrorData> {
        self.0.update_task(&request.task_id, request.input_responses)
    }

    async fn cancel_task(&self, request: CancelTaskParams, _: Context) -> Result<(), ErrorData> {
        self.0.cancel_task(&request.task_id)
    }
}

async fn start(tasks: &TaskManager) -> Started {
    let tasks = tasks.clone();
    let driver = McpDriver::new().with_server("tasks", move |stream| {
        let server = Server(tasks.clone());
        async move { drop(server.serve(stream).await.unwrap().waiting().await) }
    });
    let source = McpSource::new(McpTransport::InProcess("tasks".into()));
    Started::on(&driver, launch(source, Some(Era::Modern))).await.unwrap()
}

#[tokio::test]
async fn a_task_is_followed_through_its_question_to_its_result() {
    let server = start(&TaskManager::new()).await;
    let caller = RecordingCaller::attended();
    caller.will_answer(Ok(text(json!({ "action": "decline" }))));
    let mut asking = call("ask", json!({}));
    asking.caller = Arc::new(caller.clone());
    let result = server.spawn(asking).await.unwrap().unwrap();
    assert_eq!((&*result.joined_text(), caller.questions().len()), ("decline", 1));
}

#[tokio::test]
async fn a_task_whose_call_is_dropped_is_cancelled() {
    let tasks = TaskManager::new();
    let server = start(&tasks).await;
    let waiting = server.spawn(call("wait", json!({})));
    until(|| tasks.running_task_count() == 1).await;
    waiting.abort();
    until(|| tasks.running_task_count() == 0).await;
}
