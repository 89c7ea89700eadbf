//! The `credentials` of a request, which are never echoed in a response.

use std::collections::BTreeMap;

use kitbag_core::{Error, ErrorCode, JsonText, OAuth, Result, SecretName};
use kitbag_ports::Credentials;
use schemars::JsonSchema;
use serde::Deserialize;

type Values = Option<BTreeMap<SecretName, String>>;

/// A tool's secrets, each under its name. No answer repeats them.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Credentials", extend("writeOnly" = true))]
pub(super) struct Given {
    headers: Values,
    query: Values,
    env: Values,
    oauth: Option<OAuthClient>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct OAuthClient {
    client_secret: Option<String>,
}

/// Credentials are parsed separately from the rest of the body, since serde's errors quote values.
pub(super) fn parse(text: Option<JsonText>) -> Result<Credentials> {
    let Some(text) = text else { return Ok(Credentials::default()) };
    let Given { headers, query, env, oauth } = serde_json::from_str(text.as_str()).map_err(|_| {
        Error::new(ErrorCode::Usage, "`credentials` has another shape than it should").with_hint(
            r#"give any of `headers`, `query` and `env` as {"NAME": "value"}, and `oauth` as {"clientSecret": "value"}"#,
        )
    })?;
    let client = oauth.and_then(|client| client.client_secret).map(|secret| (OAuth::secret_name(), secret));
    let values = [headers, query, env].into_iter().flatten().flatten().chain(client);
    Ok(values.fold(Credentials::default(), |all, (name, value)| all.with(name, value)))
}
