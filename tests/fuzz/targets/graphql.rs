//! The GraphQL importer. An input is a schema, a NUL, and operations.

#![no_main]

use kitbag_core::Limits;
use kitbag_import::graphql::Schema;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let (schema, operations) = kitbag_fuzz::halves(bytes);
    let Ok(schema) = Schema::read("s", schema, &Limits::default()) else { return };
    for imported in [schema.import(), schema.import_operations("o", operations)].into_iter().flatten() {
        kitbag_fuzz::assert_writable(r#"{"type":"graphql","url":"http://localhost"}"#, &imported.capture);
    }
});
