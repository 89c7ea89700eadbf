//! Embeddings, and the `/rerank` that vLLM, llama.cpp and others share.

use std::collections::HashSet;

use kitbag_ports::model::{Embeddings, ModelResult, Ranked, Ranking, RerankRequest, Tokens, Usage};
use serde::Deserialize;

use super::{chat::Counts, post};
use crate::remote::{Service, object, unusable};

/// The most inputs in one request. Even the longest vectors for this many stay well within the message size limit.
const BATCH: usize = 64;

#[derive(Deserialize)]
struct Embedded {
    data: Vec<Vector>,
    usage: Option<Counts>,
}

#[derive(Deserialize)]
struct Vector {
    #[serde(default)]
    index: usize,
    embedding: Vec<f32>,
}

#[derive(Deserialize)]
struct Reranked {
    #[serde(alias = "data")]
    results: Vec<Score>,
    usage: Option<Counts>,
}

#[derive(Deserialize)]
struct Score {
    index: usize,
    relevance_score: f32,
}

pub(super) async fn embed(service: &Service, inputs: &[String]) -> ModelResult<Embeddings> {
    let (mut vectors, mut read) = (Vec::<Vec<f32>>::with_capacity(inputs.len()), Some(0_u64));
    for batch in inputs.chunks(BATCH) {
        // OpenAI refuses a whole batch for one empty text.
        let texts: Vec<_> = batch.iter().map(|text| if text.is_empty() { " " } else { text }).collect();
        let body =
            object().with("model", service.model()).with("input", &texts).with("encoding_format", "float");
        let Embedded { mut data, usage } =
            service.fetch(post(service, "embeddings", &body.finish())?).await?;
        data.sort_by_key(|vector| vector.index);
        if !data.iter().map(|vector| vector.index).eq(0..batch.len()) {
            return Err(service.for_caller(unusable("does not have one vector for each input")));
        }
        vectors.extend(data.into_iter().map(|vector| vector.embedding));
        let counted = usage.and_then(|counts| counts.usage().tokens());
        read = read.zip(counted).map(|(sum, tokens)| sum.saturating_add(tokens.input));
    }
    let is_valid =
        |it: &Vec<f32>| !it.is_empty() && it.len() == vectors[0].len() && it.iter().all(|x| x.is_finite());
    if !vectors.iter().all(is_valid) {
        return Err(
            service.for_caller(unusable("has vectors that are empty, not finite or of different lengths"))
        );
    }
    Ok(Embeddings::new(vectors, read.map_or(Usage::Unreported, |read| Usage::Reported(Tokens::new(read, 0)))))
}

pub(super) async fn rerank(service: &Service, request: &RerankRequest) -> ModelResult<Ranking> {
    let wanted = request.limit.unwrap_or(usize::MAX).min(request.documents.len());
    if wanted == 0 {
        return Ok(Ranking::new([], None, Usage::Reported(Tokens::default())));
    }
    let body = object().with("model", service.model()).with("query", &request.query);
    let body = body.with("documents", &request.documents).with("top_n", &wanted).finish();
    let Reranked { results, usage } = service.fetch(post(service, "rerank", &body)?).await?;
    let mut seen = HashSet::new();
    let is_valid = |it: &Score| {
        it.index < request.documents.len() && it.relevance_score.is_finite() && seen.insert(it.index)
    };
    if results.len() < wanted || !results.iter().all(is_valid) {
        return Err(service.for_caller(unusable("does not score each document once")));
    }
    let scored = results.into_iter().map(|it| Ranked { index: it.index, score: it.relevance_score });
    Ok(Ranking::new(scored, request.limit, usage.map(Counts::usage).unwrap_or_default()))
}
