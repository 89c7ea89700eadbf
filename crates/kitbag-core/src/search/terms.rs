//! From text to terms: split, lower-cased, without stop words, and stemmed.

use std::collections::HashMap;

use rust_stemmers::{Algorithm, Stemmer};

/// Longer runs are hashes or encoded data, which nobody searches for.
const MAX_WORD_BYTES: usize = 64;

/// Words that say nothing of a capability, in order.
const STOP_WORDS: &[&str] = &[
    "a", "about", "also", "am", "an", "and", "any", "are", "as", "at", "be", "because", "been", "being",
    "but", "by", "can", "could", "d", "did", "do", "does", "doing", "for", "from", "had", "has", "have",
    "having", "he", "her", "here", "hers", "him", "his", "how", "i", "if", "in", "into", "is", "it", "its",
    "just", "ll", "m", "me", "my", "myself", "nor", "of", "on", "or", "our", "ours", "please", "re", "s",
    "she", "should", "so", "some", "such", "t", "than", "that", "the", "their", "them", "then", "there",
    "these", "they", "this", "those", "to", "too", "us", "ve", "very", "was", "we", "were", "what", "when",
    "where", "which", "while", "who", "whom", "why", "will", "with", "would", "you", "your", "yours",
];

/// A term, by its number in a [`Vocabulary`].
pub(super) type Term = u32;

/// Numbers the terms of an index.
#[derive(Debug, Default)]
pub(super) struct Vocabulary(HashMap<String, Term>);

impl Vocabulary {
    /// Stands for the user who is logged in, however a text words that.
    pub(super) const CALLER: Term = 0;

    pub(super) fn len(&self) -> usize {
        self.0.len() + 1
    }

    pub(super) fn find(&self, stem: &str) -> Option<Term> {
        self.0.get(stem).copied()
    }
}

/// Fills a vocabulary, and stems each word once.
#[derive(Default)]
pub(super) struct Learner {
    vocabulary: Vocabulary,
    seen: HashMap<String, Option<Term>>,
}

impl Learner {
    /// The term for `word`, which is added if it is new. A stop word has none.
    pub(super) fn term(&mut self, word: &str) -> Option<Term> {
        self.seen.get(word).copied().unwrap_or_else(|| {
            let next = self.vocabulary.len() as Term;
            let term = term_of(word).map(|stem| *self.vocabulary.0.entry(stem).or_insert(next));
            self.seen.insert(word.to_owned(), term);
            term
        })
    }

    pub(super) fn terms(&mut self, text: &str) -> Vec<Term> {
        let mut terms = Vec::new();
        each_word(text, |word| terms.extend(self.term(word)));
        terms
    }

    pub(super) fn terms_of_words(&mut self, words: &[String]) -> Vec<Term> {
        words.iter().filter_map(|word| self.term(word)).collect()
    }

    pub(super) fn finish(self) -> Vocabulary {
        self.vocabulary
    }
}

pub(super) fn lower_case_words(text: &str) -> Vec<String> {
    let mut words = Vec::new();
    each_word(text, |word| words.push(word.to_lowercase()));
    words
}

/// Whether a word in lower case has the regular ending of a plural, which "status" and "address" have not.
pub(super) fn is_plural(word: &str) -> bool {
    word.len() > 2 && word.ends_with('s') && !["ss", "us", "is"].iter().any(|end| word.ends_with(end))
}

pub(super) fn is_stop_word(lower_case: &str) -> bool {
    STOP_WORDS.binary_search(&lower_case).is_ok()
}

/// The words of `text` that are to be kept, with a space between each two.
pub(super) fn spaced(text: &str, keep: impl Fn(&str) -> bool) -> String {
    let mut spaced = String::new();
    each_word(text, |word| spaced.extend([word, " "].into_iter().filter(|_| keep(word))));
    spaced.pop();
    spaced
}

/// The stem of a word that is worth searching for.
pub(super) fn term_of(word: &str) -> Option<String> {
    let word = word.to_lowercase();
    let is_term = word.len() <= MAX_WORD_BYTES && !is_stop_word(&word);
    is_term.then(|| Stemmer::create(Algorithm::English).stem(&word).into_owned())
}

/// Scripts that are written without spaces: Han, kana and Hangul.
fn is_unspaced(c: char) -> bool {
    matches!(c, '\u{3040}'..='\u{30FF}' | '\u{3400}'..='\u{9FFF}' | '\u{AC00}'..='\u{D7AF}' | '\u{F900}'..='\u{FAFF}')
}

/// Splits at everything but letters and digits, and within camelCase. Unspaced scripts give each pair of
/// neighbouring characters.
fn each_word(text: &str, mut emit: impl FnMut(&str)) {
    let mut chars = Vec::new();
    for run in text.split(|c: char| !c.is_alphanumeric()).filter(|run| !run.is_empty()) {
        chars.clear();
        chars.extend(run.char_indices());
        let offset = |at: usize| chars.get(at).map_or(run.len(), |(offset, _)| *offset);
        let mut start = 0;
        for end in 1..=chars.len() {
            if end < chars.len() && !starts_word(&chars, end) {
                continue;
            }
            if is_unspaced(chars[start].1) && end - start > 1 {
                (start..end - 1).for_each(|at| emit(&run[offset(at)..offset(at + 2)]));
            } else {
                emit(&run[offset(start)..offset(end)]);
            }
            start = end;
        }
    }
}

fn starts_word(chars: &[(usize, char)], at: usize) -> bool {
    let (before, this) = (chars[at - 1].1, chars[at].1);
    let is_lower = |at: usize| chars.get(at).is_some_and(|(_, c)| c.is_lowercase());
    // `HTTPServer` is two words, while `URLs` is one.
    let is_plural = chars.get(at + 1).is_some_and(|(_, c)| *c == 's') && !is_lower(at + 2);
    is_unspaced(before) != is_unspaced(this)
        || (this.is_uppercase() && (!before.is_uppercase() || (is_lower(at + 1) && !is_plural)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn stop_words_are_in_order_for_the_binary_search() {
        assert!(STOP_WORDS.is_sorted());
    }

    #[test]
    fn names_split_at_case_and_punctuation_and_unspaced_scripts_into_pairs() {
        let mut words = Vec::new();
        each_word("listHTTPServers get_URLs a.b-c 查询天气api", |word| words.push(word.to_owned()));
        assert_eq!(
            words,
            ["list", "HTTP", "Servers", "get", "URLs", "a", "b", "c", "查询", "询天", "天气", "api"]
        );
    }
}
