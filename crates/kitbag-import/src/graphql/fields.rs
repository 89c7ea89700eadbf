//! Makes an action of each query field, and of each change that the mutation type leads to.

use std::collections::HashSet;

use apollo_compiler::ast::{FieldDefinition, OperationType};
use kitbag_core::{ActionDefinition, Result};

use super::{
    Collector, Imported, MAX_DESCRIPTION_BYTES, NO_SUBSCRIPTIONS, Schema, clip,
    documents::{ONE_CHANGE, may_run_several_changes},
    groups::{self, fields_of},
    input::{self, Input},
    selection::Selector,
    shape::Shapes,
    words,
};

/// How many fields can lead to one change.
const MAX_PATH: usize = 6;

pub(super) fn import(schema: &Schema) -> Result<Imported> {
    let types = &*schema.types;
    let groups = groups::find(types);
    let shapes = Shapes::new(types, &groups);
    let roots = || types.schema_definition.iter_root_operations();
    let names = roots()
        .flat_map(|(kind, root)| fields_of(types, root).map(move |it| action_name(types, kind, &it.name)));
    let mut importer = Importer {
        types,
        groups: &groups,
        selector: Selector::new(&shapes),
        collector: Collector::new(schema),
        names: names.collect(),
    };
    for (kind, root) in roots() {
        fields_of(types, root).try_for_each(|field| importer.follow(kind, &[field]))?;
    }
    Ok(importer.collector.imported)
}

struct Importer<'a> {
    types: &'a apollo_compiler::Schema,
    groups: &'a HashSet<&'a str>,
    selector: Selector<'a>,
    collector: Collector<'a>,
    /// The names of actions that are taken.
    names: HashSet<String>,
}

impl<'a> Importer<'a> {
    /// Adds the actions that `path` leads to. It starts with a field of a root type.
    fn follow(&mut self, kind: OperationType, path: &[&'a FieldDefinition]) -> Result<()> {
        let Some((field, before)) = path.split_last() else { return Ok(()) };
        let returned = field.ty.inner_named_type();
        let is_new_group = self.groups.contains(returned.as_str())
            && kind.is_mutation()
            && self.types.root_operation(kind) != Some(returned)
            && !before.iter().any(|earlier| earlier.ty.inner_named_type() == returned);
        if !is_new_group || words::names_a_change(&field.name) {
            match self.convert(kind, path, field) {
                Ok((action, document)) => self.collector.add(kind, action, document)?,
                Err(reason) => self.skip(kind, path, reason)?,
            }
        }
        if !is_new_group {
            return Ok(());
        }
        if path.len() == MAX_PATH {
            return self.skip(kind, path, format!("its changes lie more than {MAX_PATH} fields deep"));
        }
        let mut changes = fields_of(self.types, returned).filter(|it| it.name != "id");
        changes.try_for_each(|inner| self.follow(kind, &[path, &[inner]].concat()))
    }

    fn skip(&mut self, kind: OperationType, path: &[&FieldDefinition], reason: String) -> Result<()> {
        self.collector.skip(kind, &joined(path, "."), reason);
        // Groups that lead to each other multiply the paths.
        let (count, limits) = (self.collector.imported.skipped.len(), self.collector.limits);
        if path.len() > 1 && count > limits.catalog_actions {
            Err(limits.too_many_actions(count))
        } else {
            Ok(())
        }
    }

    /// The action and its document, or the reason why there is none. `field` is the last of `path`.
    fn convert(
        &mut self,
        kind: OperationType,
        path: &[&'a FieldDefinition],
        field: &'a FieldDefinition,
    ) -> Result<(ActionDefinition, String), String> {
        if kind.is_subscription() {
            return Err(NO_SUBSCRIPTIONS.to_owned());
        }
        let returned = field.ty.inner_named_type();
        if !self.types.is_output_type(&field.ty) {
            return Err(format!(
                "it returns `{}`, which the schema does not define as an output",
                clip(returned, 80)
            ));
        }
        let is_group = self.groups.contains(returned.as_str());
        if is_group && kind.is_query() {
            return Err(format!(
                "the fields of `{}` look like changes, which no query may run",
                clip(returned, 80)
            ));
        }
        let name = match path {
            [_] => action_name(self.types, kind, &field.name),
            _ => claim(joined(path, "_"), &mut self.names),
        };
        let variables = variables(path);
        let arguments = path.iter().flat_map(|field| &field.arguments);
        let inputs: Vec<_> =
            arguments.zip(&variables).map(|(it, name)| Input::from(&**it).named(name)).collect();
        let action = ActionDefinition::new(
            name.parse().map_err(|error| format!("{error}"))?,
            description(kind, path, field),
        );
        let action = action.with_input_schema(&input::schema(self.types, &inputs)?);
        let selection = if is_group { " { __typename }" } else { self.selector.selection(returned) };
        let document = document(kind, path, &variables, selection);
        let mark = if may_run_several_changes(&document) { ONE_CHANGE } else { "" };
        Ok((action, format!("{mark}{document}")))
    }
}

fn joined(path: &[&FieldDefinition], between: &str) -> String {
    path.iter().map(|field| field.name.as_str()).collect::<Vec<_>>().join(between)
}

/// `name`, made longer until it is not among those `taken`.
fn claim(mut name: String, taken: &mut HashSet<String>) -> String {
    while !taken.insert(name.clone()) {
        name.push('_');
    }
    name
}

/// A variable for each argument along `path`. One whose name is taken gets its field's name in front.
fn variables(path: &[&FieldDefinition]) -> Vec<String> {
    let mut taken = HashSet::new();
    let arguments =
        path.iter().flat_map(|field| field.arguments.iter().map(move |it| (&field.name, &it.name)));
    let variables = arguments.map(|(field, name)| {
        let wanted = if taken.contains(name.as_str()) { format!("{field}_{name}") } else { name.to_string() };
        claim(wanted, &mut taken)
    });
    variables.collect()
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

fn description(kind: OperationType, path: &[&FieldDefinition], field: &FieldDefinition) -> String {
    let mut text = clip(field.description.as_deref().unwrap_or_default(), MAX_DESCRIPTION_BYTES);
    if text.is_empty() {
        text = format!(
            "The {} {}, which returns {}.",
            joined(path, "."),
            kind.name(),
            clip(&field.ty.to_string(), 200)
        );
    }
    // Search tells a list from a single item by a plural name or else by this sentence, since the document does not
    // show it.
    if kind.is_query()
        && field.ty.is_list()
        && !field.name.ends_with('s')
        && !text.contains("which returns [")
    {
        text += "\n\nReturns a list.";
    }
    let Some(deprecated) = field.directives.get("deprecated") else { return text };
    match deprecated.specified_argument_by_name("reason").and_then(|reason| reason.as_str()) {
        Some(reason) => format!("{text}\n\nDeprecated: {}", clip(reason, 300)),
        None => format!("{text}\n\nDeprecated."),
    }
}

fn document(kind: OperationType, path: &[&FieldDefinition], variables: &[String], selection: &str) -> String {
    let list =
        |items: Vec<String>| if items.is_empty() { String::new() } else { format!("({})", items.join(", ")) };
    let (mut variables, mut declared, mut fields) = (variables.iter(), Vec::new(), String::new());
    for field in path {
        let mut passed = Vec::new();
        for (argument, variable) in field.arguments.iter().zip(&mut variables) {
            // A variable that is left out leaves its argument out, so the server applies its own default.
            let ty = (*argument.ty).clone();
            let ty = if argument.default_value.is_some() { ty.nullable() } else { ty };
            declared.push(format!("${variable}: {ty}"));
            passed.push(format!("{}: ${variable}", argument.name));
        }
        fields += &format!(" {{ {}{}", field.name, list(passed));
    }
    let (name, ends) = (joined(path, "_"), " }".repeat(path.len()));
    format!("{} {name}{}{fields}{selection}{ends}", kind.name(), list(declared))
}
