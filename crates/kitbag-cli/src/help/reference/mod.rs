//! Generates the pages under docs/reference, and keeps them fresh.

mod commands;
mod toolbox_file;

use std::{env, fs};

use kitbag_testkit::workspace_root;

const UPDATE: &str = "UPDATE_REFERENCE";

/// Compares a stored page with the one just generated from `origin`, or with [`UPDATE`] set, replaces it.
fn check(name: &str, origin: &str, body: &str) {
    let command = format!("{UPDATE}=1 cargo test -p kitbag-cli --bin kitbag reference");
    let fresh = format!("<!-- Generated from {origin}. Edit that, and run `{command}`. -->\n\n{body}");
    let path = workspace_root().join("docs/reference").join(name);
    if env::var_os(UPDATE).is_some_and(|value| value == "1") {
        fs::write(&path, &fresh).unwrap();
    }
    let stored = fs::read_to_string(&path).unwrap_or_default();
    let difference = similar::TextDiff::from_lines(&stored, &fresh).unified_diff().to_string();
    assert!(stored == fresh, "{difference}\ndocs/reference/{name} is stale: run `{command}`");
}

/// `text` as Markdown that shows it as it is, apart from what stands in backticks.
fn prose(text: &str) -> String {
    let (mut escaped, mut is_code) = (String::new(), false);
    for c in text.chars() {
        is_code ^= c == '`';
        if !is_code && matches!(c, '*' | '<' | '[' | '~' | '\\') {
            escaped.push('\\');
        }
        escaped.push(if c == '\n' { ' ' } else { c });
    }
    escaped
}

/// A table of cells that are Markdown already, and the blank line before it.
fn table(header: &[&str], rows: impl IntoIterator<Item = Vec<String>>) -> String {
    let mut text = format!("\n| {} |\n|{}\n", header.join(" | "), " --- |".repeat(header.len()));
    for row in rows {
        let cells: Vec<_> = row.iter().map(|cell| cell.replace('|', "\\|")).collect();
        text += &format!("| {} |\n", cells.join(" | "));
    }
    text
}

#[test]
fn the_reference_of_commands_is_fresh() {
    check("commands.md", "the help of the commands in crates/kitbag-cli/src", &commands::page());
}

#[test]
fn the_reference_of_the_toolbox_file_is_fresh() {
    let origin = "crates/kitbag-cli/toolbox.schema.json";
    let schema = serde_json::from_slice(&fs::read(workspace_root().join(origin)).unwrap()).unwrap();
    check("toolbox-file.md", origin, &toolbox_file::page(&schema));
}
