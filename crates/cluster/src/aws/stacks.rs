//! Reading the deployed stacks, and starting an operation on the root.

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail};
use aws_sdk_cloudformation::error::ProvideErrorMetadata;
use aws_sdk_cloudformation::primitives::DateTime;
use aws_sdk_cloudformation::types::{
    Capability, Parameter, ResourceStatus, StackResourceSummary, Tag, TemplateStage,
};
use pleach_stacks::STACK;
use pleach_stacks::tree::{ROOT, Stack, Tree, parse};

use super::events::Operation;
use super::{Aws, failed};
use crate::console::{tell, warn};

#[derive(Clone)]
pub struct Summary {
    pub id: String,
    pub name: String,
    pub status: String,
    pub reason: String,
    pub is_protected: bool,
    pub role: Option<String>,
    pub tags: BTreeMap<String, String>,
    pub outputs: BTreeMap<String, String>,
    parameters: BTreeMap<String, String>,
    /// Of its latest operation.
    began: Option<DateTime>,
}

pub struct Deployment<'a> {
    pub name: &'a str,
    pub url: String,
    pub role: Option<String>,
    pub tags: BTreeMap<String, String>,
    /// Those that keep their values.
    pub parameters: Vec<String>,
}

impl Summary {
    pub fn is_busy(&self) -> bool {
        // One that is in review waits for a person.
        self.status.ends_with("_IN_PROGRESS") && self.status != "REVIEW_IN_PROGRESS"
    }

    pub fn require_updatable(&self) -> Result<()> {
        let remedy = match self.status.as_str() {
            "CREATE_COMPLETE"
            | "UPDATE_COMPLETE"
            | "UPDATE_ROLLBACK_COMPLETE"
            | "IMPORT_COMPLETE"
            | "IMPORT_ROLLBACK_COMPLETE" => return Ok(()),
            "UPDATE_ROLLBACK_FAILED" => {
                "mend the cause, and run `aws cloudformation continue-update-rollback`"
            }
            "UPDATE_FAILED" => "run `aws cloudformation rollback-stack`",
            "CREATE_FAILED" | "ROLLBACK_COMPLETE" | "ROLLBACK_FAILED" | "REVIEW_IN_PROGRESS" => {
                "it was never made whole, so run `pleach cluster destroy`, and then apply"
            }
            "DELETE_FAILED" => "run `pleach cluster destroy` again",
            _ => "see its events in the console",
        };
        bail!("the stack {} is {}, and cannot be updated; {remedy}", self.name, self.status)
    }
}

fn pairs<T>(
    all: Option<Vec<T>>,
    each: impl Fn(T) -> (Option<String>, Option<String>),
) -> BTreeMap<String, String> {
    all.into_iter().flatten().map(each).filter_map(|(key, value)| key.zip(value)).collect()
}

fn says(error: &impl ProvideErrorMetadata, words: &str) -> bool {
    error.code() == Some("ValidationError") && error.message().is_some_and(|it| it.contains(words))
}

/// So that a request which the SDK repeats starts one operation.
fn token() -> String {
    format!("pleach-{:032x}", fastrand::u128(..))
}

impl Aws {
    /// By name, or by ID, which also finds one that has been deleted.
    pub async fn find(&self, name: &str) -> Result<Option<Summary>> {
        let stacks = match self.formation.describe_stacks().stack_name(name).send().await {
            Err(error) if says(&error, "does not exist") => return Ok(None),
            reply => {
                reply.map_err(failed).with_context(|| format!("cannot look for the stack {name}"))?.stacks
            }
        };
        let it = stacks
            .into_iter()
            .flatten()
            .next()
            .with_context(|| format!("the reply about the stack {name} is empty; check the endpoint"))?;
        Ok(Some(Summary {
            id: it.stack_id.unwrap_or(name.into()),
            name: it.stack_name.unwrap_or(name.into()),
            status: it.stack_status.map(|it| it.as_str().into()).unwrap_or_default(),
            reason: it.stack_status_reason.unwrap_or_default(),
            is_protected: it.enable_termination_protection == Some(true),
            role: it.role_arn,
            tags: pairs(it.tags, |it| (it.key, it.value)),
            outputs: pairs(it.outputs, |it| (it.output_key, it.output_value)),
            parameters: pairs(it.parameters, |it| (it.parameter_key, it.parameter_value)),
            began: it.deletion_time.or(it.last_updated_time).or(it.creation_time),
        }))
    }

    /// Follows an operation that is under way to its end first.
    pub async fn find_settled(&self, name: &str) -> Result<Option<Summary>> {
        loop {
            match self.find(name).await? {
                Some(busy) if busy.is_busy() => {
                    tell(format!("{name} is {}. Waiting for that to end.", busy.status));
                    let after = busy.began.map(|it| DateTime::from_secs(it.secs() - 1));
                    let ended = self.follow(Operation { stack: busy.id, after, goal: None }).await?;
                    ended.require_success().unwrap_or_else(warn);
                }
                settled => return Ok(settled),
            }
        }
    }

    async fn existing(&self, stack: &str) -> Result<Vec<StackResourceSummary>> {
        let pages = self.formation.list_stack_resources().stack_name(stack).into_paginator().items().send();
        let mut all = pages.try_collect().await.map_err(failed)?;
        all.retain(|it| it.resource_status != Some(ResourceStatus::DeleteComplete));
        Ok(all)
    }

    /// The logical and the physical ID of each.
    pub async fn children(&self, root: &str) -> Result<BTreeMap<String, String>> {
        let stacks = self.existing(root).await?.into_iter().filter(|it| it.resource_type() == Some(STACK));
        Ok(pairs(Some(stacks.collect()), |it| (it.logical_resource_id, it.physical_resource_id)))
    }

    async fn stack(&self, id: &str) -> Result<Stack> {
        let summary = self.find(id).await?.context("it does not exist")?;
        anyhow::ensure!(!summary.is_busy(), "it is {}", summary.status);
        let reply = self
            .formation
            .get_template()
            .stack_name(id)
            .template_stage(TemplateStage::Original)
            .send()
            .await
            .map_err(failed)?;
        Ok(Stack {
            template: parse(reply.template_body().unwrap_or_default()).map_err(anyhow::Error::msg)?,
            physical: pairs(Some(self.existing(id).await?), |it| {
                (it.logical_resource_id, it.physical_resource_id)
            }),
            name: Some(summary.name),
            parameters: summary.parameters,
            outputs: summary.outputs,
        })
    }

    /// From CloudFormation itself: a file in S3 need not be what was deployed. What fails is noted in the tree.
    pub async fn tree(&self, root: Option<&Summary>) -> Tree {
        let (mut tree, shown) = (Tree::default(), |error: anyhow::Error| format!("{error:#}"));
        let Some(root) = root else { return tree };
        tree.insert(ROOT, self.stack(&root.id).await.map_err(shown));
        match self.children(&root.id).await {
            Err(error) => tree.insert(ROOT, Err(shown(error))),
            Ok(children) => {
                for (id, physical) in children {
                    tree.insert(&id, self.stack(&physical).await.map_err(shown));
                }
            }
        }
        tree
    }

    /// The names of the stacks.
    pub async fn importers(&self, export: &str) -> Result<Vec<String>> {
        match self
            .formation
            .list_imports()
            .export_name(export)
            .into_paginator()
            .items()
            .send()
            .try_collect()
            .await
        {
            Err(error) if says(&error, "is not imported by any stack") => Ok(Vec::new()),
            reply => reply.map_err(failed).with_context(|| format!("cannot tell what imports {export}")),
        }
    }

    /// Creates the root or updates it. `None` if AWS finds nothing to do.
    pub async fn deploy(&self, root: Option<&Summary>, wanted: Deployment<'_>) -> Result<Option<Operation>> {
        let tags = Some(
            wanted
                .tags
                .into_iter()
                .map(|(key, value)| Tag::builder().key(key).value(value).build())
                .collect(),
        );
        let rights = Some(vec![Capability::CapabilityIam, Capability::CapabilityNamedIam]);
        let context = || format!("AWS does not take the stack {}", wanted.name);
        // A rollback then deletes what this very operation has made, which is empty and would stand in the next one's way.
        let Some(root) = root else {
            let request = self
                .formation
                .create_stack()
                .stack_name(wanted.name)
                .template_url(wanted.url)
                .retain_except_on_create(true);
            let request = request
                .set_capabilities(rights)
                .set_tags(tags)
                .set_role_arn(wanted.role)
                .client_request_token(token());
            let id = request.send().await.map_err(failed).with_context(context)?.stack_id;
            return Ok(Some(Operation {
                stack: id.unwrap_or(wanted.name.into()),
                after: None,
                goal: Some("CREATE_COMPLETE"),
            }));
        };
        let kept = wanted
            .parameters
            .into_iter()
            .map(|it| Parameter::builder().parameter_key(it).use_previous_value(true).build());
        let after = self.latest_event(&root.id).await?;
        let request = self
            .formation
            .update_stack()
            .stack_name(&root.id)
            .template_url(wanted.url)
            .retain_except_on_create(true);
        let request = request
            .set_capabilities(rights)
            .set_tags(tags)
            .set_role_arn(wanted.role)
            .client_request_token(token());
        match kept.fold(request, |request, it| request.parameters(it)).send().await {
            Err(error) if says(&error, "No updates are to be performed") => Ok(None),
            reply => reply
                .map_err(failed)
                .with_context(context)
                .map(|_| Some(Operation { stack: root.id.clone(), after, goal: Some("UPDATE_COMPLETE") })),
        }
    }

    pub async fn delete(&self, root: &Summary, role: Option<String>) -> Result<Operation> {
        let after = self.latest_event(&root.id).await?;
        let request = self
            .formation
            .delete_stack()
            .stack_name(&root.id)
            .set_role_arn(role)
            .client_request_token(token());
        request
            .send()
            .await
            .map_err(failed)
            .with_context(|| format!("cannot delete the stack {}", root.name))?;
        Ok(Operation { stack: root.id.clone(), after, goal: Some("DELETE_COMPLETE") })
    }
}
