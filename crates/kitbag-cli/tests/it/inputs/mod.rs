//! What a call may carry: pins, argument names, paths and encodings.
