//! Kitbag's driver for command lines.
