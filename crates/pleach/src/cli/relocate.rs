//! `pleach move`.

use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use clap::Args;
use pleach_client::{Client, Connection, Error, MoveOutcome, MoveRequest};
use pleach_core::names;
use pleach_plan::manifest::Manifest;
use pleach_plan::{Input, Plan, Refusal, Rights};
use serde_json::{Value, json};

use super::ask::Consent;
use super::plan::{Form, REFUSED, Showing, cluster, noted};
use crate::flags::{ConnectionFlags, duration, namespace};
use crate::output::remark;
use crate::review::namespace_hint;

#[derive(Args)]
#[command(after_help = "Exit codes: 0 moved, or with --dry-run admissible; 1 error; 3 refused.")]
pub struct Flags {
    /// The namespace to move, with all that is below it
    #[arg(value_name = "NAMESPACE", value_parser = namespace)]
    name: String,
    /// Its new parent
    #[arg(long, value_name = "PARENT", value_parser = namespace)]
    to: String,
    #[command(flatten)]
    consent: Consent,
    /// How long to wait for the manager
    #[arg(long, value_name = "DURATION", default_value = "60s", value_parser = duration)]
    timeout: Duration,
    #[command(flatten)]
    showing: Showing,
    #[command(flatten)]
    connection: ConnectionFlags,
}

async fn plan_of(client: &Client, hierarchy: &Value) -> Result<Plan> {
    let (catalog, mut notes, mut wanted) = (client.discover().await?, Plan::default(), hierarchy.clone());
    // Else applying it would take fields away.
    pleach_core::model::merge(
        &mut wanted,
        &json!({"metadata": {"annotations": {names::LAST_APPLIED: null}}}),
    );
    let mut manifest = Manifest::read(&wanted.into(), &catalog, "")?;
    manifest.fault = None;
    let input = Input { manifests: &[manifest], ..Input::default() };
    let ground = cluster::read(client, catalog, input, None, &mut notes).await?;
    let mut plan = noted(pleach_plan::plan(ground, input, &mut Rights::default()), notes);
    // The server has admitted it, and knows more.
    plan.partial.extend(
        std::mem::take(&mut plan.refusals)
            .into_iter()
            .map(|it| format!("its effects cannot be worked out from what you may read: {}", it.message)),
    );
    Ok(plan)
}

/// What to write, if anything, and what that does.
async fn prepare(client: &Client, Flags { name, to, .. }: &Flags) -> Result<(Option<MoveRequest>, Plan)> {
    let error = match crate::retrying(async || Ok(client.prepare_move(name, to).await?))
        .await
        .map_err(anyhow::Error::downcast::<Error>)
    {
        Ok(MoveRequest::Write(hierarchy)) => {
            let plan = plan_of(client, &hierarchy).await?;
            return Ok((Some(MoveRequest::Write(hierarchy)), plan));
        }
        Ok(other) => return Ok((Some(other), Plan::default())),
        Err(error) => error?,
    };
    let message = error.to_string();
    match (error.code(), message.split_once("denied the request: ")) {
        (Some(404), _) => bail!("{message}{}", namespace_hint(client, name).await),
        (Some(400..500), why) => {
            let hint = namespace_hint(client, if why.is_some() { to } else { name }).await;
            let message = format!("{}{hint}", why.map_or(&*message, |(_, why)| why));
            Ok((
                None,
                Plan {
                    refusals: vec![Refusal {
                        object: format!("Namespace {name}"),
                        file: None,
                        line: 0,
                        message,
                    }],
                    ..Plan::default()
                },
            ))
        }
        _ => Err(error.into()),
    }
}

pub async fn run(flags: Flags) -> Result<ExitCode> {
    let (Flags { name, to, consent, showing, .. }, mut agreed) = (&flags, None);
    ensure!(name != to, "{name} cannot be its own parent; name another with --to");
    ensure!(
        showing.output != Form::Json || consent.yes || consent.dry_run,
        "with -o json nothing is asked; add --yes or --dry-run"
    );
    let client = &Connection::from(flags.connection.clone()).open().await?;
    let mut is_shown = false;
    loop {
        let (request, plan) = prepare(client, &flags).await?;
        let is_news = agreed.as_ref() != Some(&plan) && !(is_shown && consent.yes && request.is_some());
        if is_news && (showing.output == Form::Json || matches!(request, None | Some(MoveRequest::Write(_))))
        {
            is_shown.then(|| remark!("The cluster has changed since that plan was made. Here it is again."));
            showing.show(&plan)?;
            is_shown = true;
        }
        match request {
            None => return Ok(REFUSED.into()),
            Some(MoveRequest::Needless) => {
                remark!("{name} is a child of {to} already.");
                return Ok(ExitCode::SUCCESS);
            }
            Some(MoveRequest::UnderWay) if consent.dry_run => {
                remark!("{name} is being moved to {to} already.");
                return Ok(ExitCode::SUCCESS);
            }
            // One that an earlier run left behind may be too old by now.
            Some(MoveRequest::UnderWay) => match client.await_move(name, to, flags.timeout).await? {
                MoveOutcome::Dropped => {}
                outcome => return ended(outcome, name, to),
            },
            Some(MoveRequest::Write(hierarchy)) => {
                if is_news && !consent.given(&format!("Move {name} to {to}?"))? {
                    return Ok(ExitCode::SUCCESS);
                }
                // An answer takes time, so the plan is made again before it is acted on.
                agreed = Some(plan);
                if is_news && !consent.yes {
                    continue;
                }
                match client.store_hierarchy(name, &hierarchy, false).await {
                    Err(error) if error.is_outdated() => {}
                    stored => break stored?,
                }
            }
        }
    }
    ended(client.await_move(name, to, flags.timeout).await?, name, to)
}

fn ended(outcome: MoveOutcome, name: &str, to: &str) -> Result<ExitCode> {
    match outcome {
        MoveOutcome::Moved => remark!("Moved {name} to {to}."),
        MoveOutcome::Dropped => bail!(
            "the manager has dropped the move of {name}, as the tree changed or a write failed, and nothing was lost; run this again, or see its log"
        ),
        MoveOutcome::Pending => bail!(
            "the move is asked for, and its end has not been seen; `pleach why namespace/{name}` says more, and running this again waits on"
        ),
    }
    Ok(ExitCode::SUCCESS)
}
