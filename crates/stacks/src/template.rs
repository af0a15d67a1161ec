//! Building a template, within CloudFormation's limits.

use pleach_manifest::Problem;
use serde_json::{Map, Value, json};

use crate::store::bytes_of;

pub const STACK: &str = "AWS::CloudFormation::Stack";
pub const RETAIN: &str = "Retain";
const MOST_BYTES: usize = 1_000_000;

pub fn reference(id: &str) -> Value {
    json!({"Ref": id})
}

pub fn attribute(id: &str, name: &str) -> Value {
    json!({"Fn::GetAtt": [id, name]})
}

/// The entries of a section, such as `Resources`.
pub fn entries(section: &Value) -> impl Iterator<Item = (&String, &Value)> {
    section.as_object().into_iter().flatten()
}

pub fn retain(resource: &mut Value) {
    resource["DeletionPolicy"] = json!(RETAIN);
    resource["UpdateReplacePolicy"] = json!(RETAIN);
}

/// The limit that a template is past, if any.
pub fn excess(template: &Value) -> Option<String> {
    let count = |section: &str| entries(&template[section]).count();
    let sizes = [
        (count("Resources"), 500, "resources"),
        (count("Outputs"), 200, "outputs"),
        (bytes_of(template).len(), MOST_BYTES, "bytes"),
    ];
    let (size, most, unit) = sizes.into_iter().find(|(size, most, _)| size > most)?;
    Some(format!("{size} {unit}, and CloudFormation takes {most}"))
}

fn without_nulls(value: Value) -> Value {
    match value {
        Value::Object(fields) => fields
            .into_iter()
            .filter(|it| !it.1.is_null())
            .map(|(key, it)| (key, without_nulls(it)))
            .collect(),
        Value::Array(items) => items.into_iter().map(without_nulls).collect(),
        other => other,
    }
}

pub struct Template<'a> {
    description: String,
    resources: Map<String, Value>,
    outputs: Map<String, Value>,
    /// The part of the file that what is being added comes from.
    pub blame: &'a Problem,
    problems: Vec<Problem>,
}

impl<'a> Template<'a> {
    pub fn new(description: String, blame: &'a Problem) -> Self {
        Self { description, resources: Map::new(), outputs: Map::new(), blame, problems: Vec::new() }
    }

    pub fn fail(&mut self, message: String) {
        self.problems.push(Problem {
            origin: self.blame.origin.clone(),
            message: self.blame.message.clone() + &message,
        });
    }

    /// A property that is null is left out.
    pub fn add(&mut self, id: &str, kind: &str, properties: Value) -> &mut Value {
        if self.resources.contains_key(id) && !self.problems.iter().any(|it| it.origin == self.blame.origin) {
            self.fail(format!("it gives the logical ID {id}, which is taken; rename it"));
        }
        let resource = self.resources.entry(id).or_insert(Value::Null);
        *resource = without_nulls(json!({"Type": format!("AWS::{kind}"), "Properties": properties}));
        resource
    }

    /// Adds what neither an update nor the stack's deletion may destroy.
    pub fn add_retained(&mut self, id: &str, kind: &str, properties: Value) -> &mut Value {
        let resource = self.add(id, kind, properties);
        retain(resource);
        resource
    }

    pub fn output(&mut self, key: &str, value: Value) {
        self.outputs.insert(key.into(), json!({"Value": value}));
    }

    /// The output's key is not kube-aws's, which an export that is still in use must keep.
    pub fn export(&mut self, prefix: &str, key: &str, value: Value) {
        self.outputs.insert(
            format!("Exported{key}"),
            json!({"Value": value, "Export": {"Name": format!("{prefix}-{key}")}}),
        );
    }

    /// `list` is the part of the file that makes it grow.
    pub fn finish(mut self, id: &str, list: &'a Problem, problems: &mut Vec<Problem>) -> Value {
        let template = without_nulls(json!({
            "AWSTemplateFormatVersion": "2010-09-09",
            "Description": self.description,
            // A zone is named on purpose: one that is looked up could move a subnet or a volume.
            "Metadata": {"cfn-lint": {"config": {"ignore_checks": ["W3010"]}}},
            "Resources": self.resources,
            "Outputs": Some(&self.outputs).filter(|it| !it.is_empty()),
        }));
        if let Some(excess) = excess(&template) {
            self.blame = list;
            self.fail(format!("the template {id} would have {excess}; list fewer"));
        }
        problems.append(&mut self.problems);
        template
    }
}
