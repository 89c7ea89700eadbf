//! A scratch git repository with a known history.

use std::path::Path;
use std::process::Command;

use tempfile::TempDir;

/// Subject, file and content of each commit, oldest first.
const HISTORY: [(&str, &str, &str); 3] = [
    ("Add a readme", "README.md", "# Scratch\n"),
    ("Add some notes", "notes.txt", "pack light\n"),
    ("Add a greeting", "hello.txt", "hello, world\n"),
];

/// A repository in a temporary folder, deleted on drop.
///
/// Its branch `main` has three commits, oldest first: "Add a readme" (`README.md`), "Add some notes"
/// (`notes.txt`) and "Add a greeting" (`hello.txt`).
#[derive(Debug)]
pub struct GitRepository {
    folder: TempDir,
}

impl GitRepository {
    /// Creates the repository and its commits.
    pub fn new() -> Self {
        let repository = Self { folder: TempDir::new().expect("a temporary folder can be made") };
        repository.git(&["init", "--initial-branch=main"]);
        repository.git(&["config", "user.name", "Test Author"]);
        repository.git(&["config", "user.email", "author@example.com"]);
        for (subject, file, content) in HISTORY {
            repository.commit(subject, file, content);
        }
        repository
    }

    /// The work tree.
    pub fn path(&self) -> &Path {
        self.folder.path()
    }

    /// Writes one file and commits it.
    pub fn commit(&self, subject: &str, file: &str, content: &str) {
        std::fs::write(self.path().join(file), content).expect("the work tree is writable");
        self.git(&["add", "--", file]);
        self.git(&["commit", "--message", subject]);
    }

    /// Runs git here, without the user's configuration, and returns its trimmed output.
    #[track_caller]
    pub fn git(&self, args: &[&str]) -> String {
        let mut git = Command::new("git");
        // Under a git hook, these would point at the developer's own repository.
        for (name, _) in std::env::vars_os().filter(|(name, _)| name.to_string_lossy().starts_with("GIT_")) {
            git.env_remove(name);
        }
        let output = git
            .args(args)
            .current_dir(self.path())
            .env("GIT_CONFIG_NOSYSTEM", "1")
            .env("GIT_CONFIG_GLOBAL", "/dev/null")
            .output()
            .expect("git starts");
        assert!(output.status.success(), "git {args:?} failed: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8_lossy(&output.stdout).trim().to_owned()
    }
}

impl Default for GitRepository {
    fn default() -> Self {
        Self::new()
    }
}
