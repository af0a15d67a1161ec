//! The names that users' manifests and scripts rely on, and Kubernetes' rules for names.

pub const GROUP: &str = "hnc.x-k8s.io";
pub const VERSION: &str = "v1alpha2";
pub const API_VERSION: &str = "hnc.x-k8s.io/v1alpha2";
pub const HIERARCHY: &str = "hierarchy";
pub const CONFIG: &str = "config";

pub const SYSTEM_NAMESPACE: &str = "hnc-system";
pub const SERVICE_ACCOUNT: &str = "pleach";
pub const MANAGER_USER: &str = "system:serviceaccount:hnc-system:pleach";

/// The user that quota admission charges a request as.
pub const API_SERVER_USER: &str = "system:apiserver";
/// The ConfigMap in which replicas tell each other of the changes that they admit.
pub const MOVES: &str = "pleach-moves";

/// The name of the ResourceQuota for all quotas without a scope, and the start of the others' names.
pub const GENERATED_QUOTA: &str = "hrq.hnc.x-k8s.io";
pub const QUOTA_LABEL: &str = "hnc.x-k8s.io/hrq";

pub const TREE_LABEL_SUFFIX: &str = ".tree.hnc.x-k8s.io/depth";
pub const INCLUDED: &str = "hnc.x-k8s.io/included-namespace";
pub const SUBNAMESPACE_OF: &str = "hnc.x-k8s.io/subnamespace-of";
pub const EXTERNAL_MANAGER: &str = "hnc.x-k8s.io/managed-by";
pub const INHERITED_FROM: &str = "hnc.x-k8s.io/inherited-from";
pub const MANAGED_BY: &str = "app.kubernetes.io/managed-by";
pub const NAMESPACE_NAME: &str = "kubernetes.io/metadata.name";
pub const PARENT: &str = "pleach.dev/parent";
/// On a hierarchy: `OLD/NEW`, which asks the manager to move a namespace whose annotation names its parent.
pub const MOVE: &str = "pleach.dev/move";
pub const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";
/// The only name that a TreeReview can have.
pub const REVIEW: &str = "review";
/// On a namespace with children or anchors. It selects the sources that admission must see.
pub const HAS_CHILDREN: &str = "pleach.dev/has-children";

/// A label that is set for a moment, so that a request for the version before can no longer be stored.
pub const FENCED: &str = "pleach.dev/fenced";
/// On a HierarchicalResourceQuota that may grant only what another quota grants already.
pub const BORROWED: &str = "pleach.dev/borrowed-scope";

pub const POD_SECURITY: &str = "pod-security.kubernetes.io/";
/// Labels on a namespace under any policy, under a network boundary, and under defaults for pods.
pub const BOUND: &str = "pleach.dev/tenancy";
pub const ISOLATED: &str = "pleach.dev/isolated";
pub const HARDENED: &str = "pleach.dev/workloads";
/// The value of the last, where a setting is required.
pub const REQUIRED: &str = "required";
/// Annotations on a namespace: what its policies come to, and the labels that it had before them.
pub const IN_FORCE: &str = "pleach.dev/in-force";
pub const OWN_LABELS: &str = "pleach.dev/raised-labels";
/// The label on a generated NetworkPolicy, and the start of its name.
pub const BOUNDARY_LABEL: &str = "pleach.dev/boundary";
pub const BOUNDARY_NAME: &str = "pleach-boundary";
/// On a generated NetworkPolicy that has no room for all that its policies allow.
pub const TRUNCATED: &str = "pleach.dev/truncated";
/// On an anchor: the managed labels that a tenant created it with, as `KEY=VALUE` with commas between.
pub const CHOSEN_LABELS: &str = "pleach.dev/chosen-labels";
/// Annotations on an anchor.
pub const EXPIRES: &str = "pleach.dev/expires";
pub const EXPIRY_WARNED: &str = "pleach.dev/expiry-announced";

/// Admission's refusal of a charge begins with this. The manager looks for it in the errors of its own writes.
pub const QUOTA_EXCEEDED: &str = "exceeded hierarchical quota";
/// Admission's refusal of a request for a move begins with this, if the namespace is a plain child. Clients then
/// set `spec.parent` instead.
pub const NOT_A_SUBNAMESPACE: &str = "no annotation of namespace";

pub const ANCHOR_FINALIZER: &str = "hnc.x-k8s.io";
pub const HIERARCHY_FINALIZER: &str = "hnc.x-k8s.io/hasSubnamespace";

pub fn tree_label(namespace: &str) -> String {
    format!("{namespace}{TREE_LABEL_SUFFIX}")
}

/// The ancestor that a tree label names.
pub fn tree_label_owner(key: &str) -> Option<&str> {
    key.strip_suffix(TREE_LABEL_SUFFIX)
}

pub fn key_prefix(key: &str) -> &str {
    key.split_once('/').map_or("", |(prefix, _)| prefix)
}

pub fn is_hnc_key(key: &str) -> bool {
    key_prefix(key).ends_with(GROUP)
}

/// Keys with a meaning of their own, which no flag can turn into managed metadata.
pub fn is_reserved_key(key: &str) -> bool {
    let prefix = key_prefix(key);
    is_hnc_key(key) || prefix == "pleach.dev" || prefix.ends_with(".pleach.dev") || key == NAMESPACE_NAME
}

fn is_word(text: &str, edge: fn(u8) -> bool, inner: &[u8]) -> bool {
    let bytes = text.as_bytes();
    bytes.first().is_some_and(|&b| edge(b))
        && bytes.last().is_some_and(|&b| edge(b))
        && bytes.iter().all(|&b| edge(b) || inner.contains(&b))
}

fn is_dns_word(text: &str) -> bool {
    is_word(text, |b| b.is_ascii_lowercase() || b.is_ascii_digit(), b"-")
}

pub const DNS_LABEL_RULE: &str =
    "use at most 63 lower-case letters, digits and '-', starting and ending with a letter or digit";

pub fn is_dns_label(text: &str) -> bool {
    text.len() <= 63 && is_dns_word(text)
}

pub fn is_dns_subdomain(text: &str) -> bool {
    text.len() <= 253 && text.split('.').all(is_dns_word)
}

/// Whether it has only the characters of a container image's name.
pub fn is_image(text: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_alphanumeric())
        && text.chars().all(|c| c.is_ascii_alphanumeric() || "._-/:@".contains(c))
}

pub fn is_label_value(text: &str) -> bool {
    text.is_empty() || (text.len() <= 63 && is_word(text, |b| b.is_ascii_alphanumeric(), b"-_."))
}

/// Whether `key` can name a label or an annotation.
pub fn is_qualified_name(key: &str) -> bool {
    let name = match key.split_once('/') {
        Some((prefix, name)) if is_dns_subdomain(prefix) => name,
        Some(_) => return false,
        None => key,
    };
    !name.is_empty() && is_label_value(name)
}

/// The first `limit` of `items`, joined, with a count of the rest.
pub fn abridge<T: AsRef<str>>(items: &[T], limit: usize) -> String {
    let shown = items.iter().take(limit).map(AsRef::as_ref).collect::<Vec<_>>().join(", ");
    match items.len().saturating_sub(limit) {
        0 => shown,
        more => format!("{shown} and {more} more"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_follow_kubernetes_rules() {
        for good in ["a", "a-1", "0", &"x".repeat(63)] {
            assert!(is_dns_label(good), "{good}");
        }
        for bad in ["", "A", "a.b", "-a", "a-", "é", "a/b", &"x".repeat(64)] {
            assert!(!is_dns_label(bad), "{bad}");
        }
        for good in ["a", "A_b.c", "example.com/x", &tree_label(&"x".repeat(63))] {
            assert!(is_qualified_name(good), "{good}");
        }
        for bad in ["", "/a", "a/", "a/b/c", "A.com/x", "a b", "a..b/c"] {
            assert!(!is_qualified_name(bad), "{bad}");
        }
    }
}
