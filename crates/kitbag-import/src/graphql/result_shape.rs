//! The shape of what a document selects, for a model that writes a script.

use apollo_compiler::{
    ExecutableDocument, Schema,
    ast::Type,
    executable::{Field, Selection, SelectionSet},
    validation::Valid,
};
use indexmap::IndexMap;
use kitbag_core::{ResultShape, ShapeLevel};

/// How many fragments may lead to each other.
const MAX_FRAGMENTS: usize = 64;

#[derive(Clone, Copy)]
enum Part<'a> {
    Response,
    Data,
    /// A field, and the part of its type that is still to be unwrapped.
    Field(&'a Field, &'a Type),
}

/// The shape of the whole response to the one operation of `document`.
pub(super) fn of(schema: &Valid<Schema>, document: &str) -> Option<ResultShape> {
    let document = ExecutableDocument::parse(schema, document, "").unwrap_or_else(|flawed| flawed.partial);
    let operation = document.operations.iter().next()?;
    Some(ResultShape::unfold(Part::Response, ResultShape::KEPT_BYTES, |part| match part {
        Part::Response => ShapeLevel::Object(vec![("data".to_owned(), Part::Data)]),
        Part::Data => members(&document, &operation.selection_set),
        Part::Field(field, Type::List(item) | Type::NonNullList(item)) => {
            ShapeLevel::List(Part::Field(field, item))
        }
        Part::Field(field, _) if !field.selection_set.selections.is_empty() => {
            members(&document, &field.selection_set)
        }
        Part::Field(_, ty) => {
            let name = match ty.inner_named_type().as_str() {
                "Int" | "Float" => "number",
                "Boolean" => "boolean",
                "String" | "ID" => "string",
                other if schema.get_enum(other).is_some() => "string",
                other => other,
            };
            ShapeLevel::Named(format!("{name}{}", if ty.is_non_null() { "" } else { "|null" }))
        }
    }))
}

/// The fields of a selection and of its fragments, by their keys in the response.
fn members<'a>(document: &'a ExecutableDocument, selection: &'a SelectionSet) -> ShapeLevel<Part<'a>> {
    let (mut sets, mut fields) = (vec![selection], IndexMap::new());
    for at in 0..MAX_FRAGMENTS {
        let Some(&set) = sets.get(at) else { break };
        for selected in &set.selections {
            match selected {
                Selection::Field(field) => {
                    let is_nested = !field.selection_set.selections.is_empty() || field.ty().is_list();
                    let is_optional = set.ty != selection.ty || (is_nested && !field.ty().is_non_null());
                    let name = format!("{}{}", field.response_key(), if is_optional { "?" } else { "" });
                    fields.entry(field.response_key()).or_insert((name, Part::Field(field, field.ty())));
                }
                Selection::InlineFragment(inline) => sets.push(&inline.selection_set),
                Selection::FragmentSpread(spread) => {
                    sets.extend(document.fragments.get(&spread.fragment_name).map(|it| &it.selection_set));
                }
            }
        }
    }
    ShapeLevel::Object(fields.into_values().collect())
}
