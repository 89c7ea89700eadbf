//! Pulling from a hub on loopback, whose weights lie on a second origin.

use std::{
    fs,
    io::Write,
    path::PathBuf,
    sync::{Arc, Mutex},
};

use kitbag_core::{ErrorCode, Result};
use kitbag_models::Hub;
use kitbag_net::Net;
use kitbag_testkit::http::{HttpServer, Reply};
use sha2::{Digest, Sha256};
use tempfile::TempDir;

const COMMIT: &str = "0123456789abcdef0123456789abcdef01234567";

fn weights() -> Vec<u8> {
    let header = br#"{"w":{"dtype":"F32","shape":[1],"data_offsets":[0,4]}}"#;
    [&(header.len() as u64).to_le_bytes(), &header[..], b"1234"].concat()
}

struct World {
    hub: HttpServer,
    storage: HttpServer,
    /// What the storage sends, without saying how long it is.
    sent: Arc<Mutex<Vec<u8>>>,
    home: TempDir,
}

impl World {
    fn new(states_digest: bool) -> Self {
        let sent = Arc::new(Mutex::new(weights()));
        let body = sent.clone();
        let storage = HttpServer::start(move |_| {
            let body = body.lock().unwrap().clone();
            Reply::stream("application/octet-stream", move |socket| socket.write_all(&body))
        });
        let blob = storage.url("/blob");
        let digest: String = Sha256::digest(weights()).iter().map(|byte| format!("{byte:02x}")).collect();
        let tag = if states_digest { format!("\"{digest}\"") } else { "\"other\"".to_owned() };
        let hub = HttpServer::start(move |request| {
            let file =
                request.path().strip_prefix("/mirror/acme/tiny/resolve/").and_then(|it| it.split_once('/'));
            let reply = match file.map(|(_, file)| file) {
                _ if request.path() == "/moved" => Reply::json(200, "{}"),
                Some("config.json") if request.method == "HEAD" => Reply::status(200),
                Some("config.json") => Reply::json(200, r#"{"model_type":"bert"}"#),
                Some("tokenizer.json") => Reply::status(307).header("location", "/moved"),
                Some("model.safetensors") => {
                    Reply::status(302).header("location", &blob).header("x-linked-etag", &tag)
                }
                _ => Reply::status(404),
            };
            reply.header("x-repo-commit", COMMIT)
        });
        Self { hub, storage, sent, home: tempfile::tempdir().unwrap() }
    }

    async fn pull(&self, name: &str, further: &[(&str, &str)]) -> Result<PathBuf> {
        let endpoint = self.hub.url("/mirror/");
        let usual = [("HF_ENDPOINT", &*endpoint), ("HF_HOME", self.home.path().to_str().unwrap())];
        let var = |name: &str| further.iter().chain(&usual).find(|it| it.0 == name).map(|it| it.1.to_owned());
        Hub::from_vars(Net::default(), var)?.pull(name, |_| {}).await
    }

    fn snapshot(&self) -> PathBuf {
        self.home.path().join("hub/models--acme--tiny/snapshots").join(COMMIT)
    }
}

#[tokio::test]
async fn a_model_is_fetched_once_into_the_usual_cache_and_the_token_stays_with_the_hub() {
    let world = World::new(true);
    for _ in 0..2 {
        assert_eq!(world.pull("acme/tiny", &[("HF_TOKEN", "hf_x")]).await.unwrap(), world.snapshot());
    }
    assert_eq!(fs::read(world.snapshot().join("model.safetensors")).unwrap(), weights());
    assert!(
        world.hub.requests().iter().all(|request| request.header("authorization") == Some("Bearer hf_x"))
    );
    let [stored] = &world.storage.requests()[..] else { panic!("the weights are fetched once") };
    assert_eq!(stored.header("authorization"), None);
}

#[tokio::test]
async fn a_download_that_is_cut_or_damaged_leaves_nothing_and_can_be_repeated() {
    let cut = weights()[..weights().len() - 1].to_vec();
    for (states_digest, sent) in [(false, cut.clone()), (true, [&cut[..], b"x"].concat())] {
        let world = World::new(states_digest);
        *world.sent.lock().unwrap() = sent;
        assert!(world.pull("acme/tiny", &[]).await.unwrap_err().message().contains("arrived damaged"));
        assert_eq!(fs::read_dir(world.snapshot()).unwrap().count(), 2, "the config and the tokenizer");
        assert!(world.pull("acme/tiny", &[("HF_HUB_OFFLINE", "1")]).await.is_err());

        *world.sent.lock().unwrap() = weights();
        assert_eq!(world.pull("acme/tiny", &[]).await.unwrap(), world.snapshot());
    }
}

#[tokio::test]
async fn offline_only_the_cache_is_read() {
    let (world, cache) = (World::new(true), tempfile::tempdir().unwrap());
    let vars = [("HF_HUB_CACHE", cache.path().to_str().unwrap()), ("HF_HUB_OFFLINE", "TRUE")];
    assert!(world.pull("acme/tiny", &vars).await.unwrap_err().message().contains("HF_HUB_OFFLINE"));
    assert!(world.hub.requests().is_empty());

    let folder = world.pull("acme/tiny", &vars[..1]).await.unwrap();
    assert!(folder.starts_with(cache.path()));
    let asked = world.hub.requests().len();
    assert_eq!(world.pull("acme/tiny", &vars).await.unwrap(), folder);
    assert_eq!(world.hub.requests().len(), asked);
}

#[tokio::test]
async fn an_unknown_or_malformed_name_writes_nothing() {
    let world = World::new(true);
    assert_eq!(world.pull("acme/other", &[]).await.unwrap_err().code(), ErrorCode::UnknownModel);
    for name in ["", "../tiny", "a/b/c", "/tiny", "acme/tiny?x"] {
        assert_eq!(world.pull(name, &[]).await.unwrap_err().code(), ErrorCode::InvalidId, "{name}");
    }
    assert_eq!(fs::read_dir(world.home.path()).unwrap().count(), 0);
}
