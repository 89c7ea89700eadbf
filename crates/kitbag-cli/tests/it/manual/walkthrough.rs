//! Types the commands of the README and of getting started into a shell, as a new user would.

use std::{collections::BTreeMap, env, fs, os::unix::fs::PermissionsExt};

use kitbag_testkit::{GitRepository, peers, workspace_root};
use serde_json::json;

use super::transcript::{fits, steps};
use crate::support::{KITBAG, Ran, User, fixture};

/// A user in a clone of a repository, who has Kitbag installed and one server in Cursor's config.
struct Reader {
    user: User,
    clone: GitRepository,
    has_node: bool,
}

impl Reader {
    fn new(user: User) -> Self {
        let reader = Self { user, clone: GitRepository::new(), has_node: false };
        let examples = reader.clone.path().join("docs/examples");
        fs::create_dir_all(&examples).unwrap();
        fs::copy(workspace_root().join("docs/examples/review.toml"), examples.join("review.toml")).unwrap();
        let servers = json!({ "mcpServers": { "demo": { "command": fixture(), "args": ["mcp"] } } });
        reader.user.write("../.cursor/mcp.json", servers.to_string());
        reader.alias("kitbag", &[], &[KITBAG.to_owned()]);
        // Cargo has built the binary for this test already.
        reader.alias("cargo", &["run", "-q", "--"], &[KITBAG.to_owned()]);
        reader
    }

    /// Without a vault key in the environment, and on Linux without a keychain.
    fn without_key() -> Self {
        Self::new(User::new().with_env("KITBAG_VAULT_KEY", None))
    }

    /// `npx` starts the installed copy of the package, and downloads nothing.
    fn with_node(self) -> Self {
        let server = peers::node_server("server-memory").argv();
        self.alias("npx", &["-y", "@modelcontextprotocol/server-memory"], &server);
        Self { has_node: true, ..self }
    }

    /// Puts `name` on `PATH`. It runs `argv` if its arguments start with `expected`, and otherwise fails.
    fn alias(&self, name: &str, expected: &[&str], argv: &[String]) {
        let checks = expected.iter().map(|word| format!("[ \"$1\" = '{word}' ] || exit 64\nshift\n"));
        let script = format!("#!/bin/sh\n{}exec '{}' \"$@\"\n", checks.collect::<String>(), argv.join("' '"));
        let path = self.user.write(&format!("bin/{name}"), script);
        fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
    }

    fn run(&self, line: &str) -> Ran {
        let mut shell = self.user.program("sh");
        let path = format!("{}:{}", self.user.path("work/bin").display(), env::var("PATH").unwrap());
        shell.args(["-c", &format!("exec 2>&1\n{line}")]).current_dir(self.clone.path());
        shell.env("PATH", path).env("KITBAG_NET_DENY", "private,public");
        // These would lead `import` and `install` to the developer's own agents.
        for name in ["XDG_CONFIG_HOME", "CLAUDE_CONFIG_DIR", "CODEX_HOME"] {
            shell.env_remove(name);
        }
        Ran::of(shell, "")
    }

    /// Runs the page from top to bottom, and counts its commands.
    fn follow(&self, page: &str) -> usize {
        let mut steps = steps(&fs::read_to_string(workspace_root().join(page)).unwrap());
        steps.retain(|step| self.has_node || !step.needs_node);
        let mut words = BTreeMap::<String, String>::new();
        for step in &steps {
            let ran = self.run(&replaced(&step.command, &words));
            let printed = ran.stdout.trim_end();
            if let Some(word) = &step.varying
                && let Some(actual) = in_place_of(word, &step.output, printed)
            {
                words.entry(word.clone()).or_insert(actual);
            }
            let shown = replaced(&step.output, &words);
            let is_as_shown = fits(&shown, printed) && (ran.status != 0) == shown.starts_with("error:");
            assert!(
                is_as_shown,
                "{page} shows\n$ {}\n{shown}\n\nbut, with status {}:\n{printed}",
                step.command, ran.status
            );
        }
        steps.len()
    }
}

fn replaced(text: &str, words: &BTreeMap<String, String>) -> String {
    words.iter().fold(text.to_owned(), |text, (shown, actual)| text.replace(shown, actual))
}

/// What `printed` has where a line of `shown` has `word`.
fn in_place_of(word: &str, shown: &str, printed: &str) -> Option<String> {
    let (before, after) = shown.lines().find_map(|line| line.split_once(word))?;
    printed.lines().find_map(|line| line.strip_prefix(before)?.strip_suffix(after)).map(str::to_owned)
}

#[test]
fn the_readme_runs_as_it_is_written() {
    assert!(Reader::new(User::new()).follow("README.md") >= 5);
}

#[test]
fn getting_started_runs_as_it_is_written() {
    assert!(Reader::without_key().follow("docs/getting-started.md") >= 15);
}

mod needs_node {
    use super::*;

    #[test]
    #[ignore = "needs node"]
    fn getting_started_runs_with_a_real_server() {
        let page = "docs/getting-started.md";
        let all = steps(&fs::read_to_string(workspace_root().join(page)).unwrap());
        assert!(all.iter().any(|step| step.needs_node));
        assert_eq!(Reader::without_key().with_node().follow(page), all.len());
    }
}
