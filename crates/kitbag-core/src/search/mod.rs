//! Lexical search: BM25F over an action's name, description, tool and parameters.

mod fields;
mod terms;

use std::collections::HashMap;

use self::{fields::FIELDS, terms::Vocabulary};
use crate::Visible;

/// How soon a repeated term stops adding to the score.
const K1: f32 = 3.0;
/// How much a long field is held against its terms.
const B: f32 = 0.55;

/// For each term, the actions that have it and what it adds to their score. A search is then a sum.
#[derive(Debug)]
pub(crate) struct Index {
    vocabulary: Vocabulary,
    postings: Vec<Vec<(u32, f32)>>,
    actions: usize,
}

impl Index {
    pub(crate) fn build(actions: &[Visible]) -> Self {
        let mut vocabulary = Vocabulary::default();
        let mut stems = HashMap::new();
        let documents: Vec<[Vec<u32>; FIELDS]> = actions
            .iter()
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
        Self { vocabulary, postings, actions: actions.len() }
    }

    /// The positions of the best actions, best first. Ties keep the view's order.
    pub(crate) fn search(&self, query: &str, limit: usize) -> Vec<usize> {
        let mut scores = vec![0.0_f32; self.actions];
        for term in self.vocabulary.known_terms(query) {
            for &(at, score) in &self.postings[term as usize] {
                scores[at as usize] += score;
            }
        }
        let mut hits: Vec<usize> = (0..self.actions).filter(|&at| scores[at] > 0.0).collect();
        let best_first = |a: &usize, b: &usize| scores[*b].total_cmp(&scores[*a]).then(a.cmp(b));
        if limit < hits.len() {
            hits.select_nth_unstable_by(limit, best_first);
            hits.truncate(limit);
        }
        hits.sort_unstable_by(best_first);
        hits
    }
}
