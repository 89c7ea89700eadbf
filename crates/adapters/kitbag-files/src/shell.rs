//! `shell`: one command line, started in the root.

use std::{path::Path, sync::Arc};

use kitbag_core::{Effect, FilesSource, Input, Process, Result, ToolResult};
use kitbag_ports::OutputSoFar;
use kitbag_process::{Child, Pipes, Printed};
use serde::Deserialize;
use serde_json::json;

use crate::{
    actions::{Description, arguments},
    fault::invalid,
};

/// The most bytes of output that a timeout's error shows.
const SO_FAR_BYTES: usize = 8192;

pub(crate) const DESCRIPTION: Description = Description {
    name: "shell",
    effect: Effect::Destructive,
    text: if cfg!(windows) {
        "Run a PowerShell command, starting in the tool's folder, and get its output. It has no input, and \
         nothing that it starts or sets outlives the call."
    } else {
        "Run a shell command with `sh`, starting in the tool's folder, and get its stdout and stderr together. \
         It has no input, and nothing that it starts or sets outlives the call."
    },
    required: &["command"],
    properties: || json!({ "command": { "type": "string", "minLength": 1, "description": "The command line" } }),
};

/// The shell of `source`, which takes a command line as one further argument.
pub(crate) fn process(source: &FilesSource, root: &Path) -> Process {
    let mut process = match cfg!(windows) {
        true => Process::new("powershell", ["-NoProfile", "-NonInteractive", "-Command"]),
        // The outer shell joins the streams, so that the inner one's syntax errors arrive too.
        false => Process::new("/bin/sh", ["-c", r#"exec /bin/sh -c -- "$1" 2>&1"#, "sh"]),
    };
    process.cwd = Some(root.to_owned());
    process.sandbox.clone_from(&source.sandbox);
    if let Some(sandbox) = &mut process.sandbox {
        let allowed = if source.read_only { &mut sandbox.read } else { &mut sandbox.write };
        allowed.push(root.to_owned());
    }
    process
}

pub(crate) fn command_line(input: Input) -> Result<String> {
    #[derive(Deserialize)]
    struct Arguments {
        command: String,
    }
    let Arguments { command } = arguments(input)?;
    if command.contains('\0') {
        return Err(invalid("the command holds a NUL character", "remove it"));
    }
    Ok(command)
}

/// Lets the command run to its end, however much it writes.
pub(crate) async fn finish(
    child: &Child,
    Pipes { stdin, stdout, .. }: Pipes,
    max_bytes: usize,
    output_so_far: &OutputSoFar,
) -> ToolResult {
    drop(stdin);
    let output = Arc::new(Printed::new(max_bytes, []));
    let so_far = output.clone();
    output_so_far.provide(move || so_far.ends(SO_FAR_BYTES).text);
    let exit = child.wait_with(output.read_all(stdout)).await;
    let text = output.ends(max_bytes).text + &child.stderr(max_bytes);
    match (exit.is_success(), text.is_empty()) {
        (true, true) => ToolResult::text("[no output]"),
        (true, false) => ToolResult::text(&text),
        (false, _) => ToolResult::failure(format!("the command {exit}\n{text}").trim_end()),
    }
}
