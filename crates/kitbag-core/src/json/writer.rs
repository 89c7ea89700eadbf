//! Writes an object from pieces that are already JSON.

use serde::Serialize;

use super::JsonText;

/// Builds a JSON object member by member, in order, copying [`JsonText`] and raw values as they are.
#[derive(Debug, Default)]
#[must_use]
pub struct ObjectWriter(Vec<u8>);

impl ObjectWriter {
    /// An object with room for `bytes`, so that a large one is not moved as it grows.
    pub fn with_capacity(bytes: usize) -> Self {
        Self(Vec::with_capacity(bytes))
    }

    /// Adds a member. It is left out if its value cannot be serialized.
    pub fn with(mut self, key: &str, value: &(impl Serialize + ?Sized)) -> Self {
        let start = self.0.len();
        self.0.push(if start == 0 { b'{' } else { b',' });
        let written = serde_json::to_writer(&mut self.0, key).and_then(|()| {
            self.0.push(b':');
            serde_json::to_writer(&mut self.0, value)
        });
        if written.is_err() {
            self.0.truncate(start);
        }
        self
    }

    /// Adds a member if there is a value.
    pub fn with_some(self, key: &str, value: Option<impl Serialize>) -> Self {
        match value {
            Some(value) => self.with(key, &value),
            None => self,
        }
    }

    /// Adds the members of `object`, other than those named in `except`.
    pub fn with_members(self, object: &JsonText, except: &[&str]) -> Self {
        let members = object.members().into_iter().filter(|(key, _)| !except.contains(&key.as_str()));
        members.fold(self, |writer, (key, value)| writer.with(&key, value))
    }

    /// Closes the object and returns its text.
    pub fn finish(mut self) -> JsonText {
        self.0.extend_from_slice(if self.0.is_empty() { b"{}" } else { b"}" });
        JsonText::trusted(String::from_utf8(self.0).unwrap_or_default())
    }
}
