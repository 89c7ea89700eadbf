//! The models that an owner has named, with their keys and prices.

mod key;
mod settings;

use std::{collections::BTreeMap, sync::Arc};

use kitbag_core::{Error, ErrorCode, JsonText, Limits, OwnerId, Remedy, Result};
use kitbag_net::{Net, NetConfig};
use kitbag_ports::{
    CredentialStore, OwnerState, Record, SecretString, Shelf, StateStore, Write,
    model::{ModelProvider, Price},
};
use serde::{Deserialize, Serialize};
pub use settings::{ModelApi, ModelKey, ModelName, ModelSettings};

use crate::{Anthropic, OpenAi, Service};

const SHELF: Shelf = Shelf("models");
const RECORD: &str = "named";

/// One owner's named models. They are in no revision, so a rollback or an export leaves them out.
#[derive(Clone)]
pub struct NamedModels {
    store: Arc<dyn StateStore>,
    owner: OwnerId,
    vault: Arc<dyn CredentialStore>,
    net: Net,
    limits: Limits,
}

/// Every named model. It holds no key.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ModelList {
    /// The model that is used when none is named.
    pub default: Option<ModelName>,
    /// The settings of each model, by name.
    pub models: BTreeMap<ModelName, ModelSettings>,
}

/// A model that is ready to be asked.
#[derive(Clone)]
#[non_exhaustive]
pub struct OpenModel {
    /// The name that it was added under.
    pub name: String,
    /// The model.
    pub provider: Arc<dyn ModelProvider>,
    /// What it costs, if that is known.
    pub price: Option<Price>,
}

impl NamedModels {
    /// The models of a toolbox's owner, with their keys in `vault` and the network's settings from this
    /// process's environment.
    pub fn of(toolbox: &impl OwnerState, vault: Arc<dyn CredentialStore>) -> Result<Self> {
        let (store, owner, limits) = (toolbox.store().clone(), toolbox.owner().clone(), *toolbox.limits());
        Ok(Self { store, owner, vault, net: Net::new(NetConfig::from_env()?), limits })
    }

    /// Sends all requests through `net`, with its proxies, authorities and address policy.
    #[must_use]
    pub fn with_net(self, net: Net) -> Self {
        Self { net, ..self }
    }

    /// The models, and which is the default.
    pub async fn list(&self) -> Result<ModelList> {
        Ok(self.read().await?.1)
    }

    /// The model of this name, or else the default. It reads the key, and sends nothing.
    pub async fn open(&self, name: Option<&str>) -> Result<OpenModel> {
        let list = self.list().await?;
        let name = name.or(list.default.as_ref().map(ModelName::as_str)).ok_or_else(|| list.no_default())?;
        let (name, settings) = list.find(name)?;
        let mut service =
            Service::new(self.net.clone(), settings.base()?, &settings.model).with_limits(self.limits);
        if let Some(key) = self.key(name, settings).await? {
            service = service.with_key(key);
        }
        if let Some(tokens) = settings.max_output_tokens {
            service = service.with_max_output_tokens(tokens.get());
        }
        let provider: Arc<dyn ModelProvider> = match settings.api {
            ModelApi::OpenAi => Arc::new(OpenAi::new(service)),
            ModelApi::Anthropic => Arc::new(Anthropic::new(service)),
        };
        Ok(OpenModel { name: name.to_string(), provider, price: settings.price })
    }

    /// Adds a model, and returns the settings of any model of that name that it replaces. The model becomes the default
    /// if there is none. `key` must be given with [`ModelKey::Vault`], and only then.
    pub async fn add(
        &self,
        name: &ModelName,
        settings: ModelSettings,
        key: Option<SecretString>,
    ) -> Result<Option<ModelSettings>> {
        settings.check()?;
        match (&settings.key, key) {
            (ModelKey::Vault, Some(key)) => self.store_key(name, &settings, &key).await?,
            (ModelKey::None | ModelKey::Env(_), None) => {}
            _ => {
                return Err(Error::new(
                    ErrorCode::Usage,
                    "a key must be given with `ModelKey::Vault`, and with nothing else",
                )
                .with_hint("give `ModelKey::Vault` and a key, or neither"));
            }
        }
        let put = |list: &mut ModelList| {
            list.default.get_or_insert_with(|| name.clone());
            Ok(list.models.insert(name.clone(), settings.clone()))
        };
        let replaced = self.edit(put).await?;
        if settings.key != ModelKey::Vault && replaced.as_ref().is_some_and(|old| old.key == ModelKey::Vault)
        {
            self.delete_key(name).await?;
        }
        Ok(replaced)
    }

    /// Makes a model the default.
    pub async fn set_default(&self, name: &str) -> Result<()> {
        self.edit(|list| {
            list.default = Some(list.find(name)?.0.clone());
            Ok(())
        })
        .await
    }

    /// Deletes a model and its key. If it was the default, there is no default afterwards, so that no other
    /// model gets the user's data unasked.
    pub async fn remove(&self, name: &str) -> Result<()> {
        let list = self.list().await?;
        let (name, settings) = list.find(name)?;
        // The key goes first, so that after a crash the model is still listed and can be removed again.
        if settings.key == ModelKey::Vault {
            self.delete_key(name).await?;
        }
        self.edit(|list| {
            list.default.take_if(|default| default == name);
            list.models.remove(name);
            Ok(())
        })
        .await
    }

    async fn read(&self) -> Result<(Option<JsonText>, ModelList)> {
        let text = self.store.record(&self.owner, SHELF, RECORD).await?;
        let list = text.as_ref().map(ModelList::decode).transpose()?;
        Ok((text, list.unwrap_or_default()))
    }

    async fn edit<T>(&self, change: impl Fn(&mut ModelList) -> Result<T>) -> Result<T> {
        loop {
            let (expected, mut list) = self.read().await?;
            let outcome = change(&mut list)?;
            let swap =
                Write::Swap { shelf: SHELF, key: RECORD.to_owned(), expected, value: Some(list.encode()?) };
            match self.store.write(&self.owner, vec![swap]).await {
                Err(error) if error.code() == ErrorCode::Conflict => {}
                written => return written.map(|()| outcome),
            }
        }
    }
}

impl ModelList {
    fn find(&self, name: &str) -> Result<(&ModelName, &ModelSettings)> {
        self.models.get_key_value(name).ok_or_else(|| {
            let remedy = if self.models.is_empty() { Remedy::AddModel } else { Remedy::ListModels };
            Error::new(ErrorCode::UnknownModel, format!("there is no model `{}`", name.escape_debug()))
                .with_remedy(remedy)
                .or_did_you_mean(name, self.models.keys().map(ModelName::as_str))
        })
    }

    fn no_default(&self) -> Error {
        match self.models.keys().next() {
            None => {
                Error::new(ErrorCode::UnknownModel, "there is no model yet").with_remedy(Remedy::AddModel)
            }
            Some(name) => Error::new(ErrorCode::UnknownModel, "no model is the default")
                .with_remedy_in(Remedy::ChooseDefaultModel(name.to_string()), |step| {
                    format!("name one, or {step}")
                }),
        }
    }
}
