//! Finds the values that a schema lists for an input. They come from the schema's author, so they may start with `-`.

use std::collections::HashSet;

use serde_json::Value;

/// The strings that `root` lists for the input `name` or its items: in `enum`, `const` or `default`.
pub(crate) fn listed<'a>(root: &'a Value, name: &str) -> HashSet<&'a str> {
    let mut strings = HashSet::new();
    let mut followed = HashSet::new();
    let mut pending: Vec<&Value> = root["properties"].get(name).into_iter().collect();
    while let Some(schema) = pending.pop() {
        let values = ["enum", "const", "default"].into_iter().flat_map(|key| one_or_many(&schema[key]));
        strings.extend(values.filter_map(Value::as_str));

        let inner = ["items", "prefixItems", "anyOf", "oneOf", "allOf"];
        pending.extend(inner.into_iter().filter_map(|key| schema.get(key)).flat_map(one_or_many));
        let pointer = schema["$ref"].as_str().and_then(|reference| reference.strip_prefix('#'));
        pending.extend(pointer.filter(|pointer| followed.insert(*pointer)).and_then(|to| root.pointer(to)));
    }
    strings
}

fn one_or_many(value: &Value) -> &[Value] {
    value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice)
}
