//! Reads a model's settings from its folder, without loading its weights.

use std::{
    fmt::Display,
    fs::{self, File},
    io::{self, Read, Seek, SeekFrom},
    path::{Path, PathBuf},
};

use kitbag_core::{Digest, Error, ErrorCode, Remedy, Result};
use serde::{Deserialize, de::DeserializeOwned};

use super::bert::Config;

pub(crate) const CONFIG: &str = "config.json";
pub(crate) const TOKENIZER: &str = "tokenizer.json";
pub(crate) const WEIGHTS: &str = "model.safetensors";
const POOLING: &str = "1_Pooling/config.json";
const SENTENCES: &str = "sentence_bert_config.json";
pub(crate) const OPTIONAL_FILES: [&str; 2] = [POOLING, SENTENCES];

/// A model's id hashes this many samples of each file. Training changes weights throughout, so samples tell two models
/// apart as well as the whole file would.
const SAMPLES: u64 = 64;
const SAMPLE_BYTES: u64 = 1024;

/// How the states of a text's tokens become the answer.
#[derive(Clone, Copy)]
pub(super) enum Head {
    Mean = 0,
    First = 1,
    Score = 2,
}

pub(super) struct Folder {
    pub(super) path: PathBuf,
    pub(super) id: String,
    pub(super) config: Config,
    pub(super) head: Head,
    pub(super) max_tokens: usize,
}

#[derive(Deserialize)]
pub(crate) struct Kind {
    model_type: String,
    #[serde(default)]
    architectures: Vec<String>,
    hidden_act: Option<String>,
    position_embedding_type: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Pooling {
    pooling_mode_cls_token: bool,
    pooling_mode_mean_tokens: bool,
}

#[derive(Deserialize)]
struct Sentences {
    max_seq_length: Option<usize>,
}

impl Kind {
    /// Refuses a kind of model that does not run here. It needs only the config.
    pub(crate) fn read(path: &Path) -> Result<Self> {
        let kind: Kind = json(path, CONFIG)?;
        for (what, found, known) in [
            ("type", Some(&kind.model_type), "bert"),
            ("activation", kind.hidden_act.as_ref(), "gelu"),
            ("position embedding", kind.position_embedding_type.as_ref(), "absolute"),
        ] {
            if let Some(found) = found.filter(|found| *found != known) {
                return Err(unsupported(
                    path,
                    format_args!("the {what} `{found}`, and only `{known}` runs here"),
                ));
            }
        }
        Ok(kind)
    }
}

impl Folder {
    pub(super) fn read(path: &Path) -> Result<Self> {
        let kind = Kind::read(path)?;
        let config: Config = json(path, CONFIG)?;
        let head = match optional::<Pooling>(path, POOLING)? {
            _ if kind.architectures.iter().any(|name| name.ends_with("ForSequenceClassification")) => {
                Head::Score
            }
            None | Some(Pooling { pooling_mode_mean_tokens: true, .. }) => Head::Mean,
            Some(Pooling { pooling_mode_cls_token: true, .. }) => Head::First,
            Some(_) => return Err(unsupported(path, "a pooling other than the mean or the first token")),
        };
        let stated = optional::<Sentences>(path, SENTENCES)?.and_then(|it| it.max_seq_length);
        let max_tokens = stated.unwrap_or(usize::MAX).min(config.max_position_embeddings);
        let mut parts = vec![format!("{} {max_tokens}", head as u8).into_bytes()];
        for name in [CONFIG, TOKENIZER, WEIGHTS] {
            parts.push(sample(&path.join(name)).map_err(|cause| unreadable(path, name, cause))?);
        }
        let id = format!("local:{}", &Digest::of(parts).as_str()[..32]);
        Ok(Self { path: path.to_owned(), id, config, head, max_tokens })
    }
}

fn sample(file: &Path) -> io::Result<Vec<u8>> {
    let mut file = File::open(file)?;
    let length = file.metadata()?.len();
    let mut bytes = length.to_le_bytes().to_vec();
    for at in (0..length).step_by((length / SAMPLES).max(SAMPLE_BYTES) as usize) {
        file.seek(SeekFrom::Start(at))?;
        (&file).take(SAMPLE_BYTES).read_to_end(&mut bytes)?;
    }
    Ok(bytes)
}

fn json<T: DeserializeOwned>(folder: &Path, name: &str) -> Result<T> {
    let text = fs::read_to_string(folder.join(name)).map_err(|cause| unreadable(folder, name, cause))?;
    serde_json::from_str(text.trim_start_matches('\u{FEFF}')).map_err(|cause| unreadable(folder, name, cause))
}

fn optional<T: DeserializeOwned>(folder: &Path, name: &str) -> Result<Option<T>> {
    folder.join(name).exists().then(|| json(folder, name)).transpose()
}

pub(super) fn unreadable(folder: &Path, name: &str, cause: impl Display) -> Error {
    Error::new(ErrorCode::InvalidFile, format!("{} cannot be read: {cause}", folder.join(name).display()))
        .with_remedy_in(Remedy::PullModelFiles, |step| {
            format!("a model's folder needs a whole {CONFIG}, {TOKENIZER} and {WEIGHTS}; {step}")
        })
}

fn unsupported(folder: &Path, what: impl Display) -> Error {
    Error::new(ErrorCode::Unsupported, format!("the model in {} has {what}", folder.display()))
        .with_hint("choose a BERT model, such as sentence-transformers/all-MiniLM-L6-v2")
}
