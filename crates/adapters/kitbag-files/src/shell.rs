//! `shell`: one command line, started in the root.

use std::{collections::VecDeque, path::Path, pin::pin, time::Duration};

use kitbag_core::{Effect, FilesSource, Input, Process, Result, ToolResult};
use kitbag_process::{Child, Pipes};
use serde::Deserialize;
use serde_json::json;
use tokio::{io::AsyncReadExt, time::timeout};

use crate::{
    actions::{Description, arguments},
    fault::invalid,
};

/// How long output is awaited after the tree has ended. Only a detached process still holds it then.
const LINGER: Duration = Duration::from_millis(250);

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
        if source.read_only { &mut sandbox.read } else { &mut sandbox.write }.push(root.to_owned());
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
    Pipes { stdin, mut stdout, .. }: Pipes,
    max_bytes: usize,
) -> ToolResult {
    drop(stdin);
    let mut output = Ends { half: max_bytes / 2, ..Ends::default() };
    let exit = {
        let mut reading = pin!(async {
            let mut chunk = vec![0; 64 << 10];
            while let Ok(length @ 1..) = stdout.read(&mut chunk).await {
                output.take(&chunk[..length]);
            }
        });
        tokio::select! {
            () = &mut reading => child.wait().await,
            exit = child.wait() => {
                let _ = timeout(LINGER, reading).await;
                exit
            }
        }
    };
    let text = output.into_text() + &child.stderr_tail();
    match (exit.is_success(), text.is_empty()) {
        (true, true) => ToolResult::text("[no output]"),
        (true, false) => ToolResult::text(&text),
        (false, _) => ToolResult::failure(format!("the command {exit}\n{text}").trim_end()),
    }
}

/// The start and the end of some output. A build's errors come last.
#[derive(Default)]
struct Ends {
    half: usize,
    start: Vec<u8>,
    end: VecDeque<u8>,
    left_out: u64,
}

impl Ends {
    fn take(&mut self, bytes: &[u8]) {
        let (start, rest) = bytes.split_at(bytes.len().min(self.half - self.start.len()));
        self.start.extend(start);
        self.end.extend(rest);
        let excess = self.end.len().saturating_sub(self.half);
        self.end.drain(..excess);
        self.left_out += excess as u64;
    }

    fn into_text(mut self) -> String {
        if self.left_out > 0 {
            self.start.extend(format!("\n[cut: {} bytes are left out here]\n", self.left_out).bytes());
        }
        self.start.extend(self.end);
        String::from_utf8_lossy(&self.start).into_owned()
    }
}
