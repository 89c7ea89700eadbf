//! What a server offers beside actions: resources, resource templates and prompts.

use std::{collections::HashMap, fmt, sync::Arc};

use serde::{
    Deserialize, Deserializer, Serialize, Serializer,
    de::{self, Visitor},
};

use crate::{ActionId, JsonText, ObjectWriter, Tool, names, shown, uri_template};

/// The kinds of offering.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum OfferingKind {
    /// Something to read, at a URI.
    Resource,
    /// A pattern of URIs that can be read.
    Template,
    /// A prompt, by name.
    Prompt,
}

impl OfferingKind {
    /// The member of an MCP listing that identifies an offering of this kind.
    pub fn key_member(self) -> &'static str {
        ["uri", "uriTemplate", "name"][self as usize]
    }
}

impl fmt::Display for OfferingKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(["resource", "template", "prompt"][*self as usize])
    }
}

/// One resource, template or prompt, as its server listed it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Offering {
    /// Whether it is a resource, a template or a prompt.
    pub kind: OfferingKind,
    /// Its URI, URI template or name.
    pub key: String,
    /// Its whole entry in the server's listing.
    pub listing: JsonText,
}

impl Offering {
    /// The most offerings of each kind that are captured from one server.
    pub const MAX_OF_A_KIND: usize = 5_000;

    /// Reads an entry of an MCP listing. It is `None` if the entry lacks its [key](OfferingKind::key_member).
    pub fn from_listing(kind: OfferingKind, listing: JsonText) -> Option<Self> {
        let key: String = serde_json::from_str(listing.members().get(kind.key_member())?.get()).ok()?;
        (!key.is_empty()).then_some(Self { kind, key, listing })
    }
}

/// Whether a loadout grants its tools' resources, or their prompts. It is written `false`, `true` or `"tools"`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Offer {
    /// They are not granted.
    #[default]
    Off,
    /// They are granted.
    On,
    /// They are granted, and can also be reached through tools, for clients that support only tools.
    AsTools,
}

impl Serialize for Offer {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::AsTools => serializer.serialize_str("tools"),
            offer => serializer.serialize_bool(*offer == Self::On),
        }
    }
}

impl<'de> Deserialize<'de> for Offer {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Written;
        impl Visitor<'_> for Written {
            type Value = Offer;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("`true`, `false` or `tools`")
            }

            fn visit_bool<E: de::Error>(self, is_on: bool) -> Result<Offer, E> {
                Ok(if is_on { Offer::On } else { Offer::Off })
            }

            fn visit_str<E: de::Error>(self, text: &str) -> Result<Offer, E> {
                if text == "tools" {
                    Ok(Offer::AsTools)
                } else {
                    Err(E::unknown_variant(text, &["true", "false", "tools"]))
                }
            }
        }
        deserializer.deserialize_any(Written)
    }
}

/// An offering that a view grants.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Offered {
    /// The tool that offers it.
    pub tool: Arc<Tool>,
    /// The offering, as its server knows it.
    pub offering: Arc<Offering>,
    /// Its URI, URI template or name as an agent sees it.
    pub exposed: String,
    is_untrusted: bool,
}

impl Offered {
    /// Its entry in a listing for an agent.
    pub fn listing(&self) -> JsonText {
        let (own, member) = (&self.offering.listing, self.offering.kind.key_member());
        if self.exposed == self.offering.key && !self.is_untrusted {
            return own.clone();
        }
        let description =
            own.members().get("description").and_then(|text| serde_json::from_str::<String>(text.get()).ok());
        let description = description
            .map(|text| if self.is_untrusted { shown::labelled(self.tool.id(), &text) } else { text });
        let writer =
            ObjectWriter::default().with(member, &self.exposed).with_some("description", description);
        writer.with_members(own, &[member, "description"]).finish()
    }
}

/// The offerings of a view.
///
/// A prompt is named as an action would be. A URI stays as it is, since results link to it, unless an
/// earlier tool has the same: then it is shown as `kitbag://<tool>/<uri>`.
#[derive(Debug, Default)]
pub struct Offerings {
    all: Vec<Offered>,
    by_key: HashMap<(OfferingKind, String), usize>,
}

impl Offerings {
    pub(crate) fn add(&mut self, tool: &Arc<Tool>, offering: &Arc<Offering>, is_untrusted: bool) {
        let (kind, own) = (offering.kind, &offering.key);
        let is_taken = self.by_key.contains_key(&(kind, own.clone()));
        let exposed = match kind {
            OfferingKind::Prompt if tool.is_prefixed() || is_taken => {
                let Ok(name) = own.parse() else { return };
                names::prefixed(&ActionId::new(tool.id(), &name))
            }
            _ if is_taken => format!("{}{own}", alias(tool)),
            _ => own.clone(),
        };
        self.add_as(exposed, tool, offering, is_untrusted);
    }

    pub(crate) fn add_as(
        &mut self,
        exposed: String,
        tool: &Arc<Tool>,
        offering: &Arc<Offering>,
        is_untrusted: bool,
    ) {
        if let std::collections::hash_map::Entry::Vacant(free) =
            self.by_key.entry((offering.kind, exposed.clone()))
        {
            free.insert(self.all.len());
            self.all.push(Offered { tool: tool.clone(), offering: offering.clone(), exposed, is_untrusted });
        }
    }

    /// The offerings of one kind, ordered by tool id, and then in their server's order.
    #[doc(hidden)]
    pub fn of_kind(&self, kind: OfferingKind) -> impl Iterator<Item = &Offered> {
        self.all.iter().filter(move |offered| offered.offering.kind == kind)
    }

    /// The offering that an agent knows as `exposed`.
    pub fn find(&self, kind: OfferingKind, exposed: &str) -> Option<&Offered> {
        self.by_key.get(&(kind, exposed.to_owned())).map(|&at| &self.all[at])
    }

    /// The tool that lists `uri` or a template that it fits, with the URI as that tool knows it.
    pub fn locate<'a>(&'a self, uri: &'a str) -> Option<(&'a Arc<Tool>, &'a str)> {
        if let Some(listed) = self.find(OfferingKind::Resource, uri) {
            return Some((&listed.tool, &listed.offering.key));
        }
        let fits = |template: &&Offered| uri_template::matches(&template.exposed, uri);
        let offered = self.of_kind(OfferingKind::Template).find(fits)?;
        let own = uri.strip_prefix(&alias(&offered.tool)).filter(|_| offered.exposed != offered.offering.key);
        Some((&offered.tool, own.unwrap_or(uri)))
    }
}

fn alias(tool: &Tool) -> String {
    format!("kitbag://{}/", tool.id())
}
