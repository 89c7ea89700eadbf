//! The conventions of the command line: suggestions, colour, pipes, completions and explanations.

mod examples;
mod schema;

use std::process::Stdio;

use serde_json::json;

use crate::support::{User, review_example};

#[test]
fn a_typo_gets_the_nearest_command_flag_action_or_loadout() {
    let (user, file) = (User::new(), review_example());
    for (args, status, near) in [
        (&["docter"][..], 2, "doctor"),
        (&["list", "--lodout", "review"], 2, "--loadout"),
        (&["completions", "bsah"], 2, "bash"),
        (&["show", "git.lgo"], 3, "git.log"),
        (&["explain", "git.blam"], 3, "git.blame"),
        (&["list", "--loadout", "reveiw"], 3, "review"),
    ] {
        user.run(&[&["--file", &file], args].concat()).fails(status, &format!("did you mean `{near}`?"));
    }
}

#[test]
fn a_closed_pipe_ends_a_command_quietly() {
    let (user, file) = (User::new(), review_example());
    for args in
        [&["list"][..], &["show", "git"], &["schema"], &["completions", "bash"], &["--help"], &["doctor"]]
    {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let mut command = user.command(&[&["--file", &file], args].concat());
        let ran = command.stdout(writer).stderr(Stdio::piped()).output().unwrap();
        assert!(ran.status.success() && ran.stderr.is_empty(), "{args:?}: {ran:?}");
    }
}

#[test]
fn a_pipe_gets_no_colour() {
    let user = User::new().with_env("NO_COLOR", None).with_env("TERM", Some("xterm"));
    for args in [&["--help"][..], &["doctor"], &["docter"]] {
        let ran = user.run(args);
        let printed = ran.stdout + &ran.stderr;
        assert!(!printed.is_empty() && !printed.contains('\x1b'), "{printed}");
    }
}

#[test]
fn each_shell_gets_completions_of_commands_and_flags() {
    for shell in ["bash", "zsh", "fish", "powershell", "elvish"] {
        let script = User::new().ok(&["completions", shell]);
        assert!(script.contains("doctor") && script.contains("read-only"), "{shell}");
    }
}

#[test]
fn explain_names_the_rule_that_grants_hides_or_blocks() {
    let user = User::new();
    user.ok(&["apply", &review_example()]);
    user.ok(&["loadout", "set", "reader", "git", "--read-only"]);
    user.ok(&["loadout", "set", "narrow", "git.log"]);
    let explains = |action: &str, loadout: &str, verdict: &str, words: &str| {
        let args = ["explain", action, "--loadout", loadout];
        assert_eq!(user.json(&args)["verdict"], json!(verdict));
        let text = user.ok(&args);
        assert!(text.contains(words), "{text}");
    };
    explains("git_log", "review", "direct", "by `git.log`; that beats `git` = search");
    explains("git.blame", "review", "search", "`toolIds` grants it, by `git`");
    explains("git.clean", "review", "hidden", "`exposure` makes it hidden, by `git.clean`");
    explains("git.clean", "reader", "notGranted", "`readOnly` drops it");
    explains("git.blame", "narrow", "notGranted", "no entry of `toolIds` names it");
    user.ok(&["disable", "git"]);
    explains("git.log", "review", "offline", "tool `git` is disabled");
    assert!(user.run(&["explain", "git.log"]).stderr.contains("kitbag enable git"));
}

#[cfg(unix)]
#[test]
fn a_terminal_gets_signatures_in_a_table_that_fits_and_no_colour_if_it_says_so() {
    let user = User::new();
    let mut tool = crate::support::command_tool("wordy", &["args"]);
    tool["actions"][0]["description"] = json!("word ".repeat(60));
    user.apply(&json!({ "tools": [tool] }));
    let shown = |command| crate::support::terminal::Terminal::start(&user, &[command]).finish().1;

    let table = shown("list");
    assert!(table.contains("wordy.run()") && table.contains('…'), "{table}");
    assert!(table.lines().all(|line| line.chars().count() <= 120), "{table}");
    for (command, words) in [("doctor", "tool wordy"), ("--help", "Usage:"), ("docter", "error:")] {
        let text = shown(command);
        assert!(text.contains(words) && !text.contains('\x1b'), "{text}");
    }
}
