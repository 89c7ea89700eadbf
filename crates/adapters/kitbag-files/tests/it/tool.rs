//! A started tool on a scratch folder.

use std::{fs, path::PathBuf, sync::Arc};

use kitbag_core::{Tool, ToolDefinition, ToolResult};
use kitbag_files::FilesDriver;
use kitbag_ports::{Call, Launch, RunningTool, ToolDriver};
use serde_json::{Value, json};
use tempfile::TempDir;

/// A started files tool. Its root is `root` in the scratch folder, and `root/state/home` is a private path.
pub(crate) struct Started {
    scratch: TempDir,
    pub(crate) tool: Tool,
    pub(crate) running: Arc<dyn RunningTool>,
}

impl Started {
    pub(crate) async fn new() -> Self {
        Self::with(json!({})).await
    }

    pub(crate) async fn with(mut source: Value) -> Self {
        let scratch = TempDir::new().unwrap();
        let root = scratch.path().join("root");
        fs::create_dir(&root).unwrap();
        (source["type"], source["root"]) = (json!("files"), json!(root));
        let definition: ToolDefinition =
            serde_json::from_str(&json!({ "id": "files", "source": source }).to_string()).unwrap();
        let mut launch = Launch::new(Tool::new(definition.clone(), None).unwrap().into());
        launch.private_paths.push(root.join("state/home"));
        let running = FilesDriver::new().start(launch).await.unwrap();
        let capture = running.discover().await.unwrap().capture;
        Self { scratch, tool: Tool::new(definition, capture.map(Arc::new)).unwrap(), running }
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.scratch.path().join("root").join(name)
    }

    pub(crate) fn put(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
    }

    pub(crate) fn get(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap()
    }

    pub(crate) fn prepare(&self, action: &str, input: Value) -> Call {
        Call::new(self.tool.action(action).unwrap().clone(), input.try_into().unwrap())
    }

    pub(crate) async fn call(&self, action: &str, input: Value) -> ToolResult {
        self.running.call(self.prepare(action, input)).await.unwrap()
    }

    pub(crate) async fn ok(&self, action: &str, input: Value) -> String {
        let result = self.call(action, input).await;
        assert!(!result.is_error(), "{result:?}");
        result.joined_text()
    }

    pub(crate) async fn fails(&self, action: &str, input: Value, words: &str) {
        let result = self.call(action, input.clone()).await;
        assert!(result.is_error() && result.joined_text().contains(words), "{action} {input}: {result:?}");
    }
}

pub(crate) fn edit(path: &str, old: &str, new: &str) -> Value {
    json!({ "path": path, "oldText": old, "newText": new })
}

pub(crate) fn utf16(text: &str, pair: fn(u16) -> [u8; 2]) -> Vec<u8> {
    format!("\u{feff}{text}").encode_utf16().flat_map(pair).collect()
}
