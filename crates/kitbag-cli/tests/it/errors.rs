//! The errors that users' mistakes get, and that those mistakes change nothing.

use crate::support::{User, review_example, words};

const GOOD_TOOL: &str =
    "tools:\n  - id: fine\n    source: {type: cli, command: git}\n    actions: [{name: run}]\n";

#[test]
fn each_mistake_gets_one_error_with_its_place_and_a_hint() {
    let user = User::new();
    user.ok(&["apply", &review_example()]);
    let action = "  - id: a\n    source: {type: cli, command: git}\n    actions:\n      - name: run\n";
    for (name, rest) in [
        ("key.yaml", "  - id: a\n    source:\n      type: cli\n      comand: git\n".to_owned()),
        ("id.yaml", "  - id: My_Tool\n".to_owned()),
        (
            "schema.yaml",
            format!("{action}        inputSchema:\n          properties:\n            n: {{type: int}}\n"),
        ),
        ("hole.yaml", format!("{action}        target: {{args: ['{{path}}']}}\n")),
        (
            "loadout.yaml",
            "loadouts:\n  l:\n    toolIds: [git]\n    exposure:\n      git.claen: hidden\n".to_owned(),
        ),
        ("server.yaml", "  - id: a\n    source: {type: mcp, command: no-such-server}\n".to_owned()),
    ] {
        user.write(name, format!("{GOOD_TOOL}{rest}"));
    }
    user.write("syntax.json", "{\n  \"tools\": [\n    {\"id\" \"a\"}\n  ]\n}\n");

    let mut transcript = String::new();
    for command in [
        "apply absent.json",
        "apply syntax.json",
        "apply key.yaml",
        "apply id.yaml",
        "apply schema.yaml",
        "apply hole.yaml",
        "apply loadout.yaml",
        "apply server.yaml",
        "add toolbox -- git",
        "add a",
        "add a npx",
        "add a --secret-env TOKEN=hunter2 -- git",
        "call",
        "cal git.log",
        "call git.lgo",
        "call git.log count=many",
        "call git.log 3",
        "call git.blame",
        "call git.log --input {count:3}",
        "call git.log --loadout reveiw",
        "loadout set l git.logg",
        "--file key.yaml list",
    ] {
        let ran = user.run(&words(command));
        assert_eq!(ran.stdout, "", "{command}");
        transcript += &format!("$ kitbag {command}\n{}[exit {}]\n\n", ran.stderr, ran.status);
    }
    insta::assert_snapshot!(transcript);
    assert_eq!(user.revisions(), 1);
}

#[test]
fn a_limit_is_named_when_it_is_passed_and_can_be_set() {
    for (variable, command) in
        [("KITBAG_MAX_DOCUMENT_BYTES", "bytes"), ("KITBAG_MAX_CATALOG_ACTIONS", "3 actions")]
    {
        let user = User::new().with_env(variable, Some("2"));
        assert!(user.run(&["apply", &review_example()]).fails(2, command).stderr.contains(variable));
    }
    let user = User::new();
    user.ok(&["apply", &review_example()]);
    let deep = format!(r#"{{"x":{}{}}}"#, "[".repeat(50_000), "]".repeat(50_000));
    user.feed(&["call", "git.log", "--input", "-"], &deep).fails(2, "limit of 128");
}

#[test]
fn a_token_that_is_given_as_a_plain_variable_gets_a_warning() {
    let (user, fixture) = (User::new(), crate::support::fixture());
    let added =
        user.run(&["add", "v", "--env", "API_TOKEN=abc123", "--env", "MODE=dev", "--", &fixture, "mcp"]);
    for told in [added.stderr, user.run(&["doctor", "--offline"]).stdout] {
        assert!(told.contains("`API_TOKEN` looks like a secret") && !told.contains("MODE"), "{told}");
    }
}

#[cfg(unix)]
#[test]
fn a_tilde_in_the_home_is_the_users_folder() {
    let user = User::new().with_env("KITBAG_HOME", Some("~/kit"));
    user.ok(&["apply", &review_example()]);
    assert!(user.path("kit/state.redb").exists());
}
