//! Resolves a property to its meaning, so that different expressions for one value compare equal, and
//! identical expressions for different values do not.
//!
//! Every scalar becomes text, and a resource becomes `<Stack/Id>`. An unsupported expression is an error,
//! never a guess.

use std::cell::Cell;

use serde_json::{Value, json};

use crate::template::{STACK, entries};
use crate::tree::{ROOT, Tree, title};

/// These limits stop circular references, and references that expand exponentially.
const MAX_DEPTH: u32 = 40;
const MAX_STEPS: u32 = 20_000;

type Resolved<T = Value> = Result<T, String>;

pub struct Resolver<'a> {
    tree: &'a Tree,
    /// The source of the stacks' names, which an update does not change.
    deployed: &'a Tree,
    region: &'a str,
    steps: Cell<u32>,
}

impl Tree {
    /// Returns the name of each export that can be resolved.
    pub fn exports(&self, region: &str) -> Vec<String> {
        let resolver = Resolver::new(self, self, region);
        self.stacks.keys().flat_map(|id| resolver.exports(id)).filter_map(|(_, name)| name.ok()).collect()
    }
}

impl<'a> Resolver<'a> {
    pub fn new(tree: &'a Tree, deployed: &'a Tree, region: &'a str) -> Self {
        Self { tree, deployed, region, steps: Cell::new(0) }
    }

    pub fn resolve(&self, stack: &str, value: &Value) -> Resolved {
        self.steps.set(0);
        self.value(stack, value, 0)
    }

    pub fn property(&self, stack: &str, id: &str, name: &str) -> Resolved {
        self.resolve(stack, &self.tree.definition(stack, id)["Properties"][name])
    }

    /// Returns the output key and the export name of each of a stack's exports.
    pub fn exports(&self, stack: &str) -> Vec<(&'a str, Resolved<String>)> {
        let exported =
            entries(&self.tree.template(stack)["Outputs"]).filter(|(_, output)| !output["Export"].is_null());
        exported
            .map(|(key, output)| {
                (key.as_str(), self.resolve(stack, &output["Export"]["Name"]).and_then(text))
            })
            .collect()
    }

    fn value(&self, stack: &str, value: &Value, depth: u32) -> Resolved {
        if depth > MAX_DEPTH || self.steps.replace(self.steps.get() + 1) > MAX_STEPS {
            return Err("its references do not end".into());
        }
        let inner = |value: &Value| self.value(stack, value, depth + 1);
        match value {
            Value::Null => Ok(Value::Null),
            Value::String(text) if text.contains("{{resolve:") => {
                Err("it is looked up when it is deployed".into())
            }
            Value::String(_) => Ok(value.clone()),
            Value::Bool(_) | Value::Number(_) => Ok(json!(value.to_string())),
            Value::Array(items) => items.iter().map(inner).collect(),
            Value::Object(fields) => {
                match fields.iter().find(|(key, _)| *key == "Ref" || key.starts_with("Fn::")) {
                    Some((name, argument)) if fields.len() == 1 => {
                        self.function(stack, name, argument, depth + 1)
                    }
                    Some((name, _)) => Err(format!("it has {name} beside other keys")),
                    None => fields.iter().map(|(key, value)| Ok((key.clone(), inner(value)?))).collect(),
                }
            }
        }
    }

    fn function(&self, stack: &str, name: &str, argument: &Value, depth: u32) -> Resolved {
        let inner = |value: &Value| self.value(stack, value, depth);
        match (name, argument, argument.as_array().map_or(&[][..], Vec::as_slice)) {
            ("Ref", Value::String(id), _) => self.reference(stack, id, depth),
            ("Fn::GetAtt", Value::String(path), _) => self.attribute(stack, path, depth),
            ("Fn::GetAtt", _, [Value::String(id), Value::String(name)]) => {
                self.attribute(stack, &format!("{id}.{name}"), depth)
            }
            ("Fn::Sub", Value::String(pattern), _) => self.substitute(stack, pattern, &Value::Null, depth),
            ("Fn::Sub", _, [Value::String(pattern), variables]) => {
                self.substitute(stack, pattern, variables, depth)
            }
            ("Fn::Join", _, [Value::String(separator), Value::Array(parts)]) => Ok(json!(
                parts.iter().map(|part| text(inner(part)?)).collect::<Resolved<Vec<_>>>()?.join(separator)
            )),
            ("Fn::ImportValue", ..) => self.import(&text(inner(argument)?)?, depth),
            _ => Err(format!("{name} cannot be followed")),
        }
    }

    fn reference(&self, stack: &str, id: &str, depth: u32) -> Resolved {
        let parameter = &self.tree.template(stack)["Parameters"][id];
        let passed = &self.tree.definition(ROOT, stack)["Properties"]["Parameters"][id];
        let live = self.tree.stacks.get(stack).and_then(|stack| stack.parameters.get(id));
        match id {
            "AWS::NoValue" => Ok(Value::Null),
            "AWS::Region" => Ok(json!(self.region)),
            "AWS::StackName" => Ok(json!(
                self.deployed
                    .stacks
                    .get(stack)
                    .and_then(|stack| stack.name.clone())
                    .unwrap_or(format!("<{}>", title(stack)))
            )),
            _ if id.starts_with("AWS::") => Ok(json!(format!("<{id}>"))),
            _ if self.tree.definition(stack, id).is_object() => Ok(json!(format!("<{}/{id}>", title(stack)))),
            _ if parameter.is_null() => Err(format!("there is no {id}")),
            _ if parameter["Type"].as_str().is_none_or(|kind| kind.starts_with("AWS::SSM::"))
                || parameter["NoEcho"] == true
                || parameter["NoEcho"] == "true" =>
            {
                Err(format!("the parameter {id} is hidden, or is looked up"))
            }
            _ if !passed.is_null() => match self.value(ROOT, passed, depth)? {
                Value::String(given)
                    if !given.contains('<') && live.is_some_and(|actual| *actual != given) =>
                {
                    Err(format!("the parameter {id} is not what the root passes"))
                }
                given => Ok(given),
            },
            _ if live.is_some() => Ok(json!(live)),
            // The root's default cannot be trusted, because it may have been deployed with another value.
            _ if stack != ROOT && !parameter["Default"].is_null() => {
                self.value(stack, &parameter["Default"], depth)
            }
            _ => Err(format!("the parameter {id} has no known value")),
        }
    }

    fn attribute(&self, stack: &str, path: &str, depth: u32) -> Resolved {
        let (id, name) = path.split_once('.').unwrap_or((path, ""));
        match (self.tree.definition(stack, id), name.strip_prefix("Outputs.")) {
            (Value::Null, _) => Err(format!("there is no {id}")),
            (child, Some(key)) if child["Type"] == STACK => self.output(id, key, depth),
            _ => Ok(json!(format!("<{}/{path}>", title(stack)))),
        }
    }

    fn output(&self, stack: &str, key: &str, depth: u32) -> Resolved {
        match &self.tree.template(stack)["Outputs"][key]["Value"] {
            Value::Null => Err(format!("{} has no output {key}", title(stack))),
            value => self.value(stack, value, depth),
        }
    }

    fn substitute(&self, stack: &str, pattern: &str, variables: &Value, depth: u32) -> Resolved {
        let mut pieces = pattern.split("${");
        let mut result = pieces.next().unwrap_or_default().to_owned();
        for piece in pieces {
            let (name, rest) = piece.split_once('}').ok_or("a ${ is not closed")?;
            result += &match name.strip_prefix('!') {
                Some(literal) => format!("${{{literal}}}"),
                None if !variables[name].is_null() => text(self.value(stack, &variables[name], depth)?)?,
                None => text(self.value(
                    stack,
                    &json!({if name.contains('.') { "Fn::GetAtt" } else { "Ref" }: name}),
                    depth,
                )?)?,
            };
            result += rest;
        }
        self.value(stack, &json!(result), depth)
    }

    fn import(&self, name: &str, depth: u32) -> Resolved {
        for (stack, deployed) in &self.tree.stacks {
            for (key, output) in
                entries(&deployed.template["Outputs"]).filter(|(_, output)| !output["Export"].is_null())
            {
                if self.value(stack, &output["Export"]["Name"], depth)? == name {
                    return self.output(stack, key, depth);
                }
            }
        }
        // The export belongs to an unrelated stack. AWS keeps its value fixed while it is imported, so its
        // name identifies the value.
        Ok(json!(format!("<the export {name}>")))
    }
}

fn text(value: Value) -> Resolved<String> {
    match value {
        Value::String(text) if text.len() <= 1 << 16 => Ok(text),
        _ => Err("a part of it is not a short text".into()),
    }
}
