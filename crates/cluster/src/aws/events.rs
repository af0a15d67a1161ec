//! Following an operation through the events of the root and its children.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use aws_sdk_cloudformation::primitives::{DateTime, DateTimeFormat};
use aws_sdk_cloudformation::types::StackEvent;
use pleach_stacks::STACK;

use super::{Aws, failed};
use crate::console::{tell, warn};

const GONE: &str = "DELETE_COMPLETE";

pub struct Operation {
    pub stack: String,
    /// By AWS's clock. Events up to then are an earlier operation's.
    pub after: Option<DateTime>,
    /// The state that means success, unless another began it.
    pub goal: Option<&'static str>,
}

struct Failure {
    at: Option<DateTime>,
    /// It only passes on, or results from, another failure.
    is_echo: bool,
    is_deletion: bool,
    text: String,
}

pub struct Ended {
    status: String,
    reason: String,
    goal: Option<&'static str>,
    failures: Vec<Failure>,
}

impl Ended {
    pub fn require_success(mut self) -> Result<()> {
        self.failures.sort_by_key(|it| (it.is_echo, it.at));
        let is_good =
            self.goal.map_or(!self.status.contains("ROLLBACK") && !self.status.ends_with("FAILED"), |it| {
                it == self.status
            });
        let mut stuck = self
            .failures
            .iter()
            .filter(|it| it.is_deletion && !it.is_echo)
            .map(|it| it.text.as_str())
            .collect::<Vec<_>>();
        stuck.dedup();
        match self.failures.first().map_or(&self.reason, |it| &it.text) {
            _ if is_good && self.status == GONE => {}
            _ if is_good => stuck
                .iter()
                .for_each(|it| warn(format!("this could not be deleted, and is no longer managed: {it}"))),
            _ if self.status == "DELETE_FAILED" && !stuck.is_empty() => bail!(
                "the deletion is blocked: {}. Remove what holds each, and run this again",
                stuck.join(". ")
            ),
            first => bail!("the stack ended as {}. The first failure: {first}", self.status),
        }
        Ok(())
    }
}

fn show(stack: &str, event: &StackEvent) -> Option<Failure> {
    let (id, reason) =
        (event.logical_resource_id().unwrap_or_default(), event.resource_status_reason().unwrap_or_default());
    let status = event.resource_status().map_or("", |it| it.as_str());
    let path = if stack.is_empty() { id.into() } else { format!("{stack}/{id}") };
    let time = event
        .timestamp
        .and_then(|it| DateTime::from_secs(it.secs()).fmt(DateTimeFormat::DateTime).ok())
        .unwrap_or_default();
    tell(format!("{time}  {status}  {path}  {reason}").trim_end());
    // A child that AWS turns away at once has no events of its own.
    let is_relayed = event.resource_type() == Some(STACK)
        && (reason.starts_with("Embedded stack") || reason.contains("following resource(s) failed"));
    let is_echo = is_relayed || reason.is_empty() || reason.contains(" cancelled");
    status.ends_with("_FAILED").then(|| Failure {
        at: event.timestamp,
        is_echo,
        is_deletion: status == "DELETE_FAILED",
        text: format!("{path}: {reason}"),
    })
}

impl Aws {
    pub(super) async fn latest_event(&self, stack: &str) -> Result<Option<DateTime>> {
        let reply = self
            .formation
            .describe_stack_events()
            .stack_name(stack)
            .send()
            .await
            .map_err(failed)
            .context("cannot read the stack's events")?;
        Ok(reply.stack_events().iter().filter_map(|it| it.timestamp).max())
    }

    /// Oldest first.
    async fn new_events(
        &self,
        stack: &str,
        after: Option<DateTime>,
        seen: &mut BTreeSet<String>,
    ) -> Result<Vec<StackEvent>> {
        let (mut items, mut new) = (
            self.formation.describe_stack_events().stack_name(stack).into_paginator().items().send(),
            Vec::new(),
        );
        while let Some(event) = items.try_next().await.map_err(failed)? {
            if event.timestamp <= after || seen.contains(event.event_id().unwrap_or_default()) {
                break;
            }
            new.push(event);
        }
        seen.extend(new.iter().filter_map(|it| it.event_id.clone()));
        new.reverse();
        Ok(new)
    }

    pub async fn follow(&self, Operation { stack, after, goal }: Operation) -> Result<Ended> {
        let (mut children, mut seen, mut failures) =
            (BTreeMap::<String, String>::new(), BTreeSet::new(), Vec::new());
        let (mut pause, lost) =
            (Duration::from_millis(200), "AWS carries on, and the same command takes it up again");
        loop {
            // Read before the events, so that none comes after the last look.
            let root = self.find(&stack).await.context(lost)?;
            let own = match root {
                Some(_) => self.new_events(&stack, after, &mut seen).await.context(lost)?,
                None => Vec::new(),
            };
            let mut events = Vec::from_iter(own.into_iter().map(|it| (String::new(), it)));
            for (_, event) in events.iter().filter(|it| it.1.resource_type() == Some(STACK)) {
                let physical = event.physical_resource_id().filter(|it| !it.is_empty() && *it != stack);
                children.extend(physical.map(String::from).zip(event.logical_resource_id.clone()));
            }
            for (physical, id) in &children {
                // The root's events say how a child ends, and a later look reads what this one misses.
                let read = self.new_events(physical, after, &mut seen).await.unwrap_or_default();
                events.extend(
                    read.into_iter()
                        .filter(|it| it.physical_resource_id() != Some(physical))
                        .map(|it| (id.clone(), it)),
                );
            }
            events.sort_by_key(|it| it.1.timestamp);
            failures.extend(events.iter().filter_map(|(stack, event)| show(stack, event)));
            match root {
                Some(root) if root.is_busy() => tokio::time::sleep(pause).await,
                Some(root) => return Ok(Ended { status: root.status, reason: root.reason, goal, failures }),
                None => {
                    return Ok(Ended {
                        status: GONE.into(),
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
