//! Asks a source what it offers. The tool is started just for that, and stopped afterwards.

use std::sync::Arc;

use kitbag_core::{Connection, Remedy, Result, Tool, Warning};
use kitbag_ports::Discovery;

use super::{plan::Request, trial::Trial};
use crate::{
    Toolbox, schema,
    secrets::{Resolved, Values},
};

impl Toolbox {
    pub(super) async fn discover(
        &self,
        tool: &Arc<Tool>,
        secrets: &Resolved,
        search_path: Option<&String>,
    ) -> Result<Discovery> {
        let definition = tool.definition();
        let launch = self.0.launcher.launch(tool, &secrets.credentials, search_path);
        let discovered = async {
            let running = self.0.launcher.driver(&definition.source)?.start(launch).await?;
            let discovered = running.discover().await;
            running.stop().await;
            discovered
        };
        let redactor = &secrets.redactor;
        let Discovery { capture, warnings, .. } = discovered.await.map_err(|error| redactor.error(error))?;
        let capture = capture.map(|capture| redactor.capture(capture)).transpose()?;
        let mut warnings: Vec<_> =
            warnings.iter().map(|warning| Warning::new(redactor.text(&warning.to_string()))).collect();
        warnings.extend(
            capture.iter().flat_map(|capture| schema::check_capture(&definition.id, capture, self.limits())),
        );
        if let Some(capture) = &capture {
            warnings.extend(self.lacking_without_sampling(tool, capture, secrets, search_path).await);
        }
        Ok(Discovery::new(capture, warnings))
    }

    /// Reads the document of an imported tool again. The tool works without that, so a failure is only a warning. After
    /// a failure, `must_try` still has the tool's credentials checked.
    pub(super) async fn reread(
        &self,
        request: &Request,
        connection: &Connection,
        values: Option<Values>,
        must_try: bool,
    ) -> Result<Trial> {
        let cause = match self.try_source(request, connection, values.clone(), false).await {
            Err(cause) => cause,
            trial => return trial,
        };
        let mut trial = match must_try {
            true => self.try_source(request, connection, values, true).await?,
            false => Trial::Passed(Discovery::default(), None),
        };
        if let Trial::Passed(discovery, _) = &mut trial {
            let id = &request.definition.id;
            discovery.warnings.push(Warning::new(format!(
                "`{id}` keeps the actions that it had, since its source was not read again: {}; once it can be, {}",
                cause.message(),
                Remedy::AcceptDrift(id.clone())
            )));
        }
        Ok(trial)
    }
}
