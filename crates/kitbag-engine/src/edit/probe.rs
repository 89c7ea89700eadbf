//! Checks that a tool has what a call needs, without making one.

use kitbag_core::{Result, ToolId};

use crate::Toolbox;

impl Toolbox {
    /// Fails as a call would if the tool is offline, a secret is lost or its login cannot be renewed.
    ///
    /// The tool is neither started nor contacted. A token that is due is refreshed.
    pub async fn check_credentials(&self, id: &ToolId) -> Result<()> {
        let manifest = self.manifest().await?;
        let tool = self.0.state.known_tool(&manifest, id).await?;
        self.0.secrets.credentials(&tool, self.0.state.admit(&manifest, id)?).await.map(drop)
    }
}
