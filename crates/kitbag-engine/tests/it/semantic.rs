//! Search by meaning, on a model that knows one pair of synonyms.

use std::sync::Arc;

use kitbag_contract::{FakeDriver, MemoryStore, model::FakeModel};
use kitbag_core::{Error, ErrorCode, Visible};
use kitbag_engine::{PreparedView, Toolbox, ViewRequest};
use kitbag_ports::{
    async_trait,
    model::{Capabilities, EmbedRequest, Embeddings, ModelProvider, ModelResult},
};
use serde_json::json;

use crate::rig::{code, file, id, parse, paused, request, server};

/// A model that embeds `compose` as if it were `write`, and returns no vector for the text `garble`.
struct Thesaurus(&'static str, FakeModel);

#[async_trait]
impl ModelProvider for Thesaurus {
    fn id(&self) -> &str {
        self.0
    }

    fn capabilities(&self) -> Capabilities {
        self.1.capabilities()
    }

    async fn embed(&self, request: EmbedRequest) -> ModelResult<Embeddings> {
        let texts = request.inputs.iter().filter(|text| *text != "garble");
        self.1.embed(EmbedRequest::new(texts.map(|text| text.replace("compose", "write")))).await
    }
}

/// A store with the server `notes`, which offers `read` and `write`.
struct World {
    store: Arc<MemoryStore>,
    driver: FakeDriver,
    model: FakeModel,
}

impl World {
    async fn new() -> Self {
        let world =
            Self { store: Arc::default(), driver: FakeDriver::default(), model: FakeModel::default() };
        world.add("notes", &["read", "write"]).await;
        world
    }

    fn process(&self, model: &'static str) -> Toolbox {
        let model = Arc::new(Thesaurus(model, self.model.clone()));
        Toolbox::builder(self.store.clone()).driver(self.driver.clone()).search_model(model).build().unwrap()
    }

    async fn view(&self, model: &'static str) -> PreparedView {
        self.process(model).prepare(ViewRequest::default()).await.unwrap()
    }

    async fn add(&self, tool: &str, actions: &[&str]) {
        self.driver.offer(tool, actions);
        self.process("a").apply(file([server(tool, json!({}))])).await.unwrap();
    }

    /// How many actions a new process finds without a vector.
    async fn index(&self, model: &'static str) -> usize {
        let mut embedded = 0;
        self.process(model)
            .index(|progress| embedded += usize::from(progress.done == 0) * progress.total)
            .await
            .unwrap();
        embedded
    }
}

fn ids(hits: Vec<&Visible>) -> Vec<&str> {
    hits.into_iter().map(|hit| hit.action.id().as_str()).collect()
}

#[test]
fn only_a_search_asks_the_model_and_it_finds_what_shares_no_word() {
    paused(async {
        let world = World::new().await;
        let live = world.process("a").follow(None).await.unwrap();
        live.call(request("notes.read")).await.unwrap();
        assert!(world.model.embedded().is_empty());

        let view = live.current().await.unwrap();
        assert_eq!(ids(view.search("compose", 5).await), ["notes.write"]);
        assert_eq!(ids(view.search("notes.read", 1).await), ["notes.read"]);
        assert!(view.search(" ", 5).await.is_empty());
    });
}

#[test]
fn vectors_are_kept_by_content_and_model_and_a_full_index_drops_the_rest() {
    paused(async {
        let world = World::new().await;
        assert_eq!((world.index("a").await, world.index("a").await), (2, 0));
        world.add("mail", &["send"]).await;
        assert_eq!(world.index("a").await, 1);
        assert_eq!((world.index("b").await, world.index("a").await), (3, 3));
    });
}

#[test]
fn search_goes_by_words_while_this_process_or_another_indexes() {
    paused(async {
        let world = World::new().await;
        world.model.hold(true);
        let (view, other) = (world.view("a").await, world.view("a").await);
        assert_eq!(ids(view.search("compose or read", 5).await), ["notes.read"]);
        assert_eq!(code(other.index(|_| {}).await), ErrorCode::Busy);

        world.model.hold(false);
        assert_eq!(world.index("a").await, 0, "the task in the background has done it");
        assert_eq!(ids(other.search("compose", 5).await), ["notes.write"]);
    });
}

#[test]
fn search_goes_by_words_if_the_model_is_broken_wrong_or_silent() {
    paused(async {
        let world = World::new().await;
        let broken = Toolbox::builder(world.store.clone())
            .search_model_from(|| Err(Error::new(ErrorCode::InvalidFile, "it is gone")));
        let broken = broken.build().unwrap().prepare(ViewRequest::default()).await.unwrap();
        assert_eq!(ids(broken.search("read", 5).await), ["notes.read"]);

        let view = world.view("a").await;
        assert_eq!(code(view.search_by_meaning("garble", 5).await), ErrorCode::InvalidOutput);
        world.model.hold(true);
        assert_eq!(code(view.search_by_meaning("read", 5).await), ErrorCode::Timeout);
        assert_eq!(ids(view.search("read", 5).await), ["notes.read"]);
    });
}

#[test]
fn an_example_query_gets_a_vector_of_its_own_and_draws_what_means_the_same() {
    paused(async {
        let world = World::new().await;
        world.add("mail", &["send"]).await;
        assert_eq!(world.index("a").await, 3);
        let before = world.model.embedded().len();
        let mail = server("mail", json!({}))
            .with_action(parse(json!({ "name": "send", "exampleQueries": ["write"] })));
        world.process("a").apply(file([mail])).await.unwrap();
        assert_eq!(world.index("a").await, 1);
        assert_eq!(world.model.embedded()[before..], ["write"]);
        assert!(ids(world.view("a").await.search("compose", 5).await).contains(&"mail.send"));
    });
}

#[test]
fn a_hidden_action_is_not_found_though_it_is_indexed() {
    paused(async {
        let world = World::new().await;
        let toolbox = world.process("a");
        let loadout = parse(json!({ "toolIds": ["notes"], "exposure": { "notes.write": "hidden" } }));
        toolbox.set_loadout(&id("agent"), loadout).await.unwrap();
        assert_eq!(world.index("a").await, 2);
        let view = toolbox.prepare(ViewRequest::named(id("agent"))).await.unwrap();
        assert_eq!(ids(view.search_by_meaning("compose or read", 5).await.unwrap()), ["notes.read"]);
    });
}

#[test]
fn a_server_indexes_a_new_tool_before_it_is_searched() {
    paused(async {
        let world = World::new().await;
        let live = world.process("a").follow(None).await.unwrap();
        let since = live.current().await.unwrap().revision();
        let names: Vec<_> = (0..60).map(|number| format!("action{number}")).collect();
        world.add("large", &names.iter().map(String::as_str).collect::<Vec<_>>()).await;
        live.changed(since).await;
        while !world.model.embedded().iter().any(|text| text == "action59") {
            tokio::task::yield_now().await;
        }
        assert_eq!(world.index("a").await, 0);
    });
}
