//! `status`.

use anyhow::{Context, Result};
use pleach_stacks::config::Cluster;
use pleach_stacks::names;

use crate::aws::Aws;
use crate::console::say;

pub async fn run(aws: &Aws, cluster: &Cluster) -> Result<()> {
    let absent = || {
        format!(
            "there is no stack {} in {}; make it with `pleach cluster apply`",
            cluster.name, cluster.store.region
        )
    };
    let root = aws.find(&cluster.name).await?.with_context(absent)?;
    let mut stacks = vec![(cluster.name.clone(), root.clone())];
    for (id, physical) in aws.children(&root.id).await? {
        stacks.extend(aws.find(&physical).await?.map(|it| (id, it)));
    }
    let width = stacks.iter().map(|it| it.0.len()).max().unwrap_or_default().max(5);
    say(format!("{:width$}   STATUS", "STACK"));
    stacks.iter().for_each(|(id, it)| say(format!("{id:width$}   {}   {}", it.status, it.reason).trim_end()));
    for endpoint in &cluster.endpoints {
        if let Some(address) =
            stacks.iter().find_map(|it| it.1.outputs.get(&names::endpoint(&endpoint.named.id)))
        {
            let duty = if endpoint.hosted_zone.is_some() {
                "is"
            } else {
                "needs a DNS record of yours that makes it"
            };
            say(format!("https://{} {duty} an alias of {address}", endpoint.dns_name));
        }
    }
    Ok(())
}
