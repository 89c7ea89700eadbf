//! Makes an action of each query and mutation field.

use apollo_compiler::ast::{FieldDefinition, OperationType};
use kitbag_core::{ActionDefinition, Result};

use super::{
    Collector, Imported, MAX_DESCRIPTION_BYTES, NO_SUBSCRIPTIONS, Schema, clip,
    input::{self, Input},
    selection::Selector,
    shape::Shapes,
};

pub(super) fn import(schema: &Schema) -> Result<Imported> {
    let types = &*schema.types;
    let shapes = Shapes::new(types);
    let mut selector = Selector::new(&shapes);
    let mut collector = Collector::new(schema);
    for (kind, root) in types.schema_definition.iter_root_operations() {
        let fields = types.get_object(root).into_iter().flat_map(|root| root.fields.values());
        for field in fields.filter(|field| !field.name.starts_with("__")) {
            match convert(types, kind, field, &mut selector) {
                Ok((action, document)) => collector.add(kind, action, document)?,
                Err(reason) => collector.skip(kind, &field.name, reason),
            }
        }
    }
    Ok(collector.imported)
}

/// The action and its document, or the reason why there is none.
fn convert<'a>(
    types: &apollo_compiler::Schema,
    kind: OperationType,
    field: &'a FieldDefinition,
    selector: &mut Selector<'a>,
) -> Result<(ActionDefinition, String), String> {
    if kind.is_subscription() {
        return Err(NO_SUBSCRIPTIONS.to_owned());
    }
    let returned = field.ty.inner_named_type();
    if !types.is_output_type(&field.ty) {
        return Err(format!(
            "it returns `{}`, which the schema does not define as an output",
            clip(returned, 80)
        ));
    }
    let name = action_name(types, kind, &field.name).parse().map_err(|error| format!("{error}"))?;
    let inputs: Vec<_> = field.arguments.iter().map(|argument| Input::from(&**argument)).collect();
    let action = ActionDefinition::new(name, description(kind, field));
    let action = action.with_input_schema(&input::schema(types, &inputs)?);
    Ok((action, document(kind, field, selector.selection(returned))))
}

/// The field's name. A mutation that shares it with a query gets a suffix.
fn action_name(types: &apollo_compiler::Schema, kind: OperationType, field: &str) -> String {
    let has = |kind, name: &str| {
        let root = types.root_operation(kind).and_then(|root| types.get_object(root));
        root.is_some_and(|root| root.fields.contains_key(name))
    };
    if kind.is_query() || !has(OperationType::Query, field) {
        return field.to_owned();
    }
    let mut name = format!("{field}_mutation");
    while has(OperationType::Query, &name) || has(OperationType::Mutation, &name) {
        name.push('_');
    }
    name
}

fn description(kind: OperationType, field: &FieldDefinition) -> String {
    let mut text = clip(field.description.as_deref().unwrap_or_default(), MAX_DESCRIPTION_BYTES);
    if text.is_empty() {
        text = format!(
            "The {} {}, which returns {}.",
            field.name,
            kind.name(),
            clip(&field.ty.to_string(), 200)
        );
    }
    let Some(deprecated) = field.directives.get("deprecated") else { return text };
    match deprecated.specified_argument_by_name("reason").and_then(|reason| reason.as_str()) {
        Some(reason) => format!("{text}\n\nDeprecated: {}", clip(reason, 300)),
        None => format!("{text}\n\nDeprecated."),
    }
}

fn document(kind: OperationType, field: &FieldDefinition, selection: &str) -> String {
    let (mut variables, mut arguments) = (Vec::new(), Vec::new());
    for argument in &field.arguments {
        // A variable that is left out leaves its argument out, so the server applies its own default.
        let ty = (*argument.ty).clone();
        let ty = if argument.default_value.is_some() { ty.nullable() } else { ty };
        variables.push(format!("${}: {ty}", argument.name));
        arguments.push(format!("{0}: ${0}", argument.name));
    }
    let list =
        |items: Vec<String>| if items.is_empty() { String::new() } else { format!("({})", items.join(", ")) };
    format!(
        "{} {name}{} {{ {name}{}{selection} }}",
        kind.name(),
        list(variables),
        list(arguments),
        name = field.name
    )
}
