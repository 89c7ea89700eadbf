//! A vault whose key is in gnome-keyring.

use kitbag_contract::{CredentialHarness, async_trait};
use kitbag_core::OwnerId;
use kitbag_ports::{CredentialStore, ExposeSecret};
use kitbag_testkit::TestKeychain;
use kitbag_vault::{KeySource, Vault};

use crate::{Home, WITHOUT_KEYCHAIN, set};

#[async_trait]
impl CredentialHarness for Home {
    type Store = Vault;

    async fn open(&self) -> Vault {
        self.vault()
    }
}

kitbag_contract::credential_store_contract!(#[ignore = "needs keychain"] contract: Home::new(TestKeychain::start()));

#[tokio::test]
#[ignore = "needs keychain"]
async fn a_rotation_leaves_one_new_key_and_other_homes_alone() {
    let home = Home::new(TestKeychain::start());
    let (vault, bystander) = (home.vault(), kitbag_vault::VaultKey::generate().unwrap());
    home.keychain("other").write_first(&bystander).await.unwrap();
    set(&vault).await.unwrap();
    let before = home.keychain("home").read().await.unwrap();
    assert_eq!(home.vault().rotate().await, Ok(1));
    let after = home.keychain("home").read().await.unwrap();
    assert_eq!((before.len(), after.len()), (1, 1));
    assert_ne!(before[0].id(), after[0].id());
    let stored = vault.get(&OwnerId::local(), &"a".parse().unwrap()).await.unwrap();
    assert_eq!(stored.unwrap().secret.expose_secret(), "secret");
    assert_eq!(home.keychain("other").read().await.unwrap()[0].id(), bystander.id());
}

#[tokio::test]
#[ignore = "needs keychain"]
async fn a_locked_keychain_gives_a_remedy_and_secrets_can_still_be_deleted() {
    let home = Home::new(TestKeychain::start());
    set(&home.vault()).await.unwrap();
    home.service.lock();
    let vault = home.vault_with(home.keychain("home").with_deadline(std::time::Duration::from_secs(2)));
    let error = set(&vault).await.unwrap_err();
    assert!(error.hint().unwrap().starts_with("unlock it"), "{error:?}");
    vault.delete(&OwnerId::local(), &"a".parse().unwrap()).await.unwrap();
    assert_eq!(vault.list(&OwnerId::local(), "").await, Ok(Vec::new()));
}

#[tokio::test]
#[ignore = "needs keychain"]
async fn a_bus_without_a_secret_service_is_no_keychain() {
    let home = Home::new(TestKeychain::bare_bus());
    let error = home.refusal(home.keychain("home")).await;
    assert_eq!(error.hint(), Some(WITHOUT_KEYCHAIN), "{error:?}");
}
