//! Finds schemas whose references multiply. A few kilobytes of such a schema can take years to check an input against.

use std::collections::HashMap;

use serde_json::Value;

/// The most subschemas that may apply to one value.
pub(super) const MAX_FAN_OUT: u64 = 100_000;
/// A longer chain of references counts as too many, which also bounds the recursion here.
const MAX_CHAIN: usize = 256;

/// Whether, somewhere in `root`, more than [`MAX_FAN_OUT`] subschemas apply to the same value.
pub(super) fn is_excessive(root: &Value) -> bool {
    let mut known = HashMap::new();
    let mut unseen = vec![root];
    while let Some(value) = unseen.pop() {
        if value.get("$ref").is_some() && applied(value, root, &mut known, 0) > MAX_FAN_OUT {
            return true;
        }
        match value {
            Value::Object(members) => unseen.extend(members.values()),
            Value::Array(items) => unseen.extend(items),
            _ => {}
        }
    }
    false
}

fn applied<'a>(schema: &'a Value, root: &'a Value, known: &mut HashMap<&'a str, u64>, depth: usize) -> u64 {
    if depth > MAX_CHAIN {
        return u64::MAX;
    }
    let lists =
        ["allOf", "anyOf", "oneOf"].into_iter().filter_map(|key| schema.get(key)?.as_array()).flatten();
    let singles = ["not", "if", "then", "else"].into_iter().filter_map(|key| schema.get(key));
    let own = lists
        .chain(singles)
        .fold(1_u64, |sum, part| sum.saturating_add(applied(part, root, known, depth + 1)));
    let Some(pointer) =
        schema.get("$ref").and_then(Value::as_str).and_then(|target| target.strip_prefix('#'))
    else {
        return own;
    };
    if !known.contains_key(pointer) {
        // A cycle is followed once.
        known.insert(pointer, 1);
        let count = root.pointer(pointer).map_or(1, |target| applied(target, root, known, depth + 1));
        known.insert(pointer, count);
    }
    own.saturating_add(known.get(pointer).copied().unwrap_or(1))
}
