//! The contract of `Authorizer`, and its fake.
