//! budgets.
