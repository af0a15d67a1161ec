//! A root stack and its children, read from CloudFormation or from a folder.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::render::{RECORD, Release};
use crate::template::{RETAIN, STACK, entries};

/// The root stack's key, which cannot collide with a logical ID.
pub const ROOT: &str = "";

/// One stack. Every field except `template` is empty unless the stack is deployed.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Stack {
    pub template: Value,
    pub name: Option<String>,
    pub parameters: BTreeMap<String, String>,
    pub outputs: BTreeMap<String, String>,
    /// The physical ID of each resource, by logical ID.
    pub physical: BTreeMap<String, String>,
}

/// The stacks of one cluster. The tree is empty if nothing is deployed.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Tree {
    /// The stacks, by logical ID.
    pub stacks: BTreeMap<String, Stack>,
    /// The stacks that could not be read, and why.
    pub unread: BTreeMap<String, String>,
}

/// A resource, identified by its stack's logical ID and its own.
#[derive(Clone, Copy)]
pub struct Resource<'a> {
    pub stack: &'a str,
    pub id: &'a str,
    pub definition: &'a Value,
    pub physical: Option<&'a str>,
}

pub fn title(stack: &str) -> &str {
    if stack == ROOT { "root" } else { stack }
}

impl<'a> Resource<'a> {
    pub fn kind(&self) -> &'a str {
        self.definition["Type"].as_str().unwrap_or_default()
    }

    pub fn is_retained(&self) -> bool {
        self.definition["DeletionPolicy"] == RETAIN
            || self.definition["DeletionPolicy"] == "RetainExceptOnCreate"
    }

    pub fn path(&self) -> String {
        format!("{}/{}", title(self.stack), self.id)
    }
}

impl std::fmt::Display for Resource<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} ({})", self.path(), self.physical.unwrap_or(self.kind()))
    }
}

/// Parses a template, and rejects one that could create resources that it does not list. Errors never quote
/// the text, which may contain a secret.
pub fn parse(text: &str) -> Result<Value, String> {
    let template: Value = serde_json::from_str(text.trim_start_matches('\u{feff}'))
        .map_err(|error| format!("it is not JSON, at line {}", error.line()))?;
    if !template["Resources"].is_object() {
        return Err("it has no Resources".into());
    }
    let is_plain = |resource: &Value| {
        resource["Type"].as_str().is_some_and(|kind| !kind.ends_with("::MODULE"))
            && (resource["Properties"].is_null() || resource["Properties"].is_object())
            && resource["Properties"]["Fn::Transform"].is_null()
    };
    let is_id = |id: &str| !id.is_empty() && id.chars().all(|c| c.is_ascii_alphanumeric());
    if !template["Transform"].is_null() {
        return Err("it has a Transform, which may make resources that it does not show".into());
    }
    if let Some((id, _)) =
        entries(&template["Resources"]).find(|(id, resource)| !is_id(id) || !is_plain(resource))
    {
        return Err(format!("{id:?} is not a plain resource"));
    }
    Ok(template)
}

impl Tree {
    pub(crate) fn of(release: &Release) -> Self {
        let all = release
            .children
            .iter()
            .map(|(id, template)| (id.clone(), template))
            .chain([(ROOT.into(), &release.root)]);
        Self {
            stacks: all
                .map(|(id, template)| (id, Stack { template: template.clone(), ..Stack::default() }))
                .collect(),
            unread: BTreeMap::new(),
        }
    }

    pub fn insert(&mut self, id: &str, read: Result<Stack, String>) {
        match read {
            Ok(stack) => drop(self.stacks.insert(id.into(), stack)),
            Err(why) => drop(self.unread.insert(id.into(), why)),
        }
    }

    /// Builds a tree from template texts. `read` returns the text of the root, or of a child by its logical
    /// ID.
    pub fn from_texts(mut read: impl FnMut(&str) -> Result<String, String>) -> Self {
        let mut tree = Self::default();
        let mut stack = |id: &str| Ok(Stack { template: parse(&read(id)?)?, ..Stack::default() });
        tree.insert(ROOT, stack(ROOT));
        for id in tree.children() {
            tree.insert(&id, stack(&id));
        }
        tree
    }

    /// Returns a stack's template, or null if there is no such stack.
    pub fn template(&self, stack: &str) -> &Value {
        self.stacks.get(stack).map_or(&Value::Null, |stack| &stack.template)
    }

    /// Returns the logical IDs of the child stacks in the root's template.
    pub fn children(&self) -> Vec<String> {
        entries(&self.template(ROOT)["Resources"])
            .filter(|(_, resource)| resource["Type"] == STACK)
            .map(|(id, _)| id.clone())
            .collect()
    }

    /// Returns the root's record of fixed settings, or null if pleach did not render the root.
    pub fn record(&self) -> &Value {
        &self.template(ROOT)["Metadata"][RECORD]
    }

    /// Returns the keys of `stackTags`, which the root passes to each child.
    pub fn tag_keys(&self) -> Vec<&str> {
        let lists = entries(&self.template(ROOT)["Resources"])
            .filter_map(|(_, resource)| resource["Properties"]["Tags"].as_array());
        lists.flatten().filter_map(|tag| tag["Key"].as_str()).collect()
    }

    pub fn resources(&self) -> impl Iterator<Item = Resource<'_>> {
        self.stacks.iter().flat_map(|(stack, contents)| {
            entries(&contents.template["Resources"]).map(move |(id, definition)| Resource {
                stack,
                id,
                definition,
                physical: contents.physical.get(id).map(String::as_str),
            })
        })
    }

    /// Returns a resource's definition, or null if there is no such resource.
    pub fn definition(&self, stack: &str, id: &str) -> &Value {
        &self.template(stack)["Resources"][id]
    }
}
