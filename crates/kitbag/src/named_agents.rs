//! The built-in agent on the user's named models.

use std::sync::Arc;

use kitbag_agent::{Agent, BuiltInAgents, Models};
use kitbag_core::{Limits, OwnerId, Result};
use kitbag_engine::{Agents, Toolbox};
use kitbag_models::NamedModels;
use kitbag_ports::{CredentialStore, OwnerState, StateStore, async_trait};

/// The built-in agent on the user's named models, for the `agents` of a toolbox's builder. The models' keys are read
/// from `vault`. A home's builder has this already.
pub fn agents_on_named_models(vault: Arc<dyn CredentialStore>) -> impl Agents {
    BuiltInAgents(Named(vault))
}

struct Named(Arc<dyn CredentialStore>);

/// A toolbox's store and limits, with the owner whose models it uses.
struct ModelOwner<'a>(&'a Toolbox, OwnerId);

impl OwnerState for ModelOwner<'_> {
    fn store(&self) -> &Arc<dyn StateStore> {
        self.0.store()
    }

    fn owner(&self) -> &OwnerId {
        &self.1
    }

    fn limits(&self) -> &Limits {
        self.0.limits()
    }
}

#[async_trait]
impl Models for Named {
    async fn agent(&self, toolbox: &Toolbox, model: Option<&str>) -> Result<Agent> {
        // A toolbox file has no models of its own, and uses the local user's.
        let is_file = toolbox.owner().as_str().starts_with("file:");
        let owner = ModelOwner(toolbox, if is_file { OwnerId::local() } else { toolbox.owner().clone() });
        let model = NamedModels::of(&owner, self.0.clone())?.open(model).await?;
        Ok(Agent::new(toolbox, model.provider).with_name(model.name).with_price(model.price))
    }
}
