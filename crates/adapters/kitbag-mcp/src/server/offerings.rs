//! Lists a server's resources, resource templates and prompts.

use std::{collections::HashSet, sync::Arc};

use kitbag_core::{
    Digest, Error, ErrorCode, JsonText, ObjectWriter, Offering, OfferingKind, Result, Warning,
};
use kitbag_wire::code;

use super::Server;

/// The result of reading one list.
#[derive(Default)]
pub(super) struct Found {
    pub(super) offerings: Vec<Arc<Offering>>,
    pub(super) warnings: Vec<Warning>,
    /// How many entries had no key, or the same key as an earlier entry.
    unusable: usize,
}

impl Server {
    /// Lists one kind of offering. A failure becomes a warning, and the entries that were read before it are kept.
    pub(super) async fn offerings(&self, kind: OfferingKind) -> Found {
        let (mut found, capabilities) = (Found::default(), &self.session.server.capabilities);
        let is_offered = match kind {
            OfferingKind::Prompt => capabilities.prompts.is_some(),
            OfferingKind::Resource | OfferingKind::Template => capabilities.resources.is_some(),
        };
        if !is_offered {
            return found;
        }
        // Use only half the timeout, since discovery waits for this list and must still return the tools in time.
        let patience = self.listing_timeout / 2;
        let fault = match tokio::time::timeout(patience, self.read_list(kind, &mut found)).await {
            Ok(Ok(())) => None,
            // One capability covers resources and templates, and many servers have only one of them.
            Ok(Err(error)) if error.protocol_error().is_some_and(|it| it.code == code::METHOD_NOT_FOUND) => {
                None
            }
            Ok(Err(error)) => Some(error.message().to_owned()),
            Err(_) => {
                Some(format!("it took longer than half of startTimeoutMs, {} ms", patience.as_millis()))
            }
        };
        let incomplete = fault.map(|fault| format!("the list of {kind}s is incomplete: {fault}"));
        let unusable = (found.unusable > 0).then(|| {
            let (count, key) = (found.unusable, kind.key_member());
            format!("{kind}s whose `{key}` is missing or taken are left out: {count}")
        });
        found.warnings.extend(incomplete.into_iter().chain(unusable).map(Warning::new));
        found
    }

    async fn read_list(&self, kind: OfferingKind, found: &mut Found) -> Result<()> {
        let (method, member) = match kind {
            OfferingKind::Resource => ("resources/list", "resources"),
            OfferingKind::Template => ("resources/templates/list", "resourceTemplates"),
            OfferingKind::Prompt => ("prompts/list", "prompts"),
        };
        let fault = |message: &str| Error::new(ErrorCode::Upstream, message);
        let (mut keys, mut cursors, mut cursor) = (HashSet::new(), HashSet::new(), None::<String>);
        for _ in 0..self.limits.listing_pages {
            let page =
                self.send(method, ObjectWriter::default().with_some("cursor", cursor))?.reply().await?;
            let (entries, next) = read_page(&page, member).ok_or_else(|| fault("a page is malformed"))?;
            let is_repeat = next.as_ref().is_some_and(|next| !cursors.insert(Digest::of([next])));
            for entry in entries {
                match Offering::from_listing(kind, entry).filter(|it| keys.insert(it.key.clone())) {
                    Some(_) if found.offerings.len() == Offering::MAX_OF_A_KIND => {
                        return Err(fault(&format!("only the first {} are kept", Offering::MAX_OF_A_KIND)));
                    }
                    Some(offering) => found.offerings.push(Arc::new(offering)),
                    None => found.unusable += usize::from(!is_repeat),
                }
            }
            cursor = match next {
                Some(_) if is_repeat => return Err(fault("the server named the same next page twice")),
                None => return Ok(()),
                next => next,
            };
        }
        Err(self.limits.too_many_pages("it"))
    }
}

/// The entries and the next cursor. Servers in Go write an empty list as `null`.
fn read_page(page: &JsonText, member: &str) -> Option<(Vec<JsonText>, Option<String>)> {
    let members = page.members();
    let entries: Option<Vec<JsonText>> = serde_json::from_str(members.get(member)?.get()).ok()?;
    let next = serde_json::from_str(members.get("nextCursor").map_or("null", |it| it.get())).ok()?;
    Some((entries.unwrap_or_default(), next))
}
