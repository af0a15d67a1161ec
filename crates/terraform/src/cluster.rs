//! Cluster access that all resources share: finding objects, waiting, and walking a tree.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use futures::{StreamExt, TryStreamExt, stream};
use pleach_client::{Client, Error, Path};
use pleach_core::kind::{self, KindInfo};
use pleach_core::model::{Hierarchy, Namespace};
use pleach_core::names;
use pleach_netpol::network::ancestry;
use regex::RegexSet;
use serde_json::Value;

pub struct Cluster {
    pub client: Client,
    /// The patterns of label keys, and of annotation keys, that an import leaves out.
    pub ignored: [RegexSet; 2],
    pub timeout: Duration,
    pub is_stopped: AtomicBool,
}

pub struct Wait<'a> {
    cluster: &'a Cluster,
    began: Instant,
}

impl Wait<'_> {
    /// Sleeps before the next poll, or fails on a timeout or an interrupt. `why` says what is being waited
    /// for.
    pub async fn pause(&self, why: &str) -> Result<()> {
        let waited = self.began.elapsed();
        ensure!(
            !self.cluster.is_stopped.load(Ordering::Relaxed),
            "it was interrupted while {why}; apply again"
        );
        ensure!(
            waited < self.cluster.timeout,
            "after {:?}, {why}; see `pleach doctor`, and apply again",
            self.cluster.timeout
        );
        tokio::time::sleep((waited / 4).clamp(Duration::from_millis(20), Duration::from_secs(1))).await;
        Ok(())
    }
}

/// One namespace of a tree.
pub struct Member {
    pub name: String,
    pub depth: usize,
    pub hierarchy: Hierarchy,
}

/// Turns a 403 into `None`, for reads that the caller may lack the right to make.
pub fn if_allowed<T>(outcome: Result<T>) -> Result<Option<T>> {
    match outcome {
        Err(error) if error.downcast_ref::<Error>().is_some_and(|error| error.code() == Some(403)) => {
            Ok(None)
        }
        other => other.map(Some),
    }
}

impl Cluster {
    pub fn wait(&self) -> Wait<'_> {
        Wait { cluster: self, began: Instant::now() }
    }

    /// Returns `None` only if the server says that this object, and not its kind, is absent. `namespace` is
    /// empty for a cluster-scoped kind.
    pub async fn find(&self, kind: &KindInfo, namespace: &str, name: &str) -> Result<Option<Value>> {
        match self
            .client
            .get(&Path::object(kind, Some(namespace).filter(|namespace| !namespace.is_empty()), name))
            .await
        {
            Err(error) if error.is_not_found() && error.missing_object() == Some(name) => Ok(None),
            Err(error) if error.is_not_found() => {
                bail!("the server does not serve {kind}; check the host, and that pleach is installed")
            }
            found => Ok(Some(found?)),
        }
    }

    pub async fn list(&self, kind: &KindInfo, namespace: &str) -> Result<Vec<Value>> {
        Ok(self.client.list(&Path::of(kind, Some(namespace))).await?)
    }

    /// Returns a namespace, or `None` if it is absent or the caller may not read it.
    pub async fn namespace(&self, name: &str) -> Result<Option<Namespace>> {
        Ok(if_allowed(self.find(&kind::NAMESPACES, "", name).await)?
            .flatten()
            .map(|object| Namespace::of(&object)))
    }

    pub async fn hierarchy(&self, name: &str) -> Result<Hierarchy> {
        Ok(self
            .find(&kind::HIERARCHIES, name, names::HIERARCHY)
            .await?
            .map(|object| Hierarchy::of(&object))
            .unwrap_or_default())
    }

    /// Returns a subtree, level by level. It follows the hierarchies, because a tenant can read those.
    pub async fn subtree(&self, top: &str) -> Result<Vec<Member>> {
        let mut all = Vec::<Member>::new();
        let mut level = vec![top.to_owned()];
        let mut seen = std::collections::HashSet::from([top.to_owned()]);
        for depth in 0.. {
            let each = |name: String| async move {
                let hierarchy = self.hierarchy(&name).await?;
                anyhow::Ok(Member { name, depth, hierarchy })
            };
            let found: Vec<_> = stream::iter(level).map(each).buffered(16).try_collect().await?;
            level = found.iter().flat_map(|member| member.hierarchy.status.children.clone()).collect();
            level.retain(|child| seen.insert(child.clone()));
            all.extend(found);
            if level.is_empty() {
                break;
            }
        }
        Ok(all)
    }
}

/// Returns a namespace's ancestors, from the root down to its parent.
pub fn ancestors(name: &str, namespace: &Namespace) -> Vec<String> {
    ancestry(name, &namespace.labels)
        .into_iter()
        .filter(|ancestor| *ancestor != name)
        .map(String::from)
        .collect()
}
