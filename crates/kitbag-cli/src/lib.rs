//! The kitbag command.
