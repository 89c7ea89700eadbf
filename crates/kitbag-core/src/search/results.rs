//! The shape in which search results are shown: whole for scripts, and within a few kilobytes for a model.

use serde::Serialize;

use super::outline::{Detail, outline, shortened};
use crate::{
    Action, ActionId, DESCRIBE_TOOL, Effect, JsonText, Limits, ObjectWriter, ResultShape, Visible,
    portable_schema, shown,
};

/// The target size of an answer to a model, at the default limit. It is exceeded if a leading result would otherwise
/// lose the names of its arguments.
const USUAL_BYTES: usize = 4_800;
/// The size that an answer never exceeds, at the default limit.
const MAX_BYTES: usize = 8_000;
/// How many of the first results may take an answer past its usual size.
const LEADING: usize = 3;
/// A result that is no larger is not worth shortening.
const SMALL_BYTES: usize = 700;
/// An outline that saves less is not worth what it leaves out.
const LEAST_SAVING: usize = 60;

/// The forms that one result can take, from the fullest to the briefest.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Form {
    Whole,
    WholeSchema,
    Rich,
    Nested,
    Explained,
    Structure,
    SmallObjects,
    Flat,
    RequiredExplained,
    Names,
    FirstNames,
    Required,
    Bare,
}

impl Form {
    const ALL: [Self; 13] = [
        Self::Whole,
        Self::WholeSchema,
        Self::Rich,
        Self::Nested,
        Self::Explained,
        Self::Structure,
        Self::SmallObjects,
        Self::Flat,
        Self::RequiredExplained,
        Self::Names,
        Self::FirstNames,
        Self::Required,
        Self::Bare,
    ];

    /// The most bytes of the description in this form, and the detail of its schema's outline.
    fn sizes(self) -> (usize, Option<Detail>) {
        match self {
            Self::Whole => (MAX_BYTES, None),
            Self::WholeSchema => (500, None),
            Self::Rich => (500, Some(Detail::RICH)),
            Self::Nested => (400, Some(Detail::NESTED)),
            Self::Explained => (300, Some(Detail::EXPLAINED)),
            Self::Structure => (300, Some(Detail::STRUCTURE)),
            Self::SmallObjects => (300, Some(Detail::SMALL_OBJECTS)),
            Self::Flat => (300, Some(Detail::FLAT)),
            Self::RequiredExplained => (200, Some(Detail::REQUIRED_EXPLAINED)),
            Self::Names => (160, Some(Detail::NAMES)),
            Self::FirstNames => (160, Some(Detail::FIRST_NAMES)),
            Self::Required => (160, Some(Detail::REQUIRED)),
            Self::Bare => (80, None),
        }
    }

    /// The bytes of the result's shape in its signature, if it has room for one.
    fn shape_bytes(self) -> Option<usize> {
        match self {
            Self::Whole => Some(ResultShape::KEPT_BYTES),
            Self::Bare => None,
            _ if self <= Self::Structure => Some(900),
            _ if self <= Self::Names => Some(500),
            _ => Some(150),
        }
    }
}

/// Search results, which serialize as `{"results":[{"id","name","description","inputSchema"}]}`.
#[derive(Clone, Debug, Serialize)]
pub struct SearchResults<'a> {
    results: Vec<Hit<'a>>,
}

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
struct Hit<'a> {
    id: &'a ActionId,
    name: &'a str,
    description: &'a str,
    input_schema: JsonText,
    #[serde(skip_serializing_if = "Option::is_none")]
    read_only: Option<bool>,
    /// How a script calls the action, with the whole shape of its result.
    #[serde(skip_serializing_if = "Option::is_none")]
    signature: Option<String>,
    #[serde(skip)]
    action: &'a Action,
    #[serde(skip)]
    result_shape: Option<ResultShape>,
}

impl<'a> SearchResults<'a> {
    /// How many results a search gives unless it asks for another number.
    pub const DEFAULT_LIMIT: usize = 5;

    /// The results for these hits, in their order.
    pub fn new(hits: impl IntoIterator<Item = &'a Visible>) -> Self {
        let results = hits.into_iter().map(|Visible { action, .. }| Hit {
            id: action.id(),
            name: action.exposed_name(),
            description: action.description(),
            input_schema: portable_schema(action.input_schema()),
            read_only: None,
            signature: None,
            action,
            result_shape: None,
        });
        Self { results: results.collect() }
    }

    /// Adds `"readOnly": true` to the results whose actions only read.
    #[must_use]
    pub fn marking_reads(mut self) -> Self {
        self.results
            .iter_mut()
            .for_each(|hit| hit.read_only = (hit.action.effect() == Effect::Read).then_some(true));
        self
    }

    /// Adds a `signature` to each result, for scripts. `shapes` has the shape of each one's result, where that is known.
    #[must_use]
    pub fn with_signatures(mut self, shapes: impl IntoIterator<Item = Option<ResultShape>>) -> Self {
        for (hit, shape) in self.results.iter_mut().zip(shapes) {
            (hit.signature, hit.result_shape) = (Some(hit.action.script_signature(shape.as_ref())), shape);
        }
        self
    }

    /// The results as JSON text.
    pub fn to_json(&self) -> JsonText {
        ObjectWriter::default().with("results", &self.results).finish()
    }

    /// The results as JSON text for a model: within 8 KiB for up to five results, and that much more for each five more.
    ///
    /// Where the whole is too large, descriptions are cut and schemas become outlines, the last results' first. Such a
    /// schema is marked with `"outline": true`, and the answer then starts with a `note`.
    pub fn to_brief_json(&self) -> JsonText {
        let count = self.results.len().max(Self::DEFAULT_LIMIT);
        let usual =
            if self.results.iter().any(|hit| hit.signature.is_some()) { MAX_BYTES } else { USUAL_BYTES };
        let [usual, most] = [usual, MAX_BYTES].map(|bytes| bytes * count / Self::DEFAULT_LIMIT);
        let whole = self.to_json();
        if whole.as_str().len() <= usual {
            return whole;
        }
        let note = format!(
            "Long descriptions are cut, and an `inputSchema` marked `outline` leaves out details. That is enough for \
             most calls. `{DESCRIBE_TOOL}` gives all of it."
        );
        let frame = ObjectWriter::default().with("note", &note).with("results", &[(); 0]).finish();
        let mut answer = Answer { frame_bytes: frame.as_str().len(), results: Vec::new() };
        answer.results.extend(self.results.iter().map(Forms::of));
        // Only names of many hundred bytes leave no room for the last results.
        while answer.bytes() > most && answer.results.pop().is_some() {}

        // What a call cannot do without comes first, for every result. The rest of the room goes by rank.
        let ranks = 0..answer.results.len();
        ranks.clone().for_each(|at| answer.raise(at, Form::Required, most));
        ranks.clone().for_each(|at| answer.raise(at, Form::Names, if at < LEADING { most } else { usual }));
        for at in ranks.clone() {
            if answer.results[at].bytes_as(Form::WholeSchema).is_some_and(|bytes| bytes <= SMALL_BYTES) {
                answer.raise(at, Form::WholeSchema, usual);
            }
        }
        ranks.clone().take(1).for_each(|at| answer.raise(at, Form::Whole, usual));
        ranks.clone().for_each(|at| answer.raise(at, Form::RequiredExplained, usual));
        ranks.for_each(|at| answer.raise(at, Form::Whole, usual));

        let results: Vec<_> = answer.results.iter().filter_map(Forms::chosen).collect();
        ObjectWriter::default().with("note", &note).with("results", &results).finish()
    }
}

/// An answer under construction, while a form is chosen for each result.
struct Answer {
    /// The size of the answer without any result.
    frame_bytes: usize,
    results: Vec<Forms>,
}

impl Answer {
    fn bytes(&self) -> usize {
        let results = self.results.iter().filter_map(Forms::chosen);
        self.frame_bytes + results.map(|result| result.as_str().len() + ",".len()).sum::<usize>()
    }

    /// Gives one result the fullest form, up to `fullest`, that keeps the answer within `bytes` or makes it no larger.
    fn raise(&mut self, at: usize, fullest: Form, bytes: usize) {
        let spare = bytes.saturating_sub(self.bytes());
        let result = &mut self.results[at];
        let room = result.bytes_as(result.form).unwrap_or_default() + spare;
        let mut fuller = Form::ALL.into_iter().filter(|form| (fullest..result.form).contains(form));
        result.form =
            fuller.find(|form| result.bytes_as(*form).is_some_and(|it| it <= room)).unwrap_or(result.form);
    }
}

/// One result in each of its forms that could fit an answer.
struct Forms {
    texts: [Option<JsonText>; Form::ALL.len()],
    form: Form,
}

impl Forms {
    fn of(hit: &Hit<'_>) -> Self {
        let whole = &hit.input_schema;
        let schema = whole.to_value(&Limits::default()).unwrap_or_default();
        // The label of an untrusted description is never cut, and takes none of its room.
        let label = shown::labelled(hit.id.tool(), "");
        let label = if hit.description.starts_with(&label) { label.as_str() } else { "" };
        let texts = Form::ALL.map(|form| {
            let (description_bytes, detail) = form.sizes();
            let outlined = match (form, detail) {
                (_, Some(detail)) => Some(outline(&schema, &schema, detail, MAX_BYTES)?),
                (Form::Bare, None) => Some(ObjectWriter::default().with("type", "object").finish()),
                (_, None) if whole.as_str().len() > MAX_BYTES => return None,
                (_, None) => None,
            };
            let outlined = outlined.filter(|it| it.as_str().len() + LEAST_SAVING < whole.as_str().len());
            let description = shortened(&hit.description[label.len()..], description_bytes);
            let signature = form.shape_bytes().filter(|_| hit.signature.is_some()).map(|bytes| {
                hit.action
                    .script_signature(hit.result_shape.as_ref().map(|shape| shape.within(bytes)).as_ref())
            });
            let text = (ObjectWriter::default().with("id", hit.id).with("name", hit.name))
                .with("description", &format!("{label}{description}"))
                .with_some("signature", signature)
                .with_some("outline", outlined.is_some().then_some(true))
                .with("inputSchema", outlined.as_ref().unwrap_or(whole))
                .with_some("readOnly", hit.read_only);
            Some(text.finish())
        });
        Self { texts, form: Form::Bare }
    }

    fn bytes_as(&self, form: Form) -> Option<usize> {
        self.texts[form as usize].as_ref().map(|text| text.as_str().len())
    }

    fn chosen(&self) -> Option<&JsonText> {
        self.texts[self.form as usize].as_ref()
    }
}
