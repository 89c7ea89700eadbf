//! Kitbag's model providers: OpenAI-compatible, Anthropic and local.

mod anthropic;
#[cfg(feature = "local")]
mod hub;
#[cfg(feature = "local")]
mod local;
mod openai;
mod remote;

pub use anthropic::Anthropic;
#[cfg(feature = "local")]
pub use hub::{Downloaded, Hub};
#[cfg(feature = "local")]
pub use local::LocalModel;
pub use openai::OpenAi;
pub use remote::Service;
