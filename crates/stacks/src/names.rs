//! The names that deployed stacks depend on. The rules for logical IDs are kube-aws's, and can never change.

/// The three certificate authorities, by their names in Secrets Manager.
pub const CLUSTER_CA: &str = "ca";
pub const ETCD_CA: &str = "etcd-ca";
pub const FRONT_PROXY_CA: &str = "front-proxy-ca";
pub const SERVICE_ACCOUNT: &str = "service-account";
pub const KEYS: [&str; 4] = [CLUSTER_CA, ETCD_CA, FRONT_PROXY_CA, SERVICE_ACCOUNT];
/// The secret in which controllers leave a token for workers.
pub const JOIN: &str = "join";

fn capitalised(word: &str) -> String {
    word.char_indices().map(|(at, c)| if at == 0 { c.to_ascii_uppercase() } else { c }).collect()
}

/// `control-plane` gives `Controlplane`.
pub fn stack_id(name: &str) -> String {
    capitalised(&name.replace('-', ""))
}

/// `private-a` gives `PrivateA`.
pub fn subnet_id(name: &str) -> String {
    name.split('-').map(capitalised).collect()
}

/// A name that [`stack_id`] turns into `id`, if one does.
pub fn stack_name(id: &str) -> Option<String> {
    let lowered = id.char_indices().map(|(at, c)| if at == 0 { c.to_ascii_lowercase() } else { c });
    let name = if id == "Controlplane" { "control-plane".into() } else { String::from_iter(lowered) };
    (stack_id(&name) == id).then_some(name)
}

/// A name that [`subnet_id`] turns into `id`, if one does.
pub fn subnet_name(id: &str) -> Option<String> {
    let each =
        |c: char| if c.is_ascii_uppercase() { format!("-{}", c.to_ascii_lowercase()) } else { c.into() };
    let name = String::from_iter(id.chars().map(each)).trim_start_matches('-').to_owned();
    (subnet_id(&name) == id).then_some(name)
}

pub fn secret(cluster: &str, name: &str) -> String {
    format!("pleach/{cluster}/{name}")
}

/// The start of the logical IDs of an endpoint, and the key of the output with its load balancer's address.
pub fn endpoint(id: &str) -> String {
    format!("Endpoint{id}")
}
