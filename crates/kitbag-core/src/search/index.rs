//! The inverted index: BM25F over the texts of each action, and of each of its example queries.

use std::collections::HashMap;

use super::{
    fields::{self, Parameters, Texts},
    operation::Operation,
    query::{ParsedQuery, names_the_caller},
    terms::{Learner, Term, Vocabulary, lower_case_words},
};
use crate::Visible;

/// BM25's `k1`: how soon a repeated term stops adding to the score.
const K1: f32 = 1.2;
/// BM25's `b`: how much the length of a field lowers the score of its terms.
const B: f32 = 0.5;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Field {
    Name,
    Summary,
    Details,
    Tool,
    PathAndTags,
    ParameterNames,
    ParameterDetails,
}

const FIELDS: [(Field, f32); 7] = [
    (Field::Name, 1.5),
    (Field::Summary, 1.0),
    (Field::Details, 1.0),
    (Field::Tool, 0.5),
    (Field::PathAndTags, 1.0),
    (Field::ParameterNames, 0.5),
    (Field::ParameterDetails, 0.5),
];

/// The number of an action's titles, which are the short texts that say what it is: its name, its first sentence, and
/// the subject of its path.
pub(super) const TITLES: usize = 3;

/// For each term, the documents that have it and what it adds to their score. A search is then a sum.
#[derive(Debug)]
pub(crate) struct Index {
    pub(super) vocabulary: Vocabulary,
    /// Indexed by [`Term`].
    pub(super) terms: Vec<TermEntry>,
    /// One for each action, in the view's order, and then one for each example query.
    pub(super) documents: Vec<Document>,
    pub(super) actions: usize,
    /// The actions that have an example query of exactly these words.
    pub(super) examples: HashMap<Vec<String>, Vec<usize>>,
}

#[derive(Clone, Debug, Default)]
pub(super) struct TermEntry {
    pub(super) postings: Vec<Posting>,
    /// The term's inverse document frequency.
    pub(super) rarity: f32,
    /// Whether the term occurs in some name, path or tag.
    pub(super) is_in_a_name: bool,
    /// The share of the term's documents in which it comes from the tool's text. Near 1, the term stands for a tool.
    pub(super) tool_share: f32,
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Posting {
    pub(super) document: u32,
    pub(super) score: f32,
    /// What share of each of the [`TITLES`] the term is.
    pub(super) title_shares: [f32; TITLES],
    /// Whether the term occurs outside the details or the parameters.
    pub(super) is_prominent: bool,
    pub(super) is_from_tool: bool,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Document {
    /// The position of its action in the view.
    pub(super) action: usize,
    pub(super) operation: Operation,
    pub(super) is_deprecated: bool,
}

/// A document with its terms, which are not counted yet.
struct Draft {
    document: Document,
    fields: [Vec<Term>; FIELDS.len()],
    titles: [Vec<Term>; TITLES],
}

impl Index {
    /// `tools` has the actions of one tool after another.
    pub(crate) fn build<'a>(tools: impl Iterator<Item = &'a [Visible]>) -> Self {
        let mut learner = Learner::default();
        let (mut drafts, mut of_examples, mut examples) =
            (Vec::new(), Vec::new(), HashMap::<_, Vec<_>>::new());
        for actions in tools {
            let tool =
                actions.first().map(|it| learner.terms(&fields::of_tool(&it.tool))).unwrap_or_default();
            for entry in actions {
                let draft = Draft::of_action(entry, drafts.len(), &tool, &mut learner);
                for example in &entry.action.definition().example_queries {
                    let example = ParsedQuery::of(example);
                    of_examples.push(draft.of_example(&example, &mut learner));
                    examples.entry(example.words).or_default().push(drafts.len());
                }
                drafts.push(draft);
            }
        }
        examples.remove(&Vec::new());
        let (actions, vocabulary) = (drafts.len(), learner.finish());
        drafts.append(&mut of_examples);
        let mut terms = weigh(&drafts, vocabulary.len());
        share_titles(&drafts, &mut terms);
        Self {
            vocabulary,
            terms,
            documents: drafts.iter().map(|it| it.document).collect(),
            actions,
            examples,
        }
    }
}

impl Draft {
    fn of_action(entry: &Visible, action: usize, tool: &[Term], learner: &mut Learner) -> Self {
        let (texts, parameters) = (Texts::of(entry), Parameters::of(entry));
        let (name, summary) = (&texts.name_words, lower_case_words(texts.summary()));
        let operation = Operation::of(&entry.action, &texts);
        let mut draft = Self {
            document: Document { action, operation, is_deprecated: texts.is_deprecated },
            fields: FIELDS.map(|(field, _)| match field {
                Field::Name => learner.terms_of_words(name),
                Field::Summary => learner.terms_of_words(&summary),
                Field::Details => learner.terms(texts.details()),
                Field::Tool => tool.to_vec(),
                Field::PathAndTags => {
                    [learner.terms_of_words(&texts.path.words), learner.terms(&texts.tags)].concat()
                }
                Field::ParameterNames => learner.terms(&parameters.names),
                Field::ParameterDetails => learner.terms(&parameters.details),
            }),
            titles: [name, &summary, &texts.path.last_words].map(|words| title(words, learner)),
        };
        for at in 1..TITLES {
            if draft.titles[at].is_empty() {
                draft.titles[at] = draft.titles[0].clone();
            }
        }
        // `viewer` is what GraphQL calls the caller.
        let is_caller = |word: &String| ["me", "my", "myself", "self", "whoami"].contains(&word.as_str());
        if name.iter().chain(&texts.path.words).any(is_caller)
            || *name == ["viewer"]
            || names_the_caller(&summary)
        {
            draft.speak_of_caller(learner);
        }
        draft
    }

    /// An example query stands in for the name and the first sentence of its action.
    fn of_example(&self, example: &ParsedQuery, learner: &mut Learner) -> Self {
        let operation = example.intent.operation().unwrap_or(self.document.operation);
        let mut draft = Self {
            document: Document { operation, is_deprecated: false, ..self.document },
            fields: FIELDS.map(|(field, _)| match field {
                Field::Name | Field::Summary => learner.terms_of_words(&example.words),
                Field::Tool => self.fields[field as usize].clone(),
                _ => Vec::new(),
            }),
            titles: [(); TITLES].map(|()| title(&example.words, learner)),
        };
        if example.is_about_caller {
            draft.speak_of_caller(learner);
        }
        draft
    }

    fn speak_of_caller(&mut self, learner: &mut Learner) {
        self.fields[Field::Name as usize].push(Vocabulary::CALLER);
        let summary = &mut self.fields[Field::Summary as usize];
        summary.extend(learner.term("user").filter(|user| !summary.contains(user)));
    }
}

/// The distinct terms that say what a title is about. Plain verbs, `id`, `api` and versions such as `v1` are left out.
fn title(words: &[String], learner: &mut Learner) -> Vec<Term> {
    let is_version = |word: &str| word.strip_prefix('v').is_some_and(|it| it.starts_with(char::is_numeric));
    let is_filler = |word: &str| word == "id" || word == "api" || is_version(word);
    let nouns = words.iter().filter(|word| !is_filler(word) && Operation::of_inflected(word).is_none());
    let mut terms: Vec<_> = nouns.filter_map(|word| learner.term(word)).collect();
    terms.sort_unstable();
    terms.dedup();
    terms
}

/// The postings of each of `count` terms, with their BM25F scores.
fn weigh(drafts: &[Draft], count: usize) -> Vec<TermEntry> {
    // Empty fields are left out of the mean. Most actions have no path and many no details, which would otherwise
    // make those fields look long wherever they exist.
    let mean_lengths = FIELDS.map(|(field, _)| {
        let lengths = || drafts.iter().map(|it| it.fields[field as usize].len()).filter(|length| *length > 0);
        lengths().sum::<usize>() as f32 / lengths().count().max(1) as f32
    });
    let mut entries = vec![TermEntry::default(); count];
    for (document, draft) in (0..).zip(drafts) {
        for (((field, weight), terms), mean) in FIELDS.into_iter().zip(&draft.fields).zip(mean_lengths) {
            let weight = weight / (1.0 - B + B * terms.len() as f32 / mean);
            for &term in terms {
                let entry = &mut entries[term as usize];
                entry.is_in_a_name |= matches!(field, Field::Name | Field::PathAndTags);
                let mut posting = entry.postings.pop_if(|it| it.document == document).unwrap_or_default();
                posting.document = document;
                posting.score += weight;
                posting.is_from_tool |= field == Field::Tool;
                posting.is_prominent |=
                    !matches!(field, Field::Details | Field::ParameterNames | Field::ParameterDetails);
                entry.postings.push(posting);
            }
        }
    }
    for entry in &mut entries {
        let holders = entry.postings.len() as f32;
        entry.rarity = (1.0 + (drafts.len() as f32 - holders + 0.5) / (holders + 0.5)).ln();
        entry.tool_share =
            entry.postings.iter().filter(|it| it.is_from_tool).count() as f32 / holders.max(1.0);
        for posting in &mut entry.postings {
            posting.score = entry.rarity * posting.score / (K1 + posting.score);
        }
    }
    entries
}

/// Divides each title among its terms, by their rarity.
fn share_titles(drafts: &[Draft], entries: &mut [TermEntry]) {
    for (document, draft) in (0..).zip(drafts) {
        for (which, title) in draft.titles.iter().enumerate() {
            let whole: f32 = title.iter().map(|&term| entries[term as usize].rarity).sum();
            for &term in title {
                let TermEntry { postings, rarity, .. } = &mut entries[term as usize];
                if let Ok(at) = postings.binary_search_by_key(&document, |posting| posting.document) {
                    postings[at].title_shares[which] = *rarity / whole;
                }
            }
        }
    }
}
