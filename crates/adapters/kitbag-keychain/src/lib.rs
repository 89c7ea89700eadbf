//! The key of Kitbag's vault, in the OS keychain.
