//! A root stack and its children, as they are deployed or as a folder has them.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::render::{RECORD, Release};
use crate::template::{RETAIN, STACK, entries};

/// The root's key, which is no logical ID.
pub const ROOT: &str = "";

/// All but the template is known only of a stack that is deployed.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Stack {
    pub template: Value,
    pub name: Option<String>,
    pub parameters: BTreeMap<String, String>,
    pub outputs: BTreeMap<String, String>,
    /// By logical ID.
    pub physical: BTreeMap<String, String>,
}

/// Empty where nothing is deployed.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Tree {
    /// By logical ID.
    pub stacks: BTreeMap<String, Stack>,
    /// The stacks that could not be read, and why.
    pub unread: BTreeMap<String, String>,
}

/// A resource, which is known by its stack's logical ID and its own.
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

/// Takes only what shows all of its resources. No error quotes the text.
pub fn parse(text: &str) -> Result<Value, String> {
    let template: Value = serde_json::from_str(text.trim_start_matches('\u{feff}'))
        .map_err(|it| format!("it is not JSON, at line {}", it.line()))?;
    if !template["Resources"].is_object() {
        return Err("it has no Resources".into());
    }
    let is_plain = |it: &Value| {
        it["Type"].as_str().is_some_and(|it| !it.ends_with("::MODULE"))
            && (it["Properties"].is_null() || it["Properties"].is_object())
            && it["Properties"]["Fn::Transform"].is_null()
    };
    let is_id = |id: &str| !id.is_empty() && id.chars().all(|c| c.is_ascii_alphanumeric());
    if !template["Transform"].is_null() {
        return Err("it has a Transform, which may make resources that it does not show".into());
    }
    if let Some((id, _)) = entries(&template["Resources"]).find(|(id, it)| !is_id(id) || !is_plain(it)) {
        return Err(format!("{id:?} is not a plain resource"));
    }
    Ok(template)
}

impl Tree {
    pub(crate) fn of(release: &Release) -> Self {
        let all =
            release.children.iter().map(|(id, it)| (id.clone(), it)).chain([(ROOT.into(), &release.root)]);
        Self {
            stacks: all.map(|(id, it)| (id, Stack { template: it.clone(), ..Stack::default() })).collect(),
            unread: BTreeMap::new(),
        }
    }

    pub fn insert(&mut self, id: &str, read: Result<Stack, String>) {
        match read {
            Ok(stack) => drop(self.stacks.insert(id.into(), stack)),
            Err(why) => drop(self.unread.insert(id.into(), why)),
        }
    }

    /// `read` gives the text of the root, or of a child by its logical ID.
    pub fn from_texts(mut read: impl FnMut(&str) -> Result<String, String>) -> Self {
        let mut tree = Self::default();
        let mut stack = |id: &str| Ok(Stack { template: parse(&read(id)?)?, ..Stack::default() });
        tree.insert(ROOT, stack(ROOT));
        tree.children().iter().for_each(|id| tree.insert(id, stack(id)));
        tree
    }

    /// Null where there is none.
    pub fn template(&self, stack: &str) -> &Value {
        self.stacks.get(stack).map_or(&Value::Null, |it| &it.template)
    }

    /// Those that the root's template has.
    pub fn children(&self) -> Vec<String> {
        entries(&self.template(ROOT)["Resources"])
            .filter(|it| it.1["Type"] == STACK)
            .map(|it| it.0.clone())
            .collect()
    }

    /// Null unless pleach rendered the root.
    pub fn record(&self) -> &Value {
        &self.template(ROOT)["Metadata"][RECORD]
    }

    /// Those of `stackTags`, which the root gives to each child.
    pub fn tag_keys(&self) -> Vec<&str> {
        let lists =
            entries(&self.template(ROOT)["Resources"]).filter_map(|it| it.1["Properties"]["Tags"].as_array());
        lists.flatten().filter_map(|it| it["Key"].as_str()).collect()
    }

    /// The name of each export that can be resolved.
    pub fn exports(&self, region: &str) -> Vec<String> {
        let resolver = crate::resolve::Resolver::new(self, self, region);
        self.stacks.keys().flat_map(|it| resolver.exports(it)).filter_map(|it| it.1.ok()).collect()
    }

    pub fn resources(&self) -> impl Iterator<Item = Resource<'_>> {
        self.stacks.iter().flat_map(|(stack, it)| {
            entries(&it.template["Resources"]).map(move |(id, definition)| Resource {
                stack,
                id,
                definition,
                physical: it.physical.get(id).map(String::as_str),
            })
        })
    }

    /// Null where there is none.
    pub fn definition(&self, stack: &str, id: &str) -> &Value {
        &self.template(stack)["Resources"][id]
    }
}
