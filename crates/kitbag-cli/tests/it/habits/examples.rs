//! The ready toolbox files under docs/examples.

use kitbag_testkit::{GitRepository, workspace_root};

use crate::support::{User, strings, text};

fn example(name: &str) -> String {
    text(&workspace_root().join(format!("docs/examples/{name}.toml")))
}

#[test]
fn the_ready_files_apply_side_by_side_and_kubectl_only_reads() {
    let user = User::new();
    for (name, loadout, action) in [
        ("git", "git-read", "log"),
        ("gh", "gh-read", "pr_list"),
        ("kubectl", "kubectl-read", "get"),
        ("rg", "rg", "search"),
    ] {
        user.ok(&["apply", &example(name)]);
        assert!(user.listed(&["--loadout", loadout]).contains(&format!("{name}.{action}")));
    }
    let effects = strings(&user.json(&["--file", &example("kubectl"), "list"])["actions"], "effect");
    assert!(!effects.is_empty() && effects.iter().all(|effect| effect == "read"));
    user.run(&["call", "kubectl.get", "kind=secrets"]).fails(2, "kind");
}

#[test]
fn every_git_action_works_on_a_repository() {
    let (user, repository) = (User::new(), GitRepository::new());
    user.ok(&["apply", &example("git")]);
    let call = |args: &[&str]| user.run_in(repository.path(), &[&["call"], args].concat()).ok();
    let says = |args: &[&str], words: &str| {
        let said = call(args);
        assert!(said.contains(words), "{args:?}: {said}");
    };
    let notes = r#"paths=["notes.txt"]"#;

    assert_eq!(call(&["git.log"]).lines().count(), 3);
    for filter in ["change=pack", "message=notes", notes, "revision=HEAD~2..HEAD~1"] {
        let log = call(&["git.log", filter, "author=Test", "since=1 week ago"]);
        assert!(log.lines().count() == 1 && log.contains("Test Author: Add some notes"), "{filter}: {log}");
    }
    says(&["git.show"], "+hello, world");
    says(&["git.show", "revision=HEAD:notes.txt"], "pack light");
    says(&["git.blame", "path=notes.txt", "lines=1,1"], "Test Author");

    call(&["git.switch", "branch=topic", "create=true"]);
    says(&["git.branches", "all=true"], "* topic");
    std::fs::write(repository.path().join("notes.txt"), "pack less\n").unwrap();
    says(&["git.diff"], "+pack less");
    call(&["git.add", notes]);
    says(&["git.diff", "staged=true", "stat=true"], "1 file changed");
    call(&["git.unstage", notes]);
    says(&["git.status"], " M notes.txt");
    call(&["git.add", notes]);
    call(&["git.commit", "message=--amend is only text"]);
    assert_eq!(repository.git(&["log", "--format=%s", "main..topic"]), "--amend is only text");

    std::fs::write(repository.path().join("notes.txt"), "oops\n").unwrap();
    call(&["git.discard", notes]);
    assert_eq!(repository.git(&["status", "--short"]), "");
}
