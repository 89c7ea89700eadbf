//! Serves a Kitbag toolbox to agents.
