//! Searches an MCP registry, through version 0.1 of its API.

use std::{collections::HashSet, time::Duration};

use kitbag_core::{Error, ErrorCode, HttpUrl, JsonText, Limits, Result};
use kitbag_import::registry::ServerEntry;
use kitbag_net::{Net, Request, Url, parse_url};

const DEADLINE: Duration = Duration::from_secs(30);
const MAX_PAGE_BYTES: usize = 16 << 20;
const PAGE: &str = "100";
const MOST_PAGES: usize = 20;
const OFFICIAL_META: &str = "io.modelcontextprotocol.registry/official";

/// A registry of MCP servers.
#[derive(Clone, Debug)]
pub struct Registry {
    /// That of its list of servers.
    url: Url,
    net: Net,
    limits: Limits,
}

/// An entry, with what its registry says of it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Listed {
    /// The entry.
    pub entry: ServerEntry,
    /// `active`, `deprecated` or `deleted`.
    pub status: String,
    /// Where this version of it is.
    pub url: HttpUrl,
}

fn member(object: &JsonText, key: &str) -> Option<JsonText> {
    object.members().get(key).map(|&value| value.into())
}

fn text(value: &JsonText) -> Option<String> {
    serde_json::from_str(value.as_str()).ok()
}

impl Registry {
    /// The official one.
    pub const OFFICIAL: &str = "https://registry.modelcontextprotocol.io";

    /// The registry at `url`, which may end in `/v0.1`. Its entries name commands, so it needs HTTPS beyond loopback.
    pub fn new(url: &str, net: Net, limits: Limits) -> Result<Self> {
        let url: HttpUrl =
            format!("{}/v0.1/servers", url.trim().trim_end_matches('/').trim_end_matches("/v0.1")).parse()?;
        if !url.is_confidential() {
            return Err(Error::new(
                ErrorCode::Usage,
                format!("the registry at {url} is neither HTTPS nor on loopback"),
            )
            .with_hint("give its `https://` URL"));
        }
        Ok(Self { url: parse_url(url.as_str())?, net, limits })
    }

    /// The latest version of the entry that [`Listed::url`] named, if that is another.
    pub async fn newer_than(url: &HttpUrl, net: Net, limits: Limits) -> Result<Option<Listed>> {
        let parts = url
            .as_str()
            .rsplit_once("/v0.1/servers/")
            .and_then(|(base, rest)| Some((base, rest.split_once("/versions/")?.0)));
        let (base, name) = parts.ok_or_else(|| {
            Error::new(ErrorCode::Usage, format!("{url} is not an entry of a registry"))
                .with_hint("unset the source's `registry`")
        })?;
        let latest = Self::new(base, net, limits)?.entry(&name.replace("%2F", "/"), None).await?;
        Ok((latest.url != *url).then_some(latest))
    }

    /// An entry at one version, or else at its latest.
    pub async fn entry(&self, name: &str, version: Option<&str>) -> Result<Listed> {
        match self.get(self.url_of(name, version.unwrap_or("latest"))).await {
            Err(error) if error.http_status() == Some(404) => {
                let version = version.map(|it| format!(" at version {it}")).unwrap_or_default();
                Err(Error::new(ErrorCode::UnknownTool, format!("the registry has no `{name}`{version}"))
                    .with_hint("search it for the whole name"))
            }
            answer => self.listed(&answer?),
        }
    }

    /// The latest version of each entry that has one of `words` in its name, and all of them in its name, title or description.
    /// A registry searches only names. The flag says whether all of its pages were read.
    pub async fn search(&self, words: &[String]) -> Result<(Vec<Listed>, bool)> {
        let words: Vec<_> =
            words.iter().flat_map(|it| it.split_whitespace()).map(str::to_lowercase).collect();
        let (mut found, mut seen, mut is_whole) = (Vec::new(), HashSet::new(), true);
        for word in &words {
            let (mut cursor, mut pages) = (None::<String>, 0);
            while pages == 0 || (cursor.is_some() && pages < MOST_PAGES) {
                let mut url = self.url.clone();
                url.query_pairs_mut()
                    .extend_pairs([("search", word.as_str()), ("version", "latest"), ("limit", PAGE)])
                    .extend_pairs(cursor.map(|it| ("cursor", it)));
                let page = self.get(url).await?;
                let servers = member(&page, "servers")
                    .and_then(|all| serde_json::from_str::<Option<Vec<JsonText>>>(all.as_str()).ok());
                // One entry that cannot be read hides no other.
                let listed = servers
                    .ok_or_else(|| self.malformed())?
                    .into_iter()
                    .flatten()
                    .filter_map(|it| self.listed(&it).ok());
                found.extend(listed.filter(|Listed { entry, status, .. }| {
                    let all = [&*entry.name, &entry.title, &entry.description].join(" ").to_lowercase();
                    status != "deleted"
                        && words.iter().all(|word| all.contains(word))
                        && seen.insert(entry.name.clone())
                }));
                cursor = member(&page, "metadata")
                    .and_then(|it| text(&member(&it, "nextCursor")?))
                    .filter(|it| !it.is_empty());
                pages += 1;
            }
            is_whole &= cursor.is_none();
        }
        // Most names start with `io.github.`, so a word counts for more in the part after the slash.
        let own_name = |it: &Listed| it.entry.name.rsplit('/').next().unwrap_or_default().to_lowercase();
        found.sort_by_cached_key(|it| {
            (
                it.status != "active",
                words.iter().filter(|word| !own_name(it).contains(*word)).count(),
                own_name(it).len(),
            )
        });
        Ok((found, is_whole))
    }

    fn url_of(&self, name: &str, version: &str) -> Url {
        let mut url = self.url.clone();
        url.path_segments_mut().iter_mut().for_each(|path| _ = path.extend([name, "versions", version]));
        url
    }

    async fn get(&self, url: Url) -> Result<JsonText> {
        let request = Request::get(url).with_timeout(DEADLINE).with_header("accept", "application/json")?;
        let bytes = self
            .net
            .get(request, MAX_PAGE_BYTES)
            .await
            .map_err(|error| error.context("the registry cannot be read"))?;
        str::from_utf8(&bytes)
            .ok()
            .and_then(|text| JsonText::parse(text).ok())
            .ok_or_else(|| self.malformed())
    }

    fn listed(&self, response: &JsonText) -> Result<Listed> {
        let entry = ServerEntry::read(
            "the answer",
            member(response, "server").ok_or_else(|| self.malformed())?.as_str().as_bytes(),
            &self.limits,
        )?;
        let status = member(response, "_meta")
            .and_then(|meta| text(&member(&member(&meta, OFFICIAL_META)?, "status")?));
        let url = self.url_of(&entry.name, &entry.version).as_str().parse()?;
        Ok(Listed { entry, status: status.unwrap_or_else(|| "active".to_owned()), url })
    }

    fn malformed(&self) -> Error {
        Error::new(ErrorCode::Upstream, format!("{} does not answer as an MCP registry does", self.url))
            .with_hint("check the registry's URL")
    }
}
