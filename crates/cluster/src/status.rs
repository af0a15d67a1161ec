//! `status`.

use anyhow::{Context, Result};
use pleach_stacks::config::Cluster;
use pleach_stacks::names;

use crate::aws::Aws;
use crate::console::print_line;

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
        if let Some(stack) = aws.find(&physical).await? {
            stacks.push((id, stack));
        }
    }
    let width = stacks.iter().map(|(id, _)| id.len()).max().unwrap_or_default().max(5);
    print_line(format!("{:width$}   STATUS", "STACK"));
    for (id, stack) in &stacks {
        print_line(format!("{id:width$}   {}   {}", stack.status, stack.reason).trim_end());
    }
    for endpoint in &cluster.endpoints {
        if let Some(address) =
            stacks.iter().find_map(|(_, stack)| stack.outputs.get(&names::endpoint(&endpoint.named.id)))
        {
            let relation = if endpoint.hosted_zone.is_some() {
                "is"
            } else {
                "needs a DNS record of yours that makes it"
            };
            print_line(format!("https://{} {relation} an alias of {address}", endpoint.dns_name));
        }
    }
    Ok(())
}
