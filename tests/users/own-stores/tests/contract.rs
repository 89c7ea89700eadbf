//! The stores pass Kitbag's contract suites.

use kitbag_contract::{CredentialHarness, SharedStore, async_trait};
use own_stores::{Secrets, State};

kitbag_contract::state_store_contract!(SharedStore(State::default()));

struct SharedSecrets(Secrets);

#[async_trait]
impl CredentialHarness for SharedSecrets {
    type Store = Secrets;

    async fn open(&self) -> Secrets {
        self.0.clone()
    }
}

kitbag_contract::credential_store_contract!(SharedSecrets(Secrets::default()));
