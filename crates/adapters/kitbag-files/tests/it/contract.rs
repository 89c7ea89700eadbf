//! Runs the contract suite that every driver has to pass. Only `shell` can hang or die, so those probes call it.

use std::{
    fs,
    path::{Path, PathBuf},
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::SeqCst},
    },
};

use kitbag_contract::{DriverHarness, Probe};
use kitbag_core::{FilesSource, ToolDefinition};
use kitbag_files::FilesDriver;
use kitbag_ports::{ToolDriver, async_trait};
use kitbag_testkit::{is_running, read_pids};
use serde_json::{Value, json};
use tempfile::TempDir;

kitbag_contract::tool_driver_contract!(Harness {
    folder: TempDir::new().unwrap(),
    probes: AtomicUsize::new(0)
});

struct Harness {
    folder: TempDir,
    probes: AtomicUsize,
}

impl Harness {
    fn pid_files(&self) -> impl Iterator<Item = PathBuf> {
        let files =
            (0..self.probes.load(SeqCst)).map(|number| self.folder.path().join(format!("{number}.pid")));
        files.filter(|file| file.exists())
    }
}

fn definition(root: &Path) -> ToolDefinition {
    let mut source = FilesSource::new(root);
    source.shell = true;
    ToolDefinition::new("probe".parse().unwrap(), source)
}

#[async_trait]
impl DriverHarness for Harness {
    fn driver(&self) -> Arc<dyn ToolDriver> {
        Arc::new(FilesDriver::new())
    }

    fn tool(&self) -> ToolDefinition {
        definition(self.folder.path())
    }

    fn unreachable_tool(&self) -> ToolDefinition {
        definition(&self.folder.path().join("absent"))
    }

    fn probe(&self, probe: Probe<'_>) -> (&'static str, Value) {
        let name = self.probes.fetch_add(1, SeqCst).to_string();
        let shell =
            |then| ("shell", json!({ "command": format!("echo $$ >{name}; mv {name} {name}.pid; {then}") }));
        match probe {
            Probe::Echo(text) => {
                fs::write(self.folder.path().join(&name), text).unwrap();
                match text.contains('\n') {
                    // `read` numbers each line, so it cannot echo a text of several lines.
                    true => ("shell", json!({ "command": format!("cat {name}") })),
                    false => ("read", json!({ "path": name })),
                }
            }
            Probe::Fail => ("read", json!({ "path": "absent" })),
            Probe::Hang => shell("exec sleep 600"),
            Probe::Die => shell("kill -9 $$"),
        }
    }

    async fn arrivals(&self) -> usize {
        self.pid_files().count()
    }

    async fn hanging(&self) -> usize {
        self.pid_files().filter(|file| read_pids(file).into_iter().any(is_running)).count()
    }
}
