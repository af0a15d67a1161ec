//! Follows an operation through the events of the root stack and its children.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use aws_sdk_cloudformation::primitives::{DateTime, DateTimeFormat};
use aws_sdk_cloudformation::types::StackEvent;
use pleach_stacks::STACK;

use super::{Aws, aws_error};
use crate::console::{print_stderr, warn};

const DELETED: &str = "DELETE_COMPLETE";

pub struct Operation {
    pub stack: String,
    /// A time by AWS's clock. Events up to this time belong to an earlier operation.
    pub after: Option<DateTime>,
    /// The status that means success, or `None` if someone else started the operation.
    pub goal: Option<&'static str>,
}

struct Failure {
    at: Option<DateTime>,
    /// Whether this failure only relays, or results from, another failure.
    is_secondary: bool,
    is_deletion: bool,
    text: String,
}

pub struct Outcome {
    status: String,
    reason: String,
    goal: Option<&'static str>,
    failures: Vec<Failure>,
}

impl Outcome {
    pub fn require_success(mut self) -> Result<()> {
        self.failures.sort_by_key(|failure| (failure.is_secondary, failure.at));
        let succeeded =
            self.goal.map_or(!self.status.contains("ROLLBACK") && !self.status.ends_with("FAILED"), |goal| {
                goal == self.status
            });
        let mut undeleted = self
            .failures
            .iter()
            .filter(|failure| failure.is_deletion && !failure.is_secondary)
            .map(|failure| failure.text.as_str())
            .collect::<Vec<_>>();
        undeleted.dedup();
        match self.failures.first().map_or(&self.reason, |failure| &failure.text) {
            _ if succeeded && self.status == DELETED => {}
            _ if succeeded => {
                for text in undeleted {
                    warn(format!("this could not be deleted, and is no longer managed: {text}"));
                }
            }
            _ if self.status == "DELETE_FAILED" && !undeleted.is_empty() => bail!(
                "the deletion is blocked: {}. Remove what holds each, and run this again",
                undeleted.join(". ")
            ),
            first => bail!("the stack ended as {}. The first failure: {first}", self.status),
        }
        Ok(())
    }
}

fn print_event(stack: &str, event: &StackEvent) -> Option<Failure> {
    let id = event.logical_resource_id().unwrap_or_default();
    let reason = event.resource_status_reason().unwrap_or_default();
    let status = event.resource_status().map_or("", |status| status.as_str());
    let path = if stack.is_empty() { id.into() } else { format!("{stack}/{id}") };
    let time = event
        .timestamp
        .and_then(|time| DateTime::from_secs(time.secs()).fmt(DateTimeFormat::DateTime).ok())
        .unwrap_or_default();
    print_stderr(format!("{time}  {status}  {path}  {reason}").trim_end());
    // A child stack that AWS rejects immediately has no events of its own, so its failure counts as secondary
    // only if the reason refers to another.
    let is_relayed = event.resource_type() == Some(STACK)
        && (reason.starts_with("Embedded stack") || reason.contains("following resource(s) failed"));
    let is_secondary = is_relayed || reason.is_empty() || reason.contains(" cancelled");
    status.ends_with("_FAILED").then(|| Failure {
        at: event.timestamp,
        is_secondary,
        is_deletion: status == "DELETE_FAILED",
        text: format!("{path}: {reason}"),
    })
}

impl Aws {
    pub(super) async fn latest_event(&self, stack: &str) -> Result<Option<DateTime>> {
        let reply = self
            .cloudformation
            .describe_stack_events()
            .stack_name(stack)
            .send()
            .await
            .map_err(aws_error)
            .context("cannot read the stack's events")?;
        Ok(reply.stack_events().iter().filter_map(|event| event.timestamp).max())
    }

    /// Returns the events that have not been seen yet, oldest first.
    async fn new_events(
        &self,
        stack: &str,
        after: Option<DateTime>,
        seen: &mut BTreeSet<String>,
    ) -> Result<Vec<StackEvent>> {
        let mut items =
            self.cloudformation.describe_stack_events().stack_name(stack).into_paginator().items().send();
        let mut new = Vec::new();
        while let Some(event) = items.try_next().await.map_err(aws_error)? {
            if event.timestamp <= after || seen.contains(event.event_id().unwrap_or_default()) {
                break;
            }
            new.push(event);
        }
        seen.extend(new.iter().filter_map(|event| event.event_id.clone()));
        new.reverse();
        Ok(new)
    }

    pub async fn follow(&self, Operation { stack, after, goal }: Operation) -> Result<Outcome> {
        let mut children = BTreeMap::<String, String>::new();
        let mut seen = BTreeSet::new();
        let mut failures = Vec::new();
        let mut pause = Duration::from_millis(200);
        let resume_hint = "AWS carries on, and the same command takes it up again";
        loop {
            // Read the status before the events, so that no event arrives after the last poll.
            let root = self.find(&stack).await.context(resume_hint)?;
            let root_events = match root {
                Some(_) => self.new_events(&stack, after, &mut seen).await.context(resume_hint)?,
                None => Vec::new(),
            };
            let mut events = Vec::from_iter(root_events.into_iter().map(|event| (String::new(), event)));
            for (_, event) in events.iter().filter(|(_, event)| event.resource_type() == Some(STACK)) {
                let physical = event.physical_resource_id().filter(|id| !id.is_empty() && *id != stack);
                if let (Some(physical), Some(id)) = (physical, &event.logical_resource_id) {
                    children.insert(physical.into(), id.clone());
                }
            }
            for (physical, id) in &children {
                // Ignore a failed read: the root's events say how a child ends, and the next poll catches up.
                let read = self.new_events(physical, after, &mut seen).await.unwrap_or_default();
                events.extend(
                    read.into_iter()
                        .filter(|event| event.physical_resource_id() != Some(physical))
                        .map(|event| (id.clone(), event)),
                );
            }
            events.sort_by_key(|(_, event)| event.timestamp);
            failures.extend(events.iter().filter_map(|(stack, event)| print_event(stack, event)));
            match root {
                Some(root) if root.is_busy() => tokio::time::sleep(pause).await,
                Some(root) => {
                    return Ok(Outcome { status: root.status, reason: root.reason, goal, failures });
                }
                None => {
                    return Ok(Outcome {
                        status: DELETED.into(),
                        reason: "it has been deleted".into(),
                        goal,
                        failures,
                    });
                }
            }
            pause = (pause * 2).min(Duration::from_secs(5));
        }
    }
}
