//! Chooses where an action with servers of its own is sent. No document can lead a call, or a secret, to an origin
//! that the tool's definition does not name.

use kitbag_core::{Error, ErrorCode, HttpUrl, Remedy, Result, ToolDefinition};
use kitbag_net::{Url, parse_url};

/// The URL to use instead of `base` for an action with these `servers`. It keeps the query of `base`.
pub(crate) fn choose(tool: &ToolDefinition, base: &Url, servers: &[String]) -> Result<Url> {
    let mut folder = base.clone();
    folder.set_path(&format!("{}/", base.path().trim_end_matches('/')));
    // The origin may appear in a command that the user pastes, so it must pass the same checks as a definition's URL.
    let is_plain = |url: &Url| {
        url.username().is_empty()
            && url.password().is_none()
            && url.origin().ascii_serialization().parse::<HttpUrl>().is_ok()
    };
    let urls: Vec<_> =
        servers.iter().filter_map(|server| folder.join(server).ok()).filter(is_plain).collect();
    for origin in tool.source.origins() {
        let origin = parse_url(&origin)?.origin();
        if let Some(url) = urls.iter().find(|url| url.origin() == origin) {
            let mut url = url.clone();
            url.set_query(base.query());
            return Ok(url);
        }
    }
    let Some(origin) = urls.first().map(|url| url.origin().ascii_serialization()) else {
        return Err(Error::new(
            ErrorCode::InvalidDefinition,
            "none of the action's `servers` is an HTTP URL",
        )
        .with_hint("write each as `https://host[:port]/path`, or as a path"));
    };
    Err(Error::new(
        ErrorCode::Held,
        format!("the action is held, since it is served at another origin, {origin}"),
    )
    .with_remedy(Remedy::AllowOrigin { tool: tool.id.clone(), origin }))
}
