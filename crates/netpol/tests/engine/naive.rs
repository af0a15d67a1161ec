//! Evaluates one connection under one plugin, directly from the manifests. It shares no code with the engine.

use std::net::IpAddr;

use serde_json::Value;

/// An endpoint at one address. `pod` and `namespace` are null outside the cluster.
#[derive(Clone, Copy)]
pub struct Party<'a> {
    pub pod: &'a Value,
    pub namespace: &'a Value,
    pub address: &'a str,
}

#[derive(Clone, Copy, Default)]
pub struct Plugin {
    pub blocks_match_pods: bool,
    pub isolates_hosts: bool,
    pub selects_hosts: bool,
    pub same_node: bool,
}

#[derive(Clone, Copy)]
pub struct Side<'a> {
    pub ingress: bool,
    pub subject: Party<'a>,
    pub peer: Party<'a>,
    pub protocol: &'a str,
    pub port: u16,
    pub plugin: Plugin,
}

fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn selects(selector: &Value, object: &Value) -> bool {
    let labels = &object["metadata"]["labels"];
    let holds = |term: &Value| {
        let value = &labels[term["key"].as_str().unwrap()];
        match term["operator"].as_str().unwrap() {
            "In" => items(&term["values"]).contains(value),
            "NotIn" => !items(&term["values"]).contains(value),
            operator => value.is_null() == (operator == "DoesNotExist"),
        }
    };
    selector["matchLabels"].as_object().into_iter().flatten().all(|(key, value)| labels[key] == *value)
        && items(&selector["matchExpressions"]).iter().all(holds)
}

fn has(cidr: &Value, address: &str) -> bool {
    let bits = |text: &str| match text.parse().unwrap() {
        IpAddr::V4(ip) => (4, u128::from(ip.to_bits()) << 96),
        IpAddr::V6(ip) => (6, ip.to_bits()),
    };
    let (base, length) = cidr.as_str().unwrap().split_once('/').unwrap();
    let base = bits(base);
    let address = bits(address);
    base.0 == address.0 && (base.1 ^ address.1).leading_zeros() >= length.parse().unwrap()
}

impl Party<'_> {
    fn is_host(&self) -> bool {
        self.pod["spec"]["hostNetwork"] == true
    }

    fn is_in(&self, group: &Value) -> bool {
        let namespaces = &group["namespaces"];
        let pods = &group["pods"];
        !self.pod.is_null()
            && !self.is_host()
            && ((namespaces.is_object() && selects(namespaces, self.namespace))
                || (pods.is_object()
                    && selects(&pods["namespaceSelector"], self.namespace)
                    && selects(&pods["podSelector"], self.pod)))
    }
}

impl Side<'_> {
    fn words(&self) -> [&str; 3] {
        if self.ingress { ["ingress", "from", "Ingress"] } else { ["egress", "to", "Egress"] }
    }

    fn is_named(&self, name: &Value) -> bool {
        let destination = if self.ingress { self.subject } else { self.peer };
        let mut ports = items(&destination.pod["spec"]["containers"][0]["ports"]).iter();
        ports.any(|port| {
            port["name"] == *name && port["protocol"] == self.protocol && port["containerPort"] == self.port
        })
    }

    fn is_between(&self, first: &Value, last: &Value) -> bool {
        first
            .as_u64()
            .zip(last.as_u64())
            .is_some_and(|(first, last)| (first..=last).contains(&self.port.into()))
    }

    fn isolates(&self, policy: &Value) -> bool {
        let spec = &policy["spec"];
        let [rules, _, name] = self.words();
        let lists = match items(&spec["policyTypes"]) {
            [] => self.ingress || !items(&spec[rules]).is_empty(),
            types => types.iter().any(|listed| listed == name),
        };
        policy["kind"] == "NetworkPolicy"
            && lists
            && policy["metadata"]["namespace"] == self.subject.pod["metadata"]["namespace"]
            && selects(&spec["podSelector"], self.subject.pod)
            && (!self.subject.is_host() || self.plugin.isolates_hosts)
    }

    /// Returns whether a rule of this NetworkPolicy allows the connection.
    pub fn is_granted_by(&self, policy: &Value) -> bool {
        let peer = self.peer;
        let [rules, peers, _] = self.words();
        let is_peer = |entry: &Value| match (&entry["ipBlock"], &entry["namespaceSelector"]) {
            (Value::Null, _) if peer.pod.is_null() || (peer.is_host() && !self.plugin.selects_hosts) => false,
            (Value::Null, Value::Null) => {
                peer.pod["metadata"]["namespace"] == policy["metadata"]["namespace"]
                    && selects(&entry["podSelector"], peer.pod)
            }
            (Value::Null, namespaces) => {
                selects(namespaces, peer.namespace) && selects(&entry["podSelector"], peer.pod)
            }
            (block, _) => {
                (peer.pod.is_null() || (self.plugin.blocks_match_pods && !peer.address.is_empty()))
                    && has(&block["cidr"], peer.address)
                    && !items(&block["except"]).iter().any(|except| has(except, peer.address))
            }
        };
        let is_port = |entry: &Value| {
            entry["protocol"].as_str().unwrap_or("TCP") == self.protocol
                && (entry["port"].is_null()
                    || entry["port"] == self.port
                    || self.is_named(&entry["port"])
                    || self.is_between(&entry["port"], &entry["endPort"]))
        };
        let any = |list: &Value, test: &dyn Fn(&Value) -> bool| {
            items(list).is_empty() || items(list).iter().any(test)
        };
        self.isolates(policy)
            && items(&policy["spec"][rules])
                .iter()
                .any(|rule| any(&rule[peers], &is_peer) && any(&rule["ports"], &is_port))
    }

    /// Returns the action of each matching policy with the lowest priority value, or `Pass` if none matches.
    fn tier<'a>(&self, objects: &'a [Value], tier: &str, old_kind: &str) -> Vec<&'a str> {
        let [rules, peers, _] = self.words();
        let is_port = |entry: &Value| {
            let new = &entry[self.protocol.to_lowercase()]["destinationPort"];
            let number = &entry["portNumber"];
            let range = &entry["portRange"];
            self.is_named(&entry["namedPort"])
                || self.is_named(&entry["destinationNamedPort"])
                || new["number"] == self.port
                || self.is_between(&new["range"]["start"], &new["range"]["end"])
                || (number["protocol"] == self.protocol && number["port"] == self.port)
                || (range["protocol"] == self.protocol && self.is_between(&range["start"], &range["end"]))
        };
        let matches = |rule: &&Value| {
            let is_peer = |entry: &Value| {
                self.peer.is_in(entry)
                    || items(&entry["networks"]).iter().any(|cidr| has(cidr, self.peer.address))
            };
            let ports = [items(&rule["ports"]), items(&rule["protocols"])].concat();
            items(&rule[peers]).iter().any(is_peer) && (ports.is_empty() || ports.iter().any(is_port))
        };
        let policies = objects
            .iter()
            .filter(|object| object["kind"] == old_kind || object["spec"]["tier"] == tier)
            .map(|object| &object["spec"]);
        let said: Vec<_> = policies
            .filter(|spec| self.subject.is_in(&spec["subject"]))
            .filter_map(|spec| {
                Some((
                    spec["priority"].as_u64(),
                    items(&spec[rules]).iter().find(matches)?["action"].as_str()?,
                ))
            })
            .collect();
        match said.iter().map(|(priority, _)| priority).min() {
            None => vec!["Pass"],
            Some(lowest) => {
                said.iter().filter(|(priority, _)| priority == lowest).map(|(_, action)| *action).collect()
            }
        }
    }

    /// Returns one answer for each way to break a tie.
    pub fn answers(&self, objects: &[Value]) -> Vec<bool> {
        if self.subject.pod.is_null() {
            return vec![true];
        }
        let below = || match objects.iter().any(|object| self.isolates(object)) {
            true => vec![
                (self.peer.is_host() && self.plugin.same_node)
                    || objects.iter().any(|object| self.is_granted_by(object)),
            ],
            false => self
                .tier(objects, "Baseline", "BaselineAdminNetworkPolicy")
                .iter()
                .map(|action| *action != "Deny")
                .collect(),
        };
        let admin = self.tier(objects, "Admin", "AdminNetworkPolicy");
        admin
            .into_iter()
            .flat_map(|action| if action == "Pass" { below() } else { vec![action != "Deny"] })
            .collect()
    }
}
