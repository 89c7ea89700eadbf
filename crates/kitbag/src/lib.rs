//! One catalog of an agent's tools, granted by loadouts and run through one gate.
