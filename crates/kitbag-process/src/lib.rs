//! Starts Kitbag's tool processes and makes sure that they end.
