//! Nothing runs unasked or unrecorded, and no command loses a secret or lifts a protection.
