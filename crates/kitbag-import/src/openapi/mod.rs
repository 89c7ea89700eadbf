//! Turns Swagger 2.0 and OpenAPI 3.0 to 3.2 documents into actions.
//!
//! ```
//! use kitbag_core::{ImportOptions, Limits};
//! use kitbag_import::openapi::OpenApi;
//!
//! let yaml = "
//! openapi: 3.1.0
//! servers: [{ url: /v1 }]
//! paths:
//!   /notes/{id}:
//!     get: { operationId: getNote, summary: Read a note }
//! ";
//! let api = OpenApi::read("https://notes.example/openapi.yaml", yaml.as_bytes(), &Limits::default())?;
//! assert!(api.missing().is_empty());
//! assert_eq!(api.suggestion().base_url, Some("https://notes.example/v1".parse()?));
//!
//! let imported = api.import(&ImportOptions::default(), &[])?;
//! assert_eq!(imported.capture.actions[0].name.as_str(), "getNote");
//! # Ok::<(), kitbag_core::Error>(())
//! ```

mod action;
mod arguments;
mod body;
mod keywords;
mod media;
mod operation;
mod parameters;
mod path;
mod prose;
mod querystring;
mod render;
mod response_headers;
mod result_shape;
mod security;
mod servers;
mod shape;
mod sources;

use kitbag_core::{
    Capture, Error, ErrorCode, HttpUrl, ImportOptions, Limits, Location, Result, SecretSlot, Warning,
};

pub use self::security::SignIn;
use self::{action::Builder, result_shape::ResultShapes, sources::Sources};
use crate::{
    Imported, Skipped,
    document::{Node, shown},
};

/// The version of the specification that a document follows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Version {
    Swagger,
    V30,
    V31,
}

impl Version {
    fn of(root: &Node) -> Result<Self> {
        let Some(stated) =
            root.text_of("openapi").or(root.text_of("swagger")).or(root.text_of("swaggerVersion"))
        else {
            return Err(Error::new(
                ErrorCode::InvalidFile,
                "this is not an OpenAPI document: it has no `openapi` or `swagger` key",
            )
            .with_hint(FIND_DOCUMENT_HINT));
        };
        match stated.trim().split('.').collect::<Vec<_>>()[..] {
            ["2", ..] => Ok(Self::Swagger),
            ["3"] | ["3", "0", ..] => Ok(Self::V30),
            ["3", ..] => Ok(Self::V31),
            _ => Err(Error::new(
                ErrorCode::Unsupported,
                format!("version `{}` of OpenAPI cannot be read", shown(stated)),
            )
            .with_hint("convert the document to Swagger 2.0, or to OpenAPI 3")),
        }
    }
}

/// Each action has its own copy of the components that it uses, so all schemas together may take this many
/// times the limit on a document.
const MAX_GROWTH: usize = 4;
const FIND_DOCUMENT_HINT: &str =
    "give the document itself, which is often at `/openapi.json` or `/swagger.json`";

/// An OpenAPI document, with the documents that it refers to as far as they have been supplied.
#[derive(Clone, Debug)]
pub struct OpenApi {
    sources: Sources,
    limits: Limits,
    warnings: Vec<Warning>,
}

/// What a document says about reaching its API.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Suggestion {
    /// What the API calls itself. It may be empty.
    pub title: String,
    /// The base URL, if the document and its location make a whole one.
    pub base_url: Option<HttpUrl>,
    /// The path of the base URL, which may be known without its origin. It is empty or like `/v1`.
    pub base_path: String,
    /// The ways to sign in, the best first. Those that no operation asks for come last.
    pub sign_ins: Vec<SignIn>,
    /// How many operations the document has.
    pub operations: usize,
}

impl OpenApi {
    /// Reads JSON or YAML. `location` is its path or URL, against which references are resolved.
    pub fn read(location: &str, bytes: &[u8], limits: &Limits) -> Result<Self> {
        let (sources, warnings) = Sources::new(&location.parse()?, bytes, limits)?;
        Ok(Self { sources, limits: *limits, warnings })
    }

    /// The documents that references name and that have not been supplied. Supplying one may add others.
    ///
    /// A document from the network never names a local file. Whether to fetch a URL is the caller's choice.
    pub fn missing(&self) -> Vec<Location> {
        self.sources.missing()
    }

    /// Adds a document that [`Self::missing`] named. All documents together are held to the size limit.
    pub fn supply(&mut self, location: &Location, bytes: &[u8]) -> Result<()> {
        self.warnings.extend(self.sources.add(location, bytes, &self.limits)?);
        Ok(())
    }

    /// The base URL, and the ways to sign in.
    pub fn suggestion(&self) -> Suggestion {
        let (operations, _) = operation::list(&self.sources);
        let (base_url, base_path) = servers::base(&self.sources, &operations);
        let title = self.sources.root().node.get("info").and_then(|info| info.text_of("title"));
        Suggestion {
            title: prose::brief(title.unwrap_or_default(), 200),
            sign_ins: security::sign_ins(&self.sources, &operations, base_url.as_ref()),
            base_url,
            base_path,
            operations: operations.len(),
        }
    }

    /// Makes the actions. A parameter that one of the tool's `secrets` fills does not become an argument.
    pub fn import(&self, options: &ImportOptions, secrets: &[SecretSlot]) -> Result<Imported> {
        let (operations, mut skipped) = operation::list(&self.sources);
        if operations.is_empty() {
            return Err(self.nothing_to_import(&skipped));
        }
        let names = operation::names(&operations);
        let mut warnings = self.warnings.clone();
        warnings.extend(operation::check_filters(&operations, options)?);
        let kept: Vec<_> =
            operations.iter().zip(names).filter(|(operation, _)| operation.is_kept(options)).collect();
        if kept.len() > self.limits.catalog_actions {
            return Err(self.limits.too_many_actions(kept.len()));
        }

        let mut builder = Builder::new(&self.sources, secrets, options.check_output);
        let (mut actions, mut result_shapes, mut results) =
            (Vec::new(), Vec::new(), ResultShapes::new(&self.sources));
        let mut room = self.limits.document_bytes.saturating_mul(MAX_GROWTH);
        for (operation, name) in kept {
            match builder.action(operation, &name) {
                Ok(action) => {
                    let schemas = action.input_schema.iter().chain(&action.output_schema);
                    let bytes = schemas.map(|schema| schema.as_str().len()).sum();
                    room = room.checked_sub(bytes).ok_or_else(|| self.too_large())?;
                    result_shapes.extend(results.of(operation).map(|shape| (action.name.clone(), shape)));
                    actions.push(action);
                }
                Err(error) => skipped
                    .push(Skipped { operation: operation.to_string(), reason: error.message().to_owned() }),
            }
        }
        if actions.is_empty() {
            return Err(self.nothing_to_import(&skipped));
        }
        warnings.extend(builder.into_warnings());
        let mut capture = Capture::new(actions);
        capture.result_shapes.extend(result_shapes);
        capture.description = prose::of_api(self.sources.root().node);
        Ok(Imported { capture, warnings, skipped })
    }

    fn too_large(&self) -> Error {
        let limit = self.limits.document_bytes.saturating_mul(MAX_GROWTH);
        let message = format!("the actions' schemas together are larger than the limit of {limit} bytes");
        let hint = "import a part by tag, path or method, or raise KITBAG_MAX_DOCUMENT_BYTES";
        self.sources.blame(Error::new(ErrorCode::LimitExceeded, message).with_hint(hint))
    }

    fn nothing_to_import(&self, skipped: &[Skipped]) -> Error {
        let (message, hint) = match skipped.first() {
            None => (
                "the document has no operations under `paths`".to_owned(),
                "give the API's main document; webhooks and shared components cannot be called",
            ),
            Some(Skipped { operation, reason }) => (
                format!("no operation can be imported; the first is `{operation}`: {reason}"),
                "mend the document, or put the files that it refers to beside it",
            ),
        };
        self.sources.blame(Error::new(ErrorCode::InvalidFile, message).with_hint(hint))
    }
}

/// Why one operation cannot be imported.
fn unusable(reason: impl Into<String>) -> Error {
    Error::new(ErrorCode::InvalidFile, reason)
}
