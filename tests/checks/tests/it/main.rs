//! The checks pass sound documents, and fail the others.
#![allow(clippy::unwrap_used)]
#![allow(clippy::disallowed_methods, reason = "the program under test has to be started")]

use std::process::Command;

const NOTES: &str = "
openapi: 3.0.3
info: { title: Notes, version: '1' }
paths:
  /notes/{id}:
    parameters:
      - { name: id, in: path, required: true, schema: { type: string, pattern: '^n-[0-9]{3}$' } }
    get:
      parameters: [{ name: page, in: query, schema: { type: integer, exclusiveMinimum: true, minimum: 9 } }]
      responses: { '200': { description: A note } }
    delete:
      responses: { '204': { description: Gone } }
";

const INTROSPECTED: &str = r#"{"data": {"__schema": {"queryType": {"name": "Q"}, "types": [
    {"kind": "OBJECT", "name": "Q", "fields": [{"name": "n", "type": {"kind": "SCALAR", "name": "Int"}}]}]}}}"#;

/// Whether `apis` passes a folder of these files, and what it prints.
fn apis(files: &[(&str, &str)]) -> (bool, String) {
    let folder = tempfile::tempdir().unwrap();
    for (name, text) in files {
        std::fs::write(folder.path().join(name), text).unwrap();
    }
    let output =
        Command::new(env!("CARGO_BIN_EXE_kitbag-checks")).arg("apis").arg(folder.path()).output().unwrap();
    (output.status.success(), String::from_utf8(output.stdout).unwrap())
}

#[test]
fn sound_documents_of_each_kind_pass() {
    let sdl = "type Query { note(id: ID!): String } type Subscription { added: ID }";
    let (passed, table) =
        apis(&[("a.yaml", NOTES), ("b.graphql", sdl), ("c.json", INTROSPECTED), ("d.md", "")]);
    assert!(passed && table.ends_with("3 passed, 0 failed\n"), "{table}");
}

#[test]
fn too_many_skips_fail_with_their_reasons() {
    let (passed, table) = apis(&[("a.graphql", "type Query { a: Int, b: Lost }")]);
    assert!(!passed && table.contains("only 1 of 2") && table.contains("`Lost`"), "{table}");
}

#[test]
fn an_action_that_no_input_fits_fails() {
    let (passed, table) = apis(&[("a.graphql", "type Query { a(i: I!): Int } input I { i: I! }")]);
    assert!(!passed && table.contains("no valid input"), "{table}");
}

#[test]
fn an_unreadable_document_fails_alone() {
    let (passed, table) = apis(&[("a.json", "{"), ("b.json", INTROSPECTED)]);
    assert!(!passed && table.ends_with("1 passed, 1 failed\n"), "{table}");
}

#[test]
fn a_folder_without_documents_fails() {
    assert!(!apis(&[]).0);
}
