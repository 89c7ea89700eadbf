//! A behaviour suite and a strict fake for each of Kitbag's ports.
