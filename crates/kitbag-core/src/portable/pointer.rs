//! Finds what a local `$ref` points to.

use std::collections::HashMap;

use serde_json::value::RawValue;

use crate::{JsonText, subschemas::unescaped};

/// Resolves JSON pointers in one schema. Each object on the way is read once, however many go through it.
pub(super) struct Pointers<'a> {
    root: &'a RawValue,
    /// The members of the value at each pointer.
    children: HashMap<String, HashMap<String, &'a RawValue>>,
}

impl<'a> Pointers<'a> {
    pub(super) fn new(root: &'a JsonText) -> Self {
        Self { root: root.as_raw(), children: HashMap::new() }
    }

    pub(super) fn resolve(&mut self, reference: &str) -> Option<&'a RawValue> {
        let pointer =
            percent_encoding::percent_decode_str(reference.strip_prefix('#')?).decode_utf8().ok()?;
        let mut steps = pointer.split('/');
        steps.next().filter(|first| first.is_empty())?;
        let (mut value, mut walked) = (self.root, 0);
        for step in steps {
            let children =
                self.children.entry(pointer[..walked].to_owned()).or_insert_with(|| children(value));
            value = children.get(&unescaped(step))?;
            walked += 1 + step.len();
        }
        Some(value)
    }
}

fn children(value: &RawValue) -> HashMap<String, &RawValue> {
    match serde_json::from_str::<Vec<&RawValue>>(value.get()) {
        Ok(items) => items.into_iter().enumerate().map(|(at, item)| (at.to_string(), item)).collect(),
        Err(_) => serde_json::from_str(value.get()).unwrap_or_default(),
    }
}
