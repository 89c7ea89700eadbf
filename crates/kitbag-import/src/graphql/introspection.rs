//! Reads the answer to an introspection query into the same definitions that SDL gives.

use apollo_compiler::{
    Name, Node,
    ast::{self, Definition, DirectiveList, Document, OperationType, Type, Value},
    name,
    parser::Parser,
};
use kitbag_core::{Error, ErrorCode, Limits, Remedy, Result};
use serde::Deserialize;

use super::syntax::one_line;
use crate::errors::on_line;

macro_rules! introspection_query {
    ($with_deprecated:literal, $deprecation:literal) => {
        concat!(
            "query IntrospectionQuery { __schema { \
            queryType { name } mutationType { name } subscriptionType { name } \
            types { kind name description fields(includeDeprecated: true) { name description args",
            $with_deprecated,
            " { ...Input } type { ...Ref } isDeprecated deprecationReason } inputFields",
            $with_deprecated,
            " { ...Input } interfaces { name } possibleTypes { name } \
            enumValues(includeDeprecated: true) { name description isDeprecated deprecationReason } } \
            directives { name locations args { ...Input } } } } \
            fragment Input on __InputValue { name description type { ...Ref } defaultValue",
            $deprecation,
            " } fragment Ref on __Type { kind name ofType { kind name ofType { kind name ofType { kind name \
            ofType { kind name ofType { kind name ofType { kind name ofType { kind name } } } } } } } }"
        )
    };
}

/// Asks an endpoint for its schema, deprecated arguments and input fields included.
pub const INTROSPECTION_QUERY: &str =
    introspection_query!("(includeDeprecated: true)", " isDeprecated deprecationReason");

/// The same for an endpoint that refuses that query, using nothing that the specification added after 2016.
pub const BASIC_INTROSPECTION_QUERY: &str = introspection_query!("", "");

/// Servers write an empty list as `[]` or as `null`, or leave it out.
type List<T> = Option<Vec<T>>;

#[derive(Deserialize)]
struct Answer {
    data: Option<Box<Answer>>,
    #[serde(rename = "__schema")]
    schema: Option<WireSchema>,
    errors: Option<serde_json::Value>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct WireSchema {
    description: Option<String>,
    query_type: Option<Reference>,
    mutation_type: Option<Reference>,
    subscription_type: Option<Reference>,
    types: Vec<WireType>,
    directives: List<WireDirective>,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
enum Kind {
    Scalar,
    Object,
    Interface,
    Union,
    Enum,
    InputObject,
    List,
    NonNull,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct WireType {
    kind: Kind,
    name: String,
    description: Option<String>,
    fields: List<Member>,
    input_fields: List<Member>,
    enum_values: List<Member>,
    interfaces: List<Reference>,
    possible_types: List<Reference>,
    is_one_of: Option<bool>,
}

/// A field, an argument or an enum's value.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Member {
    name: String,
    description: Option<String>,
    args: List<Member>,
    #[serde(rename = "type")]
    ty: Option<Reference>,
    default_value: Option<serde_json::Value>,
    is_deprecated: Option<bool>,
    deprecation_reason: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Reference {
    kind: Option<Kind>,
    name: Option<String>,
    of_type: Option<Box<Reference>>,
}

#[derive(Deserialize)]
struct WireDirective {
    name: String,
    locations: List<String>,
    args: List<Member>,
}

pub(super) fn read(text: &str, limits: &Limits) -> Result<Document> {
    let answer: Answer = serde_json::from_str(text).map_err(|error| {
        let cause = error.to_string();
        let cause = cause.rsplit_once(" at line ").map_or(cause.as_str(), |(cause, _)| cause);
        on_line(malformed(&one_line(cause)), error.line())
    })?;
    match answer.schema.or_else(|| answer.data?.schema) {
        Some(schema) => schema.into_document(limits),
        None => {
            Err(answer.errors.map_or_else(|| malformed("it has no `__schema`"), |errors| refused(&errors)))
        }
    }
}

fn malformed(cause: &str) -> Error {
    Error::new(ErrorCode::InvalidFile, format!("this is not the result of GraphQL introspection: {cause}"))
        .with_remedy_in(Remedy::GiveSchemaInAnyFormat, |step| format!("check the URL, or {step}"))
}

fn refused(errors: &serde_json::Value) -> Error {
    let first = errors.get(0).unwrap_or(errors);
    let first = first.get("message").unwrap_or(first);
    let cause = one_line(&first.as_str().map_or_else(|| first.to_string(), str::to_owned));
    Error::new(ErrorCode::Upstream, format!("the endpoint did not give its schema: {cause}"))
        .with_remedy_in(Remedy::GiveSchemaInAnyFormat, |step| {
            format!("check its credentials; if introspection is off, {step}")
        })
}

/// Validates a name, since names are written into generated documents.
fn checked(name: &str) -> Result<Name> {
    Name::new(name).map_err(|_| malformed(&format!("`{}` is not a GraphQL name", one_line(name))))
}

fn each<T, U>(list: List<T>, convert: impl Fn(T) -> Result<U>) -> Result<Vec<U>> {
    list.into_iter().flatten().map(convert).collect()
}

fn prose(text: Option<String>) -> Option<Node<str>> {
    text.as_deref().map(Node::new_str)
}

impl WireSchema {
    fn into_document(self, limits: &Limits) -> Result<Document> {
        let roots = [
            (OperationType::Query, self.query_type),
            (OperationType::Mutation, self.mutation_type),
            (OperationType::Subscription, self.subscription_type),
        ];
        let root_operations = (roots.into_iter())
            .filter_map(|(kind, root)| Some(root?.into_name().map(|name| Node::new((kind, name)))))
            .collect::<Result<_>>()?;
        let mut document = Document::new();
        document.definitions.push(Definition::from(ast::SchemaDefinition {
            description: prose(self.description),
            directives: DirectiveList::new(),
            root_operations,
        }));
        let built_in = apollo_compiler::Schema::new();
        for ty in self.types {
            if !ty.name.starts_with("__") && !built_in.types.contains_key(ty.name.as_str()) {
                document.definitions.push(ty.into_definition(limits)?);
            }
        }
        for directive in self.directives.into_iter().flatten() {
            if !built_in.directive_definitions.contains_key(directive.name.as_str()) {
                document.definitions.push(directive.into_definition(limits)?);
            }
        }
        Ok(document)
    }
}

impl WireType {
    fn into_definition(self, limits: &Limits) -> Result<Definition> {
        let (name, description) = (checked(&self.name)?, prose(self.description));
        let mut directives = DirectiveList::new();
        let implements_interfaces = each(self.interfaces, Reference::into_name)?;
        let fields = each(self.fields, |field| field.into_field(limits))?;
        Ok(match self.kind {
            Kind::Scalar => ast::ScalarTypeDefinition { description, name, directives }.into(),
            Kind::Object => {
                ast::ObjectTypeDefinition { description, name, implements_interfaces, directives, fields }
                    .into()
            }
            Kind::Interface => {
                ast::InterfaceTypeDefinition { description, name, implements_interfaces, directives, fields }
                    .into()
            }
            Kind::Union => {
                let members = each(self.possible_types, Reference::into_name)?;
                ast::UnionTypeDefinition { description, name, directives, members }.into()
            }
            Kind::Enum => {
                let values = each(self.enum_values, Member::into_enum_value)?;
                ast::EnumTypeDefinition { description, name, directives, values }.into()
            }
            Kind::InputObject => {
                if self.is_one_of == Some(true) {
                    directives.push(ast::Directive::new(name!("oneOf")));
                }
                let fields = each(self.input_fields, |field| field.into_input(limits))?;
                ast::InputObjectTypeDefinition { description, name, directives, fields }.into()
            }
            Kind::List | Kind::NonNull => return Err(malformed(&format!("`{name}` is not a named type"))),
        })
    }
}

impl WireDirective {
    fn into_definition(self, limits: &Limits) -> Result<Definition> {
        use ast::DirectiveLocation as At;
        let in_operations = [
            At::Query,
            At::Mutation,
            At::Subscription,
            At::Field,
            At::FragmentDefinition,
            At::FragmentSpread,
            At::InlineFragment,
            At::VariableDefinition,
        ];
        let stated = self.locations.unwrap_or_default();
        Ok(Definition::from(ast::DirectiveDefinition {
            description: None,
            name: checked(&self.name)?,
            arguments: each(self.args, |argument| argument.into_input(limits))?,
            // Old servers cannot be asked whether a directive is repeatable, so allow it and let the server decide.
            repeatable: true,
            locations: in_operations.into_iter().filter(|at| stated.iter().any(|s| s == at.name())).collect(),
        }))
    }
}

impl Member {
    fn into_field(self, limits: &Limits) -> Result<Node<ast::FieldDefinition>> {
        Ok(Node::new(ast::FieldDefinition {
            name: checked(&self.name)?,
            ty: self.ty()?,
            directives: self.deprecation(),
            description: prose(self.description),
            arguments: each(self.args, |argument| argument.into_input(limits))?,
        }))
    }

    fn into_input(self, limits: &Limits) -> Result<Node<ast::InputValueDefinition>> {
        Ok(Node::new(ast::InputValueDefinition {
            name: checked(&self.name)?,
            ty: Node::new(self.ty()?),
            directives: self.deprecation(),
            description: prose(self.description),
            default_value: self.default_value.map(|written| literal(&written, limits)),
        }))
    }

    fn into_enum_value(self) -> Result<Node<ast::EnumValueDefinition>> {
        Ok(Node::new(ast::EnumValueDefinition {
            value: checked(&self.name)?,
            directives: self.deprecation(),
            description: prose(self.description),
        }))
    }

    fn ty(&self) -> Result<Type> {
        let ty = self.ty.as_ref().and_then(Reference::to_type);
        ty.ok_or_else(|| malformed(&format!("the type of `{}` is incomplete", one_line(&self.name))))
    }

    fn deprecation(&self) -> DirectiveList {
        let mut directives = DirectiveList::new();
        if self.is_deprecated == Some(true) {
            let reason = self.deprecation_reason.iter().map(|reason| {
                Node::new(ast::Argument {
                    name: name!("reason"),
                    value: Node::new(Value::String(reason.clone())),
                })
            });
            directives.push(ast::Directive { name: name!("deprecated"), arguments: reason.collect() });
        }
        directives
    }
}

impl Reference {
    fn into_name(self) -> Result<Name> {
        checked(self.name.as_deref().unwrap_or_default())
    }

    fn to_type(&self) -> Option<Type> {
        Some(match self.kind {
            Some(Kind::NonNull) => self.of_type.as_ref()?.to_type()?.non_null(),
            Some(Kind::List) => self.of_type.as_ref()?.to_type()?.list(),
            _ => Type::Named(Name::new(self.name.as_ref()?).ok()?),
        })
    }
}

/// Parses a default value. One that the server printed badly becomes `null`, which still makes the argument optional.
fn literal(written: &serde_json::Value, limits: &Limits) -> Node<Value> {
    let text = written.as_str().map_or_else(|| written.to_string(), str::to_owned);
    let parsed =
        Parser::new().recursion_limit(limits.depth()).parse_ast(format!("input I {{ i: I = {text}\n}}"), "");
    let value = parsed.ok().and_then(|document| {
        document.definitions.first()?.as_input_object_type_definition()?.fields.first()?.default_value.clone()
    });
    value.unwrap_or_else(|| Node::new(Value::Null))
}
