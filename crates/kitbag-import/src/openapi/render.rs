//! Writes a self-contained schema within a budget of bytes.
//!
//! The budget is spent breadth-first. A place that it does not reach keeps its type and description, and
//! so accepts more. A shape that is met again is written once, under `$defs`, which also ends cycles.

use std::{collections::HashMap, iter::successors, rc::Rc};

use indexmap::IndexMap;
use kitbag_core::{JsonText, Result};

use super::{
    arguments::Arguments,
    keywords::quoted,
    prose,
    shape::{Others, Shape, Shapes, Usage},
};

const BUDGET: usize = 16 << 10;
const MAX_DEPTH: usize = 20;
const ARGUMENT_DESCRIPTION_BYTES: usize = 400;
const INNER_DESCRIPTION_BYTES: usize = 120;
const MAX_DEFAULT_BYTES: usize = 200;
/// A shape whose constraints take fewer bytes than this is written out again, and not shared through `$defs`.
const SHARED_FACTS_BYTES: usize = 160;
/// The keys and brackets around the schemas that one shape holds.
const FRAME_BYTES: usize = 48;

/// Which way the value travels, which decides the properties that it has.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Direction {
    Request,
    Response,
}

/// Where a schema stands in the one that holds it.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Role<'a> {
    Property(&'a str),
    Others,
    PrefixItem,
    Items,
    Choice,
}

enum State {
    Cut,
    Written {
        children: Vec<usize>,
        required: Vec<String>,
    },
    /// The slot has the same shape as the slot with this index.
    Repeats(usize),
}

/// One place in the schema.
struct Slot<'a> {
    role: Role<'a>,
    parent: Option<usize>,
    shape: Rc<Shape<'a>>,
    /// The members that are written even when the slot is cut, such as `type` and `description`.
    head: Vec<String>,
    state: State,
}

struct Tree<'a, 's> {
    shapes: &'s mut Shapes<'a>,
    direction: Direction,
    slots: Vec<Slot<'a>>,
    left: usize,
    first_use: HashMap<*const Shape<'a>, usize>,
    /// The slots that others repeat, with their names under `$defs`.
    definitions: IndexMap<usize, String>,
}

pub(super) fn input<'a>(shapes: &mut Shapes<'a>, arguments: &Arguments<'a>) -> Result<JsonText> {
    let mut tree = Tree::new(shapes, Direction::Request);
    let share = (BUDGET / 2 / arguments.named.len().max(1)).min(ARGUMENT_DESCRIPTION_BYTES);
    for (name, argument) in &arguments.named {
        tree.add_root(&argument.usage, share, &argument.note, name.len());
    }
    if let Some(others) = &arguments.others {
        tree.add_root(others, share, "", 0);
    }
    tree.grow();
    let names = || arguments.named.iter().map(|(name, argument)| (quoted(name), argument.is_required));
    let properties: Vec<_> =
        names().enumerate().map(|(slot, (name, _))| format!("{name}:{}", tree.json(slot))).collect();
    let required: Vec<_> = names().filter_map(|(name, is_required)| is_required.then_some(name)).collect();
    let others = if arguments.others.is_some() { tree.json(properties.len()) } else { "false".to_owned() };
    let mut members =
        vec![r#""type":"object""#.to_owned(), format!(r#""properties":{}"#, object(&properties))];
    members.extend(list("required", &required));
    members.push(format!(r#""additionalProperties":{}"#, if others == "{}" { "true" } else { &others }));
    tree.finish(members)
}

pub(super) fn output<'a>(shapes: &mut Shapes<'a>, answer: &Usage<'a>) -> Result<JsonText> {
    let mut tree = Tree::new(shapes, Direction::Response);
    tree.add_root(answer, INNER_DESCRIPTION_BYTES, "", 0);
    tree.grow();
    tree.finish(tree.members(0))
}

impl<'a, 's> Tree<'a, 's> {
    fn new(shapes: &'s mut Shapes<'a>, direction: Direction) -> Self {
        let left = BUDGET - 2 * FRAME_BYTES;
        Self {
            shapes,
            direction,
            slots: Vec::new(),
            left,
            first_use: HashMap::new(),
            definitions: IndexMap::new(),
        }
    }

    /// Adds a top-level slot, which is kept even if it exceeds the budget.
    fn add_root(&mut self, usage: &Usage<'a>, description_bytes: usize, note: &str, name_bytes: usize) {
        let head = head(usage, description_bytes, note);
        self.left = self.left.saturating_sub(bytes(&head) + 2 * name_bytes + 8);
        self.slots.push(Slot {
            role: Role::Others,
            parent: None,
            shape: usage.shape.clone(),
            head,
            state: State::Cut,
        });
    }

    fn grow(&mut self) {
        let mut next = 0;
        while next < self.slots.len() {
            if let Some(state) = self.expand(next) {
                self.slots[next].state = state;
            }
            next += 1;
        }
    }

    fn spend(&mut self, cost: usize) -> Option<()> {
        self.left = self.left.checked_sub(cost)?;
        Some(())
    }

    fn expand(&mut self, index: usize) -> Option<State> {
        let shape = self.slots[index].shape.clone();
        let ancestors = || successors(self.slots[index].parent, |parent| self.slots[*parent].parent);
        // References from choice to choice would multiply the work of checking one value, or never end.
        let is_nested_choice = self.slots[index].role == Role::Choice && !shape.choices.is_empty();
        if ancestors().count() >= MAX_DEPTH
            || (is_nested_choice
                && ancestors().any(|ancestor| Rc::ptr_eq(&self.slots[ancestor].shape, &shape)))
        {
            return None;
        }
        let is_shared =
            !is_nested_choice && (shape.breadth() > 0 || bytes(&shape.facts) > SHARED_FACTS_BYTES);
        let is_plain_list = shape.breadth() == 1 && !shape.items.is_empty() && shape.name.is_empty();
        if is_shared
            && !is_plain_list
            && let Some(&first) = self.first_use.get(&Rc::as_ptr(&shape))
        {
            return self.repeat(first);
        }
        let state = self.write(index, &shape)?;
        if is_shared {
            self.first_use.insert(Rc::as_ptr(&shape), index);
        }
        Some(state)
    }

    fn repeat(&mut self, first: usize) -> Option<State> {
        let component =
            self.slots[first].shape.name.rsplit('.').find(|word| !["json", "yaml", "yml"].contains(word));
        let mut name: String =
            component.unwrap_or_default().chars().filter(char::is_ascii_alphanumeric).take(40).collect();
        let is_new = !self.definitions.contains_key(&first);
        if name.is_empty() || self.definitions.values().any(|taken| *taken == name) && is_new {
            name = format!("{name}_{}", self.definitions.len() + 1);
        }
        let reference_bytes = name.len() + 22;
        self.spend(if is_new { 3 * reference_bytes + 16 } else { reference_bytes })?;
        self.definitions.entry(first).or_insert(name);
        Some(State::Repeats(first))
    }

    /// Expands a slot with its constraints and its children. The children get no descriptions if those do not fit.
    fn write(&mut self, index: usize, shape: &Shape<'a>) -> Option<State> {
        let is_closed = matches!(shape.others, Others::Refused);
        let frame =
            if shape.breadth() > 0 || !shape.required.is_empty() || is_closed { FRAME_BYTES } else { 0 };
        let own = bytes(&shape.facts) + frame;
        if own + 6 * shape.breadth() > self.left {
            return None;
        }
        let mut required = shape.required.clone();
        let mut inner = Vec::new();
        for (name, parts) in &shape.properties {
            let usage = self.shapes.usage(parts);
            let is_left_out = match self.direction {
                Direction::Request => usage.is_read_only,
                Direction::Response => usage.is_write_only,
            };
            if is_left_out {
                required.shift_remove(name);
            } else {
                inner.push((Role::Property(name), usage));
            }
        }
        if let Others::Allowed(parts) = &shape.others
            && !parts.is_empty()
        {
            inner.push((Role::Others, self.shapes.usage(parts)));
        }
        inner.extend(shape.prefix_items.iter().map(|item| (Role::PrefixItem, self.shapes.usage(&[*item]))));
        inner.extend((!shape.items.is_empty()).then(|| (Role::Items, self.shapes.usage(&shape.items))));
        inner.extend(shape.choices.iter().map(|choice| (Role::Choice, self.shapes.branch(*choice))));

        let required: Vec<_> = required.into_iter().map(quoted).collect();
        let keys: usize = inner
            .iter()
            .map(|(role, _)| if let Role::Property(name) = role { name.len() + 6 } else { 3 })
            .sum();
        // Past half of the budget, structure is worth more than words.
        let limits: &[usize] = if self.left > BUDGET / 2 { &[INNER_DESCRIPTION_BYTES, 0] } else { &[0] };
        let heads = limits.iter().find_map(|limit| {
            let heads: Vec<_> = inner.iter().map(|(_, usage)| head(usage, *limit, "")).collect();
            self.spend(own + bytes(&required) + keys + heads.iter().map(|head| bytes(head)).sum::<usize>())?;
            Some(heads)
        })?;
        let start = self.slots.len();
        for ((role, usage), head) in inner.into_iter().zip(heads) {
            self.slots.push(Slot { role, parent: Some(index), shape: usage.shape, head, state: State::Cut });
        }
        Some(State::Written { children: (start..self.slots.len()).collect(), required })
    }

    fn json(&self, index: usize) -> String {
        object(&self.members(index))
    }

    fn members(&self, index: usize) -> Vec<String> {
        let slot = &self.slots[index];
        let mut members = slot.head.clone();
        let written_at = if let State::Repeats(first) = slot.state { first } else { index };
        match self.definitions.get(&written_at) {
            Some(name) => members.push(format!(r##""$ref":"#/$defs/{name}""##)),
            None => self.push_body(slot, &mut members),
        }
        members
    }

    fn push_body(&self, slot: &Slot<'a>, members: &mut Vec<String>) {
        let State::Written { children, required } = &slot.state else { return };
        members.extend_from_slice(&slot.shape.facts);
        let (mut properties, mut prefix_items, mut choices) = (Vec::new(), Vec::new(), Vec::new());
        for child in children {
            let json = self.json(*child);
            match self.slots[*child].role {
                Role::Property(name) => properties.push(format!("{}:{json}", quoted(name))),
                Role::Others => members.push(format!(r#""additionalProperties":{json}"#)),
                Role::PrefixItem => prefix_items.push(json),
                Role::Items => members.push(format!(r#""items":{json}"#)),
                Role::Choice => choices.push(json),
            }
        }
        members.extend((!properties.is_empty()).then(|| format!(r#""properties":{}"#, object(&properties))));
        members.extend(
            [list("required", required), list("prefixItems", &prefix_items), list("anyOf", &choices)]
                .into_iter()
                .flatten(),
        );
        if matches!(slot.shape.others, Others::Refused) {
            members.push(r#""additionalProperties":false"#.to_owned());
        }
    }

    fn finish(&self, mut members: Vec<String>) -> Result<JsonText> {
        let definition = |(index, name): (&usize, &String)| {
            let slot = &self.slots[*index];
            let mut members = Vec::from_iter(slot.shape.types.member());
            self.push_body(slot, &mut members);
            format!(r#""{name}":{}"#, object(&members))
        };
        let definitions: Vec<_> = self.definitions.iter().map(definition).collect();
        members.extend((!definitions.is_empty()).then(|| format!(r#""$defs":{}"#, object(&definitions))));
        JsonText::parse(object(&members))
    }
}

fn head(usage: &Usage<'_>, description_bytes: usize, note: &str) -> Vec<String> {
    let types = usage.shape.types;
    let mut head = Vec::from_iter(types.member());
    let description =
        prose::sentences([&*prose::brief(usage.description.unwrap_or_default(), description_bytes), note]);
    if !description.is_empty() {
        head.push(format!(r#""description":{}"#, quoted(&description)));
    }
    if let Some(json) = usage.default.and_then(|default| types.literal(default))
        && json.len() <= MAX_DEFAULT_BYTES
        && json != "null"
    {
        head.push(format!(r#""default":{json}"#));
    }
    if usage.is_deprecated {
        head.push(r#""deprecated":true"#.to_owned());
    }
    head
}

fn bytes(members: &[String]) -> usize {
    members.iter().map(|member| member.len() + 1).sum()
}

fn object(members: &[String]) -> String {
    format!("{{{}}}", members.join(","))
}

fn list(key: &str, items: &[String]) -> Option<String> {
    (!items.is_empty()).then(|| format!(r#""{key}":[{}]"#, items.join(",")))
}
