//! What it takes to start a tool: the driver for its source, and the settings that the driver is given.

use std::{collections::BTreeMap, path::PathBuf, sync::Arc};

use kitbag_core::{Error, ErrorCode, Limits, Result, Source, Tool, ToolId};
use kitbag_ports::{Credentials, Launch, Logger, Retired, ToolDriver, fields};

use crate::{permitted, secrets::Redactor};

pub(crate) type ExtraEnv = Box<dyn Fn(&ToolId) -> BTreeMap<String, String> + Send + Sync>;

pub(crate) struct Launcher {
    /// The first driver that handles a source runs it.
    pub(crate) drivers: Vec<Arc<dyn ToolDriver>>,
    pub(crate) extra_env: ExtraEnv,
    /// The working folder of tools that name none, if it differs from this process's own.
    pub(crate) other_folder: Option<PathBuf>,
    pub(crate) private_paths: Vec<PathBuf>,
    /// The folder of all workspaces.
    pub(crate) workspaces: Option<PathBuf>,
    pub(crate) limits: Limits,
    pub(crate) logger: Arc<dyn Logger>,
}

impl Launcher {
    pub(crate) fn driver(&self, source: &Source) -> Result<&Arc<dyn ToolDriver>> {
        self.drivers.iter().find(|driver| driver.handles(source)).ok_or_else(|| {
            Error::new(
                ErrorCode::Unsupported,
                format!("no driver here runs this `{}` source", source.type_name()),
            )
            .with_hint("build the toolbox with a driver for it")
        })
    }

    pub(crate) async fn retire(&self, servers: &[Retired]) {
        if servers.is_empty() {
            return;
        }
        for driver in &self.drivers {
            driver.retire(servers).await;
        }
    }

    fn in_other_folder(&self, tool: &Tool) -> Option<Tool> {
        let folder = self.other_folder.as_ref()?;
        if !tool.definition().source.process()?.follows_caller() {
            return None;
        }
        let mut definition = (**tool.definition()).clone();
        definition.source.process_mut()?.cwd = Some(folder.clone());
        Tool::new(definition, tool.capture().cloned()).ok()
    }

    pub(crate) fn launch(
        &self,
        tool: &Arc<Tool>,
        credentials: &Arc<Credentials>,
        search_path: Option<&String>,
    ) -> Launch {
        let mut launch = Launch::new(self.in_other_folder(tool).map_or_else(|| tool.clone(), Arc::new));
        launch.credentials = credentials.clone();
        launch.extra_env = (self.extra_env)(tool.id());
        launch.search_path = search_path.cloned();
        launch.abilities = permitted::all(&tool.definition().source);
        launch.private_paths.clone_from(&self.private_paths);
        launch.limits = self.limits;
        launch.logger =
            Redactor::new(credentials).logger(self.logger.child(fields![tool = tool.id().as_str()]));
        launch
    }
}
