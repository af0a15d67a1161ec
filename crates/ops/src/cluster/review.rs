//! Asks the manager questions through TreeReviews, which it answers within the caller's rights.

use anyhow::{Result, anyhow, bail};
use pleach_client::{Client, Path};
use pleach_core::explain::{Member, Question};
use pleach_core::{kind, names};
use serde::de::DeserializeOwned;
use serde_json::json;

use crate::format::hint;

const NOT_INSTALLED: &str =
    "this cluster answers no TreeReview; have its admin run `pleach install` of this release";

/// Sends a TreeReview. The inner error is the manager's refusal, with its status code.
async fn send<T: DeserializeOwned>(client: &Client, question: &Question) -> Result<Result<T, (u16, String)>> {
    let kind = &kind::REVIEWS;
    let review = json!({
        "apiVersion": kind.api_version(),
        "kind": kind.kind,
        "metadata": {"name": names::REVIEW},
        "spec": question,
    });
    let error = match client.create(&Path::of(kind, None).dry_run(), &review).await {
        Ok(mut reviewed) if reviewed["status"].is_object() => {
            return Ok(Ok(serde_json::from_value(reviewed["status"]["answer"].take())?));
        }
        Ok(_) => bail!(NOT_INSTALLED),
        Err(error) => error,
    };
    match (error.code(), error.denial()) {
        (Some(code), Some(denial)) => Ok(Err((code, denial.reason.into()))),
        _ if error.is_impersonation_refused() => Err(error.into()),
        (Some(403 | 404 | 409), _) => bail!(NOT_INSTALLED),
        _ if error.is_webhook_failure() => {
            bail!("no manager answers, or an older one does; `pleach doctor` says more")
        }
        _ => Err(error.into()),
    }
}

pub async fn namespaces(client: &Client) -> Result<Vec<Member>> {
    send(client, &Question::Namespaces).await?.map_err(|(_, why)| anyhow!(why))
}

/// Suggests a similar namespace that the caller may use, or nothing if the caller may use `name`.
pub async fn namespace_hint(client: &Client, name: &str) -> String {
    let usable = namespaces(client).await.unwrap_or_default();
    if usable.iter().any(|member| member.name == name) {
        String::new()
    } else {
        hint(name, usable.iter().map(|member| &member.name), "")
    }
}

pub async fn ask<T: DeserializeOwned>(client: &Client, question: &Question) -> Result<T> {
    match (send(client, question).await?, question) {
        (Ok(answer), _) => Ok(answer),
        (
            Err((403 | 404, why)),
            Question::Quota { namespace }
            | Question::Namespace { namespace }
            | Question::Object { namespace, .. },
        ) => {
            bail!("{why}{}", namespace_hint(client, namespace).await)
        }
        (Err((_, why)), _) => bail!(why),
    }
}
