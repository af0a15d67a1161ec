//! Calls the rules of admission, and fetches what they ask for, until they give a verdict.

use std::sync::Arc;
use std::time::Duration;

use futures::{StreamExt, TryStreamExt, stream};
use pleach_client::{Error, Path};
use pleach_core::admit::{self, Amendment, Answer, Denial, Facts, Need, Request, Subject, Verdict};
use pleach_core::model::{items, text};
use pleach_core::quota::{Quota, amounts_json};
use pleach_core::{kind, names};
use serde_json::json;
use tokio::time::Instant;

use crate::intents::Ticket;
use crate::shared::{Shared, lock};
use crate::{reads, tenancy};

/// How long the API server's audiences are remembered. They change only when it restarts.
const AUDIENCES_KEPT: Duration = Duration::from_secs(30);

fn unchecked(error: Error) -> Denial {
    if error.is_outdated() {
        return Denial { code: 409, reason: "Conflict", message: format!("{error}; try again") };
    }
    Denial::unavailable(format!("the request cannot be checked; try again: {error}"))
}

pub async fn judge(shared: &Shared, subject: Subject, request: &Request) -> Result<Amendment, Denial> {
    let mut facts = Facts::new(shared.settings.clone());
    let mut ticket = Ticket::new(shared);
    loop {
        let verdict = admit::admit(shared.controller().index(), &facts, subject, request);
        let needs = match verdict {
            Verdict::Allow(amendment) => {
                ticket.keep();
                return Ok(amendment);
            }
            Verdict::Deny(denial) => return Err(denial),
            Verdict::Needs(needs) => needs,
            Verdict::Announce(intent) => {
                let earlier = ticket.announce(&intent).await.map_err(unchecked)?;
                facts.announced(intent, earlier);
                continue;
            }
        };
        let ask =
            |need: Need| async move { answer(shared, request, &need).await.map(|answer| (need, answer)) };
        let answers: Vec<_> =
            stream::iter(needs).map(ask).buffer_unordered(16).try_collect().await.map_err(unchecked)?;
        answers.into_iter().for_each(|(need, answer)| facts.learn(need, answer));
    }
}

/// The server fills its own audiences into a request for a token that names none. A dry run issues no token.
async fn audiences(shared: &Shared) -> Result<Vec<String>, Error> {
    if let Some((_, known)) = lock(&shared.audiences).clone().filter(|(at, _)| at.elapsed() < AUDIENCES_KEPT)
    {
        return Ok(known);
    }
    let account =
        Path::object(&kind::SERVICE_ACCOUNTS, Some(names::SYSTEM_NAMESPACE), names::SERVICE_ACCOUNT);
    let asked = json!({"spec": {"expirationSeconds": 600}});
    let filled = shared.client.create(&account.join("token").dry_run(), &asked).await?;
    let audiences =
        Vec::from_iter(items(&filled["spec"]["audiences"]).iter().map(|audience| text(audience).to_owned()));
    *lock(&shared.audiences) = Some((Instant::now(), audiences.clone()));
    Ok(audiences)
}

async fn answer(shared: &Shared, request: &Request, need: &Need) -> Result<Answer, Error> {
    let (client, user) = (&shared.client, &request.user_info);
    match need {
        Need::Read(read) => {
            reads::answer(client, &shared.settings, read.clone(), false).await.map(Answer::Read)
        }
        Need::Right(right) => {
            let (verb, kind, namespace, name) = right.attributes();
            let attributes = json!({
                "verb": verb, "group": kind.group, "version": kind.version, "resource": kind.resource,
                "name": name, "namespace": namespace,
            });
            reads::may(client, user, attributes).await.map(Answer::Whether)
        }
        Need::Audiences => audiences(shared).await.map(Answer::Audiences),
        Need::AsksForToken(name) => {
            let account =
                client.find(&Path::object(&kind::SERVICE_ACCOUNTS, Some(&request.namespace), name)).await?;
            Ok(Answer::Whether(account.is_some_and(|it| it["automountServiceAccountToken"] == true)))
        }
        Need::Escape(limits) => {
            let limits = Arc::new(serde_json::from_str(limits).unwrap_or_default());
            Ok(Answer::Escape(
                tenancy::escape_aside(request.namespace.clone(), request.object["spec"].clone(), limits)
                    .await,
            ))
        }
        Need::QuotaTrial => {
            // As it would be generated, which also keeps a huge exponent from the server's parser.
            let Quota { hard, scope, .. } = Quota::of(&request.object);
            let spec = json!({"hard": amounts_json(&hard), "scopeSelector": scope.selector()});
            let quota = json!({"metadata": {"generateName": "hrq-"}, "spec": spec});
            let path = Path::of(&kind::RESOURCE_QUOTAS, Some(&request.namespace)).dry_run();
            match client.create(&path, &quota).await {
                Err(error) if matches!(error.code(), Some(400 | 422)) => {
                    Ok(Answer::QuotaTrial(Some(error.to_string())))
                }
                // A limit on the number of quotas comes after validation, and says nothing of this one.
                Err(error) if error.code() != Some(403) => Err(error),
                _ => Ok(Answer::QuotaTrial(None)),
            }
        }
    }
}
