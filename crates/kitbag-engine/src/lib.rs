//! Kitbag's toolbox: connections, views and the gate.
