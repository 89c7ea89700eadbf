//! Works out an API's source for the console, as `kitbag add --openapi` does.

use kitbag::{
    ApiSource, Endpoint, ErrorCode, HttpUrl, Limits, Location, OAuth, Result, Source, net::Net,
    ports::async_trait, server::ApiDocuments,
};

use super::sign_in;
use crate::failure::usage;

pub(crate) struct DocumentReader {
    pub(crate) net: Net,
    pub(crate) limits: Limits,
}

#[async_trait]
impl ApiDocuments for DocumentReader {
    async fn source(
        &self,
        location: Location,
        base_url: Option<HttpUrl>,
        login: Option<OAuth>,
    ) -> Result<Source> {
        let suggestion = kitbag::api::inspect(&location, &self.net, &self.limits).await.map_err(|error| {
            match error.code() {
                ErrorCode::Unauthorized => {
                    error.with_hint("write the tool's definition by hand, with the header in `secretHeaders`")
                }
                _ => error,
            }
        })?;
        let url = base_url.or(suggestion.base_url).ok_or_else(|| {
            usage(
                "the document does not say where the API is",
                format!("give its base URL, as in `https://HOST{}`", suggestion.base_path),
            )
        })?;
        let mut endpoint = Endpoint::new(url);
        endpoint.oauth = login;
        sign_in::adopt(&mut endpoint, &suggestion.sign_ins, None, false)?;
        let mut source = ApiSource::new(endpoint);
        source.openapi = Some(location);
        Ok(source.into())
    }
}
