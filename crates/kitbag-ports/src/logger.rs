//! Kitbag's own log.

use std::{borrow::Cow, sync::Arc};

/// How much a record matters. Later variants matter more.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, serde::Deserialize)]
pub enum Level {
    /// Single steps.
    Trace,
    /// What helps to find a fault.
    Debug,
    /// What an operator follows.
    Info,
    /// Something was wrong, and work went on.
    Warn,
    /// Something failed.
    Error,
}

/// The value of a [`Field`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum FieldValue<'a> {
    /// Text.
    Text(Cow<'a, str>),
    /// A whole number.
    Integer(i128),
    /// Yes or no.
    Bool(bool),
}

impl FieldValue<'_> {
    /// An owned copy of the value.
    pub fn to_static(&self) -> FieldValue<'static> {
        match self {
            Self::Text(text) => FieldValue::Text(text.to_string().into()),
            Self::Integer(number) => FieldValue::Integer(*number),
            Self::Bool(flag) => FieldValue::Bool(*flag),
        }
    }
}

impl<'a> From<&'a str> for FieldValue<'a> {
    fn from(text: &'a str) -> Self {
        Self::Text(text.into())
    }
}

impl From<String> for FieldValue<'_> {
    fn from(text: String) -> Self {
        Self::Text(text.into())
    }
}

impl From<bool> for FieldValue<'_> {
    fn from(flag: bool) -> Self {
        Self::Bool(flag)
    }
}

macro_rules! integers {
    ($($type:ty),*) => {$(
        impl From<$type> for FieldValue<'_> {
            fn from(number: $type) -> Self {
                Self::Integer(number as i128)
            }
        }
    )*};
}

integers!(u16, i32, u32, i64, u64, usize);

/// A key and its value.
pub type Field<'a> = (&'static str, FieldValue<'a>);

/// Writes a slice of [`Field`]s: `fields![tool = "git", attempt = 2_u32]`.
#[macro_export]
macro_rules! fields {
    ($($key:ident = $value:expr),* $(,)?) => {
        &[$((stringify!($key), $crate::FieldValue::from($value))),*]
    };
}

/// Where Kitbag's own log goes. It is handed to whoever logs, and is never global.
///
/// A message is a constant, and all that varies is in fields. Each record that is written carries its
/// level, its time in RFC 3339, its message and its fields.
pub trait Logger: Send + Sync + 'static {
    /// Whether a record of this level would be written.
    fn enabled(&self, level: Level) -> bool;

    /// Writes a record, if its level is enabled. Its fields shadow bindings of the same key.
    fn log(&self, level: Level, message: &'static str, fields: &[Field<'_>]);

    /// A logger that adds `bindings` to each record. They shadow this logger's bindings of the same key. This logger
    /// does not change.
    fn child(&self, bindings: &[Field<'_>]) -> Arc<dyn Logger>;
}

macro_rules! shorthands {
    ($($name:ident $level:ident),*) => {$(
        #[doc = concat!("Logs at [`Level::", stringify!($level), "`].")]
        fn $name(&self, message: &'static str, fields: &[Field<'_>]) {
            self.log(Level::$level, message, fields);
        }
    )*};
}

/// A method for each level.
pub trait LoggerExt: Logger {
    shorthands!(trace Trace, debug Debug, info Info, warn Warn, error Error);
}

impl<L: Logger + ?Sized> LoggerExt for L {}

/// A logger for which no level is enabled.
#[derive(Clone, Copy, Debug, Default)]
pub struct Silent;

impl Logger for Silent {
    fn enabled(&self, _: Level) -> bool {
        false
    }

    fn log(&self, _: Level, _: &'static str, _: &[Field<'_>]) {}

    fn child(&self, _: &[Field<'_>]) -> Arc<dyn Logger> {
        Arc::new(Self)
    }
}
