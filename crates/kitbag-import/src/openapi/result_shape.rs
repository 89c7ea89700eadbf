//! The shape of what an operation answers with, for a model that writes a script.

use std::{collections::HashMap, rc::Rc};

use kitbag_core::{JsonText, ResultShape, ShapeLevel};

use super::{
    keywords::Types,
    media,
    operation::Operation,
    shape::{Others, Shape, Shapes, Usage},
    sources::Sources,
};

/// Builds result shapes. It has a `Shapes` of its own, whose warnings are dropped, since a fault in a response's schema
/// never makes a call fail.
pub(super) struct ResultShapes<'a> {
    shapes: Shapes<'a>,
    made: HashMap<*const Shape<'a>, Option<JsonText>>,
}

impl<'a> ResultShapes<'a> {
    pub(super) fn new(sources: &'a Sources) -> Self {
        Self { shapes: Shapes::new(sources), made: HashMap::new() }
    }

    /// The shape of the first successful response that is JSON.
    pub(super) fn of(&mut self, operation: &Operation<'a>) -> Option<JsonText> {
        let Self { shapes, made } = self;
        let schema = operation
            .successes()
            .find_map(|response| media::json_schema(shapes.sources.resolve(response).ok()?))?;
        let answer = shapes.usage(&[schema]);
        let shape = made.entry(Rc::as_ptr(&answer.shape)).or_insert_with(|| {
            let shape = ResultShape::unfold(answer, ResultShape::KEPT_BYTES, |usage| level(shapes, usage));
            // An answer that is one string is as often plain text as it is JSON.
            (!matches!(shape, ResultShape::Named(_))).then(|| shape.to_json())
        });
        shape.clone()
    }
}

fn level<'a>(shapes: &mut Shapes<'a>, usage: Usage<'a>) -> ShapeLevel<Usage<'a>> {
    let is_nullable = usage.shape.types != Types::ANY && usage.shape.types.has(Types::NULL);
    let mut shape = usage.shape;
    // Of several choices, the first that is not null stands for all.
    if shape.properties.is_empty()
        && let Some(choice) =
            shape.choices.iter().map(|it| shapes.branch(*it)).find(|it| it.shape.types != Types::NULL)
    {
        shape = choice.shape;
    }
    if !shape.properties.is_empty() {
        let members = shape.properties.iter().filter_map(|(name, parts)| {
            let member = Some(shapes.usage(parts)).filter(|member| !member.is_write_only)?;
            let Shape { types, .. } = *member.shape;
            let is_optional = member.shape.breadth() > 0 && types != Types::ANY && types.has(Types::NULL);
            Some((format!("{name}{}", if is_optional { "?" } else { "" }), member))
        });
        return ShapeLevel::Object(members.collect());
    }
    match &shape.others {
        _ if !shape.items.is_empty() => ShapeLevel::List(shapes.usage(&shape.items)),
        Others::Allowed(values) if !values.is_empty() => ShapeLevel::Map(shapes.usage(values)),
        _ if shape.types == Types::ANY => ShapeLevel::Named("any".to_owned()),
        _ => {
            let types = if is_nullable { shape.types.or(Types::NULL) } else { shape.types };
            ShapeLevel::Named(types.names().join("|").replace("integer", "number"))
        }
    }
}
