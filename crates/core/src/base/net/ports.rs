//! Sets of ports, of all three protocols at once.

use std::collections::BTreeMap;
use std::fmt;

use serde::ser::{Serialize, Serializer};
use serde_json::json;

use super::ranges::Ranges;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Protocol {
    Sctp,
    Tcp,
    Udp,
}

impl Protocol {
    pub const ALL: [Self; 3] = [Self::Sctp, Self::Tcp, Self::Udp];

    pub fn as_str(self) -> &'static str {
        ["SCTP", "TCP", "UDP"][self as usize]
    }

    pub fn parse(text: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|protocol| protocol.as_str() == text)
    }

    pub fn ports(self, first: u16, last: u16) -> Ports {
        let point = |port: u16| (self as u32) << 16 | u32::from(port);
        Ports::between(point(first), point(last))
    }

    pub fn port(self, port: u16) -> Ports {
        self.ports(port, port)
    }

    pub fn every_port(self) -> Ports {
        self.ports(1, u16::MAX)
    }
}

/// A set of ports, each with its protocol in the upper bits. No port is 0, so a range never spans two
/// protocols.
pub type Ports = Ranges<u32>;

/// The ports that a pod's containers give names to.
pub type PortNames = BTreeMap<String, Ports>;

impl Ports {
    pub fn all() -> Self {
        (0..3).map(|protocol| (protocol << 16 | 1, protocol << 16 | 0xffff)).collect()
    }

    pub fn spans(&self) -> impl Iterator<Item = (Protocol, u16, u16)> {
        self.runs()
            .iter()
            .map(|&(first, last)| (Protocol::ALL[first as usize >> 16], first as u16, last as u16))
    }
}

/// Writes, for example, `SCTP 9,TCP 80,8000-8100`. The alternate form, `{:#}`, is for use inside a sentence.
impl fmt::Display for Ports {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if *self == Self::all() {
            return f.write_str(if f.alternate() { "every port" } else { "All Connections" });
        }
        let mut previous = None;
        for (protocol, first, last) in self.spans() {
            f.write_str(if previous.is_some() { "," } else { "" })?;
            if previous.replace(protocol) != Some(protocol) {
                write!(f, "{} ", protocol.as_str())?;
            }
            if first == last { write!(f, "{first}") } else { write!(f, "{first}-{last}") }?;
        }
        Ok(())
    }
}

impl Serialize for Ports {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let span = |(protocol, first, last): (Protocol, _, _)| {
            let protocol = protocol.as_str();
            json!({"protocol": protocol, "port": first, "endPort": last})
        };
        serializer.collect_seq(self.spans().map(span))
    }
}

pub fn is_port_name(name: &str) -> bool {
    name.len() <= 15
        && crate::names::is_dns_label(name)
        && !name.contains("--")
        && name.contains(char::is_lowercase)
}

/// The ports that a rule lists.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub struct RulePorts {
    pub numbers: Ports,
    /// The named ports. Each name maps to the ports that it could stand for, which are all those of its
    /// protocols.
    pub names: PortNames,
}

impl RulePorts {
    pub fn all() -> Self {
        Self { numbers: Ports::all(), names: PortNames::new() }
    }

    /// Returns the port numbers that the rule allows at a destination with these named ports.
    pub fn at(&self, destination: &PortNames) -> Ports {
        let named = self.names.iter().filter_map(|(name, possible)| Some(destination.get(name)? & possible));
        named.fold(self.numbers.clone(), |all, more| &all | &more)
    }
}

/// The ports that are open, as far as the NetworkPolicy specification determines them.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub struct Access {
    /// The ports that are open under every network plugin.
    pub sure: Ports,
    /// The ports that are open under at least one plugin. They include `sure`.
    pub possible: Ports,
}

impl Access {
    pub fn all() -> Self {
        Self { sure: Ports::all(), possible: Ports::all() }
    }

    pub fn and(&self, other: &Self) -> Self {
        Self { sure: &self.sure & &other.sure, possible: &self.possible & &other.possible }
    }

    pub fn doubtful(&self) -> Ports {
        &self.possible - &self.sure
    }
}

impl fmt::Display for Access {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.sure.is_empty(), self.doubtful()) {
            (true, doubtful) if doubtful.is_empty() => f.write_str("No Connections"),
            (true, doubtful) => {
                f.write_str("depends on the plugin: ")?;
                doubtful.fmt(f)
            }
            (false, doubtful) if doubtful.is_empty() => self.sure.fmt(f),
            (false, doubtful) => {
                self.sure.fmt(f)?;
                f.write_str("; depends on the plugin: ")?;
                doubtful.fmt(f)
            }
        }
    }
}
