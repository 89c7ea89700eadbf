//! The built-in agent on the user's named models.

use std::sync::Arc;

use kitbag_agent::{Agent, BuiltInAgents, Models};
use kitbag_core::{Limits, OwnerId, Result};
use kitbag_engine::{Agents, Toolbox};
use kitbag_models::NamedModels;
use kitbag_ports::{CredentialStore, OwnerState, StateStore, async_trait};

/// What a toolbox's builder takes as its `agents`, with the models' keys in `vault`. A home's builder has it already.
pub fn agents_on_named_models(vault: Arc<dyn CredentialStore>) -> impl Agents {
    BuiltInAgents(Named(vault))
}

struct Named(Arc<dyn CredentialStore>);

/// Whose models a toolbox uses.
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
        // A toolbox file has no models of its own, and uses those of whoever named it.
        let is_file = toolbox.owner().as_str().starts_with("file:");
        let owner = ModelOwner(toolbox, if is_file { OwnerId::local() } else { toolbox.owner().clone() });
        let model = NamedModels::of(&owner, self.0.clone())?.open(model).await?;
        Ok(Agent::new(toolbox, model.provider).with_name(model.name).with_price(model.price))
    }
}
