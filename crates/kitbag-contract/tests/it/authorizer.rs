//! The fake authorizer passes its suite, and the suite catches broken ones.
