//! The parts of search by meaning that need no model: which texts are embedded, and how their similarity to a query
//! ("nearness") is combined with the lexical score.

use super::{
    fields::{Parameters, Texts},
    terms,
};
use crate::{Digest, Target, Visible};

/// Past this a text is mostly detail, and costs more to embed than it adds.
const MAX_TEXT_BYTES: usize = 640;
/// The limit for an operation of an API, whose description soon turns to scopes and limits.
const MAX_OPERATION_BYTES: usize = 320;
/// The weights of the whole action, its first sentence, and its name.
const ACTION_WEIGHTS: [f32; 3] = [1.0, 0.7, 0.4];
/// Scales down the nearness of example queries. Queries are worded alike, so two of them are nearer to each other
/// than a query is to a description with the same meaning.
const EXAMPLE_SCALE: f32 = 0.8;
/// The lexical score's share of the whole.
const LEXICAL_SHARE: f32 = 0.25;
/// Added to the lexical share for a short query, in which every word was chosen deliberately.
const FOCUSED_SHARE: f32 = 0.2;
/// Makes a word or two in common count for little beside a full match.
const LEXICAL_POWER: f32 = 1.5;
/// An action that is less near than this, and has no term of the query, is no result.
const FARTHEST: f32 = 0.1;

/// The texts to embed for an action or a query, and how their vectors blend into one.
///
/// The dot product of an action's blend and a query's is the nearness that
/// [`View::search_with`](crate::View::search_with) takes.
#[derive(Clone, Debug, PartialEq)]
pub struct Passages {
    weighted: Vec<(String, f32)>,
    is_example: bool,
}

impl Passages {
    /// The passages of an action, as its view shows it.
    pub fn of_action(entry: &Visible) -> Self {
        let (name, texts) = (terms::spaced(entry.action.id().name(), |_| true), Texts::of(entry));
        let description = &texts.description;
        let whole = match entry.action.definition().target {
            // An API's operations share most of their parameters, which would make them all alike.
            Some(Target::Http(_) | Target::Graphql(_)) => {
                let text = format!("{} {name}: {description}", entry.tool.id());
                text[..text.floor_char_boundary(MAX_OPERATION_BYTES)].to_owned()
            }
            _ => format!("{name}: {description} {}", Parameters::of(entry).details),
        };
        let summary = Some(texts.summary()).filter(|it| !it.is_empty()).unwrap_or(&name).to_owned();
        Self::new([whole, summary, name].into_iter().zip(ACTION_WEIGHTS))
    }

    /// The passages of an action, and then those of each of its example queries. The action is as near to a query as
    /// the nearest of them.
    #[doc(hidden)]
    pub fn of_action_and_examples(entry: &Visible) -> impl Iterator<Item = Self> {
        let examples = entry.action.definition().example_queries.iter();
        std::iter::once(Self::of_action(entry))
            .chain(examples.map(|example| Self { is_example: true, ..Self::of_query(example) }))
    }

    /// The passages of a query: its whole text, and the same without stop words.
    #[doc(hidden)]
    pub fn of_query(query: &str) -> Self {
        let keywords = terms::spaced(cut(query), |word| !terms::is_stop_word(&word.to_lowercase()));
        Self::new([(query.to_owned(), 1.0), (keywords, 1.0)])
    }

    fn new(weighted: impl IntoIterator<Item = (String, f32)>) -> Self {
        let mut passages = Vec::<(String, f32)>::new();
        for (text, weight) in weighted {
            let text = cut(&text);
            match passages.iter_mut().find(|(known, _)| known == text || text.is_empty()) {
                Some((_, known)) => *known += weight,
                None => passages.push((text.to_owned(), weight)),
            }
        }
        Self { weighted: passages, is_example: false }
    }

    /// The texts, of which there is at least one.
    pub fn texts(&self) -> impl ExactSizeIterator<Item = &str> {
        self.weighted.iter().map(|(text, _)| text.as_str())
    }

    /// A cache key for the blended vector: under one model, the same digest means the same vector.
    pub fn digest(&self) -> Digest {
        let texts = self.weighted.iter().map(|(text, weight)| format!("{weight} {text}"));
        Digest::of(texts.chain(self.is_example.then(|| format!("example {EXAMPLE_SCALE}"))))
    }

    /// Blends the embeddings of the [texts](Self::texts) into one vector. It is `None` unless there is one embedding
    /// for each text, and all have the same length and only finite numbers.
    pub fn blend(&self, vectors: &[Vec<f32>]) -> Option<Vec<f32>> {
        let width = vectors.first()?.len();
        if width == 0
            || vectors.len() != self.weighted.len()
            || vectors.iter().any(|vector| vector.len() != width)
        {
            return None;
        }
        let (mut blend, total) =
            (vec![0.0; width], self.weighted.iter().map(|(_, weight)| weight).sum::<f32>());
        let total = if self.is_example { total / EXAMPLE_SCALE } else { total };
        for (vector, (_, weight)) in vectors.iter().zip(&self.weighted) {
            let length = vector.iter().map(|x| x * x).sum::<f32>().sqrt().max(f32::EPSILON);
            blend.iter_mut().zip(vector).for_each(|(sum, x)| *sum += x / length * weight / total);
        }
        blend.iter().all(|x| x.is_finite()).then_some(blend)
    }
}

fn cut(text: &str) -> &str {
    let text = text.trim();
    &text[..text.floor_char_boundary(MAX_TEXT_BYTES)]
}

/// Normalizes the lexical `scores` and `nearness` to the best of this search, and writes their weighted sum to `scores`.
pub(super) fn fuse(scores: &mut [f32], nearness: &[f32], focus: f32) {
    let best = scores.iter().copied().fold(f32::EPSILON, f32::max);
    let least = nearness.iter().copied().fold(f32::MAX, f32::min) - 1e-6;
    let range = nearness.iter().copied().fold(f32::MIN, f32::max) - least;
    for (score, &near) in scores.iter_mut().zip(nearness) {
        if *score > 0.0 || near >= FARTHEST {
            *score = (LEXICAL_SHARE + FOCUSED_SHARE * focus) * (*score / best).powf(LEXICAL_POWER)
                + (1.0 - LEXICAL_SHARE) * (near - least) / range;
        }
    }
}
