//! OAuth 2.1 logins for Kitbag's tools.
