//! The native half of `web.js`, which provides web APIs such as `URL` and `TextEncoder`.

use rquickjs::{Ctx, Function, Object, Value, function::Opt};
use url::{Url, form_urlencoded};

pub(super) fn add_to<'js>(context: &Ctx<'js>, host: &Object<'js>) -> rquickjs::Result<()> {
    let load = |context: Ctx<'js>| super::evaluate::<Value<'js>>(&context, "web", include_str!("web.js"));
    let encode_query = |pairs: Vec<Vec<String>>| {
        let pairs = pairs.iter().filter_map(|pair| pair.first().zip(pair.get(1)));
        form_urlencoded::Serializer::new(String::new()).extend_pairs(pairs).finish()
    };
    let decode_query = |query: String| -> Vec<Vec<String>> {
        form_urlencoded::parse(query.as_bytes())
            .map(|(name, value)| vec![name.into(), value.into()])
            .collect()
    };
    let decode_text = |bytes: Vec<u8>| String::from_utf8_lossy(&bytes).into_owned();
    host.set("loadWeb", Function::new(context.clone(), load)?)?;
    host.set("parseUrl", Function::new(context.clone(), parse_url)?)?;
    host.set("encodeQuery", Function::new(context.clone(), encode_query)?)?;
    host.set("decodeQuery", Function::new(context.clone(), decode_query)?)?;
    host.set("encodeText", Function::new(context.clone(), String::into_bytes)?)?;
    host.set("decodeText", Function::new(context.clone(), decode_text)?)
}

/// The parts of a URL as JSON, under the names that the web gives them.
fn parse_url(text: String, base: Opt<String>) -> Option<String> {
    use url::quirks;
    let url = base.0.map_or_else(|| Url::parse(&text), |base| Url::parse(&base)?.join(&text)).ok()?;
    let parts = serde_json::json!({
        "origin": quirks::origin(&url), "protocol": quirks::protocol(&url), "username": quirks::username(&url),
        "password": quirks::password(&url), "hostname": quirks::hostname(&url), "port": quirks::port(&url),
        "pathname": quirks::pathname(&url), "search": quirks::search(&url), "hash": quirks::hash(&url),
        "hasAuthority": url.has_authority(),
    });
    Some(parts.to_string())
}
