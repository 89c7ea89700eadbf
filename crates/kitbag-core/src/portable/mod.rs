//! Input schemas in the form that every client accepts. Calls are checked against the original.
//!
//! The work is done on the schema's text, so that key order and digits are kept, and a part that needs no
//! change is never taken apart.

mod inline;
mod names;
mod pointer;
mod refusals;
mod root;

use serde::{Deserialize, de::IgnoredAny};

pub use self::{names::ListedNames, refusals::ApiRefusal};
use crate::{JsonText, ObjectWriter};

/// Past this depth a schema is left as it is.
const MAX_DEPTH: usize = 64;

/// Rewrites an input schema into a form that every client accepts.
///
/// The result has an object root with `properties`, `items` for each array, and references inlined where they can be.
/// It accepts every input that `schema` does. An argument whose name a model's API would refuse is listed under
/// another name, which the gate accepts too. A schema that needs none of this is not changed.
pub fn portable_schema(schema: &JsonText) -> JsonText {
    let shaped = shaped(schema);
    match names::renamed(schema, &shaped) {
        // A reference that was kept may have pointed to a renamed property.
        Some(renamed) => inline::mended(&renamed, 0).unwrap_or(renamed),
        None => shaped,
    }
}

/// `schema` with its arguments under the names that [`portable_schema`] lists, and otherwise as it is.
#[doc(hidden)]
pub fn with_listed_names(schema: &JsonText) -> JsonText {
    names::renamed(schema, schema)
        .and_then(|_| names::renamed(schema, &inlined(schema)))
        .unwrap_or_else(|| schema.clone())
}

fn inlined(schema: &JsonText) -> JsonText {
    inline::mended(schema, inline::BUDGET).unwrap_or_else(|| schema.clone())
}

/// `schema` with its references inlined and an object at its root, but with its arguments' own names.
fn shaped(schema: &JsonText) -> JsonText {
    let mended = inlined(schema);
    if has_object_root(&mended) {
        return mended;
    }
    let flat = root::flattened(&mended);
    // A reference that was kept may have pointed into a branch of the root.
    inline::mended(&flat, 0).unwrap_or(flat)
}

fn has_object_root(schema: &JsonText) -> bool {
    #[derive(Deserialize)]
    struct Root<'a> {
        r#type: &'a str,
        #[serde(rename = "properties")]
        _properties: IgnoredAny,
        #[serde(rename = "$ref")]
        reference: Option<IgnoredAny>,
    }
    schema.is_object()
        && serde_json::from_str(schema.as_str())
            .is_ok_and(|root: Root| root.r#type == "object" && root.reference.is_none())
}

/// The schema `{}`, which accepts every value.
fn anything() -> JsonText {
    ObjectWriter::default().finish()
}
