//! Finds the parts of a JSON Schema that describe one place in a value.

use serde_json::Value;

/// How many subschemas are followed for one place, which bounds both cycles and fan-out.
const MAX_SUBSCHEMAS: usize = 256;

/// The subschemas that can apply to one place in a value: those written there, and all that they refer to
/// or combine. Alternatives are all included, whichever of them the value fits.
#[doc(hidden)]
pub struct Subschemas<'a> {
    root: &'a Value,
    found: Vec<&'a Value>,
    is_complete: bool,
}

impl<'a> Subschemas<'a> {
    /// The subschemas that apply to the whole value.
    pub fn of(root: &'a Value) -> Self {
        Self::following(root, [root])
    }

    pub(crate) fn following(root: &'a Value, written: impl IntoIterator<Item = &'a Value>) -> Self {
        let mut all = Self { root, found: Vec::new(), is_complete: true };
        all.add(written);
        let mut at = 0;
        while let Some(&schema) = all.found.get(at) {
            if schema["$ref"].is_string() {
                let target = target_of(root, schema);
                all.is_complete &= target.is_some();
                all.add(target);
            }
            all.add(["anyOf", "oneOf", "allOf"].iter().filter_map(|key| schema[key].as_array()).flatten());
            all.add(["then", "else"].iter().filter_map(|key| schema.get(key)));
            all.add(schema["dependentSchemas"].as_object().into_iter().flat_map(|each| each.values()));
            at += 1;
        }
        all
    }

    fn add(&mut self, schemas: impl IntoIterator<Item = &'a Value>) {
        for schema in schemas {
            if self.found.len() == MAX_SUBSCHEMAS {
                self.is_complete = false;
                return;
            }
            if !self.found.iter().any(|known| std::ptr::eq(*known, schema)) {
                self.found.push(schema);
            }
        }
    }

    /// The subschemas, the outermost first.
    pub fn iter(&self) -> impl Iterator<Item = &'a Value> + '_ {
        self.found.iter().copied()
    }

    /// Whether nothing describes this place.
    pub fn is_empty(&self) -> bool {
        self.found.is_empty()
    }

    /// Whether every reference and alternative could be followed.
    #[doc(hidden)]
    pub fn is_complete(&self) -> bool {
        self.is_complete
    }

    /// The declared members of an object here, with their schemas. A name can come more than once.
    pub fn properties(&self) -> impl Iterator<Item = (&'a String, &'a Value)> + '_ {
        self.iter().filter_map(|schema| schema["properties"].as_object()).flatten()
    }

    /// The subschemas of the member `name` of an object here.
    pub fn member(&self, name: &str) -> Self {
        let own = |schema: &'a Value| {
            (schema["properties"].get(name))
                .or_else(|| schema.get("additionalProperties").filter(|others| others.is_object()))
        };
        self.inner(self.iter().filter_map(own))
    }

    /// The subschemas of the items of an array here, at any position.
    pub fn items(&self) -> Self {
        let written =
            self.iter().flat_map(|schema| [schema.get("items"), schema.get("prefixItems")]).flatten();
        self.inner(
            written.flat_map(|items| items.as_array().map_or(std::slice::from_ref(items), Vec::as_slice)),
        )
    }

    fn inner(&self, written: impl IntoIterator<Item = &'a Value>) -> Self {
        let inner = Self::following(self.root, written);
        Self { is_complete: inner.is_complete && self.is_complete, ..inner }
    }
}

/// The part of `root` that a local `$ref` in `schema` points to.
pub(crate) fn target_of<'a>(root: &'a Value, schema: &Value) -> Option<&'a Value> {
    let pointer = schema["$ref"].as_str()?.strip_prefix('#')?;
    root.pointer(&percent_encoding::percent_decode_str(pointer).decode_utf8_lossy())
}

/// The key that one step of a JSON pointer stands for.
pub fn unescaped(step: &str) -> String {
    step.replace("~1", "/").replace("~0", "~")
}

/// The names in the `required` list of `schema`.
pub(crate) fn required_names(schema: &Value) -> impl Iterator<Item = &str> {
    schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str)
}
