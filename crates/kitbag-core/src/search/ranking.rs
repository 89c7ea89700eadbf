//! From a query to an order of actions.
//!
//! BM25F finds the actions on the right subject. The gains below then decide among those similar actions. Each is an
//! exponent: a gain of 0.7 doubles a score.

use std::{collections::HashSet, ops::Range};

use super::{
    index::{Index, TITLES, TermEntry},
    meaning,
    operation::Operation,
    query::{self, Intent, ParsedQuery},
    terms::{Term, Vocabulary, is_stop_word, term_of},
};

/// For an action whose operation is what the query's verb asks for.
const FIT_GAIN: Gain = Gain { by_words: 0.9, with_meaning: 0.15 };
/// For an action of a tool that the query names.
const TOOL_GAIN: Gain = Gain { by_words: 0.7, with_meaning: 0.2 };
const DEPRECATED_GAIN: Gain = Gain { by_words: -0.7, with_meaning: -0.15 };
/// For a query that contains the whole of an action's name, first sentence or path subject, respectively. Among many
/// actions about uploading files, that is what finds the one that is called "Upload file".
const TITLE_GAINS: [f32; TITLES] = [0.3, 0.3, 0.4];
/// For an action that has all of the query outside its details and parameters.
const COVERAGE_GAIN: f32 = 0.5;

/// How much more a term counts that the query repeats.
const REPEATS: f32 = 0.7;
/// The weight of "my", against that of a word.
const CALLER_WEIGHT: f32 = 0.7;
/// The weight of "who am I", which no action about other users answers.
const IDENTITY_WEIGHT: f32 = 2.0;
/// The weight of a part of a query's word that some name uses as a whole word, such as `repo` of "repository" and
/// `hook` of "webhook".
const PART_WEIGHT: f32 = 0.5;
/// The rarity of a word that is known only by a part.
const PART_RARITY: f32 = 3.0;

/// A gain for the lexical score, and one for the score that is combined with meaning. The second is smaller, since
/// the combined score already includes the first.
#[derive(Clone, Copy)]
struct Gain {
    by_words: f32,
    with_meaning: f32,
}

/// One word of the query, and the terms that count as a match for it, each with its weight.
struct Sought {
    forms: Vec<(Term, f32)>,
    /// The word's weight in the share of the query that an action covers.
    importance: f32,
    /// The query's intent, if this word is its verb and is one of the plain verbs.
    intent: Option<Intent>,
}

/// What a query has in common with one document.
#[derive(Clone, Copy, Default)]
struct Overlap {
    score: f32,
    title_shares: [f32; TITLES],
    /// The importance of the query's words that the document has outside its details and parameters.
    covered: f32,
    /// The number, from 1, of the last word that was added to `covered`.
    last_covered: u32,
    /// How surely the query names the document's tool.
    tool: f32,
}

impl Index {
    /// The positions of the `limit` best actions `among` these, best first. Ties keep their order.
    ///
    /// `nearness` counts only if it has one number for each action.
    pub(crate) fn rank(&self, text: &str, nearness: &[f32], among: Range<usize>, limit: usize) -> Vec<usize> {
        let query = ParsedQuery::of(text);
        let (sought, focus) = self.sought(&query);
        let importance = sought.iter().map(|it| it.importance).sum::<f32>().max(f32::EPSILON);
        // An action takes the best score of its own document and those of its examples.
        let (mut scores, mut gains) = (vec![0.0_f32; self.actions], vec![0.0_f32; self.actions]);
        for (at, (document, overlap)) in self.documents.iter().zip(self.overlaps(&sought)).enumerate() {
            let gain = |of: fn(Gain) -> f32| {
                focus * (of(FIT_GAIN) * query.intent.fit(document.operation) + of(TOOL_GAIN) * overlap.tool)
                    + if document.is_deprecated { of(DEPRECATED_GAIN) } else { 0.0 }
            };
            let mut score = overlap.score;
            if score > 0.0 {
                let [name, summary, subject] =
                    std::array::from_fn(|which| TITLE_GAINS[which] * overlap.title_shares[which].powi(2));
                let coverage = COVERAGE_GAIN * overlap.covered / importance;
                score *= (gain(|it| it.by_words) + focus * (name + subject) + summary + coverage).exp();
            }
            if at < self.actions || score > scores[document.action] {
                (scores[document.action], gains[document.action]) = (score, gain(|it| it.with_meaning));
            }
        }
        if nearness.len() == self.actions {
            meaning::fuse(&mut scores[among.clone()], &nearness[among.clone()], focus);
            scores.iter_mut().zip(gains).for_each(|(score, gain)| *score *= gain.exp());
        }
        for &action in self.examples.get(&query.words).into_iter().flatten() {
            scores[action] = f32::MAX;
        }
        best(&scores, among, limit)
    }

    /// What to look up for `query`, and its [focus](query::focus).
    fn sought(&self, query: &ParsedQuery) -> (Vec<Sought>, f32) {
        let words = query.words.iter().map(String::as_str).chain(query.asks_for_caller.then_some("user"));
        let mut stems: Vec<_> = words.filter_map(term_of).collect();
        // Any action of the right kind does what a plain verb says, whether or not it has the word.
        let verb = query.words.iter().find(|word| !is_stop_word(word));
        let verb = verb.filter(|word| Operation::of_verb(word).is_some()).and_then(|word| term_of(word));
        stems.sort_unstable();
        let distinct: Vec<_> = stems.chunk_by(|one, next| one == next).collect();
        let mut taken: HashSet<_> = stems.iter().filter_map(|stem| self.vocabulary.find(stem)).collect();
        let mut sought = Vec::new();
        // "config map" and "roll back" are one word in many names.
        for pair in query.words.windows(2).filter(|pair| !pair.iter().any(|word| is_stop_word(word))) {
            let joined = term_of(&pair.concat()).and_then(|stem| self.vocabulary.find(&stem));
            let forms = Vec::from_iter(joined.filter(|term| taken.insert(*term)).map(|term| (term, 1.0)));
            sought.push(Sought { forms, importance: 0.0, intent: None });
        }
        for repeats in &distinct {
            let (stem, weight) = (&repeats[0], 1.0 + REPEATS * (repeats.len() as f32).ln());
            let whole = self.vocabulary.find(stem);
            let mut forms = Vec::from_iter(whole.map(|term| (term, weight)));
            if verb.as_ref() == Some(stem) {
                sought.push(Sought { forms, importance: 0.0, intent: Some(query.intent) });
                continue;
            }
            let parts = parts_of(stem).filter_map(|part| self.vocabulary.find(part));
            let parts = parts.filter(|&term| self.entry(term).is_in_a_name && taken.insert(term));
            forms.extend(parts.map(|term| (term, PART_WEIGHT)));
            let importance = whole.map_or(PART_RARITY, |term| self.entry(term).rarity);
            sought.push(Sought { forms, importance, intent: None });
        }
        let caller = self.entry(Vocabulary::CALLER);
        if query.is_about_caller && !caller.postings.is_empty() {
            let weight = if query.asks_for_caller { IDENTITY_WEIGHT } else { CALLER_WEIGHT };
            let forms = vec![(Vocabulary::CALLER, weight)];
            sought.push(Sought { forms, importance: caller.rarity, intent: None });
        }
        sought.retain(|word| !word.forms.is_empty());
        (sought, query::focus(distinct.len()))
    }

    fn overlaps(&self, sought: &[Sought]) -> Vec<Overlap> {
        let mut overlaps = vec![Overlap::default(); self.documents.len()];
        for (number, word) in (1..).zip(sought) {
            for &(term, weight) in &word.forms {
                let entry = self.entry(term);
                for posting in &entry.postings {
                    // "A list of fields" among the parameters of a deletion is no match for "list".
                    let operation = self.documents[posting.document as usize].operation;
                    if !posting.is_prominent && word.intent.is_some_and(|it| it.fit(operation) == 0.0) {
                        continue;
                    }
                    let overlap = &mut overlaps[posting.document as usize];
                    overlap.score += weight * posting.score;
                    for (sum, share) in overlap.title_shares.iter_mut().zip(posting.title_shares) {
                        *sum += share;
                    }
                    if posting.is_prominent && overlap.last_covered != number {
                        (overlap.covered, overlap.last_covered) = (overlap.covered + word.importance, number);
                    }
                    if posting.is_from_tool && weight > PART_WEIGHT {
                        overlap.tool = overlap.tool.max(entry.tool_share.powi(2));
                    }
                }
            }
        }
        overlaps
    }

    fn entry(&self, term: Term) -> &TermEntry {
        &self.terms[term as usize]
    }
}

/// The prefixes and suffixes of a stem that are long enough to be a word, and short enough to be a different word.
fn parts_of(stem: &str) -> impl Iterator<Item = &str> {
    let length = if stem.is_ascii() { stem.len() } else { 0 };
    let starts = (3..length.saturating_sub(1)).map(|end| &stem[..end]);
    starts.chain((3..length.saturating_sub(3)).map(|start| &stem[start..]))
}

fn best(scores: &[f32], among: Range<usize>, limit: usize) -> Vec<usize> {
    let mut hits: Vec<usize> = among.filter(|&at| scores[at] > 0.0).collect();
    let best_first = |a: &usize, b: &usize| scores[*b].total_cmp(&scores[*a]).then(a.cmp(b));
    if limit < hits.len() {
        hits.select_nth_unstable_by(limit, best_first);
        hits.truncate(limit);
    }
    hits.sort_unstable_by(best_first);
    hits
}
