//! Reads a stored document, without its schema.

use apollo_compiler::ast::{Definition, Document, Field, Selection, Value};

use super::words;

/// The first line of a generated document that [`may_run_several_changes`] would flag, but that the schema shows to run
/// only one change.
pub(super) const ONE_CHANGE: &str = "# One change.\n";

/// Whether a generated mutation looks as if its selection ran changes, as `post(id: $id) { like delete }` does.
///
/// A stored capture can hold such documents if its import took a group of changes for a result type. Importing the
/// schema again replaces them, or marks them as harmless.
pub fn may_run_several_changes(document: &str) -> bool {
    if !document.starts_with("mutation") {
        return false;
    }
    let document = parse(document);
    let mut roots = document.definitions.iter().flat_map(selections_of).flat_map(fields_in);
    roots.any(|root| {
        let fields: Vec<_> = root.selection_set.iter().flat_map(fields_in).collect();
        let has_report = fields.iter().any(|field| words::is_report(&field.name));
        let has_imperative = fields.iter().any(|field| words::starts_with_verb(&field.name));
        let is_noun = !words::names_a_change(&root.name) && !fields.is_empty();
        fields.iter().any(|field| words::is_verb(&field.name) || has_only_imperatives(field))
            || (!has_report && (has_imperative || is_noun))
    })
}

/// Whether `field`, or a field under it, selects several fields whose names are all imperatives.
fn has_only_imperatives(field: &Field) -> bool {
    let fields: Vec<_> = field.selection_set.iter().flat_map(fields_in).collect();
    (fields.len() > 1 && fields.iter().all(|field| words::starts_with_verb(&field.name)))
        || fields.into_iter().any(has_only_imperatives)
}

/// Each variable that the document passes on, with the argument or input field that receives it.
pub fn variable_uses(document: &str) -> Vec<(String, String)> {
    let (document, mut uses) = (parse(document), Vec::new());
    let mut fields: Vec<_> =
        document.definitions.iter().flat_map(selections_of).flat_map(fields_in).collect();
    while let Some(field) = fields.pop() {
        fields.extend(field.selection_set.iter().flat_map(fields_in));
        let mut values: Vec<_> = field.arguments.iter().map(|it| (&it.name, &it.value)).collect();
        while let Some((name, value)) = values.pop() {
            match &**value {
                Value::Variable(variable) => uses.push((variable.to_string(), name.to_string())),
                Value::List(items) => values.extend(items.iter().map(|item| (name, item))),
                Value::Object(members) => values.extend(members.iter().map(|(name, value)| (name, value))),
                _ => {}
            }
        }
    }
    uses
}

/// Parses as much of `document` as possible. Faults are left for the server to refuse.
pub(super) fn parse(document: &str) -> Document {
    Document::parse(document, "document").unwrap_or_else(|faulty| faulty.partial)
}

fn selections_of(definition: &Definition) -> &[Selection] {
    match definition {
        Definition::OperationDefinition(operation) => &operation.selection_set,
        Definition::FragmentDefinition(fragment) => &fragment.selection_set,
        _ => &[],
    }
}

/// The field that a selection is, or those of an inline fragment, without `__typename`.
fn fields_in(selection: &Selection) -> Vec<&Field> {
    match selection {
        Selection::Field(field) if field.name != "__typename" => vec![field],
        Selection::InlineFragment(fragment) => fragment.selection_set.iter().flat_map(fields_in).collect(),
        _ => Vec::new(),
    }
}
