//! Models that run in this process.

use std::{fs, path::Path};

use kitbag_core::ErrorCode;
use kitbag_models::LocalModel;
use kitbag_ports::model::{EmbedRequest, ModelProvider};
use serde_json::json;
use tempfile::TempDir;

/// A folder that looks like a model's, so that it can be opened but not loaded.
fn stub_model(kind: &str, weights: &str) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    let config = json!({
        "model_type": kind, "vocab_size": 9, "hidden_size": 4, "num_hidden_layers": 1, "num_attention_heads": 2,
        "intermediate_size": 8, "max_position_embeddings": 16, "type_vocab_size": 2, "layer_norm_eps": 1e-12,
    });
    let config = format!("\u{FEFF}{config}");
    for (name, text) in [("config.json", &*config), ("tokenizer.json", "{}"), ("model.safetensors", weights)]
    {
        fs::write(folder.path().join(name), text).unwrap();
    }
    folder
}

#[test]
fn the_id_follows_the_files_and_not_their_place() {
    let id = |weights| LocalModel::open(stub_model("bert", weights).path()).unwrap().id().to_owned();
    assert_eq!(id("one"), id("one"));
    assert_ne!(id("one"), id("two"));
}

#[test]
fn a_folder_of_another_kind_or_without_a_file_is_refused_by_name() {
    let error = LocalModel::open(stub_model("mpnet", "").path()).unwrap_err();
    assert!(error.code() == ErrorCode::Unsupported && error.message().contains("`mpnet`"), "{error}");

    let folder = stub_model("bert", "");
    fs::remove_file(folder.path().join("model.safetensors")).unwrap();
    assert!(LocalModel::open(folder.path()).unwrap_err().message().contains("model.safetensors"));
    assert!(LocalModel::open(Path::new("nowhere")).unwrap_err().message().contains("config.json"));
}

#[tokio::test]
async fn nothing_is_loaded_before_the_first_request() {
    let folder = stub_model("bert", "");
    let model = LocalModel::open(folder.path()).unwrap();
    let failure = model.embed(EmbedRequest::new(["a"])).await.unwrap_err();
    assert!(failure.to_string().contains("tokenizer.json cannot be read"), "{failure}");
}

mod needs_model {
    use std::{path::PathBuf, sync::Arc};

    use kitbag_contract::{
        async_trait, embedding_model_contract,
        model::{Cue, ModelHarness},
        model_contract, rerank_model_contract,
    };
    use kitbag_ports::model::RerankRequest;
    use kitbag_testkit::peers::{embedder, reranker};

    use super::*;

    struct Local(PathBuf);

    #[async_trait]
    impl ModelHarness for Local {
        async fn model(&self, _: Cue) -> Arc<dyn ModelProvider> {
            Arc::new(LocalModel::open(&self.0).unwrap())
        }
    }

    model_contract!(#[ignore = "needs model"] of_the_embedder: Local(embedder()));
    model_contract!(#[ignore = "needs model"] of_the_reranker: Local(reranker()));
    embedding_model_contract!(#[ignore = "needs model"] embedding: Local(embedder()));
    rerank_model_contract!(#[ignore = "needs model"] reranking: Local(reranker()));

    /// The numbers are those of ONNX Runtime, on the same model's ONNX export.
    #[tokio::test]
    #[ignore = "needs model"]
    async fn a_vector_is_the_reference_one_whatever_shares_its_batch() {
        let long = "查询 word ".repeat(200_000);
        let request = EmbedRequest::new(["", "This is an example sentence", &long, "\0"]);
        let embeddings = LocalModel::open(embedder()).unwrap().embed(request).await.unwrap();
        assert_eq!(embeddings.vectors.iter().map(Vec::len).collect::<Vec<_>>(), [384; 4]);
        for (found, expected) in embeddings.vectors[1].iter().zip([0.06766, 0.06350, 0.04871, 0.07930]) {
            assert!((found - expected).abs() < 1e-4, "{found} is not {expected}");
        }
        assert_eq!(embeddings.usage.tokens().unwrap().input, 2 + 7 + 256 + 2);
    }

    #[tokio::test]
    #[ignore = "needs model"]
    async fn the_reranker_puts_the_answer_first() {
        let answer = "Berlin had a population of 3,520,031 registered inhabitants in an area of 891.82 square kilometers.";
        let request =
            RerankRequest::new("How many people live in Berlin?", ["Berlin has many museums.", answer]);
        let best = LocalModel::open(reranker()).unwrap().rerank(request).await.unwrap().documents[0];
        assert!(best.index == 1 && (best.score - 8.61).abs() < 0.02, "{best:?}");
    }

    #[tokio::test]
    #[ignore = "needs model"]
    async fn weights_that_are_cut_short_are_an_error() {
        let folder = stub_model("bert", "cut short");
        fs::copy(embedder().join("tokenizer.json"), folder.path().join("tokenizer.json")).unwrap();
        let failure =
            LocalModel::open(folder.path()).unwrap().embed(EmbedRequest::new(["a"])).await.unwrap_err();
        assert!(failure.to_string().contains("model.safetensors cannot be read"), "{failure}");
    }
}
