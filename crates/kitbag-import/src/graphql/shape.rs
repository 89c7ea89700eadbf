//! Sorts each output type's fields, once, by how a generated selection may use them.

use std::collections::{HashMap, HashSet};

use apollo_compiler::{Name, Schema, ast::FieldDefinition, schema::ExtendedType};

/// Fields that tell one object from another, which are the last to be left out.
const LABELS: &[&str] =
    &["id", "identifier", "key", "number", "name", "title", "login", "slug", "code", "message", "success"];

/// A longer name would be repeated in the document of every action that reaches it.
const MAX_NAME_BYTES: usize = 256;

/// What can be selected on an object, interface or union without an argument or a deprecation.
#[derive(Default)]
pub(super) struct Shape<'a> {
    /// Scalars and enums, labels first.
    pub(super) leaves: Vec<&'a FieldDefinition>,
    /// How many of the leaves are labels.
    pub(super) labels: usize,
    /// Fields that need a selection of their own, errors first.
    pub(super) branches: Vec<&'a FieldDefinition>,
    /// The object types that a value of an interface or union can have.
    pub(super) variants: Vec<&'a str>,
    pub(super) is_abstract: bool,
    pub(super) page: Option<Page<'a>>,
}

/// The parts of a Relay connection.
#[derive(Clone, Copy)]
pub(super) struct Page<'a> {
    pub(super) info: &'a FieldDefinition,
    /// `nodes`, or else `edges`.
    pub(super) items: &'a FieldDefinition,
}

pub(super) struct Shapes<'a>(HashMap<&'a str, Shape<'a>>);

impl<'a> Shapes<'a> {
    /// The shapes of all output types. Fields that lead to one of `groups` are left out, since selecting in a group
    /// runs changes.
    pub(super) fn new(schema: &'a Schema, groups: &HashSet<&'a str>) -> Self {
        let mut shapes: HashMap<_, _> = schema
            .types
            .iter()
            .filter_map(|(name, ty)| Some((name.as_str(), Shape::new(schema, ty)?)))
            .collect();
        for object in schema.types.values().filter_map(ExtendedType::as_object) {
            for interface in object.implements_interfaces.iter().filter(|_| is_short(&object.name)) {
                if let Some(shape) = shapes.get_mut(interface.as_str()).filter(|shape| shape.is_abstract) {
                    shape.variants.push(&object.name);
                }
            }
        }
        // A nested connection multiplies a query's cost, and some servers refuse one without a page size.
        // A field that leads back to a root would run other operations.
        let mut avoided: HashSet<&str> =
            shapes.iter().filter(|(_, shape)| shape.page.is_some()).map(|(name, _)| *name).collect();
        avoided.extend(schema.schema_definition.iter_root_operations().map(|(_, root)| root.as_str()));
        avoided.extend(groups);
        for shape in shapes.values_mut() {
            shape.variants.retain(|variant| !groups.contains(variant));
            shape.branches.retain(|field| !avoided.contains(field.ty.inner_named_type().as_str()));
        }
        Self(shapes)
    }

    /// `None` for a scalar or an enum.
    pub(super) fn get(&self, name: &str) -> Option<&Shape<'a>> {
        self.0.get(name)
    }
}

impl<'a> Shape<'a> {
    fn new(schema: &'a Schema, ty: &'a ExtendedType) -> Option<Self> {
        let mut shape = Self { is_abstract: !ty.is_object(), ..Self::default() };
        let fields = match ty {
            ExtendedType::Object(object) => &object.fields,
            ExtendedType::Interface(interface) => &interface.fields,
            ExtendedType::Union(union) => {
                let members =
                    union.members.iter().filter(|name| is_short(name) && schema.get_object(name).is_some());
                shape.variants = members.map(|name| name.as_str()).collect();
                return Some(shape);
            }
            _ => return None,
        };
        for field in fields.values().filter(|field| is_selectable(field)) {
            match schema.types.get(field.ty.inner_named_type()) {
                Some(ExtendedType::Scalar(_) | ExtendedType::Enum(_)) => shape.leaves.push(field),
                Some(ExtendedType::InputObject(_)) | None => {}
                Some(_) => shape.branches.push(field),
            }
        }
        let is_label = |field: &FieldDefinition| LABELS.contains(&field.name.as_str());
        shape.leaves.sort_by_key(|field| !is_label(field));
        shape.labels = shape.leaves.partition_point(|field| is_label(field));
        shape.branches.sort_by_key(|field| !field.name.ends_with("rrors"));
        let branch = |name: &str| shape.branches.iter().copied().find(|field| field.name == name);
        let parts = branch("pageInfo").zip(branch("nodes").or_else(|| branch("edges")));
        shape.page = parts.map(|(info, items)| Page { info, items });
        Some(shape)
    }
}

fn is_selectable(field: &FieldDefinition) -> bool {
    is_short(&field.name)
        && !field.name.starts_with("__")
        && !field.directives.has("deprecated")
        && !field.arguments.iter().any(|argument| argument.is_required())
}

fn is_short(name: &Name) -> bool {
    name.len() <= MAX_NAME_BYTES
}
