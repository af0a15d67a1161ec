//! Asks the server which kinds it serves. A group that does not answer does not affect the others.

use std::time::Duration;

use futures::{StreamExt, stream};
use pleach_core::catalog::{Catalog, Served};
use pleach_core::kind::kind;
use pleach_core::model::{items, text};
use serde_json::Value;

use crate::{Client, Error, Path};

fn served(group: &str, version: &str, resource: &Value) -> Served {
    Served {
        kind: kind(group, version, text(&resource["name"]), text(&resource["kind"])),
        singular: text(&resource["singularName"]).into(),
        short_names: items(&resource["shortNames"]).iter().map(|name| text(name).into()).collect(),
        namespaced: resource["namespaced"] == true,
        watchable: items(&resource["verbs"]).iter().any(|verb| verb == "watch"),
    }
}

impl Client {
    pub async fn discover(&self) -> Result<Catalog, Error> {
        let mut versions = vec![(String::new(), "v1".to_owned())];
        for group in items(&self.get(&Path::root("apis")).await?["groups"]) {
            let mut offered: Vec<_> = items(&group["versions"]).iter().collect();
            offered.sort_by_key(|offered| offered["version"] != group["preferredVersion"]["version"]);
            versions.extend(
                offered.iter().map(|offered| (text(&group["name"]).into(), text(&offered["version"]).into())),
            );
        }
        let quick = self.with_timeout(Duration::from_secs(4));
        let ask = |(group, version): (String, String)| {
            let client = quick.clone();
            async move {
                let base = if group.is_empty() { Path::root("api") } else { Path::root("apis").join(&group) };
                let reply = client.find(&base.join(&version)).await;
                (group, version, reply)
            }
        };
        let mut replies = stream::iter(versions).map(ask).buffered(8);
        let mut catalog = Catalog::default();
        while let Some((group, version, reply)) = replies.next().await {
            let list = match reply {
                Ok(list) => list.unwrap_or_default(),
                Err(error) if group.is_empty() => return Err(error),
                Err(_) => {
                    catalog.failed.insert(group);
                    continue;
                }
            };
            for resource in items(&list["resources"]) {
                let name = text(&resource["name"]);
                if !name.contains('/') && !catalog.served.iter().any(|known| known.kind.is(&group, name)) {
                    catalog.served.push(served(&group, &version, resource));
                }
            }
        }
        // A group's other versions must not stand in for the one that failed.
        catalog.served.retain(|served| !catalog.failed.contains(&served.kind.group));
        Ok(catalog)
    }
}
