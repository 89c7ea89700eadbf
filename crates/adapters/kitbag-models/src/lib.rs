//! Kitbag's model providers: OpenAI-compatible, Anthropic and local.
//!
//! [`OpenAi`] and [`Anthropic`] each speak to a [`Service`], and send nothing until they are asked. With the
//! feature `local`, a `LocalModel` embeds or reranks in this process, and a `Hub` downloads one.
//!
//! ```
//! use kitbag_models::{OpenAi, Service};
//! use kitbag_net::{Net, NetConfig, parse_url};
//! use kitbag_ports::model::{Capability, ModelProvider};
//!
//! let net = Net::new(NetConfig::default());
//! let model = OpenAi::new(Service::new(net, parse_url("http://localhost:11434/v1")?, "qwen3"));
//! assert!(model.capabilities().has(Capability::Text));
//! # Ok::<(), kitbag_core::Error>(())
//! ```

mod anthropic;
#[cfg(feature = "local")]
mod hub;
#[cfg(feature = "local")]
mod local;
mod named;
mod openai;
mod remote;

pub use anthropic::Anthropic;
#[cfg(feature = "local")]
pub use hub::{Downloaded, Hub};
#[cfg(feature = "local")]
pub use local::LocalModel;
pub use named::{ModelApi, ModelKey, ModelList, ModelName, ModelSettings, NamedModels, OpenModel};
pub use openai::OpenAi;
pub use remote::Service;
