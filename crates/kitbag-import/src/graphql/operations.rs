//! Makes an action of each operation that a user wrote, with only the fragments that it uses.

use std::collections::{HashMap, HashSet};

use apollo_compiler::{
    Node,
    ast::{Definition, Document, FragmentDefinition, OperationDefinition, Selection},
    parser::SourceSpan,
};
use kitbag_core::{ActionDefinition, Error, Place, Remedy, Result};

use super::{
    Collector, Imported, MAX_DESCRIPTION_BYTES, NO_SUBSCRIPTIONS, Schema, clip,
    input::{self, Input},
    syntax,
};
use crate::errors::invalid;

type Fragments<'a> = HashMap<&'a str, &'a Node<FragmentDefinition>>;

pub(super) fn import(schema: &Schema, file: &str, bytes: &[u8]) -> Result<Imported> {
    let text = syntax::decode(bytes, &schema.limits)?;
    let whole = syntax::parse(file, &text, &schema.limits)?;
    let (operations, fragments) = split_definitions(&whole, &text)?;
    let mut collector = Collector::new(schema);
    for (name, operation) in operations {
        let kind = operation.operation_type;
        if kind.is_subscription() {
            collector.skip(kind, name, NO_SUBSCRIPTIONS);
            continue;
        }
        let document = standalone(&whole, operation, &fragments);
        // Unknown fields are reported first. Validation would drop them, and complain of the selections that they leave
        // empty.
        let built = document.to_executable(&schema.types).map_err(|invalid| invalid.errors);
        let checked = built.and_then(|built| built.validate(&schema.types).map_err(|invalid| invalid.errors));
        checked.map_err(|errors| {
            syntax::first_error(&errors, "correct the operation, or check that the schema is current")
                .context(format_args!("{} `{}`", kind.name(), clip(name, 80)))
        })?;
        let here = |error| at(error, &text, operation.location());
        let inputs: Vec<_> = operation.variables.iter().map(|variable| Input::from(&**variable)).collect();
        let input = input::schema(&schema.types, &inputs)
            .map_err(|reason| here(invalid(reason, "group the variables in an input type")))?;
        let description =
            comment_above(&text, operation).unwrap_or_else(|| fallback(schema, name, operation));
        let action =
            ActionDefinition::new(name.parse().map_err(here)?, clip(&description, MAX_DESCRIPTION_BYTES));
        collector.add(
            kind,
            action.with_input_schema(&input),
            document.serialize().no_indent().to_string(),
        )?;
    }
    Ok(collector.imported)
}

type Operations<'a> = Vec<(&'a str, &'a Node<OperationDefinition>)>;

fn split_definitions<'a>(whole: &'a Document, text: &str) -> Result<(Operations<'a>, Fragments<'a>)> {
    let (mut operations, mut names, mut fragments) = (Vec::new(), HashSet::new(), Fragments::new());
    for definition in &whole.definitions {
        let refuse = |message: &str, hint| Err(at(invalid(message, hint), text, definition.location()));
        let (name, is_new) = match definition {
            Definition::OperationDefinition(operation) => {
                let Some(name) = operation.name.as_deref() else {
                    return refuse("the operation has no name", "name it, as in `query openIssues { … }`");
                };
                operations.push((name, operation));
                (name, names.insert(name))
            }
            Definition::FragmentDefinition(fragment) => {
                (fragment.name.as_str(), fragments.insert(&fragment.name, fragment).is_none())
            }
            _ => {
                return refuse(
                    "this defines a part of a schema, not an operation",
                    &Remedy::MoveToSchema.to_string(),
                );
            }
        };
        if !is_new {
            return refuse(&format!("`{}` is defined twice", clip(name, 80)), "rename or remove one of them");
        }
    }
    if operations.is_empty() {
        return Err(invalid("the file has no operation", "add one, as in `query openIssues { … }`"));
    }
    Ok((operations, fragments))
}

/// The operation and the fragments that it reaches. A missing one is left for validation to report.
fn standalone(
    whole: &Document,
    operation: &Node<OperationDefinition>,
    fragments: &Fragments<'_>,
) -> Document {
    let mut definitions = vec![Definition::OperationDefinition(operation.clone())];
    let (mut seen, mut waiting) = (HashSet::new(), vec![&operation.selection_set]);
    while let Some(selections) = waiting.pop() {
        for selection in selections {
            match selection {
                Selection::Field(field) => waiting.push(&field.selection_set),
                Selection::InlineFragment(inline) => waiting.push(&inline.selection_set),
                Selection::FragmentSpread(spread) => {
                    let name = spread.fragment_name.as_str();
                    if let Some(&fragment) = fragments.get(name).filter(|_| seen.insert(name)) {
                        definitions.push(Definition::FragmentDefinition(fragment.clone()));
                        waiting.push(&fragment.selection_set);
                    }
                }
            }
        }
    }
    Document { sources: whole.sources.clone(), definitions }
}

/// The `#` lines that stand directly above the operation.
fn comment_above(text: &str, operation: &Node<OperationDefinition>) -> Option<String> {
    let before =
        text.get(..operation.location()?.offset())?.trim_end_matches([' ', '\t']).strip_suffix('\n')?;
    let mut lines: Vec<_> =
        before.rsplit('\n').map_while(|line| line.trim().strip_prefix('#')).map(str::trim).collect();
    lines.reverse();
    Some(lines.join("\n")).filter(|comment| !comment.trim().is_empty())
}

/// What the schema says of the operation's only field, or else its name.
fn fallback(schema: &Schema, name: &str, operation: &OperationDefinition) -> String {
    let described = || {
        let [Selection::Field(only)] = operation.selection_set.as_slice() else { return None };
        let root = schema.types.root_operation(operation.operation_type)?;
        let description = schema.types.type_field(root, &only.name).ok()?.description.as_deref()?;
        Some(clip(description, MAX_DESCRIPTION_BYTES))
    };
    described().unwrap_or_else(|| format!("The {name} {}.", operation.operation_type.name()))
}

fn at(error: Error, text: &str, span: Option<SourceSpan>) -> Error {
    let mut place = Place::default();
    place.line = span.map(|span| syntax::line_at(text, span.offset()));
    error.with_place(place)
}
