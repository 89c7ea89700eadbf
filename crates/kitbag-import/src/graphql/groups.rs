//! Finds the types that group changes, as `PostOps` does in `Mutation { post(id: ID!): PostOps }`.
//!
//! Selecting a field of such a type runs a change, so a document must select only one of them.

use std::collections::HashSet;

use apollo_compiler::{
    Schema,
    ast::{FieldDefinition, OperationType},
    schema::ExtendedType,
};

use super::words;

/// The names of the types whose fields are changes, the mutation type among them.
pub(super) fn find(schema: &Schema) -> HashSet<&str> {
    let Some(root) = schema.root_operation(OperationType::Mutation) else { return HashSet::new() };
    let data = reached_by_queries(schema);
    let is_evident = |ty: &str| {
        let has_change = fields_of(schema, ty).any(is_change)
            || fields_of(schema, ty).filter(|field| words::is_verb(&field.name)).count() > 1;
        match data.contains(ty) {
            // `Permissions { create, delete }` and `GeneMutation` are data.
            true => words::names_a_group(ty) && has_change,
            false => words::names_a_group(ty) || (has_change && !words::names_an_answer(ty)),
        }
    };
    let names = schema.types.keys().map(|name| name.as_str());
    let mut groups: HashSet<_> =
        names.filter(|ty| fields_of(schema, ty).next().is_some() && is_evident(ty)).collect();
    groups.insert(root);
    // A field of a group that is named like a thing, and not like a change, leads to a further group, unless
    // what it returns looks like data.
    let mut waiting: Vec<_> = groups.iter().copied().collect();
    while let Some(group) = waiting.pop() {
        for field in fields_of(schema, group).filter(|field| !words::names_a_change(&field.name)) {
            let ty = field.ty.inner_named_type().as_str();
            let has_imperative = fields_of(schema, ty).any(|field| words::starts_with_verb(&field.name));
            let is_data = data.contains(ty)
                || words::names_an_answer(ty)
                || fields_of(schema, ty).next().is_none()
                || (!has_imperative && fields_of(schema, ty).any(|field| is_value(schema, field)));
            if !is_data && groups.insert(ty) {
                waiting.push(ty);
            }
        }
    }
    groups
}

/// The fields of an object or an interface.
pub(super) fn fields_of<'a>(
    schema: &'a Schema,
    ty: &str,
) -> impl Iterator<Item = &'a FieldDefinition> + use<'a> {
    let fields = match schema.types.get(ty) {
        Some(ExtendedType::Object(object)) => Some(&object.fields),
        Some(ExtendedType::Interface(interface)) => Some(&interface.fields),
        _ => None,
    };
    let fields = fields.into_iter().flat_map(|fields| fields.values());
    fields.filter(|field| !field.name.starts_with("__")).map(|field| -> &FieldDefinition { field })
}

/// Whether a field's name is an imperative, and the field has the arguments or the return type of a change.
fn is_change(field: &FieldDefinition) -> bool {
    let returned = field.ty.inner_named_type().as_str();
    words::starts_with_verb(&field.name)
        && (!field.arguments.is_empty()
            || matches!(returned, "Boolean" | "Void")
            || words::names_an_answer(returned))
}

/// Whether a field reports on a change, or is a plain number or text.
fn is_value(schema: &Schema, field: &FieldDefinition) -> bool {
    let returned = field.ty.inner_named_type().as_str();
    let is_plain = schema.types.get(returned).is_some_and(ExtendedType::is_leaf)
        && !matches!(returned, "Boolean" | "Void");
    words::is_report(&field.name) || (is_plain && field.arguments.is_empty())
}

fn reached_by_queries(schema: &Schema) -> HashSet<&str> {
    let mut waiting: Vec<_> =
        schema.root_operation(OperationType::Query).map(|it| it.as_str()).into_iter().collect();
    let mut reached: HashSet<_> = waiting.iter().copied().collect();
    let mutation = schema.root_operation(OperationType::Mutation).map(|it| it.as_str());
    let implementers = schema.implementers_map();
    while let Some(ty) = waiting.pop() {
        let returned = fields_of(schema, ty).map(|field| field.ty.inner_named_type().as_str());
        let members = schema.get_union(ty).into_iter().flat_map(|it| &it.members).map(|it| it.as_str());
        let objects = implementers.get(ty).into_iter().flat_map(|it| &it.objects);
        let objects = objects.filter_map(|name| Some(schema.types.get_key_value(name)?.0.as_str()));
        let next = returned.chain(members).chain(objects);
        waiting.extend(next.filter(|ty| Some(*ty) != mutation && reached.insert(ty)));
    }
    reached
}
