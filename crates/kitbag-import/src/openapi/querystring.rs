//! Turns a parameter that is the whole query, as OpenAPI 3.2 has it, into arguments.

use kitbag_core::{BodyEncoding, HttpParameter, ParameterPlace, Style};

use super::{
    arguments::Arguments,
    body::{self, Declared},
    keywords::Types,
    media,
    parameters::{Parameter, allows_reserved},
    shape::{Others, Shapes},
};

/// Adds the arguments for a `querystring` parameter. A form whose fields are all named gives an argument for each, as
/// separate parameters would. Anything else is one argument. `is_given` says which fields the definition already fills.
pub(super) fn add<'a>(
    shapes: &mut Shapes<'a>,
    parameter: &Parameter<'a>,
    is_given: impl Fn(&str) -> bool,
    arguments: &mut Arguments<'a>,
) -> Vec<HttpParameter> {
    let whole = parameter.argument(shapes);
    let content = parameter.content(shapes.sources);
    let style = match content.map(|(media, _)| media) {
        Some(media) if media::is_json(media) => Some(Style::Json),
        Some(media) if media::encoding(media) != BodyEncoding::Form => Some(Style::Simple),
        _ => None,
    };
    let encodings = content.and_then(|(_, content)| content.get("encoding"));
    let form = Declared { media: "", usage: whole.usage.clone(), is_required: whole.is_required, encodings };
    let is_spread = style.is_none() && !matches!(whole.usage.shape.others, Others::Allowed(_));
    let Some(fields) = is_spread.then(|| body::members(shapes, &form, BodyEncoding::Form)).flatten() else {
        let name = if parameter.name.is_empty() { "query" } else { parameter.name };
        let input = arguments.add(name, "query", whole, |_| false);
        let mut parameter = HttpParameter::new(input, ParameterPlace::Querystring);
        parameter.style = style;
        return vec![parameter];
    };
    let mut parameters = Vec::new();
    for (field, mut argument) in fields.into_iter().filter(|(field, _)| !is_given(&field.name)) {
        let mut parameter = HttpParameter::new(&*field.name, ParameterPlace::Query);
        let written = encodings.and_then(|encodings| encodings.get(&field.name));
        // In a form, unlike in a parameter, an object without a style is written as JSON.
        let is_json = argument.usage.shape.types.is(Types::OBJECT) && field.explode.is_none();
        parameter.style = field.style.or(is_json.then_some(Style::Json));
        (parameter.explode, parameter.allow_reserved) = (field.explode, written.is_some_and(allows_reserved));
        if !argument.note.is_empty() {
            "Required if any of the query is given.".clone_into(&mut argument.note);
        }
        let is_field = |name: &str| form.usage.shape.properties.contains_key(name);
        let input = arguments.add(&field.name, "query", argument, is_field);
        parameter.from = (input != field.name).then_some(input);
        parameters.push(parameter);
    }
    parameters
}
