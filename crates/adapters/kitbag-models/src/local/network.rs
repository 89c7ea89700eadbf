//! A loaded model, which turns texts into vectors or scores. Every function here blocks.

use std::{fmt::Display, path::PathBuf};

use candle_core::{DType, Device, Module, Tensor, utils::with_threadpool};
use candle_nn::{Linear, VarBuilder, linear};
use kitbag_core::{Error, ErrorCode, Result};
use kitbag_ports::model::{Cancellation, ModelError, ModelResult};
use tokenizers::{Encoding, Tokenizer, TruncationParams};

use super::{
    bert::Bert,
    folder::{Folder, Head, TOKENIZER, WEIGHTS, unreadable},
};

/// Tokens that go through the model together: enough to pay for reading the weights, and few enough for the
/// processor's cache.
const BATCH_TOKENS: usize = 256;
/// Before tokenizing, a text is cut to this many bytes for each allowed token. Hardly any token is this long.
const BYTES_PER_TOKEN: usize = 32;
/// Room for the special tokens of a pair, and something of each text.
const FEWEST_TOKENS: usize = 8;

pub(super) struct Network {
    folder: PathBuf,
    tokenizer: Tokenizer,
    max_bytes: usize,
    bert: Bert,
    output: Output,
}

enum Output {
    Mean,
    First,
    Score { pooler: Linear, classifier: Linear },
}

#[derive(Default)]
pub(super) struct Outputs {
    /// For each text, its vector of length 1, or its one score.
    pub(super) rows: Vec<Vec<f32>>,
    pub(super) tokens: u64,
}

impl Network {
    pub(super) fn load(folder: &Folder) -> Result<Self> {
        let path = &folder.path;
        let tokenizer = load_tokenizer(folder).map_err(|cause| unreadable(path, TOKENIZER, cause))?;
        let (bert, output) =
            load_weights(folder).map_err(|cause| unreadable(path, WEIGHTS, without_backtrace(&cause)))?;
        let max_bytes = folder.max_tokens.saturating_mul(BYTES_PER_TOKEN);
        Ok(Self { folder: path.clone(), tokenizer, max_bytes, bert, output })
    }

    pub(super) fn run(
        &self,
        query: Option<&str>,
        texts: &[String],
        cancellation: &Cancellation,
    ) -> ModelResult<Outputs> {
        let (mut outputs, mut batch) = (Outputs::default(), Vec::new());
        for (at, text) in texts.iter().enumerate() {
            let encoding = match query {
                Some(query) => self.tokenizer.encode_fast((self.cut(query), self.cut(text)), true),
                None => self.tokenizer.encode_fast(self.cut(text), true),
            };
            batch.push(encoding.map_err(|cause| self.failed(cause))?);
            let tokens: usize = batch.iter().map(Encoding::len).sum();
            if tokens < BATCH_TOKENS && at + 1 < texts.len() {
                continue;
            }
            // Run inside candle's thread pool, so that no step of the model waits for another thread to wake.
            let rows = with_threadpool(|| self.bert.encode(&batch, cancellation)).and_then(|texts| {
                texts.iter().map(|states| self.pool(states)).collect::<Result<Vec<_>, _>>()
            });
            if cancellation.is_cancelled() {
                return Err(ModelError::cancelled());
            }
            outputs.rows.extend(rows.map_err(|cause| self.failed(without_backtrace(&cause)))?);
            outputs.tokens += tokens as u64;
            batch.clear();
        }
        match outputs.rows.iter().flatten().all(|number| number.is_finite()) {
            true => Ok(outputs),
            false => Err(self.failed("its answer is not a number").into()),
        }
    }

    fn cut<'a>(&self, text: &'a str) -> &'a str {
        &text[..text.floor_char_boundary(self.max_bytes)]
    }

    fn pool(&self, states: &Tensor) -> candle_core::Result<Vec<f32>> {
        let vector = match &self.output {
            Output::Mean => states.mean(0)?,
            Output::First => states.get(0)?,
            Output::Score { pooler, classifier } => {
                let pooled = pooler.forward(&states.narrow(0, 0, 1)?)?.tanh()?;
                return classifier.forward(&pooled)?.flatten_all()?.to_vec1();
            }
        };
        vector.broadcast_div(&vector.sqr()?.sum_all()?.sqrt()?)?.to_vec1()
    }

    fn failed(&self, cause: impl Display) -> Error {
        Error::new(ErrorCode::InvalidFile, format!("the model in {} failed: {cause}", self.folder.display()))
            .with_hint("check that its files are whole, and belong to one model")
    }
}

fn load_tokenizer(folder: &Folder) -> tokenizers::Result<Tokenizer> {
    let mut tokenizer = Tokenizer::from_file(folder.path.join(TOKENIZER))?;
    let max_length = folder.max_tokens.max(FEWEST_TOKENS);
    tokenizer
        .with_padding(None)
        .with_truncation(Some(TruncationParams { max_length, ..Default::default() }))?;
    Ok(tokenizer)
}

fn load_weights(folder: &Folder) -> candle_core::Result<(Bert, Output)> {
    // The file is read and not memory-mapped, since replacing a mapped file would crash the process.
    let bytes = std::fs::read(folder.path.join(WEIGHTS))?;
    let all = VarBuilder::from_slice_safetensors(&bytes, DType::F32, &Device::Cpu)?;
    let has_prefix = all.contains_tensor("bert.embeddings.word_embeddings.weight");
    let (weights, width) = (if has_prefix { all.pp("bert") } else { all.clone() }, folder.config.hidden_size);
    let output = match folder.head {
        Head::Mean => Output::Mean,
        Head::First => Output::First,
        Head::Score => Output::Score {
            pooler: linear(width, width, weights.pp("pooler.dense"))?,
            classifier: linear(width, 1, all.pp("classifier"))?,
        },
    };
    Ok((Bert::load(&folder.config, &weights)?, output))
}

/// The error's message, without the backtrace that candle may add.
fn without_backtrace(error: &candle_core::Error) -> String {
    error.to_string().lines().next().unwrap_or_default().to_owned()
}
