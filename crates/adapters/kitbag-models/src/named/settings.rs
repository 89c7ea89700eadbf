//! What is stored of a named model.

use std::{borrow::Borrow, fmt, num::NonZeroU32, str::FromStr};

use kitbag_core::{Error, ErrorCode, Flattened, Result};
use kitbag_net::{Url, parse_url};
use kitbag_ports::model::Price;
use serde::{Deserialize, Serialize};

use crate::{Anthropic, OpenAi};

const MAX_NAME: usize = 64;

/// A model's name: up to 64 ASCII letters, digits, `-`, `_` and `.`, starting with a letter or a digit.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct ModelName(String);

impl ModelName {
    /// The text.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl FromStr for ModelName {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let is_name = text.len() <= MAX_NAME
            && text.starts_with(|c: char| c.is_ascii_alphanumeric())
            && text.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c));
        is_name.then(|| Self(text.to_owned())).ok_or_else(|| {
            Error::new(ErrorCode::InvalidId, format!("`{}` cannot be a model's name", text.escape_debug()))
                .with_hint(format!("use up to {MAX_NAME} letters, digits, `-`, `_` and `.`, such as `local`"))
        })
    }
}

impl TryFrom<String> for ModelName {
    type Error = Flattened;

    fn try_from(text: String) -> Result<Self, Flattened> {
        Ok(text.parse::<Self>()?)
    }
}

impl Borrow<str> for ModelName {
    fn borrow(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for ModelName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

/// The API that a model's server speaks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum ModelApi {
    /// OpenAI's responses, or its chat completions, which Ollama, llama.cpp and vLLM also speak.
    OpenAi,
    /// Anthropic's messages.
    Anthropic,
}

impl ModelApi {
    /// Its name, as it is stored.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::OpenAi => "openai",
            Self::Anthropic => "anthropic",
        }
    }
}

/// Where a model's key comes from.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum ModelKey {
    /// The model needs no key.
    None,
    /// The vault, where it is bound to the server's origin.
    Vault,
    /// The environment variable of this name, each time that the model is opened.
    Env(String),
}

/// How to reach a model, and what it costs.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct ModelSettings {
    /// The API.
    pub api: ModelApi,
    /// The server's base URL.
    pub url: String,
    /// The server's id for the model.
    pub model: String,
    /// Where its key comes from.
    pub key: ModelKey,
    /// What it costs.
    pub price: Option<Price>,
    /// The most tokens that one reply may have.
    pub max_output_tokens: Option<NonZeroU32>,
}

impl ModelSettings {
    /// A model at OpenAI's or Anthropic's own URL, with its key in the vault.
    pub fn new(api: ModelApi, model: impl Into<String>) -> Self {
        let url = match api {
            ModelApi::OpenAi => OpenAi::URL,
            ModelApi::Anthropic => Anthropic::URL,
        };
        let (url, model) = (url.to_owned(), model.into());
        Self { api, url, model, key: ModelKey::Vault, price: None, max_output_tokens: None }
    }

    /// Runs the checks of [`NamedModels::add`](crate::NamedModels::add), so that a caller can fail before it asks for a
    /// key. No error repeats the URL or the variable's name, since the user may have put a key there by mistake.
    pub fn check(&self) -> Result<()> {
        let invalid = |message, hint| Err(Error::new(ErrorCode::InvalidDefinition, message).with_hint(hint));
        let url = self.base()?;
        if !url.username().is_empty() || url.password().is_some() {
            return invalid(
                "the URL holds a user name or a password",
                "leave it out, and give the key on its own",
            );
        }
        if self.model.trim().is_empty() || self.model.contains(char::is_control) {
            return invalid(
                "the model's id is empty or has control characters",
                "give the id that its server lists",
            );
        }
        let is_variable = |name: &str| {
            name.starts_with(|c: char| !c.is_ascii_digit())
                && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
        };
        match &self.key {
            ModelKey::Env(name) if !is_variable(name) => invalid(
                "the key's variable is not a name of letters, digits and `_`",
                "give the variable's name, such as OPENAI_API_KEY, and not its value",
            ),
            _ => Ok(()),
        }
    }

    pub(super) fn base(&self) -> Result<Url> {
        parse_url(&self.url)
    }
}
