//! The rules of a role, and the individual rights that they expand to.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use serde::Serialize;
use serde_json::Value;

use crate::kind::qualified;
use crate::model::{items, text};

/// A rule with more individual rights than this is not expanded.
const MAX_RIGHTS: usize = 20_000;

/// One verb on one resource or URL.
#[derive(Debug, Clone, Copy)]
pub enum Right<'a> {
    /// `resource` may have a subresource, as in `pods/log`. An empty `name` is any object.
    Resource {
        verb: &'a str,
        group: &'a str,
        resource: &'a str,
        name: &'a str,
    },
    Url {
        verb: &'a str,
        url: &'a str,
    },
}

#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Rule {
    pub verbs: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub api_groups: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub resources: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub resource_names: Vec<String>,
    #[serde(rename = "nonResourceURLs", skip_serializing_if = "Vec::is_empty")]
    pub urls: Vec<String>,
}

impl Rule {
    pub const FIELDS: [&str; 5] = ["verbs", "apiGroups", "resources", "resourceNames", "nonResourceURLs"];

    pub fn of(rule: &Value) -> Self {
        let [verbs, api_groups, resources, resource_names, urls] =
            Self::FIELDS.map(|key| items(&rule[key]).iter().map(|item| text(item).to_owned()).collect());
        Self { verbs, api_groups, resources, resource_names, urls }
    }

    /// Returns whether the rule would allow `right` if its `resourceNames` were ignored.
    pub fn concerns(&self, right: Right) -> bool {
        let has = |all: &[String], one: &str| all.iter().any(|listed| listed == "*" || listed == one);
        match right {
            Right::Resource { verb, group, resource, .. } => {
                let sub = resource.split_once('/').map(|(_, sub)| sub);
                let by_sub =
                    || sub.is_some() && self.resources.iter().any(|listed| listed.strip_prefix("*/") == sub);
                has(&self.verbs, verb)
                    && has(&self.api_groups, group)
                    && (has(&self.resources, resource) || by_sub())
            }
            Right::Url { verb, url } => {
                let fits = |pattern: &String| {
                    pattern == url
                        || (pattern.ends_with('*') && url.starts_with(pattern.trim_end_matches('*')))
                };
                has(&self.verbs, verb) && self.urls.iter().any(fits)
            }
        }
    }

    pub fn allows(&self, right: Right) -> bool {
        let names = &self.resource_names;
        let is_other_name = |name: &str| !names.is_empty() && !names.iter().any(|listed| listed == name);
        self.concerns(right) && !matches!(right, Right::Resource { name, .. } if is_other_name(name))
    }

    /// Returns what this rule allows and none of `held` does.
    pub fn beyond(&self, held: &[&Self]) -> Vec<Self> {
        let sizes = [&self.verbs, &self.api_groups, &self.resources, &self.resource_names, &self.urls];
        if held.contains(&self) {
            return Vec::new();
        }
        if sizes.iter().fold(1, |size: usize, list| size.saturating_mul(list.len().max(1))) > MAX_RIGHTS {
            return vec![self.clone()];
        }
        fn lacking<'a>(
            verbs: &'a [String],
            held: &[&Rule],
            right: impl Fn(&'a str) -> Right<'a>,
        ) -> Vec<String> {
            verbs.iter().filter(|verb| !held.iter().any(|rule| rule.allows(right(verb)))).cloned().collect()
        }
        let any = [String::new()];
        let mut found = BTreeMap::<Self, BTreeSet<String>>::new();
        let names = if self.resource_names.is_empty() { &any[..] } else { &self.resource_names };
        // To the server, the name "" matches a request with no name. Here it stands for any name, so only
        // held rules without `resourceNames` can cover it.
        let unnamed = Vec::from_iter(held.iter().copied().filter(|rule| rule.resource_names.is_empty()));
        let held = if self.resource_names.is_empty() { &unnamed } else { held };
        let pairs = self
            .api_groups
            .iter()
            .flat_map(|group| self.resources.iter().map(move |resource| (group, resource)));
        for (group, resource) in pairs {
            for name in names {
                let verbs =
                    lacking(&self.verbs, held, |verb| Right::Resource { verb, group, resource, name });
                let resource_names = Vec::from_iter((!name.is_empty()).then(|| name.clone()));
                let rule = Self { verbs, api_groups: vec![group.clone()], resource_names, ..Self::default() };
                found.entry(rule).or_default().insert(resource.clone());
            }
        }
        let urls = self.urls.iter().map(|url| {
            let verbs = lacking(&self.verbs, held, |verb| Right::Url { verb, url });
            Self { verbs, urls: vec![url.clone()], ..Self::default() }
        });
        let resources =
            found.into_iter().map(|(rule, resources)| Self { resources: Vec::from_iter(resources), ..rule });
        resources.chain(urls).filter(|rule| !rule.verbs.is_empty()).collect()
    }
}

/// Formats the rule as in `get,list pods,deployments.apps (only web)`.
impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let qualify = |group: &str, resource: &str| match resource.split_once('/') {
            Some((resource, sub)) => format!("{}/{sub}", qualified(resource, group)),
            None => qualified(resource, group),
        };
        let each = self
            .api_groups
            .iter()
            .flat_map(|group| self.resources.iter().map(move |resource| qualify(group, resource)));
        write!(
            f,
            "{} {}",
            self.verbs.join(","),
            Vec::from_iter(each.chain(self.urls.iter().cloned())).join(",")
        )?;
        if self.resource_names.is_empty() {
            Ok(())
        } else {
            write!(f, " (only {})", self.resource_names.join(","))
        }
    }
}
