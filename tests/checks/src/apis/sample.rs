//! Makes up an input for a schema. It guesses, and the validator says which members to guess again.

use std::fmt;

use anyhow::{Result, bail};
use jsonschema::Validator;
use serde_json::{Map, Value, json};

use super::pattern;

const ATTEMPTS: usize = 300;
const MAX_DEPTH: usize = 24;
/// The most values in one guess. This ends the guess for a schema that requires itself.
const FUEL: usize = 20_000;

/// Which top-level arguments an input has.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Arguments {
    Required,
    All,
}

impl fmt::Display for Arguments {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if *self == Self::All { "all arguments" } else { "the required arguments" })
    }
}

/// A source of repeatable pseudo-random choices. With the seed 0, it always takes the first option.
pub(super) struct Dice(u64);

impl Dice {
    pub(super) fn roll(&mut self, sides: usize) -> usize {
        if self.0 == 0 {
            return 0;
        }
        self.0 = self.0.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (self.0 >> 33) as usize % sides.max(1)
    }
}

/// An input that `validator` accepts.
pub(super) fn input(schema: &Value, validator: &Validator, arguments: Arguments) -> Result<Value> {
    let guess = |attempt: usize| {
        let mut sampler = Sampler { root: schema, dice: Dice(attempt as u64), fuel: FUEL };
        let rules = sampler.rules(&[schema]);
        sampler.object(&rules, 0, arguments == Arguments::All)
    };
    let mut input = guess(0);
    for attempt in 1..ATTEMPTS {
        let wrong: Vec<_> =
            validator.iter_errors(&input).map(|fault| fault.instance_path().to_string()).collect();
        if wrong.is_empty() {
            break;
        }
        let fresh = guess(attempt);
        for path in wrong {
            let member = path.split('/').take(2).collect::<Vec<_>>().join("/");
            if let Some((old, new)) = input.pointer_mut(&member).zip(fresh.pointer(&member)) {
                old.clone_from(new);
            }
        }
    }
    if let Err(fault) = validator.validate(&input) {
        bail!("no valid input was found: at `{}`, {fault}", fault.instance_path());
    }
    Ok(input)
}

/// Schemas that all apply to one value.
struct Rules<'a>(Vec<&'a Value>);

impl<'a> Rules<'a> {
    fn all(&self, key: &'a str) -> impl Iterator<Item = &'a Value> {
        self.0.iter().filter_map(move |schema| schema.get(key))
    }

    fn first(&self, key: &'a str) -> Option<&'a Value> {
        self.all(key).next()
    }

    fn counts(&self, key: &'a str) -> impl Iterator<Item = usize> {
        self.all(key).filter_map(Value::as_u64).map(|count| count as usize)
    }

    /// The count nearest to `preferred` between two keywords' bounds.
    fn count(&self, preferred: usize, min: &'a str, max: &'a str) -> usize {
        self.counts(max).fold(self.counts(min).fold(preferred, usize::max), usize::min).min(FUEL)
    }

    fn allows(&self, name: &str) -> bool {
        let fits = |ty: &Value| ty == name || (ty == "number" && name == "integer");
        self.all("type").all(|ty| ty.as_array().map_or_else(|| fits(ty), |any| any.iter().any(fits)))
    }
}

struct Sampler<'a> {
    root: &'a Value,
    dice: Dice,
    fuel: usize,
}

impl<'a> Sampler<'a> {
    /// Follows references and `allOf`, and takes one side of each choice.
    fn rules(&mut self, schemas: &[&'a Value]) -> Rules<'a> {
        let (mut rules, mut waiting) = (Vec::<&Value>::new(), schemas.to_vec());
        while let Some(schema) = waiting.pop() {
            if rules.iter().any(|seen| std::ptr::eq(*seen, schema)) {
                continue;
            }
            rules.push(schema);
            waiting.extend(schema["$ref"].as_str().and_then(|to| self.root.pointer(to.strip_prefix('#')?)));
            waiting.extend(schema["allOf"].as_array().into_iter().flatten());
            for options in ["oneOf", "anyOf"].iter().filter_map(|key| schema[key].as_array()) {
                let mut options: Vec<_> = options.iter().collect();
                options.sort_by_key(|option| option["type"] == "null");
                waiting.extend(options.get(self.dice.roll(options.len())));
            }
        }
        Rules(rules)
    }

    fn value(&mut self, schemas: &[&'a Value], depth: usize) -> Value {
        if depth > MAX_DEPTH || self.fuel == 0 {
            return Value::Null;
        }
        self.fuel -= 1;
        let rules = self.rules(schemas);
        if let Some(only) = rules.first("const") {
            return only.clone();
        }
        if let Some(options) = rules.first("enum").and_then(Value::as_array) {
            return options.get(self.dice.roll(options.len())).cloned().unwrap_or_default();
        }
        let example = rules.first("examples").and_then(|examples| examples.get(0)).or(rules.first("default"));
        if let Some(example) = example.filter(|_| self.dice.roll(4) == 1) {
            return example.clone();
        }
        let implied = [("properties", "object"), ("required", "object"), ("items", "array")];
        let implied = implied.into_iter().filter(|(key, _)| rules.first(key).is_some()).map(|(_, ty)| ty);
        let mut types = implied.chain(["string", "integer", "boolean", "object", "array"]);
        match types.find(|ty| rules.allows(ty)) {
            Some("string") => self.string(&rules).into(),
            Some("integer") => self.number(&rules),
            Some("boolean") => (self.dice.roll(2) == 0).into(),
            Some("object") => self.object(&rules, depth, false),
            Some("array") => self.array(&rules, depth),
            _ => Value::Null,
        }
    }

    fn object(&mut self, rules: &Rules<'a>, depth: usize, everything: bool) -> Value {
        let required = rules.all("required").filter_map(Value::as_array).flatten().filter_map(Value::as_str);
        let mut names: Vec<_> = required.map(str::to_owned).collect();
        let least = rules.count(0, "minProperties", "maxProperties");
        // An optional member can be what tells the sides of a `oneOf` apart.
        let adventurous = (1..4).contains(&depth) && self.dice.roll(3) == 1;
        for (name, schema) in rules.all("properties").filter_map(Value::as_object).flatten() {
            let wanted = everything || names.len() < least || (adventurous && self.dice.roll(2) == 1);
            if wanted && schema != false && !names.contains(name) {
                names.push(name.clone());
            }
        }
        names.extend((names.len()..least).map(|n| format!("key{n}")));
        let members = names.into_iter().map(|name| {
            let mut schemas: Vec<_> = rules.all("properties").filter_map(|known| known.get(&name)).collect();
            if schemas.is_empty() {
                schemas.extend(rules.all("additionalProperties"));
            }
            (name, self.value(&schemas, depth + 1))
        });
        members.collect::<Map<_, _>>().into()
    }

    fn array(&mut self, rules: &Rules<'a>, depth: usize) -> Value {
        let length = rules.count(usize::from(depth < 4 && self.dice.roll(8) != 1), "minItems", "maxItems");
        let items = (0..length).map(|at| {
            let placed = rules.first("prefixItems").and_then(|prefix| prefix.get(at));
            let schemas = placed.map_or_else(|| rules.all("items").collect(), |schema| vec![schema]);
            self.value(&schemas, depth + 1)
        });
        items.collect()
    }

    fn string(&mut self, rules: &Rules<'a>) -> String {
        // Four letters are also valid base64, in case the string has to be that.
        let length = rules.count(4, "minLength", "maxLength");
        let pattern = rules.first("pattern").and_then(Value::as_str);
        pattern
            .and_then(|pattern| pattern::matching(pattern, length, &mut self.dice))
            .unwrap_or_else(|| ('a'..='z').cycle().skip(self.dice.roll(26)).take(length).collect())
    }

    fn number(&mut self, rules: &Rules<'a>) -> Value {
        let bounds = |key| rules.all(key).filter_map(Value::as_f64);
        let step = bounds("multipleOf").next().unwrap_or(1.0);
        let low = bounds("minimum").chain(bounds("exclusiveMinimum")).fold(f64::MIN, f64::max);
        let high = bounds("maximum").chain(bounds("exclusiveMaximum")).fold(f64::MAX, f64::min);
        let near = (1.0_f64.max(low).min(high) / step).ceil() * step;
        let number = [near, near + step, near - step, f64::midpoint(low, high)][self.dice.roll(4)];
        if number.fract() == 0.0 { json!(number as i64) } else { json!(number) }
    }
}
