//! Turns a GraphQL schema, or operations written against one, into actions.
//!
//! ```
//! use kitbag_core::{Limits, Target};
//! use kitbag_import::graphql::Schema;
//!
//! let sdl = "type Query { note(id: ID!): Note }  type Note { id: ID!, text: String }";
//! let imported = Schema::read("notes.graphql", sdl.as_bytes(), &Limits::default())?.import()?;
//!
//! let Some(Target::Graphql(target)) = &imported.capture.actions[0].target else { panic!() };
//! assert_eq!(target.document, "query note($id: ID!) { note(id: $id) { id text } }");
//! # Ok::<(), kitbag_core::Error>(())
//! ```

mod documents;
mod fields;
mod groups;
mod input;
mod introspection;
mod operations;
mod progress;
mod result_shape;
mod selection;
mod shape;
mod syntax;
mod uploads;
mod words;

use std::{fmt, sync::Arc};

use apollo_compiler::{ast::OperationType, validation::Valid};
pub use documents::{may_run_several_changes, variable_uses};
pub use input::MAX_INPUT_SCHEMA_BYTES;
pub use introspection::{BASIC_INTROSPECTION_QUERY, INTROSPECTION_QUERY};
use kitbag_core::{
    ActionDefinition, Effect, Error, ErrorCode, GraphqlTarget, Limits, Remedy, Result, Target, UploadTypes,
    Warning,
};
pub use progress::Progress;
pub use uploads::files_in;

use crate::{Imported, Skipped, errors::in_file};

const MAX_DESCRIPTION_BYTES: usize = 2_000;
const MAX_WARNINGS: usize = 20;
const NO_SUBSCRIPTIONS: &str = "it is a subscription, and an action has one answer";

/// The types of a GraphQL endpoint.
#[derive(Clone)]
pub struct Schema {
    name: String,
    /// Never validated as a whole: servers run schemas that break the specification's finer rules.
    types: Valid<apollo_compiler::Schema>,
    warnings: Vec<Warning>,
    limits: Limits,
}

impl Schema {
    /// Reads SDL or the JSON answer to [`INTROSPECTION_QUERY`], which errors call `name`.
    pub fn read(name: &str, bytes: &[u8], limits: &Limits) -> Result<Self> {
        Self::build(name, bytes, limits).map_err(|error| in_file(error, name))
    }

    /// One action for each query field, and for each change that the mutation type leads to.
    pub fn import(&self) -> Result<Imported> {
        fields::import(self).map_err(|error| in_file(error, &self.name))
    }

    /// One action for each named query and mutation of a document, which errors call `name`.
    pub fn import_operations(&self, name: &str, bytes: &[u8]) -> Result<Imported> {
        operations::import(self, name, bytes).map_err(|error| in_file(error, name))
    }

    fn build(name: &str, bytes: &[u8], limits: &Limits) -> Result<Self> {
        let text = syntax::decode(bytes, limits)?;
        let document = if text.trim_start().starts_with(['{', '[']) {
            introspection::read(&text, limits)?
        } else {
            syntax::parse(name, &text, limits)?
        };
        let builder = apollo_compiler::Schema::builder().adopt_orphan_extensions();
        let (types, warnings) = match builder.ignore_builtin_redefinitions().add_ast(&document).build() {
            Ok(types) => (types, Vec::new()),
            Err(flawed) => {
                let warnings = flawed.errors.iter().take(MAX_WARNINGS).map(|flaw| {
                    let (cause, mut place) = syntax::explain(&flaw);
                    place.file = Some(name.to_owned());
                    Warning::new(format!("{cause}; that definition is ignored")).with_place(place)
                });
                let warnings = warnings.collect();
                (flawed.partial, warnings)
            }
        };
        if !types.schema_definition.iter_root_operations().any(|(_, root)| types.get_object(root).is_some()) {
            return Err(Error::new(ErrorCode::InvalidFile, "the schema has no query or mutation type")
                .with_remedy_in(Remedy::MoveToOperations, |step| format!("give the whole schema; {step}")));
        }
        Ok(Self { name: name.to_owned(), types: Valid::assume_valid(types), warnings, limits: *limits })
    }
}

impl fmt::Debug for Schema {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Schema").field("name", &self.name).finish_non_exhaustive()
    }
}

/// Collects the actions of an import. It enforces the size limits as it goes, since many actions can repeat one large
/// type.
struct Collector<'a> {
    imported: Imported,
    bytes: usize,
    limits: &'a Limits,
    types: &'a Valid<apollo_compiler::Schema>,
    upload_types: UploadTypes,
}

impl<'a> Collector<'a> {
    fn new(schema: &'a Schema) -> Self {
        let mut imported = Imported { warnings: schema.warnings.clone(), ..Imported::default() };
        let about = schema.types.schema_definition.description.as_deref().unwrap_or_default();
        imported.capture.description = clip(about, MAX_DESCRIPTION_BYTES);
        Self {
            imported,
            bytes: 0,
            limits: &schema.limits,
            types: &schema.types,
            upload_types: uploads::types_in(&schema.types),
        }
    }

    fn add(&mut self, kind: OperationType, action: ActionDefinition, document: String) -> Result<()> {
        let actions = &mut self.imported.capture.actions;
        let mut target = GraphqlTarget::new(document);
        target.upload_types = uploads::reached_by(&target.document, &self.upload_types);
        let upload_fields = target.upload_types.values().flatten();
        self.bytes += upload_fields.map(|(field, ty)| field.len() + ty.len()).sum::<usize>();
        self.bytes += target.document.len() + action.schema().as_str().len();
        if self.bytes > self.limits.document_bytes {
            return Err(self.limits.document_too_large("the set of imported actions"));
        }
        if actions.len() >= self.limits.catalog_actions {
            return Err(self.limits.too_many_actions(actions.len() + 1));
        }
        let shape = result_shape::of(self.types, &target.document);
        self.imported.capture.result_shapes.extend(shape.map(|shape| (action.name.clone(), shape.to_json())));
        let effect = if kind.is_query() { Effect::Read } else { Effect::Write };
        actions.push(Arc::new(action.with_effect(effect).with_target(Target::Graphql(target))));
        Ok(())
    }

    fn skip(&mut self, kind: OperationType, name: &str, reason: impl Into<String>) {
        let operation = format!("{} {}", kind.name(), clip(name, 200));
        self.imported.skipped.push(Skipped { operation, reason: reason.into() });
    }
}

/// `text`, trimmed, and cut after about `bytes`.
fn clip(text: &str, bytes: usize) -> String {
    let text = text.trim();
    if text.len() <= bytes {
        return text.to_owned();
    }
    format!("{}…", text[..text.floor_char_boundary(bytes)].trim_end())
}
