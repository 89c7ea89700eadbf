//! Agents' own config files.
