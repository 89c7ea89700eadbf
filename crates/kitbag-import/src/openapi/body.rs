//! Turns an operation's request body into arguments.

use std::rc::Rc;

use indexmap::IndexMap;
use kitbag_core::{BodyEncoding, BodyField, HttpBody, Result};

use super::{
    arguments::{Argument, Arguments},
    keywords::Types,
    media,
    operation::Operation,
    parameters::{self, Parameter},
    prose,
    shape::{Others, Shapes, Usage},
    sources::At,
};

const BYTES_NOTE: &str = "Give text as it is, or any bytes as a base64 `data:` URL.";

/// The body in the media type that was chosen.
pub(super) struct Declared<'a> {
    pub(super) media: &'a str,
    pub(super) usage: Usage<'a>,
    pub(super) is_required: bool,
    /// The `encoding` of a form's fields.
    pub(super) encodings: Option<At<'a>>,
}

/// A member of a body, before it has the name of its argument.
type Member<'a> = (BodyField, Argument<'a>);

/// Adds the body's arguments, if the operation has one.
pub(super) fn add<'a>(
    shapes: &mut Shapes<'a>,
    operation: &Operation<'a>,
    parameters: &[Parameter<'a>],
    arguments: &mut Arguments<'a>,
) -> Result<Option<HttpBody>> {
    let consumer =
        if operation.at.items("consumes").next().is_some() { operation.at } else { shapes.sources.root() };
    let consumes: Vec<_> = consumer.items("consumes").filter_map(|media| media.node.as_text()).collect();
    let declared = if let Some(body) = operation.at.get("requestBody") {
        request_body(shapes, shapes.sources.resolve(body)?)
    } else if let Some(body) = parameters.iter().find(|parameter| parameter.place == "body") {
        let Argument { usage, is_required, .. } = body.argument(shapes);
        let is_list = usage.shape.types.is(Types::ARRAY);
        let media =
            consumes.iter().min_by_key(|media| media::rank(media, is_list)).copied().unwrap_or_default();
        Some(Declared { media, usage, is_required, encodings: None })
    } else {
        return Ok(form_data(shapes, parameters, &consumes, arguments));
    };
    Ok(declared.map(|declared| add_declared(shapes, declared, arguments)))
}

fn request_body<'a>(shapes: &mut Shapes<'a>, body: At<'a>) -> Option<Declared<'a>> {
    let is_required = body.node.flag("required") == Some(true);
    let offered = body.members_of("content").map(|(media, content)| {
        let content = shapes.sources.resolve(content).unwrap_or(content);
        let usage = shapes.usage(content.get("schema").as_slice());
        // A body that may be left out is often written as an object or null.
        let mut usage = if is_required { usage } else { shapes.without_null(usage) };
        usage.description = body.node.text_of("description").or(usage.description);
        Declared { media, usage, is_required, encodings: content.get("encoding") }
    });
    offered.min_by_key(|declared| media::rank(declared.media, declared.usage.shape.types.is(Types::ARRAY)))
}

/// Swagger's form, whose fields are parameters.
fn form_data<'a>(
    shapes: &mut Shapes<'a>,
    parameters: &[Parameter<'a>],
    consumes: &[&str],
    arguments: &mut Arguments<'a>,
) -> Option<HttpBody> {
    let mut members = Vec::new();
    for parameter in parameters.iter().filter(|parameter| parameter.place == "formdata") {
        let (mut field, mut argument) = (BodyField::new(parameter.name), parameter.argument(shapes));
        (field.style, field.explode) = parameter.style(shapes.sources.version);
        field.file = as_file(shapes, &mut argument);
        members.push((field, argument));
    }
    let takes = |encoding| consumes.iter().any(|media| media::encoding(media) == encoding);
    let is_multipart = members.iter().any(|(field, _)| field.file)
        || (takes(BodyEncoding::Multipart) && !takes(BodyEncoding::Form));
    let mut body = HttpBody::default();
    body.encoding = if is_multipart { BodyEncoding::Multipart } else { BodyEncoding::Form };
    body.optional = !members.iter().any(|(_, argument)| argument.is_required);
    (!members.is_empty()).then(|| with_members(body, members, arguments))
}

fn add_declared<'a>(
    shapes: &mut Shapes<'a>,
    declared: Declared<'a>,
    arguments: &mut Arguments<'a>,
) -> HttpBody {
    let shape = declared.usage.shape.clone();
    let mut body = HttpBody::default();
    body.encoding = match media::encoding(declared.media) {
        BodyEncoding::Json if shape.is_binary => BodyEncoding::Binary,
        BodyEncoding::Form if !shape.types.has(Types::OBJECT) => BodyEncoding::Binary,
        encoding => encoding,
    };
    body.content_type = media::content_type(declared.media, body.encoding);
    body.optional = !declared.is_required;

    let mut whole = Argument::new(declared.usage.clone(), declared.is_required);
    if body.encoding == BodyEncoding::Binary {
        whole.usage = Usage { description: whole.usage.description, ..Usage::of(Types::STRING) };
        whole.note = match declared.media {
            "" => BYTES_NOTE.to_owned(),
            media => prose::sentences([&*format!("Sent as {}", prose::brief(media, 80)), BYTES_NOTE]),
        };
    } else if let Some(members) = members(shapes, &declared, body.encoding) {
        if let Others::Allowed(parts) = &shape.others {
            arguments.others = Some(shapes.usage(parts));
        }
        return with_members(body, members, arguments);
    } else if body.encoding == BodyEncoding::Multipart && !shape.types.has(Types::OBJECT) {
        // A multipart body needs at least one part. A document that names none is taken to mean a single `file`.
        let mut field = BodyField::new("file");
        field.file = as_file(shapes, &mut whole);
        return with_members(body, vec![(field, whole)], arguments);
    }
    body.from = Some(arguments.add("body", "request", whole, |_| false));
    body
}

/// The members of a body that can be spread into arguments without losing anything that it may hold.
pub(super) fn members<'a>(
    shapes: &mut Shapes<'a>,
    declared: &Declared<'a>,
    encoding: BodyEncoding,
) -> Option<Vec<Member<'a>>> {
    let shape = &declared.usage.shape;
    if !shape.types.has(Types::OBJECT) {
        return None;
    }
    let mut properties: IndexMap<_, _> =
        shape.properties.iter().map(|(name, parts)| (*name, shapes.usage(parts))).collect();
    for choice in &shape.choices {
        let branch = shapes.branch(*choice).shape;
        // Only as an argument of its own can a part be marked as a file, so a multipart body is always spread.
        if encoding != BodyEncoding::Multipart && (branch.breadth() > 0 || !branch.types.has(Types::OBJECT)) {
            return None;
        }
        for (name, parts) in
            branch.properties.iter().filter(|(name, _)| !shape.properties.contains_key(*name))
        {
            let usage = shapes.usage(parts);
            let known = properties.entry(name).or_insert_with(|| usage.clone());
            if !Rc::ptr_eq(&known.shape, &usage.shape) && !known.shape.is_binary {
                known.shape = Usage::of(known.shape.types.or(usage.shape.types)).shape;
            }
        }
    }
    if properties.is_empty() && !matches!(shape.others, Others::Refused) {
        return None;
    }
    for name in &shape.required {
        properties.entry(name).or_insert_with(|| Usage::of(Types::ANY));
    }
    let member = |(name, usage): (&str, Usage<'a>)| {
        let is_needed = shape.required.contains(name);
        let mut argument = Argument::new(usage, is_needed && declared.is_required);
        let mut field = BodyField::new(name);
        let written = declared.encodings.and_then(|encodings| encodings.get(name));
        let media = written.and_then(|written| written.node.text_of("contentType"));
        if encoding == BodyEncoding::Multipart {
            field.file = as_file(shapes, &mut argument);
            field.content_type = media.and_then(|media| media::content_type(media, BodyEncoding::Binary));
        } else if encoding == BodyEncoding::Form
            && let Some(written) = written
        {
            (field.style, field.explode) = parameters::style(written);
            field.style =
                field.style.or(media.is_some_and(media::is_json).then_some(kitbag_core::Style::Json));
        }
        if is_needed && !declared.is_required {
            argument.note = prose::sentences([&*argument.note, "Required if a body is sent."]);
        }
        (field, argument)
    };
    Some(properties.into_iter().filter(|(_, usage)| !usage.is_read_only).map(member).collect())
}

/// Returns whether the argument is a file or a list of files, and if so adds a note on how to give one.
fn as_file<'a>(shapes: &mut Shapes<'a>, argument: &mut Argument<'a>) -> bool {
    let shape = argument.usage.shape.clone();
    let choices: Vec<_> = shape.choices.iter().map(|choice| shapes.branch(*choice).shape).collect();
    let is_file = choices
        .iter()
        .chain([&shape])
        .any(|shape| shape.is_binary || shapes.usage(&shape.items).shape.is_binary);
    if is_file {
        argument.note = crate::imported::FILE_NOTE.to_owned();
    }
    if shape.is_binary {
        // Bounds on the file's length do not hold for the URL that carries it.
        argument.usage.shape = Usage::of(Types::STRING).shape;
    }
    is_file
}

fn with_members<'a>(mut body: HttpBody, members: Vec<Member<'a>>, arguments: &mut Arguments<'a>) -> HttpBody {
    let names: std::collections::HashSet<_> = members.iter().map(|(field, _)| field.name.clone()).collect();
    for (mut field, argument) in members {
        let input = arguments.add(&field.name, "body", argument, |name| names.contains(name));
        field.from = (input != field.name).then_some(input);
        // Listing every part keeps them in the document's order, which servers that stream a file rely on.
        if body.encoding == BodyEncoding::Multipart || field != BodyField::new(&*field.name) {
            body.fields.push(field);
        }
    }
    body
}
