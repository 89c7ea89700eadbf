//! The OpenAPI importer.

#![no_main]

use kitbag_core::{ImportOptions, Limits};
use kitbag_import::openapi::OpenApi;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Ok(api) = OpenApi::read("api/main.yaml", bytes, &Limits::default()) else { return };
    let _ = (api.missing(), api.suggestion());
    if let Ok(imported) = api.import(&ImportOptions::default(), &[]) {
        kitbag_fuzz::assert_writable(r#"{"type":"api","baseUrl":"http://localhost"}"#, &imported.capture);
    }
});
