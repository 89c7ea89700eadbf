//! Every fake passes its suites, and every suite catches broken adapters.

#![allow(clippy::unwrap_used)]

mod fakes;
