//! Toolbox files: what is read in one format can be written in each, and reads back the same.

#![no_main]

use kitbag_core::Limits;
use kitbag_import::{Format, read_lock, read_toolbox, write_toolbox};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let limits = Limits::default();
    let _ = read_lock("f", bytes, &limits);
    let Ok(read) = read_toolbox("f", bytes, None, &limits) else { return };
    for format in [Format::Json, Format::Yaml, Format::Toml] {
        // TOML cannot hold every schema.
        let text = match write_toolbox(&read.file, format) {
            Err(_) if format == Format::Toml => continue,
            written => written.unwrap(),
        };
        let again = read_toolbox("f", text.as_bytes(), Some(format), &limits);
        let again = again.unwrap_or_else(|error| panic!("{error}:\n{text}"));
        assert_eq!(write_toolbox(&again.file, format).unwrap(), text);
    }
});
