//! Finds where an operation's variables hold files.

use std::collections::{BTreeMap, HashMap};

use apollo_compiler::{
    Schema,
    ast::{Definition, Document},
    schema::ExtendedType,
};
use kitbag_core::{GraphqlTarget, UploadTypes};
use serde_json::{Map, Value};

/// What servers call the scalar that stands for a part of a multipart request.
const SCALARS: [&str; 3] = ["Upload", "FileUpload", "File"];

pub(super) fn is_file(types: &Schema, name: &str) -> bool {
    SCALARS.contains(&name) && types.types.get(name).is_some_and(ExtendedType::is_scalar)
}

/// Every input type of a schema that can hold a file.
pub(super) fn types_in(types: &Schema) -> UploadTypes {
    let mut holders = HashMap::<&str, Vec<(&str, &str)>>::new();
    for (name, ty) in &types.types {
        let ExtendedType::InputObject(object) = ty else { continue };
        for field in object.fields.values() {
            holders.entry(field.ty.inner_named_type()).or_default().push((name, &field.name));
        }
    }
    let mut waiting: Vec<_> = SCALARS.into_iter().filter(|name| is_file(types, name)).collect();
    let mut found = UploadTypes::new();
    while let Some(held) = waiting.pop() {
        for (holder, field) in holders.remove(held).unwrap_or_default() {
            found.entry(holder.to_owned()).or_default().insert(field.to_owned(), held.to_owned());
            waiting.push(holder);
        }
    }
    found
}

/// The part of `all` that the variables of `document` reach.
pub(super) fn reached_by(document: &str, all: &UploadTypes) -> UploadTypes {
    let mut reached = UploadTypes::new();
    if all.is_empty() {
        return reached;
    }
    let mut waiting: Vec<_> =
        variable_types(&super::documents::parse(document), None).into_values().collect();
    while let Some(name) = waiting.pop() {
        if let Some(fields) = all.get(&name).filter(|_| !reached.contains_key(&name)) {
            waiting.extend(fields.values().cloned());
            reached.insert(name, fields.clone());
        }
    }
    reached
}

/// The name of each variable's type, without its lists.
fn variable_types(document: &Document, operation: Option<&str>) -> BTreeMap<String, String> {
    let operations = document.definitions.iter().filter_map(Definition::as_operation_definition);
    let chosen = operations.filter(|it| operation.is_none() || it.name.as_deref() == operation);
    let variables = chosen.flat_map(|it| &it.variables);
    variables.map(|it| (it.name.to_string(), it.ty.inner_named_type().to_string())).collect()
}

/// The string that stands for each file among `variables`, after its path, such as `input.photos.0`.
pub fn files_in<'a>(target: &GraphqlTarget, variables: &'a Map<String, Value>) -> Vec<(String, &'a Value)> {
    if target.upload_types.is_empty() && !SCALARS.iter().any(|name| target.document.contains(name)) {
        return Vec::new();
    }
    let declared =
        variable_types(&super::documents::parse(&target.document), target.operation_name.as_deref());
    let mut files = Vec::new();
    for (name, value) in variables {
        if let Some(ty) = declared.get(name) {
            collect(name.clone(), ty, value, &target.upload_types, &mut files);
        }
    }
    files
}

fn collect<'a>(
    path: String,
    ty: &str,
    value: &'a Value,
    types: &UploadTypes,
    files: &mut Vec<(String, &'a Value)>,
) {
    let fields = types.get(ty);
    match value {
        _ if fields.is_none() && !SCALARS.contains(&ty) => {}
        Value::String(_) if fields.is_none() => files.push((path, value)),
        Value::Array(items) => {
            for (index, item) in items.iter().enumerate() {
                collect(format!("{path}.{index}"), ty, item, types, files);
            }
        }
        Value::Object(members) => {
            for (name, ty) in fields.into_iter().flatten() {
                if let Some(member) = members.get(name) {
                    collect(format!("{path}.{name}"), ty, member, types, files);
                }
            }
        }
        _ => {}
    }
}
