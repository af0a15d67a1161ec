//! Builds a template, and checks it against CloudFormation's limits.

use pleach_manifest::Problem;
use serde_json::{Map, Value, json};

use crate::store::bytes_of;

pub const STACK: &str = "AWS::CloudFormation::Stack";
pub const RETAIN: &str = "Retain";
const MAX_BYTES: usize = 1_000_000;

pub fn reference(id: &str) -> Value {
    json!({"Ref": id})
}

pub fn attribute(id: &str, name: &str) -> Value {
    json!({"Fn::GetAtt": [id, name]})
}

/// Returns the entries of a section, such as `Resources`.
pub fn entries(section: &Value) -> impl Iterator<Item = (&String, &Value)> {
    section.as_object().into_iter().flatten()
}

pub fn retain(resource: &mut Value) {
    resource["DeletionPolicy"] = json!(RETAIN);
    resource["UpdateReplacePolicy"] = json!(RETAIN);
}

/// Describes the first CloudFormation limit that a template exceeds, if any.
pub fn exceeded_limit(template: &Value) -> Option<String> {
    let count = |section: &str| entries(&template[section]).count();
    let sizes = [
        (count("Resources"), 500, "resources"),
        (count("Outputs"), 200, "outputs"),
        (bytes_of(template).len(), MAX_BYTES, "bytes"),
    ];
    let (size, limit, unit) = sizes.into_iter().find(|(size, limit, _)| size > limit)?;
    Some(format!("{size} {unit}, and CloudFormation takes {limit}"))
}

fn without_nulls(value: Value) -> Value {
    match value {
        Value::Object(fields) => fields
            .into_iter()
            .filter(|(_, value)| !value.is_null())
            .map(|(key, value)| (key, without_nulls(value)))
            .collect(),
        Value::Array(items) => items.into_iter().map(without_nulls).collect(),
        other => other,
    }
}

pub struct Template<'a> {
    description: String,
    resources: Map<String, Value>,
    outputs: Map<String, Value>,
    /// The location in the cluster file at which problems with the resources being added are reported.
    pub location: &'a Problem,
    problems: Vec<Problem>,
}

impl<'a> Template<'a> {
    pub fn new(description: String, location: &'a Problem) -> Self {
        Self { description, resources: Map::new(), outputs: Map::new(), location, problems: Vec::new() }
    }

    pub fn fail(&mut self, message: String) {
        self.problems.push(Problem {
            origin: self.location.origin.clone(),
            message: self.location.message.clone() + &message,
        });
    }

    /// Adds a resource, omitting its null properties.
    pub fn add(&mut self, id: &str, kind: &str, properties: Value) -> &mut Value {
        if self.resources.contains_key(id)
            && !self.problems.iter().any(|problem| problem.origin == self.location.origin)
        {
            self.fail(format!("it gives the logical ID {id}, which is taken; rename it"));
        }
        let resource = self.resources.entry(id).or_insert(Value::Null);
        *resource = without_nulls(json!({"Type": format!("AWS::{kind}"), "Properties": properties}));
        resource
    }

    /// Adds a resource that neither an update nor the stack's deletion may destroy.
    pub fn add_retained(&mut self, id: &str, kind: &str, properties: Value) -> &mut Value {
        let resource = self.add(id, kind, properties);
        retain(resource);
        resource
    }

    pub fn output(&mut self, key: &str, value: Value) {
        self.outputs.insert(key.into(), json!({"Value": value}));
    }

    /// Adds an export. Its output key differs from kube-aws's, because an old export that is still in use
    /// must keep that key.
    pub fn export(&mut self, prefix: &str, key: &str, value: Value) {
        self.outputs.insert(
            format!("Exported{key}"),
            json!({"Value": value, "Export": {"Name": format!("{prefix}-{key}")}}),
        );
    }

    /// Returns the template. If it is too large, the problem is reported at `list`, the list in the cluster
    /// file that determines its size.
    pub fn finish(mut self, id: &str, list: &'a Problem, problems: &mut Vec<Problem>) -> Value {
        let template = without_nulls(json!({
            "AWSTemplateFormatVersion": "2010-09-09",
            "Description": self.description,
            // A zone is named on purpose: one that is looked up could move a subnet or a volume.
            "Metadata": {"cfn-lint": {"config": {"ignore_checks": ["W3010"]}}},
            "Resources": self.resources,
            "Outputs": Some(&self.outputs).filter(|outputs| !outputs.is_empty()),
        }));
        if let Some(excess) = exceeded_limit(&template) {
            self.location = list;
            self.fail(format!("the template {id} would have {excess}; list fewer"));
        }
        problems.append(&mut self.problems);
        template
    }
}
