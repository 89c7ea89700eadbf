//! Chooses what a generated document selects: enough to be of use, and little enough for a server's cost limit.

use std::collections::{HashMap, HashSet};

use apollo_compiler::ast::{FieldDefinition, Type};

use super::shape::{Page, Shape, Shapes};

/// The most fields in one selection. A connection's own count and cursors come on top.
const MAX_FIELDS: usize = 120;
/// The most levels of nested objects. A connection and its edges do not count.
const MAX_DEPTH: usize = 3;
/// The smallest budget of fields for a nested object or a fragment: enough to identify it.
const MIN_SHARE: usize = 4;
/// With a smaller budget than this, an object whose fields do not all fit gets only its labels, such as `id` and
/// `name`.
const LABELS_ONLY_BELOW: usize = 16;

/// Selections by the type that they are made on.
pub(super) struct Selector<'a> {
    shapes: &'a Shapes<'a>,
    made: HashMap<&'a str, String>,
}

/// One member of a selection set.
enum Item<'a> {
    /// A field, and the text of its own selection.
    Field(&'a FieldDefinition, String),
    Other(String),
}

/// A selection set, and how many fields were spent on it.
#[derive(Default)]
struct Set<'a> {
    items: Vec<Item<'a>>,
    cost: usize,
}

impl<'a> Selector<'a> {
    pub(super) fn new(shapes: &'a Shapes<'a>) -> Self {
        Self { shapes, made: HashMap::new() }
    }

    /// What follows a root field that returns `ty`: ` { … }`, or nothing for a scalar or an enum.
    pub(super) fn selection(&mut self, ty: &'a str) -> &str {
        let shapes = self.shapes;
        self.made.entry(ty).or_insert_with(|| {
            let Some(shape) = shapes.get(ty) else { return String::new() };
            match shape.page {
                Some(page) => connection(shapes, shape, page).text(),
                None => select(shapes, shape, MAX_DEPTH, MAX_FIELDS).text(),
            }
        })
    }
}

fn connection<'a>(shapes: &Shapes<'a>, shape: &Shape<'a>, page: Page<'a>) -> Set<'a> {
    let of = |field: &FieldDefinition| shapes.get(field.ty.inner_named_type());
    // Every item of a page repeats its selection, so it goes one level less deep.
    let item =
        |field| of(field).map(|shape| select(shapes, shape, MAX_DEPTH - 1, MAX_FIELDS)).unwrap_or_default();
    let flat =
        |shape: Option<&Shape<'a>>| Set::of_leaves(shape.iter().flat_map(|shape| &shape.leaves).take(8));
    let edge = of(page.items).filter(|_| page.items.name == "edges");
    let items = match edge.and_then(|edge| edge.branches.iter().find(|field| field.name == "node")) {
        Some(node) => {
            let mut edge = flat(edge);
            edge.items.push(Item::Field(node, item(node).text()));
            edge
        }
        None => item(page.items),
    };
    let mut set = flat(Some(shape));
    set.items.push(Item::Field(page.items, items.text()));
    set.items.push(Item::Field(page.info, flat(of(page.info)).text()));
    set
}

fn select<'a>(shapes: &Shapes<'a>, shape: &Shape<'a>, depth: usize, budget: usize) -> Set<'a> {
    if !shape.is_abstract {
        return fields(shapes, shape, depth, budget, &HashSet::new());
    }
    let own = if shape.variants.is_empty() || budget < LABELS_ONLY_BELOW { budget } else { budget / 2 };
    let mut set = fields(shapes, shape, depth, own.saturating_sub(1), &HashSet::new());
    let common = set.items.iter().filter_map(Item::name).collect();
    set.items.insert(0, Item::Other("__typename".to_owned()));
    set.cost += 1;
    let mut keys = ResponseKeys::default();
    for (done, name) in shape.variants.iter().enumerate() {
        let Some((share, variant)) =
            share(budget, set.cost, shape.variants.len() - done).zip(shapes.get(name))
        else {
            break;
        };
        let mut fragment = fields(shapes, variant, depth, share, &common);
        fragment.items =
            fragment.items.into_iter().filter_map(|item| keys.admit(name, item, &common)).collect();
        set.cost += fragment.cost.max(1);
        if !fragment.items.is_empty() {
            set.items.push(Item::Other(format!("... on {name}{}", fragment.text())));
        }
    }
    set
}

/// Selects a type's leaves, and then divides the rest of the budget among its branches.
fn fields<'a>(
    shapes: &Shapes<'a>,
    shape: &Shape<'a>,
    depth: usize,
    budget: usize,
    except: &HashSet<&str>,
) -> Set<'a> {
    let is_new = |field: &&&FieldDefinition| !except.contains(field.name.as_str());
    let has_label = shape.leaves[..shape.labels].iter().any(|field| is_new(&field));
    let brief = budget < LABELS_ONLY_BELOW && shape.leaves.len() > budget && has_label;
    let leaves = if brief { &shape.leaves[..shape.labels] } else { &shape.leaves };
    let nests = depth > 1 && !brief && !shape.branches.is_empty();
    let for_leaves = if nests && budget >= LABELS_ONLY_BELOW { budget * 2 / 3 } else { budget };
    let mut set = Set::of_leaves(leaves.iter().filter(is_new).take(for_leaves));
    if !nests {
        return set;
    }
    for (done, field) in shape.branches.iter().enumerate().filter(|(_, field)| is_new(field)) {
        let nested = shapes.get(field.ty.inner_named_type());
        let Some((share, nested)) = share(budget, set.cost, shape.branches.len() - done).zip(nested) else {
            break;
        };
        // Lists within lists multiply, so a nested list holds no further objects.
        let inner = select(shapes, nested, if field.ty.is_list() { 1 } else { depth - 1 }, share - 1);
        set.cost += inner.cost + 1;
        if !inner.items.is_empty() {
            set.items.push(Item::Field(field, inner.text()));
        }
    }
    set
}

/// The part of a budget for the next of `claimants`, if enough is left.
fn share(budget: usize, spent: usize, claimants: usize) -> Option<usize> {
    let left = budget.checked_sub(spent).filter(|left| *left >= 2)?;
    Some((left / claimants).max(MIN_SHARE).min(left))
}

/// The type and selection behind each response key. Fragments may share a key only if these are the same in all of
/// them.
#[derive(Default)]
struct ResponseKeys<'a>(HashMap<String, (&'a Type, String)>);

impl<'a> ResponseKeys<'a> {
    /// The item as it is, or under an alias such as `Book_title` if its key is taken.
    fn admit(&mut self, variant: &str, item: Item<'a>, common: &HashSet<&str>) -> Option<Item<'a>> {
        let Item::Field(field, inner) = &item else { return Some(item) };
        let holds = (&field.ty, inner.clone());
        let mut claim = |key: String| *self.0.entry(key).or_insert_with(|| holds.clone()) == holds;
        if claim(field.name.to_string()) {
            return Some(item);
        }
        let alias = format!("{variant}_{}", field.name);
        (!common.contains(alias.as_str()) && claim(alias.clone()))
            .then(|| Item::Other(format!("{alias}: {}{inner}", field.name)))
    }
}

impl<'a> Item<'a> {
    fn name(&self) -> Option<&'a str> {
        match self {
            Self::Field(field, _) => Some(&field.name),
            Self::Other(_) => None,
        }
    }
}

impl<'a> Set<'a> {
    fn of_leaves<'b>(leaves: impl Iterator<Item = &'b &'a FieldDefinition>) -> Self
    where
        'a: 'b,
    {
        let items: Vec<_> = leaves.map(|field| Item::Field(field, String::new())).collect();
        Self { cost: items.len(), items }
    }

    fn text(&self) -> String {
        let mut text = " {".to_owned();
        for item in &self.items {
            match item {
                Item::Field(field, inner) => text.extend([" ", &field.name, inner]),
                Item::Other(other) => text.extend([" ", other]),
            }
        }
        text + if self.items.is_empty() { " __typename }" } else { " }" }
    }
}
