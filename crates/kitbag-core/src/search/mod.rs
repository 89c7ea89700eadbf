//! Lexical search: BM25F over an action's name, description, tool and parameters.

mod fields;
mod meaning;
pub(crate) mod results;
mod terms;

use std::collections::HashMap;

pub use self::meaning::Passages;
pub(crate) use self::meaning::fuse;
use self::{fields::FIELDS, terms::Vocabulary};
use crate::Visible;

/// How soon a repeated term stops adding to the score.
const K1: f32 = 1.6;
/// How much a long field is held against its terms.
const B: f32 = 0.5;
/// How much more a term counts that the query repeats.
const REPEATS: f32 = 0.7;
/// How much an action gains if the query has every term of its first sentence. Among many actions about
/// uploading files, that is what finds the one that is called "Upload file".
const SUMMARY_BOOST: f32 = 0.3;

/// For each term, the actions that have it and what it adds to their score. A search is then a sum.
#[derive(Debug)]
pub(crate) struct Index {
    vocabulary: Vocabulary,
    postings: Vec<Vec<(u32, f32)>>,
    /// For each term, the actions whose first sentence has it, and what share of that sentence it is.
    summaries: Vec<Vec<(u32, f32)>>,
    actions: usize,
}

impl Index {
    pub(crate) fn build<'a>(actions: impl Iterator<Item = &'a Visible> + Clone) -> Self {
        let mut vocabulary = Vocabulary::default();
        let mut stems = HashMap::new();
        let documents: Vec<[Vec<u32>; FIELDS]> = actions
            .clone()
            .map(|entry| fields::of(entry).map(|text| vocabulary.learn(&text, &mut stems)))
            .collect();

        let count = documents.len() as f32;
        let mean_length: [f32; FIELDS] = std::array::from_fn(|field| {
            documents.iter().map(|document| document[field].len()).sum::<usize>() as f32 / count
        });
        let mut postings = vec![Vec::<(u32, f32)>::new(); vocabulary.len()];
        for (at, document) in (0..).zip(&documents) {
            for (field, terms) in document.iter().enumerate() {
                let weight = fields::WEIGHTS[field] / (1.0 - B + B * terms.len() as f32 / mean_length[field]);
                for &term in terms {
                    match postings[term as usize].last_mut() {
                        Some((last, frequency)) if *last == at => *frequency += weight,
                        _ => postings[term as usize].push((at, weight)),
                    }
                }
            }
        }
        for posting in &mut postings {
            let holders = posting.len() as f32;
            let rarity = (1.0 + (count - holders + 0.5) / (holders + 0.5)).ln();
            for (_, frequency) in posting {
                *frequency = rarity * *frequency / (K1 + *frequency);
            }
        }
        let mut summaries = vec![Vec::new(); vocabulary.len()];
        for (at, entry) in (0..).zip(actions) {
            let mut terms = vocabulary.learn(fields::summary(entry), &mut stems);
            terms.sort_unstable();
            terms.dedup();
            for &term in &terms {
                if let Some(holders) = summaries.get_mut(term as usize) {
                    holders.push((at, 1.0 / terms.len() as f32));
                }
            }
        }
        Self { vocabulary, postings, summaries, actions: documents.len() }
    }

    /// The score of each action, which is 0 if it has no term of the query.
    pub(crate) fn scores(&self, query: &str) -> Vec<f32> {
        let (mut scores, mut covered) = (vec![0.0_f32; self.actions], vec![0.0_f32; self.actions]);
        for repeats in self.vocabulary.known_terms(query).chunk_by(|one, next| one == next) {
            let (term, weight) = (repeats[0] as usize, 1.0 + REPEATS * (repeats.len() as f32).ln());
            for &(at, score) in self.postings.get(term).into_iter().flatten() {
                scores[at as usize] += weight * score;
            }
            for &(at, share) in self.summaries.get(term).into_iter().flatten() {
                covered[at as usize] += share;
            }
        }
        scores
            .iter_mut()
            .zip(covered)
            .for_each(|(score, share)| *score *= 1.0 + SUMMARY_BOOST * share * share);
        scores
    }
}

/// The positions of the best scores above 0, best first. Ties keep their order.
pub(crate) fn best(scores: &[f32], limit: usize) -> Vec<usize> {
    let mut hits: Vec<usize> = (0..scores.len()).filter(|&at| scores[at] > 0.0).collect();
    let best_first = |a: &usize, b: &usize| scores[*b].total_cmp(&scores[*a]).then(a.cmp(b));
    if limit < hits.len() {
        hits.select_nth_unstable_by(limit, best_first);
        hits.truncate(limit);
    }
    hits.sort_unstable_by(best_first);
    hits
}
