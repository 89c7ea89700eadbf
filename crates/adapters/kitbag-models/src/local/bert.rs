//! BERT's encoder. Texts are laid end to end, so that no work goes into padding.

use candle_core::{Device, Module, Result, Tensor, bail};
use candle_nn::{Embedding, LayerNorm, Linear, VarBuilder, embedding, layer_norm, linear, ops};
use kitbag_ports::model::Cancellation;
use serde::Deserialize;
use tokenizers::Encoding;

/// For an operation on more elements than this, candle waits for its threads by spinning, which on a busy
/// machine costs more than the whole model does.
const PIECE: usize = 64 * 1024 - 1;

#[derive(Deserialize)]
pub(super) struct Config {
    vocab_size: usize,
    pub(super) hidden_size: usize,
    num_hidden_layers: usize,
    num_attention_heads: usize,
    intermediate_size: usize,
    pub(super) max_position_embeddings: usize,
    type_vocab_size: usize,
    layer_norm_eps: f64,
}

pub(super) struct Bert {
    words: Embedding,
    positions: Embedding,
    segments: Embedding,
    norm: LayerNorm,
    layers: Vec<Layer>,
}

struct Layer {
    heads: usize,
    query: Linear,
    key: Linear,
    value: Linear,
    mix: Linear,
    mix_norm: LayerNorm,
    widen: Linear,
    narrow: Linear,
    norm: LayerNorm,
}

impl Bert {
    pub(super) fn load(config: &Config, weights: &VarBuilder) -> Result<Self> {
        let (width, inner, heads) =
            (config.hidden_size, config.intermediate_size, config.num_attention_heads);
        if heads == 0 || width % heads != 0 {
            bail!("{heads} heads do not divide a width of {width}");
        }
        let table = |rows, name| embedding(rows, width, weights.pp("embeddings").pp(name));
        let layer = |at: usize| {
            let weights = weights.pp("encoder.layer").pp(at);
            let norm = |name| layer_norm(width, config.layer_norm_eps, weights.pp(name));
            Ok(Layer {
                heads,
                query: linear(width, width, weights.pp("attention.self.query"))?,
                key: linear(width, width, weights.pp("attention.self.key"))?,
                value: linear(width, width, weights.pp("attention.self.value"))?,
                mix: linear(width, width, weights.pp("attention.output.dense"))?,
                mix_norm: norm("attention.output.LayerNorm")?,
                widen: linear(width, inner, weights.pp("intermediate.dense"))?,
                narrow: linear(inner, width, weights.pp("output.dense"))?,
                norm: norm("output.LayerNorm")?,
            })
        };
        Ok(Self {
            words: table(config.vocab_size, "word_embeddings")?,
            positions: table(config.max_position_embeddings, "position_embeddings")?,
            segments: table(config.type_vocab_size, "token_type_embeddings")?,
            norm: layer_norm(width, config.layer_norm_eps, weights.pp("embeddings.LayerNorm"))?,
            layers: (0..config.num_hidden_layers).map(layer).collect::<Result<_>>()?,
        })
    }

    /// Returns a tensor for each text, with a row for each token. Cancellation is checked between layers.
    pub(super) fn encode(&self, texts: &[Encoding], cancellation: &Cancellation) -> Result<Vec<Tensor>> {
        let look_up = |table: &Embedding, ids: fn(&Encoding) -> Vec<u32>| {
            table.forward(&Tensor::from_iter(texts.iter().flat_map(ids), &Device::Cpu)?)
        };
        let words = look_up(&self.words, |text| text.get_ids().to_vec())?;
        let segments = look_up(&self.segments, |text| text.get_type_ids().to_vec())?;
        let positions = look_up(&self.positions, |text| (0..text.len() as u32).collect())?;
        let sum = add(&add(&words, &segments)?, &positions)?;
        let mut states = self.norm.forward(&sum)?;
        for layer in &self.layers {
            if cancellation.is_cancelled() {
                bail!("cancelled");
            }
            states = layer.forward(&states, texts)?;
        }
        split(&states, texts)
    }
}

impl Layer {
    fn forward(&self, states: &Tensor, texts: &[Encoding]) -> Result<Tensor> {
        let project = |projection: &Linear| split(&apply(projection, states, Ok)?, texts);
        let (queries, keys, values) = (project(&self.query)?, project(&self.key)?, project(&self.value)?);
        let attended = (0..texts.len()).map(|at| self.attend(&queries[at], &keys[at], &values[at]));
        let attended = Tensor::cat(&attended.collect::<Result<Vec<_>>>()?, 0)?;
        let states = self.mix_norm.forward(&add(&apply(&self.mix, &attended, Ok)?, states)?)?;
        let wide = apply(&self.widen, &states, |rows| rows.gelu_erf())?;
        self.norm.forward(&add(&apply(&self.narrow, &wide, Ok)?, &states)?)
    }

    /// Self-attention within one text.
    fn attend(&self, query: &Tensor, key: &Tensor, value: &Tensor) -> Result<Tensor> {
        let (tokens, width) = query.dims2()?;
        let depth = width / self.heads;
        let by_head =
            |rows: &Tensor| rows.reshape((tokens, self.heads, depth))?.transpose(0, 1)?.contiguous();
        let scores = (by_head(query)? / (depth as f64).sqrt())?.matmul(&by_head(key)?.t()?)?;
        ops::softmax_last_dim(&scores)?.matmul(&by_head(value)?)?.transpose(0, 1)?.reshape((tokens, width))
    }
}

/// A linear layer, and then `activation`.
fn apply(layer: &Linear, rows: &Tensor, activation: fn(Tensor) -> Result<Tensor>) -> Result<Tensor> {
    let product = rows.matmul(&layer.weight().t()?)?;
    let Some(bias) = layer.bias() else { return activation(product) };
    in_pieces(&product, |_, piece| activation(piece.broadcast_add(bias)?))
}

fn add(one: &Tensor, other: &Tensor) -> Result<Tensor> {
    in_pieces(one, |start, piece| other.narrow(0, start, piece.dim(0)?)? + piece)
}

/// Applies `map` to a few rows at a time, to stay within [`PIECE`]. `map` also gets the index of the first row.
fn in_pieces(rows: &Tensor, map: impl Fn(usize, Tensor) -> Result<Tensor>) -> Result<Tensor> {
    let (height, width) = rows.dims2()?;
    let step = (PIECE / width.max(1)).max(1);
    let pieces =
        (0..height).step_by(step).map(|start| map(start, rows.narrow(0, start, step.min(height - start))?));
    Tensor::cat(&pieces.collect::<Result<Vec<_>>>()?, 0)
}

fn split(rows: &Tensor, texts: &[Encoding]) -> Result<Vec<Tensor>> {
    let mut end = 0;
    let parts = texts.iter().map(|text| {
        end += text.len();
        rows.narrow(0, end - text.len(), text.len())
    });
    parts.collect()
}
