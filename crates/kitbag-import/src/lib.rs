//! Turns text into Kitbag tool definitions.
