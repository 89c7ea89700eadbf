//! Search by meaning, short of the model: what is embedded, and how nearness joins the lexical score.

use super::{fields, terms};
use crate::{Digest, Visible};

/// Past this a text is mostly detail, and costs more to embed than it adds.
const MAX_TEXT_BYTES: usize = 640;
/// The whole action with its parameters, its first sentence, and its name.
const ACTION_WEIGHTS: [f32; 3] = [1.0, 0.7, 0.4];
/// The lexical score's share of the whole.
const LEXICAL_SHARE: f32 = 0.25;
/// Makes a word or two in common count for little beside a full match.
const LEXICAL_POWER: f32 = 1.5;
/// An action that is less near than this, and has no term of the query, is no result.
const FARTHEST: f32 = 0.1;

/// The texts to embed for an action or a query, and how their vectors blend into one.
///
/// The dot product of an action's blend and a query's is the nearness that
/// [`View::search_with`](crate::View::search_with) takes.
#[derive(Clone, Debug, PartialEq)]
pub struct Passages(Vec<(String, f32)>);

impl Passages {
    /// Those of an action, as its view shows it.
    pub fn of_action(entry: &Visible) -> Self {
        let name = terms::spaced(entry.action.id().name(), |_| true);
        let (description, details) = (entry.action.description().trim(), fields::parameters_of(entry).1);
        let summary = Some(fields::summary(entry)).filter(|it| !it.is_empty()).unwrap_or(&name).to_owned();
        Self::new([format!("{name}: {description} {details}"), summary, name].into_iter().zip(ACTION_WEIGHTS))
    }

    /// Those of a query: itself, and its words without the ones that say nothing of a capability.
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
        Self(passages)
    }

    /// The texts, of which there is at least one.
    pub fn texts(&self) -> impl ExactSizeIterator<Item = &str> {
        self.0.iter().map(|(text, _)| text.as_str())
    }

    /// Names the blend: under one model, the same digest means the same vector.
    pub fn digest(&self) -> Digest {
        Digest::of(self.0.iter().map(|(text, weight)| format!("{weight} {text}")))
    }

    /// One vector from those of the [texts](Self::texts). There is none unless each text has one, of finite
    /// numbers and as long as the others.
    pub fn blend(&self, vectors: &[Vec<f32>]) -> Option<Vec<f32>> {
        let width = vectors.first()?.len();
        if width == 0 || vectors.len() != self.0.len() || vectors.iter().any(|vector| vector.len() != width) {
            return None;
        }
        let (mut blend, total) = (vec![0.0; width], self.0.iter().map(|(_, weight)| weight).sum::<f32>());
        for (vector, (_, weight)) in vectors.iter().zip(&self.0) {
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

/// Scales both kinds of score to the best of this search, and adds them in `scores`.
pub(crate) fn fuse(scores: &mut [f32], nearness: &[f32]) {
    let best = scores.iter().copied().fold(f32::EPSILON, f32::max);
    let least = nearness.iter().copied().fold(f32::MAX, f32::min) - 1e-6;
    let range = nearness.iter().copied().fold(f32::MIN, f32::max) - least;
    for (score, &near) in scores.iter_mut().zip(nearness) {
        if *score > 0.0 || near >= FARTHEST {
            *score = LEXICAL_SHARE * (*score / best).powf(LEXICAL_POWER)
                + (1.0 - LEXICAL_SHARE) * (near - least) / range;
        }
    }
}
