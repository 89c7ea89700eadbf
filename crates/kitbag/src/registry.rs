//! Searches an MCP registry, through version 0.1 of its API.

use std::{collections::HashSet, fmt, time::Duration};

use kitbag_core::{Error, ErrorCode, HttpUrl, JsonText, Limits, Result};
use kitbag_import::registry::ServerEntry;
use kitbag_net::{Net, Request, Url, parse_url};
use serde::{Deserialize, Serialize, de::DeserializeOwned};

const DEADLINE: Duration = Duration::from_secs(30);
const MAX_PAGE_BYTES: usize = 16 << 20;
const PAGE_SIZE: &str = "100";
const MAX_PAGES: usize = 20;

/// A registry of MCP servers.
#[derive(Clone, Debug)]
pub struct Registry {
    /// The URL of its list of servers.
    url: Url,
    net: Net,
    limits: Limits,
}

/// One version of an entry, with what its registry says of it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Listed {
    /// The entry.
    pub entry: ServerEntry,
    /// Whether the registry still offers this version.
    pub status: EntryStatus,
    /// Why it is deprecated or deleted, if the registry says.
    pub status_message: Option<String>,
    /// Where this version is in the registry.
    pub url: HttpUrl,
}

/// Whether a registry still offers a version of an entry.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum EntryStatus {
    /// It is offered.
    #[default]
    Active,
    /// It is still offered, but its publisher advises against it.
    Deprecated,
    /// It was withdrawn, by its publisher or as spam or malware.
    Deleted,
}

impl fmt::Display for EntryStatus {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// The answer to a search.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct FoundServers {
    /// The best match comes first.
    pub servers: Vec<Listed>,
    /// False if the registry had more pages than a search reads.
    pub is_complete: bool,
}

/// The API's `ServerList`.
#[derive(Deserialize)]
struct Page {
    /// Each is read by itself, so that one malformed entry hides no other. Null is an empty list, but the key is required.
    #[serde(deserialize_with = "Option::deserialize")]
    servers: Option<Vec<JsonText>>,
    #[serde(default)]
    metadata: Paging,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Paging {
    next_cursor: Option<String>,
}

/// The API's `ServerResponse`.
#[derive(Deserialize)]
struct Answer {
    server: JsonText,
    #[serde(default, rename = "_meta")]
    meta: Meta,
}

#[derive(Default, Deserialize)]
struct Meta {
    #[serde(default, rename = "io.modelcontextprotocol.registry/official")]
    official: Official,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Official {
    status: EntryStatus,
    status_message: Option<String>,
}

impl Registry {
    /// The URL of the official registry.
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

    /// Looks up an entry again by its [`Listed::url`]. Returns that version as it stands now, and the entry's latest version.
    pub async fn recheck(url: &HttpUrl, net: Net, limits: Limits) -> Result<(Listed, Listed)> {
        let (base, _) = url.as_str().rsplit_once("/v0.1/servers/").ok_or_else(|| {
            Error::new(ErrorCode::Usage, format!("{url} is not an entry of a registry"))
                .with_hint("unset the source's `registry`")
        })?;
        let registry = Self::new(base, net, limits)?;
        let pinned = registry.version_at(parse_url(url.as_str())?).await?;
        let latest = registry.entry(&pinned.entry.name, None).await?;
        Ok((pinned, latest))
    }

    /// An entry at one version, or else at its latest. A deleted one is returned too, with that status.
    pub async fn entry(&self, name: &str, version: Option<&str>) -> Result<Listed> {
        match self.version_at(self.url_of(name, version.unwrap_or("latest"))).await {
            Err(error) if error.http_status() == Some(404) => {
                let version = version.map(|it| format!(" at version {it}")).unwrap_or_default();
                Err(Error::new(ErrorCode::UnknownTool, format!("the registry has no `{name}`{version}"))
                    .with_hint("search it for the whole name"))
            }
            answer => answer,
        }
    }

    /// The latest version of each entry that has one of `words` in its name, and all of them in its name, title or description.
    /// A registry searches only names, so it is asked once for each word.
    pub async fn search(&self, words: &[String]) -> Result<FoundServers> {
        let words: Vec<_> =
            words.iter().flat_map(|it| it.split_whitespace()).map(str::to_lowercase).collect();
        let (mut servers, mut seen, mut is_complete) = (Vec::new(), HashSet::new(), true);
        for word in &words {
            let named = self.named(word).await?;
            is_complete &= named.is_complete;
            servers.extend(named.servers.into_iter().filter(|Listed { entry, status, .. }| {
                let text = [&*entry.name, &entry.title, &entry.description].join(" ").to_lowercase();
                *status != EntryStatus::Deleted
                    && words.iter().all(|word| text.contains(word))
                    && seen.insert(entry.name.clone())
            }));
        }
        servers.sort_by_cached_key(|listed| {
            // Most names start with `io.github.`, so a word counts for more in the part after the slash.
            let own_name = listed.entry.name.rsplit('/').next().unwrap_or_default().to_lowercase();
            let missing_words = words.iter().filter(|word| !own_name.contains(*word)).count();
            (listed.status != EntryStatus::Active, missing_words, own_name.len())
        });
        Ok(FoundServers { servers, is_complete })
    }

    /// The latest version of each entry that has `word` in its name.
    async fn named(&self, word: &str) -> Result<FoundServers> {
        let (mut servers, mut cursor) = (Vec::new(), None);
        for _ in 0..MAX_PAGES {
            let mut url = self.url.clone();
            url.query_pairs_mut()
                .extend_pairs([("search", word), ("version", "latest"), ("limit", PAGE_SIZE)])
                .extend_pairs(cursor.map(|it| ("cursor", it)));
            let page: Page = self.get(url).await?;
            let answers =
                page.servers.iter().flatten().filter_map(|it| serde_json::from_str(it.as_str()).ok());
            servers.extend(answers.filter_map(|answer| self.listed(answer).ok()));
            cursor = page.metadata.next_cursor.filter(|it| !it.is_empty());
            if cursor.is_none() {
                return Ok(FoundServers { servers, is_complete: true });
            }
        }
        Ok(FoundServers { servers, is_complete: false })
    }

    async fn version_at(&self, mut url: Url) -> Result<Listed> {
        // Without this, a version that was withdrawn as malware looks like a mistyped name.
        url.set_query(Some("include_deleted=true"));
        self.listed(self.get(url).await?)
    }

    fn url_of(&self, name: &str, version: &str) -> Url {
        let mut url = self.url.clone();
        if let Ok(mut path) = url.path_segments_mut() {
            path.extend([name, "versions", version]);
        }
        // A path may hold a `+`, but the API asks for that of a version's build metadata to be encoded.
        let path = url.path().replace('+', "%2B");
        url.set_path(&path);
        url
    }

    async fn get<T: DeserializeOwned>(&self, url: Url) -> Result<T> {
        let request = Request::get(url).with_timeout(DEADLINE).with_header("accept", "application/json")?;
        let bytes = self
            .net
            .get(request, MAX_PAGE_BYTES)
            .await
            .map_err(|error| error.context("the registry cannot be read"))?;
        serde_json::from_slice(&bytes).map_err(|_| {
            Error::new(ErrorCode::Upstream, format!("{} does not answer as an MCP registry does", self.url))
                .with_hint("check the registry's URL")
        })
    }

    fn listed(&self, Answer { server, meta }: Answer) -> Result<Listed> {
        let entry = ServerEntry::read("the answer", server.as_str().as_bytes(), &self.limits)?;
        let url = self.url_of(&entry.name, &entry.version).as_str().parse()?;
        let Official { status, status_message } = meta.official;
        Ok(Listed { entry, status, status_message, url })
    }
}
