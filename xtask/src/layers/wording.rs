//! Checks that no library names a command or a flag of the binary, which an embedding program's users lack.

use anyhow::Result;

use super::{
    sources::{self, Source},
    table::BINARY,
};

/// These describe the `kitbag serve` entry that is written into an agent's config, whichever program writes it.
const ABOUT_THE_ENTRY: [&str; 3] = [
    "kitbag-setup/src/clients/edit.rs",
    "kitbag-setup/src/clients/lifted.rs",
    "kitbag-setup/src/clients/policy.rs",
];

pub(super) fn violations() -> Result<Vec<String>> {
    Ok(sources::under("crates")?.iter().flat_map(in_file).collect())
}

fn in_file(source: &Source) -> Vec<String> {
    let path = source.path.as_str();
    if !path.contains("/src/") || path.starts_with(BINARY) || ABOUT_THE_ENTRY.contains(&path) {
        return Vec::new();
    }
    let describe = |(number, _)| {
        format!("crates/{path}:{number} names a command or a flag: add a `Remedy`, and word it in {BINARY}")
    };
    source.code().filter(|(_, line)| names_a_command(line)).map(describe).collect()
}

fn names_a_command(line: &str) -> bool {
    let is_flag = |rest: &str| rest.starts_with(|c: char| c.is_ascii_lowercase());
    line.contains("`kitbag ") || line.contains("`kitbag` command") || line.split("`--").skip(1).any(is_flag)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_library_names_a_command_or_a_flag() {
        assert_eq!(violations().unwrap(), Vec::<String>::new());
    }

    #[test]
    fn a_command_or_a_flag_is_found_in_the_code_of_a_library_alone() {
        let text =
            "// `kitbag add`\nhint(\"run `kitbag add`\");\nhint(\"give `--schema`\");\nhint(\"after `--`\");";
        let found = |path: &str| in_file(&Source { path: path.to_owned(), text: text.to_owned() }).len();
        assert_eq!(found("kitbag-core/src/tool.rs"), 2);
        assert_eq!(found("kitbag-cli/src/main.rs"), 0);
    }
}
