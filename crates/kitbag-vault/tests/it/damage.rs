//! What is on disk, and what happens when it is not as it was left.

use std::fs;

use kitbag_core::{Error, ErrorCode, OwnerId};
use kitbag_ports::{CredentialStore, ExposeSecret};
use kitbag_vault::{ExplicitKey, KeySource, MAX_SECRET_BYTES, Vault};
use serde_json::Value;

use crate::{Home, at, get, set, some_key};

/// Asserts that every use of the key fails with the same error and leaves the vault unchanged, and returns that error.
async fn refusal(home: &Home, vault: &Vault) -> Error {
    let before = home.bytes();
    let error = get(vault, "a").await.unwrap_err();
    assert_eq!(set(vault, "c", "gamma").await.unwrap_err(), error);
    assert_eq!(vault.rotate().await.unwrap_err(), error);
    assert_eq!(vault.rekey(some_key()).await.unwrap_err(), error);
    assert_eq!(vault.check().await.map_or_else(Some, |health| health.problem), Some(error.clone()));
    assert_eq!(home.bytes(), before);
    assert!(error.hint().is_some());
    error
}

#[tokio::test]
async fn a_wrong_key_is_reported_and_can_still_delete() {
    let home = Home::filled().await;
    let vault = home.vault_with(some_key().named("KITBAG_VAULT_KEY"));
    let error = refusal(&home, &vault).await;
    assert_eq!(error.code(), ErrorCode::Vault);
    assert!(error.message().starts_with("KITBAG_VAULT_KEY does not open the vault"), "{error}");
    vault.delete(&OwnerId::local(), &at("a")).await.unwrap();
    assert_eq!(vault.list(&OwnerId::local(), "").await.unwrap(), [at("b")]);
    assert_eq!(get(&home.vault(), "b").await.unwrap(), "beta");
}

#[tokio::test]
async fn a_missing_key_is_reported_and_no_other_is_made() {
    let home = Home::filled().await;
    fs::remove_file(home.path("key")).unwrap();
    let error = refusal(&home, &home.vault()).await;
    assert!(error.message().ends_with("has no key for it"), "{error}");
    assert!(!home.path("key").exists());
}

#[tokio::test]
async fn a_file_that_cannot_be_read_is_reported_and_kept() {
    let home = Home::filled().await;
    let whole = home.bytes();
    for (bytes, code, words) in [
        (&whole[..whole.len() / 2], ErrorCode::Vault, "is damaged"),
        (b"", ErrorCode::Vault, "is damaged"),
        (b"\xff\x00", ErrorCode::Vault, "is damaged"),
        (br#"{"format":1,"key":"00","entries":[]}"#, ErrorCode::Vault, "is damaged"),
        (br#"{"format":2,"other":{}}"#, ErrorCode::NewerFormat, "has format 2"),
    ] {
        fs::write(home.path("vault"), bytes).unwrap();
        assert!(home.vault().delete(&OwnerId::local(), &at("a")).await.is_err());
        let error = refusal(&home, &home.vault()).await;
        assert!(error.code() == code && error.message().contains(words), "{error}");
        assert_eq!(home.bytes(), bytes);
    }
}

#[tokio::test]
async fn an_entry_that_was_moved_or_altered_does_not_decrypt() {
    let home = Home::filled().await;
    let whole: Value = serde_json::from_slice(&home.bytes()).unwrap();
    for (field, value, owner, reference) in [
        ("reference", "c", "local", "c"),
        ("owner", "other", "other", "a"),
        ("version", "0000000000000000", "local", "a"),
        ("sealed", whole["entries"][1]["sealed"].as_str().unwrap(), "local", "a"),
        ("sealed", "00", "local", "a"),
    ] {
        let mut edited = whole.clone();
        edited["entries"][0][field] = value.into();
        fs::write(home.path("vault"), edited.to_string()).unwrap();
        let vault = home.vault();
        let error = vault.get(&owner.parse().unwrap(), &at(reference)).await.unwrap_err();
        assert_eq!(error.message(), format!("the vault's entry `{reference}` is damaged"));
        assert_eq!(vault.rotate().await, Err(error.clone()));
        assert_eq!(vault.check().await.unwrap().problem, Some(error));
        assert_eq!(get(&home.vault(), "b").await.unwrap(), "beta");
    }
}

#[tokio::test]
async fn the_file_is_private_and_holds_neither_secret_nor_key() {
    let home = Home::filled().await;
    let text = String::from_utf8(home.bytes()).unwrap();
    let key = home.key_file().read().await.unwrap()[0].to_hex();
    for hidden in ["alpha", "616c706861", &key.expose_secret()[..32]] {
        assert!(!text.contains(hidden));
    }
    let mut names: Vec<_> = fs::read_dir(home.path("")).unwrap().map(|it| it.unwrap().file_name()).collect();
    names.sort();
    assert_eq!(names, ["key", "vault", "vault.locks"]);
    #[cfg(unix)]
    for (name, mode) in [("key", 0o600), ("vault", 0o600), ("vault.locks", 0o700)] {
        use std::os::unix::fs::MetadataExt;
        assert_eq!(fs::metadata(home.path(name)).unwrap().mode() & 0o777, mode, "{name}");
    }
}

#[tokio::test]
async fn a_secret_past_the_limit_is_refused() {
    let error = set(&Home::new().vault(), "a", &"x".repeat(MAX_SECRET_BYTES + 1)).await.unwrap_err();
    assert_eq!(error.code(), ErrorCode::InvalidInput);
}

#[tokio::test]
async fn a_vault_of_format_1_opens() {
    let home = Home::new();
    fs::write(home.path("vault"), include_bytes!("../fixtures/format-1.json")).unwrap();
    let vault = home.vault_with(ExplicitKey::new("01".repeat(32).parse().unwrap()));
    assert_eq!(get(&vault, "a").await.unwrap(), "alpha");
    let health = vault.check().await.unwrap();
    assert_eq!((health.exists, health.entries, health.problem), (true, 2, None));
}
