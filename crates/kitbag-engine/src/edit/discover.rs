//! Asks a source what it offers, in a run of its own that is stopped afterwards.

use std::sync::Arc;

use kitbag_core::{Capture, Error, ErrorCode, JsonText, Result, Tool, Warning};
use kitbag_ports::{Abilities, Discovery};

use crate::{
    Toolbox, schema,
    secrets::{Redactor, Resolved},
};

impl Toolbox {
    pub(super) async fn discover(
        &self,
        tool: &Arc<Tool>,
        secrets: &Resolved,
        search_path: Option<&String>,
    ) -> Result<Discovery> {
        let definition = tool.definition();
        let launch = self.launch(tool, &secrets.credentials, search_path, Abilities::default());
        let discovered = async {
            let running = self.driver(&definition.source)?.start(launch).await?;
            let discovered = running.discover().await;
            running.stop().await;
            discovered
        };
        let redactor = &secrets.redactor;
        let Discovery { capture, warnings, .. } = discovered.await.map_err(|error| redactor.error(error))?;
        let capture = capture.map(|capture| redacted(capture, redactor)).transpose()?;
        let mut warnings: Vec<_> =
            warnings.iter().map(|warning| Warning::new(redactor.text(&warning.to_string()))).collect();
        warnings.extend(
            capture.iter().flat_map(|capture| schema::check_capture(&definition.id, capture, self.limits())),
        );
        Ok(Discovery::new(capture, warnings))
    }
}

/// A server can put its own token in a description or a default, and a capture is stored in the clear.
fn redacted(capture: Capture, redactor: &Redactor) -> Result<Capture> {
    if redactor.is_empty() {
        return Ok(capture);
    }
    let unusable = |_| {
        Error::new(ErrorCode::Upstream, "the source's listing cannot be stored without one of its secrets")
            .with_hint("check that the secret is not an ordinary word")
    };
    let text = JsonText::from(serde_json::value::to_raw_value(&capture).map_err(unusable)?);
    serde_json::from_str(redactor.json(&text).as_str()).map_err(unusable)
}
