//! What a process is given.

use std::collections::BTreeMap;

use kitbag_core::ErrorCode;
use kitbag_process::Program;

use crate::{fixture, stdout_of};

async fn environment_of(program: Program) -> BTreeMap<String, String> {
    serde_json::from_str(&stdout_of(program).await).unwrap()
}

#[tokio::test]
async fn a_process_gets_what_is_declared_and_no_kitbag_variable_by_any_route() {
    let mut process = fixture(&["env"]);
    process.env.extend(["A", "B", "KITBAG_HOME"].map(|name| (name.into(), "declared".into())));
    process.secret_env.extend(["TOKEN", "KITBAG_VAULT_KEY"].map(|name| name.parse().unwrap()));
    let program = Program::new(&process).with_env([("B", "extra"), ("KITBAG_LOG", "extra")]);
    let seen = environment_of(program.with_secrets(|_| Ok("secret".into())).unwrap()).await;

    assert_eq!([&seen["A"], &seen["B"], &seen["TOKEN"]], ["declared", "extra", "secret"]);
    assert!(std::env::var_os("CARGO_MANIFEST_DIR").is_some());
    assert!(!seen.keys().any(|name| name.starts_with("KITBAG_") || name.starts_with("CARGO")), "{seen:?}");
}

#[tokio::test]
async fn a_passed_variable_beats_a_declared_one_only_where_it_is_set() {
    let mut process = fixture(&["env"]);
    process.env.extend(["CARGO_MANIFEST_DIR", "NOT_SET_HERE"].map(|name| (name.into(), "declared".into())));
    process.pass_env.extend(["CARGO_MANIFEST_DIR", "NOT_SET_HERE", "NOT_SET_EITHER"].map(Into::into));
    let seen = environment_of(Program::new(&process)).await;

    assert_eq!(seen["CARGO_MANIFEST_DIR"], std::env::var("CARGO_MANIFEST_DIR").unwrap());
    assert_eq!((seen["NOT_SET_HERE"].as_str(), seen.get("NOT_SET_EITHER")), ("declared", None));
}

#[tokio::test]
async fn a_declared_path_replaces_the_live_and_the_remembered_one() {
    let mut process = fixture(&["env"]);
    process.env.insert("PATH".into(), "declared".into());
    let program = Program::new(&process).with_search_path(Some("remembered"));
    assert_eq!(environment_of(program).await["PATH"], "declared");
}

#[tokio::test]
async fn secrets_fill_the_definitions_arguments_and_no_others() {
    let program = Program::new(&fixture(&["args", "-k{secret:KEY}"])).with_args(["{secret:KEY}"]);
    assert_eq!(program.spawn().unwrap_err().code(), ErrorCode::Disconnected);
    let program = program.with_secrets(|_| Ok("value".into())).unwrap();
    assert_eq!(stdout_of(program).await.trim(), r#"["-kvalue","{secret:KEY}"]"#);
}

#[tokio::test]
async fn a_failed_start_shows_no_argument() {
    for arg in ["hunter2\0".to_owned(), "hunter2".repeat(1 << 20)] {
        let program = Program::new(&fixture(&["args"])).with_args([arg]);
        let error = program.spawn().unwrap_err();
        assert_eq!(error.code(), ErrorCode::StartFailed);
        assert!(!format!("{error:?} {program:?}").contains("hunter2"));
    }
}
