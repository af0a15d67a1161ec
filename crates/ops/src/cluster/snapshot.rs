//! A cluster's trees as they are stored, read once.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Result, bail};
use pleach_client::{Client, Path};
use pleach_core::catalog::Catalog;
use pleach_core::entry::Entry;
use pleach_core::index::{Change, Event, Index, ObjectKey};
use pleach_core::kind::{self, Kind};
use pleach_core::model::{Anchor, Config, Hierarchy, Namespace};
use pleach_core::quota::{Generated, Place, Quota, Stream, is_generated_name};
use pleach_core::settings::Settings;
use pleach_core::types::{Mode, Types};
use pleach_core::{Name, tenancy};
use serde_json::Value;

use super::objects::{list, list_all, name, namespace};

/// It may hold Secrets, so it has no `Debug`.
#[derive(Default)]
pub struct Snapshot {
    pub catalog: Catalog,
    pub namespaces: Vec<Value>,
    pub hierarchies: Vec<Value>,
    pub anchors: Vec<Value>,
    pub configs: Vec<Value>,
    pub quotas: Vec<Value>,
    pub generated: Vec<Value>,
    /// Of both kinds.
    pub policies: Vec<Value>,
    /// Empty until [`Snapshot::read_objects`].
    pub objects: BTreeMap<Kind, Vec<Value>>,
}

impl Snapshot {
    pub async fn read(client: &Client) -> Result<Self> {
        let mut generated = list_all(client, &kind::RESOURCE_QUOTAS).await?;
        generated.retain(|quota| is_generated_name(name(quota)));
        Ok(Self {
            catalog: client.discover().await?,
            namespaces: list_all(client, &kind::NAMESPACES).await?,
            hierarchies: list_all(client, &kind::HIERARCHIES).await?,
            anchors: list_all(client, &kind::ANCHORS).await?,
            configs: list_all(client, &kind::CONFIGS).await?,
            quotas: list_all(client, &kind::QUOTAS).await?,
            generated,
            policies: [
                list_all(client, &kind::POLICIES).await?,
                list_all(client, &kind::CLUSTER_POLICIES).await?,
            ]
            .concat(),
            objects: BTreeMap::new(),
        })
    }

    pub fn config(&self) -> Option<&Value> {
        self.configs.iter().find(|config| name(config) == pleach_core::names::CONFIG)
    }

    pub fn types(&self) -> Types {
        Types::resolve(&self.config().map(Config::of).unwrap_or_default().spec, &self.catalog)
    }

    /// Reads the objects that match a label `selector`, of each kind that is not ignored.
    pub async fn read_objects(&mut self, client: &Client, selector: &str) -> Result<()> {
        let types = self.types();
        if let Some(entry) = types.undiscovered().next() {
            bail!("the API group of {} does not answer; mend its APIService, and try again", entry.resource);
        }
        for found in types.valid.into_iter().filter(|found| found.mode != Mode::Ignore) {
            let path = Path::of(&found.kind, None).with("labelSelector", selector);
            self.objects.insert(found.kind.clone(), list(client, &found.kind, &path).await?);
        }
        Ok(())
    }

    pub fn of_kind(&mut self, kind: &Kind) -> &mut Vec<Value> {
        match kind {
            _ if *kind == *kind::HIERARCHIES => &mut self.hierarchies,
            _ if *kind == *kind::ANCHORS => &mut self.anchors,
            _ => &mut self.configs,
        }
    }

    /// What a manager with `settings` would know once it had started.
    pub fn index(&self, settings: Settings) -> Index {
        let settings = Arc::new(settings);
        let holder = |object: &Value| Name::from(namespace(object).unwrap_or_default());
        let listed = |kind: &Kind, objects: &[Value], change: &dyn Fn(&Value) -> Change| {
            Event::Listed(kind.clone(), objects.iter().map(change).collect())
        };
        let quota = |it| Change::Quota(Place::of(it), Some(Quota::of(it).into()));
        let generated = |it| Change::Generated(Place::of(it), Some(Generated::of(it).into()));
        let mut events = vec![
            Event::CrdsGoing([].into()),
            Event::Discovered(self.catalog.clone()),
            Event::Listed(
                kind::CONFIGS.clone(),
                vec![Change::Config(self.config().map(|it| Config::of(it).into()))],
            ),
            listed(&kind::NAMESPACES, &self.namespaces, &|it| {
                Change::Namespace(name(it).into(), Some(Namespace::of(it).into()))
            }),
            listed(&kind::HIERARCHIES, &self.hierarchies, &|it| {
                Change::Hierarchy(holder(it), Some(Hierarchy::of(it).into()))
            }),
            listed(&kind::ANCHORS, &self.anchors, &|it| Change::Anchor {
                parent: holder(it),
                name: name(it).into(),
                anchor: Some(Anchor::of(it).into()),
            }),
            Event::QuotasListed(Stream::Limits, self.quotas.iter().map(quota).collect()),
            Event::QuotasListed(Stream::Counts, self.generated.iter().map(generated).collect()),
        ];
        for stream in [tenancy::Stream::Policies, tenancy::Stream::ClusterPolicies] {
            let own = self
                .policies
                .iter()
                .filter(|it| namespace(it).is_some() == (stream == tenancy::Stream::Policies));
            events.push(Event::TenancyListed(
                stream,
                own.map(|it| Change::Policy(Place::of(it), Some(tenancy::Policy::of(it).into()))).collect(),
            ));
        }
        events.push(Event::Clock(jiff::Timestamp::now().as_second()));
        for (kind, objects) in &self.objects {
            events.push(listed(kind, objects, &|it| {
                let key = ObjectKey { kind: kind.clone(), namespace: holder(it), name: name(it).into() };
                Change::Object(key, Some(Entry::reduce(&settings, kind, it.clone(), false)))
            }));
        }
        let mut index = Index::new(settings);
        events.into_iter().for_each(|event| drop(index.apply(event)));
        index
    }

    /// Settings under which every namespace that pleach or HNC has managed is managed.
    pub fn widest_settings() -> Settings {
        let mut settings = Settings::default();
        settings.excluded.clear();
        settings
    }
}
