//! Kitbag's state in a redb file that many processes share.
