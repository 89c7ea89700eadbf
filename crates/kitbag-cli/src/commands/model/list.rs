//! `kitbag model list`, `default` and `remove`: the named models.

use kitbag::{
    agent::Cost,
    models::{ModelKey, ModelName, ModelSettings},
};
use serde_json::{Value, json};

use crate::{context::Context, failure::Failure, output, table};

#[derive(clap::Args)]
pub(crate) struct Named {
    /// The model's name
    name: String,
}

pub(super) async fn run(context: &Context) -> Result<(), Failure> {
    let list = context.models()?.list().await?;
    let is_default = |name: &ModelName| list.default.as_ref() == Some(name);
    if context.json {
        let models = list.models.iter().map(|(name, settings)| described(name, settings, is_default(name)));
        return output::json(&json!({ "models": models.collect::<Vec<_>>() }));
    }
    if list.models.is_empty() {
        output::note("There is no model for the agent yet");
        output::hint("see `kitbag model add --help`");
        return Ok(());
    }
    let rows = list.models.iter().map(|(name, settings)| {
        [
            if is_default(name) { format!("{name} (default)") } else { name.to_string() },
            settings.api.as_str().to_owned(),
            settings.model.clone(),
            key_place(&settings.key),
            settings
                .price
                .map_or_else(|| "-".to_owned(), |price| format!("{}/{}", price.input, price.output)),
            settings.url.clone(),
        ]
    });
    table::print(["name", "api", "model", "key", "price", "url"], rows)
}

fn key_place(key: &ModelKey) -> String {
    match key {
        ModelKey::Vault => "vault".to_owned(),
        ModelKey::Env(variable) => format!("${variable}"),
        _ => "none".to_owned(),
    }
}

fn described(name: &ModelName, settings: &ModelSettings, is_default: bool) -> Value {
    let dollars = |cost: Cost| cost.to_string().trim_start_matches('$').parse::<f64>().ok();
    let price = settings.price.map(|price| {
        json!({
            "input": dollars(price.input),
            "output": dollars(price.output),
            "cacheRead": dollars(price.cache_read),
            "cacheWrite": dollars(price.cache_write),
        })
    });
    json!({
        "name": name,
        "default": is_default,
        "api": settings.api,
        "url": settings.url,
        "model": settings.model,
        "key": key_place(&settings.key),
        "price": price,
        "maxOutputTokens": settings.max_output_tokens,
    })
}

pub(super) async fn set_default(Named { name }: Named, context: &Context) -> Result<(), Failure> {
    context.models()?.set_default(&name).await?;
    if context.json {
        return output::json(&json!({ "default": name }));
    }
    output::note(format_args!("The default model is {name}"));
    Ok(())
}

pub(super) async fn remove(Named { name }: Named, context: &Context) -> Result<(), Failure> {
    let models = context.models()?;
    models.remove(&name).await?;
    let left = models.list().await?;
    if context.json {
        return output::json(&json!({ "removed": name, "default": left.default }));
    }
    output::note(format_args!("Removed the model {name}"));
    if let (None, Some(other)) = (&left.default, left.models.keys().next()) {
        output::hint(format_args!(
            "no model is the default now; choose one with `kitbag model default {other}`"
        ));
    }
    Ok(())
}
