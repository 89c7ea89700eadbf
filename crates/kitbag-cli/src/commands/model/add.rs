//! `kitbag model add`: saves a language model's settings and API key under a name.

use std::num::NonZeroU32;

use kitbag::{
    HttpUrl, Result,
    agent::{Cost, Price},
    models::{ModelApi, ModelKey, ModelName, ModelSettings},
    net::parse_url,
    ports::SecretString,
};
use serde_json::json;

use crate::{
    context::Context,
    failure::{Failure, parsed, usage},
    output, prompt,
};

const EXAMPLES: &str = "\
Examples:
  kitbag model add claude --anthropic --model claude-sonnet-5-6 --price 3/15
  kitbag model add local --openai http://localhost:11434/v1 --model qwen3 --no-key
  kitbag model add ci --openai --model gpt-5.4-mini --key-env OPENAI_API_KEY

The API key is prompted for, or read from a line of stdin, and stored in the vault.";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES, group = clap::ArgGroup::new("api").required(true))]
pub(crate) struct Args {
    /// Your name for the model. An existing model with this name is replaced
    #[arg(value_parser = parsed::<ModelName>)]
    name: ModelName,
    /// Use OpenAI's API, at OpenAI or at this base URL, such as that of Ollama, llama.cpp or vLLM
    #[arg(long, value_name = "URL", group = "api")]
    openai: Option<Option<String>>,
    /// Use Anthropic's API, at Anthropic or at this base URL
    #[arg(long, value_name = "URL", group = "api")]
    anthropic: Option<Option<String>>,
    /// The server's id for the model
    #[arg(long, value_name = "ID")]
    model: String,
    /// Use no API key
    #[arg(long, conflicts_with = "key_env")]
    no_key: bool,
    /// Read the API key from this environment variable each time, instead of storing it
    #[arg(long, value_name = "VAR")]
    key_env: Option<String>,
    /// The price in dollars per million input and output tokens. Add /READ/WRITE for cached input
    #[arg(long, value_name = "IN/OUT", value_parser = price)]
    price: Option<Price>,
    /// The maximum number of tokens in one reply [default: 8192 for --anthropic, else the server's]
    #[arg(long, value_name = "N")]
    max_output_tokens: Option<NonZeroU32>,
}

fn price(text: &str) -> Result<Price> {
    let amounts = text.split('/').map(str::parse).collect::<Result<Vec<Cost>>>()?;
    let ([input, output] | [input, output, _] | [input, output, _, _]) = amounts[..] else {
        return Err(usage(
            "a price is IN/OUT, or IN/OUT/READ/WRITE",
            "write dollars for a million tokens, like 3/15",
        ));
    };
    let mut price = Price::new(input, output);
    [price.cache_read, price.cache_write] = [2, 3].map(|at| amounts.get(at).copied().unwrap_or(input));
    Ok(price)
}

pub(super) async fn run(args: Args, context: &Context) -> Result<(), Failure> {
    let (name, api) = (args.name, if args.openai.is_some() { ModelApi::OpenAi } else { ModelApi::Anthropic });
    let mut settings = ModelSettings::new(api, args.model.trim());
    settings.url = args.openai.or(args.anthropic).flatten().unwrap_or(settings.url);
    (settings.price, settings.max_output_tokens) = (args.price, args.max_output_tokens);
    settings.key =
        args.key_env.map_or(if args.no_key { ModelKey::None } else { ModelKey::Vault }, ModelKey::Env);
    settings.check()?;
    if settings.key != ModelKey::None && is_in_the_clear(&settings.url) {
        output::warning("the URL is not HTTPS, so others on the network can read the key");
    }
    let models = context.models()?;
    let key = if settings.key == ModelKey::Vault { Some(key_of(&name).await?) } else { None };
    let replaced = models.add(&name, settings, key).await?.is_some();
    let is_default = models.list().await?.default.as_ref() == Some(&name);
    if context.json {
        return output::json(&json!({ "name": name, "default": is_default, "replaced": replaced }));
    }
    let (done, role) =
        (if replaced { "Replaced" } else { "Added" }, if is_default { ", the default" } else { "" });
    output::note(format_args!("{done} the model {name}{role}"));
    output::hint(format_args!("try it with `kitbag model check {name}`"));
    Ok(())
}

async fn key_of(name: &ModelName) -> Result<SecretString> {
    let key = prompt::hidden(&format!("API key for {name}: ")).await?;
    if key.trim().is_empty() {
        let hint = "type it at a terminal or pipe it in, or use `--no-key` or `--key-env VAR`";
        return Err(usage(format!("there is no key for the model `{name}`"), hint));
    }
    Ok(key.into())
}

fn is_in_the_clear(url: &str) -> bool {
    // `parse_url` normalizes the host first, as the HTTP client will.
    parse_url(url).and_then(|url| url.as_str().parse()).is_ok_and(|url: HttpUrl| !url.is_confidential())
}
