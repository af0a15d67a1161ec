//! The webhook that gives a Rancher cluster its Pod Security configuration, in the version that it reads.

use pleach_client::{Client, Error, Path};
use pleach_core::admit::{Amendment, Denial, Request};
use pleach_core::kind;
use pleach_core::model::{Meta, text};
use pleach_core::psa::{self, Template, rancher};
use pleach_core::settings::Settings;
use serde_json::json;

fn cannot_check(error: Error) -> Denial {
    Denial::unavailable(format!("the Pod Security configuration cannot be made; try again: {error}"))
}

async fn template(client: &Client, settings: &Settings, name: &str) -> Result<Template, Denial> {
    let templates = kind::kind(
        "management.cattle.io",
        "v3",
        "podsecurityadmissionconfigurationtemplates",
        psa::TEMPLATE_KIND,
    );
    let (kind, own) = name
        .strip_prefix(psa::POLICY_PREFIX)
        .map_or((&templates, name), |name| (&kind::CLUSTER_POLICIES, name));
    let read = match client.find(&Path::object(kind, None, own)).await.map_err(cannot_check)? {
        Some(object) => Template::of(&object, settings),
        None => Template::built_in(name)
            .ok_or_else(|| format!("there is no {} {own:?}; create it first", kind.kind)),
    };
    read.map_err(|why| {
        Denial::bad_request(format!("the label {} cannot be followed: {why}", psa::TEMPLATE_LABEL))
    })
}

pub async fn configure(client: &Client, settings: &Settings, request: &Request) -> Result<Amendment, Denial> {
    let mut cluster = request.object.clone();
    let old = &request.old_object;
    let name = text(&request.object["metadata"]["labels"][psa::TEMPLATE_LABEL]);
    if Meta::of(&cluster).deleting || !rancher::is_provisioned(&cluster) {
        return Ok(Amendment::default());
    }
    if name.is_empty() {
        rancher::remove(&mut cluster, old);
    } else {
        let minor = psa::oldest([rancher::version_of(&cluster)]).map_err(Denial::bad_request)?;
        let plugin = template(client, settings, name).await?.plugin(minor);
        let file = format!("{:#}\n", psa::configuration_of(&plugin));
        let secret = rancher::inject(&mut cluster, &plugin, minor, &file).map_err(Denial::bad_request)?;
        if let Some(secret) = secret.filter(|_| !request.dry_run) {
            let all = Path::of(&kind::SECRETS, Some(&request.namespace));
            let own = all.clone().join(text(&secret["metadata"]["name"]));
            match client.find(&own).await.map_err(cannot_check)? {
                None => drop(client.create(&all, &secret).await.map_err(cannot_check)?),
                Some(stored) if stored["data"] == secret["data"] => {}
                Some(_) => {
                    return Err(Denial::bad_request(format!(
                        "the Secret {} has other content; delete it",
                        secret["metadata"]["name"]
                    )));
                }
            }
        }
    }
    let patch = (cluster != request.object)
        .then(|| json!([{"op": "add", "path": "/spec", "value": cluster["spec"]}]));
    Ok(Amendment { patch, warning: None })
}
