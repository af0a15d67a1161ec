//! What discovery found, and the lookup of a kind by the name that a user wrote.

use std::collections::BTreeSet;

use crate::kind::Kind;

#[derive(Debug, Clone, PartialEq)]
pub struct Served {
    pub kind: Kind,
    pub singular: String,
    pub short_names: Vec<String>,
    pub namespaced: bool,
    pub watchable: bool,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Catalog {
    /// Each resource at its preferred version, in the server's order: the core group is first.
    pub served: Vec<Served>,
    /// The groups that did not answer. Their resources are unknown, and must not be treated as absent.
    pub failed: BTreeSet<String>,
}

impl Served {
    fn is_called(&self, name: &str) -> bool {
        [&self.kind.resource, &self.singular, &self.kind.kind]
            .iter()
            .any(|known| known.eq_ignore_ascii_case(name))
    }
}

impl Catalog {
    /// Finds a plural or singular name. An empty group matches any.
    pub fn find(&self, group: &str, resource: &str) -> Option<&Served> {
        self.in_group(group).find(|served| !resource.is_empty() && served.is_called(resource))
    }

    /// Finds any name that kubectl accepts, including short names and `NAME[.VERSION].GROUP`.
    pub fn find_like_kubectl(&self, text: &str) -> Option<&Served> {
        let text = text.to_ascii_lowercase();
        let (name, suffix) = text.split_once('.').unwrap_or((&text, ""));
        let lookup = |group| {
            self.find(group, name).or_else(|| {
                self.in_group(group).find(|served| served.short_names.iter().any(|short| short == name))
            })
        };
        lookup(suffix).or_else(|| lookup(suffix.split_once('.')?.1)).or_else(|| {
            self.served.iter().find(|served| served.is_called(name) && served.kind.group.starts_with(suffix))
        })
    }

    fn in_group<'a>(&'a self, group: &str) -> impl Iterator<Item = &'a Served> {
        self.served.iter().filter(move |served| group.is_empty() || served.kind.group == group)
    }

    /// Keeps what `earlier` knew of the groups that failed this time.
    pub fn fill_from(&mut self, earlier: &Catalog) {
        let kept = earlier.served.iter().filter(|served| self.failed.contains(&served.kind.group));
        self.served.extend(kept.cloned());
    }
}
