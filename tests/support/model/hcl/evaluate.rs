//! Evaluates a folder's configuration: overrides, locals, data sources, resources and conditions.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::Path;

use serde_json::{Map, Value, json};

use super::functions::{as_list, as_text, call, entries};
use super::syntax::{Block, Expression, For, parse};
use crate::support::read;

/// A folder's files, by their path in it.
pub type Files = BTreeMap<String, String>;
/// The attributes of each managed resource, by its address.
pub type Instances = BTreeMap<String, Value>;
/// The variables of `for`, and `each`, `count` and `self`.
type Scope = BTreeMap<String, Value>;
type Evaluated = Result<Value, String>;

pub trait Provider {
    fn read(&mut self, kind: &str, arguments: Value) -> Evaluated;
    /// Returns the arguments with the attributes that the provider computes.
    /// `ignored` is the list of `ignore_changes`, or `all` alone.
    fn plan(&mut self, address: &str, arguments: Value, ignored: &[String]) -> Value;
}

#[derive(Default)]
pub struct Evaluation {
    pub instances: Instances,
    /// The resources that have `prevent_destroy`.
    pub protected: Vec<String>,
    /// All that each block refers to, directly or through others.
    pub dependencies: BTreeMap<String, BTreeSet<String>>,
}

/// The configuration and `data/`, without the state and the providers.
pub fn read_folder(folder: &Path) -> Files {
    let in_folder = |name: &str| {
        let entries = std::fs::read_dir(folder.join(name)).unwrap().flatten();
        Vec::from_iter(entries.map(|entry| format!("{name}{}", entry.file_name().display())))
    };
    let configuration = in_folder("")
        .into_iter()
        .filter(|name| name.ends_with(".tf"));
    let names = configuration.chain(in_folder("data/"));
    names
        .map(|name| (name.clone(), read(folder.join(name))))
        .collect()
}

/// An error is one that stops Terraform. With `targets`, only those and what they refer to count.
pub fn evaluate(
    files: &Files,
    targets: &[String],
    provider: &mut dyn Provider,
) -> Result<Evaluation, String> {
    let mut module = Module {
        files,
        provider,
        blocks: merged_blocks(files)?,
        values: BTreeMap::new(),
        result: Evaluation::default(),
        under_way: Vec::new(),
    };
    let mut addresses = Vec::from_iter(module.blocks.keys().cloned());
    addresses.retain(|address| targets.is_empty() || targets.contains(address));
    for address in addresses {
        module.value_of(&address)?;
    }
    Ok(module.result)
}

/// Each local is a block of its own, with the attribute `value`.
fn merged_blocks(files: &Files) -> Result<BTreeMap<String, Block>, String> {
    let mut names = Vec::from_iter(files.keys().filter(|name| name.ends_with(".tf")));
    names.sort_by_key(|name| name.ends_with("_override.tf"));
    let mut all = BTreeMap::new();
    for name in names {
        for (address, block) in parsed(&files[name]).blocks.into_iter().flat_map(addressed) {
            match (all.get_mut(&address), name.ends_with("_override.tf")) {
                (Some(base), true) => merge(base, block),
                (None, false) => drop(all.insert(address, block)),
                (Some(_), false) => return Err(format!("{address} is declared twice")),
                (None, true) => return Err(format!("Missing resource to override: {address}")),
            }
        }
    }
    Ok(all)
}

/// A search evaluates the same few texts again and again.
fn parsed(text: &str) -> Block {
    thread_local!(static PARSED: RefCell<HashMap<String, Block>> = RefCell::default());
    PARSED.with_borrow_mut(|all| {
        all.entry(text.to_owned())
            .or_insert_with(|| parse(text))
            .clone()
    })
}

fn addressed(block: Block) -> Vec<(String, Block)> {
    let labels = block.labels.join(".");
    let local = |(name, value)| {
        let block = Block {
            kind: "local".into(),
            attributes: vec![("value".into(), value)],
            ..Block::default()
        };
        (format!("local.{name}"), block)
    };
    match block.kind.as_str() {
        "terraform" | "provider" => Vec::new(),
        "locals" => block.attributes.into_iter().map(local).collect(),
        "resource" => vec![(labels, block)],
        kind @ ("data" | "output") => vec![(format!("{kind}.{labels}"), block)],
        kind => panic!("the model has no {kind} blocks"),
    }
}

/// Nested blocks replace all of their kind, except `lifecycle`, which is merged too.
fn merge(base: &mut Block, mut over: Block) {
    let lifecycle = base.blocks_of("lifecycle").next().cloned();
    let new_lifecycle = over.blocks.iter_mut().find(|new| new.kind == "lifecycle");
    if let (Some(mut merged), Some(new)) = (lifecycle, new_lifecycle) {
        merge(&mut merged, new.clone());
        *new = merged;
    }
    base.attributes
        .retain(|old| over.attribute(&old.0).is_none());
    base.blocks
        .retain(|old| over.blocks_of(&old.kind).count() == 0);
    base.attributes.extend(over.attributes);
    base.blocks.extend(over.blocks);
}

struct Module<'a> {
    files: &'a Files,
    provider: &'a mut dyn Provider,
    blocks: BTreeMap<String, Block>,
    values: BTreeMap<String, Value>,
    result: Evaluation,
    /// The blocks that are being evaluated, the innermost last.
    under_way: Vec<String>,
}

impl Module<'_> {
    fn value_of(&mut self, address: &str) -> Evaluated {
        if !self.values.contains_key(address) {
            self.under_way.push(address.to_owned());
            let value = self.block(address);
            self.under_way.pop();
            self.values.insert(address.to_owned(), value?);
        }
        if let Some(referrer) = self.under_way.last() {
            let all = &mut self.result.dependencies;
            let indirect = all.get(address).cloned().unwrap_or_default();
            let own = all.entry(referrer.clone()).or_default();
            own.extend(indirect.into_iter().chain([address.to_owned()]));
        }
        Ok(self.values[address].clone())
    }

    fn block(&mut self, address: &str) -> Evaluated {
        // A block that is being evaluated is out of the map, so a cycle ends here too.
        let block = self.blocks.remove(address);
        let block = block.ok_or_else(|| format!("{address} is undeclared, or part of a cycle"))?;
        let (none, instance) = (Scope::new(), Self::instance);
        if let Some(others) = block.attribute("depends_on") {
            self.expression(others, &none)?;
        }
        if (block.blocks_of("lifecycle")).any(|one| one.attribute("prevent_destroy").is_some()) {
            self.result.protected.push(address.to_owned());
        }
        Ok(
            match (block.attribute("count"), block.attribute("for_each")) {
                (Some(count), _) => (0..self.expression(count, &none)?.as_u64().unwrap())
                    .map(|index| {
                        let scope = [("count".to_owned(), json!({"index": index}))].into();
                        instance(self, &format!("{address}[{index}]"), &block, scope)
                    })
                    .collect::<Evaluated>()?,
                (None, Some(collection)) => {
                    let mut all = Map::new();
                    for (key, value) in entries(&self.expression(collection, &none)?)? {
                        let key = as_text(if key.is_string() { &key } else { &value })?;
                        let scope =
                            [("each".to_owned(), json!({"key": key, "value": value}))].into();
                        let one = instance(self, &format!("{address}[{key:?}]"), &block, scope)?;
                        all.insert(key, one);
                    }
                    all.into()
                }
                (None, None) => instance(self, address, &block, none)?,
            },
        )
    }

    fn instance(&mut self, address: &str, block: &Block, mut scope: Scope) -> Evaluated {
        let lifecycle = block.blocks_of("lifecycle").next().unwrap_or(block);
        self.check(lifecycle, "precondition", &scope)?;
        let arguments = self.arguments(block, &scope)?;
        let value = match block.kind.as_str() {
            "data" => self.provider.read(&block.labels[0], arguments)?,
            "resource" => {
                let name = |one: &Expression| match one {
                    Expression::Name(name) => name.clone(),
                    other => panic!("the model cannot ignore {other:?}"),
                };
                let ignored = match lifecycle.attribute("ignore_changes") {
                    Some(Expression::List(names)) => names.iter().map(name).collect(),
                    all => Vec::from_iter(all.map(name)),
                };
                let value = self.provider.plan(address, arguments, &ignored);
                (self.result.instances).insert(address.to_owned(), value.clone());
                value
            }
            _ => arguments["value"].clone(),
        };
        scope.insert("self".into(), value.clone());
        self.check(lifecycle, "postcondition", &scope)?;
        Ok(value)
    }

    fn check(&mut self, block: &Block, kind: &str, scope: &Scope) -> Result<(), String> {
        for rule in block.blocks_of(kind) {
            if self.expression(rule.attribute("condition").unwrap(), scope)? != true {
                let message = self.expression(rule.attribute("error_message").unwrap(), scope)?;
                return Err(as_text(&message)?);
            }
        }
        Ok(())
    }

    /// Nested blocks become lists of objects, as in a state.
    fn arguments(&mut self, block: &Block, scope: &Scope) -> Evaluated {
        let mut all = json!({});
        let mut push = |name: &str, value: Value| {
            let mut list = all[name].as_array().cloned().unwrap_or_default();
            list.push(value);
            all[name] = list.into();
        };
        for nested in &block.blocks {
            assert_ne!(nested.kind, "dynamic", "the model has no dynamic blocks");
            if !["lifecycle", "precondition", "provisioner"].contains(&nested.kind.as_str()) {
                push(&nested.kind, self.arguments(nested, scope)?);
            }
        }
        let mut plain = Map::new();
        for (name, expression) in &block.attributes {
            match name.as_str() {
                "count" | "for_each" | "provider" | "depends_on" => {}
                // HCL1 writes these blocks as attributes.
                "listener" | "tag" | "launch_template" | "alias" => {
                    push(name, self.expression(expression, scope)?);
                }
                _ => drop(plain.insert(name.clone(), self.expression(expression, scope)?)),
            }
        }
        all.as_object_mut().unwrap().extend(plain);
        Ok(all)
    }

    fn expression(&mut self, expression: &Expression, scope: &Scope) -> Evaluated {
        if let Some(address) = address_in(expression, scope) {
            return self.value_of(&address);
        }
        match expression {
            Expression::Literal(value) => Ok(value.clone()),
            Expression::Template(parts) => {
                let texts = parts.iter().map(|p| as_text(&self.expression(p, scope)?));
                Ok(texts.collect::<Result<String, _>>()?.into())
            }
            Expression::Name(name) if name == "path" => Ok(json!({"module": "."})),
            Expression::Name(name) => Ok(scope.get(name).expect(name).clone()),
            Expression::Index(whole, key) => index(
                &self.expression(whole, scope)?,
                &self.expression(key, scope)?,
            ),
            Expression::Splat(list, name) => {
                let list = self.expression(list, scope)?;
                let items = as_list(&list)?.iter();
                items.map(|item| index(item, &json!(name))).collect()
            }
            Expression::List(items) => Ok(self.all(items, scope)?.into()),
            Expression::Object(pairs) => {
                let mut object = Map::new();
                for (key, value) in pairs {
                    let key = as_text(&self.expression(key, scope)?)?;
                    object.insert(key, self.expression(value, scope)?);
                }
                Ok(object.into())
            }
            Expression::Call(name, arguments) => self.call(name, arguments, scope),
            Expression::ExpandedCall(name, arguments) => {
                let mut values = self.all(arguments, scope)?;
                let last = values.pop().unwrap();
                call(name, &[&values, as_list(&last)?].concat())
            }
            Expression::For(rule) => self.comprehension(rule, scope),
        }
    }

    fn all(&mut self, items: &[Expression], scope: &Scope) -> Result<Vec<Value>, String> {
        items
            .iter()
            .map(|one| self.expression(one, scope))
            .collect()
    }

    fn call(&mut self, name: &str, arguments: &[Expression], scope: &Scope) -> Evaluated {
        let mut argument = |index: usize| self.expression(&arguments[index], scope);
        match name {
            "?" => match argument(0)?.as_bool().unwrap() {
                true => argument(1),
                false => argument(2),
            },
            "can" => Ok(argument(0).is_ok().into()),
            "try" => argument(0).or_else(|_| argument(1)),
            "file" | "filebase64" | "filesha256" | "fileexists" => {
                let path = as_text(&argument(0)?)?;
                let file = self.files.get(path.trim_start_matches("./"));
                let text = file
                    .map(|text| json!(text))
                    .ok_or(format!("no file {path}"));
                match name {
                    "fileexists" => Ok(text.is_ok().into()),
                    "filebase64" => call("base64encode", &[text?]),
                    "filesha256" => call("sha256", &[text?]),
                    _ => text,
                }
            }
            _ => call(name, &self.all(arguments, scope)?),
        }
    }

    fn comprehension(&mut self, rule: &For, scope: &Scope) -> Evaluated {
        let (mut list, mut object) = (Vec::new(), Map::new());
        for (key, value) in entries(&self.expression(&rule.collection, scope)?)? {
            let mut scope = scope.clone();
            scope.extend(rule.variables.iter().rev().cloned().zip([value, key]));
            if let Some(condition) = &rule.condition
                && self.expression(condition, &scope)? == false
            {
                continue;
            }
            let value = self.expression(&rule.value, &scope)?;
            match &rule.key {
                Some(key) => drop(object.insert(as_text(&self.expression(key, &scope)?)?, value)),
                None => list.push(value),
            }
        }
        Ok(match rule.key {
            Some(_) => object.into(),
            None => list.into(),
        })
    }
}

/// The address of the local, resource or data source that this expression is.
fn address_in(expression: &Expression, scope: &Scope) -> Option<String> {
    let (mut parts, mut rest) = (Vec::new(), expression);
    while let Expression::Index(whole, key) = rest {
        let Expression::Literal(Value::String(name)) = &**key else {
            return None;
        };
        parts.insert(0, name.as_str());
        rest = whole;
    }
    let Expression::Name(root) = rest else {
        return None;
    };
    let length = if root == "data" { 2 } else { 1 };
    let is_block = root != "path" && !scope.contains_key(root);
    (is_block && parts.len() == length).then(|| format!("{root}.{}", parts.join(".")))
}

fn index(whole: &Value, key: &Value) -> Evaluated {
    let found = match key.as_u64() {
        Some(number) => whole.get(number as usize),
        None => whole.get(as_text(key)?),
    };
    found.cloned().ok_or(format!("Invalid index {key}"))
}
