//! The vault and its key.

use crate::support::{service::*, *};

fn add(user: &User, id: &str) -> Ran {
    user.feed(&["add", id, "--secret-env", "TOKEN", "--", &fixture(), "mcp"], "a value")
}

/// A call whose answer is the secret.
fn call(user: &User) -> Ran {
    user.run(&["call", "notes.env", "name=TOKEN"])
}

#[track_caller]
fn assert_opens(user: &User) {
    assert_eq!(call(user).ok().trim(), "[redacted]");
}

fn with_notes() -> User {
    let user = User::new();
    add(&user, "notes").ok();
    user
}

#[cfg(target_os = "linux")]
fn with_keychain(keychain: &kitbag_testkit::TestKeychain) -> User {
    let [(name, address)] = keychain.env();
    User::new().with_env("KITBAG_VAULT_KEY", None).with_env(name, Some(&address))
}

#[cfg(target_os = "linux")]
#[test]
fn without_a_keychain_or_a_key_the_hint_is_one_command_that_works() {
    let keychain = kitbag_testkit::TestKeychain::absent();
    let user = with_keychain(&keychain);
    let refused = add(&user, "notes").fails(1, "keychain");
    assert!(user.listed(&[]).is_empty());

    let remedy = refused.stderr.split('`').find_map(|part| part.strip_prefix("kitbag vault init")).unwrap();
    let mut shell = user.program("sh");
    shell.args(["-c", &format!("\"$0\" vault init {remedy}"), KITBAG]);
    Ran::of(shell, "").ok();
    add(&user, "notes").ok();
    assert_opens(&user);
}

#[cfg(target_os = "linux")]
#[test]
fn a_keychain_that_hangs_gives_a_deadline_and_a_remedy() {
    let keychain = kitbag_testkit::TestKeychain::hanging();
    add(&with_keychain(&keychain), "notes").fails(1, "did not answer").fails(1, "kitbag vault init");
}

#[test]
fn a_wrong_key_or_a_damaged_vault_is_reported_and_never_overwritten() {
    for (is_damaged, words) in [(false, "key"), (true, "damaged")] {
        let mut user = with_notes();
        let (path, other_key) = (user.path("home/vault"), "ab".repeat(32));
        let whole = std::fs::read(&path).unwrap();
        let left = if is_damaged { &whole[..whole.len() / 2] } else { &whole };
        std::fs::write(&path, left).unwrap();
        if !is_damaged {
            user = user.with_env("KITBAG_VAULT_KEY", Some(&other_key));
        }

        call(&user).fails(1, words);
        add(&user, "mail").fails(1, words);
        user.run(&["vault", "status"]).fails(1, words);
        user.feed(&["vault", "rotate", "--stdin"], &"cd".repeat(32)).fails(1, words);
        user.run(&["vault", "init", "--key-file", "new.key"]).fails(1, words);
        assert!(user.listed(&[]).contains(&"notes.env".to_owned()));
        assert_eq!(std::fs::read(&path).unwrap(), left);

        std::fs::write(&path, &whole).unwrap();
        assert_opens(&user.with_env("KITBAG_VAULT_KEY", Some(VAULT_KEY)));
    }
}

#[test]
fn after_the_vault_is_moved_away_the_hint_connects_the_tool_again() {
    let user = with_notes();
    std::fs::rename(user.path("home/vault"), user.path("vault")).unwrap();
    call(&user).fails(3, "`kitbag connect notes --again`");
    user.feed(&["connect", "notes", "--again"], "a value").ok();
    assert_opens(&user);
}

#[test]
fn a_malformed_key_is_named_and_not_shown() {
    let user = User::new().with_env("KITBAG_VAULT_KEY", Some("hunter2"));
    assert!(!add(&user, "notes").fails(1, "KITBAG_VAULT_KEY").stderr.contains("hunter2"));
}

#[test]
fn a_key_in_the_environment_is_rotated_through_stdin() {
    let user = with_notes();
    user.run(&["vault", "rotate"]).fails(2, "rotate --stdin");
    let key = user.ok(&["vault", "keygen"]);
    assert_ne!(user.json(&["vault", "keygen"])["key"].as_str().unwrap(), key.trim());
    user.feed(&["vault", "rotate", "--stdin"], &key).ok();

    call(&user).fails(1, "key");
    assert_opens(&user.with_env("KITBAG_VAULT_KEY", Some(key.trim())));
}

#[test]
fn secrets_move_to_a_key_file_whose_key_can_be_rotated() {
    let user = with_notes();
    user.ok(&["vault", "init", "--key-file", "vault.key"]);
    let (user, file) = (user.with_env("KITBAG_VAULT_KEY", None), "work/vault.key");
    assert_opens(&user);
    assert!(user.ok(&["vault", "status"]).contains("vault.key"));
    #[cfg(unix)]
    for name in [file, "home/vault"] {
        let mode = std::os::unix::fs::MetadataExt::mode(&user.path(name).metadata().unwrap());
        assert_eq!(mode & 0o777, 0o600, "{name}");
    }

    let old = user.write("old.key", std::fs::read(user.path(file)).unwrap());
    user.ok(&["vault", "rotate"]);
    assert_opens(&user);
    assert_eq!(vault_entries(&user), 1);
    call(&user.with_env("KITBAG_VAULT_KEY_FILE", Some(&old))).fails(1, "old.key");
}

#[cfg(target_os = "linux")]
mod needs_keychain {
    use kitbag_testkit::{
        TestKeychain,
        http::{HttpServer, Reply},
    };
    use serde_json::json;

    use super::*;

    #[test]
    #[ignore = "needs keychain"]
    fn ten_tools_with_long_tokens_take_one_read_of_the_keychain() {
        let keychain = TestKeychain::start();
        let (user, token) = (with_keychain(&keychain), "t0k3".repeat(1024));
        let expected = token.clone();
        let server = HttpServer::start(move |request| match request.header("x-key") == Some(&expected) {
            true => mcp_reply(request),
            false => Reply::status(401),
        });
        for n in 0..10 {
            user.feed(&["add", &format!("t{n}"), &server.url("/mcp"), "--secret-header", "X-Key"], &token)
                .ok();
        }
        assert_in_no_file(&user.path("home"), "t0k3t0k3");

        let mut agent = Agent::serve(&user, &[]);
        agent.text("t0_echo", &json!({}));
        // From here on a second read would fail.
        drop(keychain);
        for n in 1..10 {
            assert!(agent.text(&format!("t{n}_echo"), &json!({})).contains("[redacted]"));
        }
        user.run(&["call", "t0.echo"]).fails(1, "keychain");
    }

    #[test]
    #[ignore = "needs keychain"]
    fn the_key_is_rotated_in_the_keychain_and_moves_out_and_back() {
        let keychain = TestKeychain::start();
        let user = with_keychain(&keychain);
        add(&user, "notes").ok();
        for step in [&["rotate"][..], &["init", "--key-file", "vault.key"], &["init", "--keychain"]] {
            user.ok(&[&["vault"], step].concat());
            assert_opens(&user);
        }
        std::fs::remove_file(user.path("work/vault.key")).unwrap();
        assert_opens(&user);
        assert!(user.ok(&["vault", "status"]).contains("keychain"));
    }
}
