//! The names that deployed stacks depend on. Logical IDs follow kube-aws's rules, which must never change.

/// The three certificate authorities, by their names in Secrets Manager.
pub const CLUSTER_CA: &str = "ca";
pub const ETCD_CA: &str = "etcd-ca";
pub const FRONT_PROXY_CA: &str = "front-proxy-ca";
pub const SERVICE_ACCOUNT: &str = "service-account";
pub const KEYS: [&str; 4] = [CLUSTER_CA, ETCD_CA, FRONT_PROXY_CA, SERVICE_ACCOUNT];
/// The secret in which controllers store a join token for workers.
pub const JOIN: &str = "join";

fn capitalised(word: &str) -> String {
    word.char_indices().map(|(index, c)| if index == 0 { c.to_ascii_uppercase() } else { c }).collect()
}

/// Returns a stack's logical ID: `control-plane` becomes `Controlplane`.
pub fn stack_id(name: &str) -> String {
    capitalised(&name.replace('-', ""))
}

/// Returns a subnet's logical ID: `private-a` becomes `PrivateA`.
pub fn subnet_id(name: &str) -> String {
    name.split('-').map(capitalised).collect()
}

/// Returns a name that [`stack_id`] turns into `id`, if there is one.
pub fn stack_name(id: &str) -> Option<String> {
    let lowered = id.char_indices().map(|(index, c)| if index == 0 { c.to_ascii_lowercase() } else { c });
    let name = if id == "Controlplane" { "control-plane".into() } else { String::from_iter(lowered) };
    (stack_id(&name) == id).then_some(name)
}

/// Returns a name that [`subnet_id`] turns into `id`, if there is one.
pub fn subnet_name(id: &str) -> Option<String> {
    let hyphenate =
        |c: char| if c.is_ascii_uppercase() { format!("-{}", c.to_ascii_lowercase()) } else { c.into() };
    let name = String::from_iter(id.chars().map(hyphenate)).trim_start_matches('-').to_owned();
    (subnet_id(&name) == id).then_some(name)
}

pub fn secret(cluster: &str, name: &str) -> String {
    format!("pleach/{cluster}/{name}")
}

/// Returns the prefix of an endpoint's logical IDs, which is also the key of the output that holds its load
/// balancer's address.
pub fn endpoint(id: &str) -> String {
    format!("Endpoint{id}")
}
