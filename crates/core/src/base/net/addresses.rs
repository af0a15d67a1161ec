//! Sets of IPv4 and IPv6 addresses, and CIDRs as the API server reads them.

use std::collections::BTreeSet;
use std::fmt;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use super::ranges::Ranges;

/// A set of addresses of both families. IPv4 is stored in `::/96`, which holds no IPv6 address that a pod can
/// send a packet to.
pub type Addresses = Ranges<u128>;

const LAST_V4: u128 = u32::MAX as u128;
const PRIVATE: [&str; 4] = ["10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "100.64.0.0/10"];

pub fn address_at(point: u128) -> IpAddr {
    match u32::try_from(point) {
        Ok(v4) => Ipv4Addr::from(v4).into(),
        Err(_) => Ipv6Addr::from(point).into(),
    }
}

/// An address prefix as it was written, so its host bits may be set.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Cidr {
    address: IpAddr,
    length: u32,
}

fn decimal<T: std::str::FromStr>(text: &str) -> Option<T> {
    text.parse().ok().filter(|_| text.bytes().all(|byte| byte.is_ascii_digit()))
}

/// Parses an address as the API server does. The server reads octets with leading zeros as decimal, whereas
/// the standard library rejects them.
fn parse_address(text: &str) -> Option<IpAddr> {
    text.parse().ok().or_else(|| {
        let octets: Vec<u8> = text.split('.').map(decimal).collect::<Option<_>>()?;
        <[u8; 4]>::try_from(octets).ok().map(IpAddr::from)
    })
}

impl Cidr {
    pub fn parse(text: &str) -> Option<Self> {
        let (address, length) = text.split_once('/')?;
        let cidr = Self { address: parse_address(address)?, length: decimal(length)? };
        let mapped = cidr.address.is_ipv6() && cidr.address.to_canonical().is_ipv4() && cidr.length >= 96;
        if cidr.length > cidr.width() {
            None
        } else if mapped {
            Some(Self { address: cidr.address.to_canonical(), length: cidr.length - 96 })
        } else {
            Some(cidr)
        }
    }

    pub fn is_ipv4(&self) -> bool {
        self.address.is_ipv4()
    }

    fn width(&self) -> u32 {
        if self.address.is_ipv4() { 32 } else { 128 }
    }

    fn bounds(&self) -> (u128, u128) {
        let bits = match self.address {
            IpAddr::V4(v4) => v4.to_bits().into(),
            IpAddr::V6(v6) => v6.to_bits(),
        };
        let host = u128::MAX.checked_shr(128 - self.width() + self.length).unwrap_or(0);
        (bits & !host, bits | host)
    }

    pub fn addresses(&self) -> Addresses {
        let (first, last) = self.bounds();
        Addresses::between(if self.address.is_ipv4() { first } else { first.max(LAST_V4 + 1) }, last)
    }

    pub fn strictly_contains(&self, other: &Self) -> bool {
        let (first, last) = self.bounds();
        self.width() == other.width()
            && self.length < other.length
            && (first..=last).contains(&other.bounds().0)
    }

    /// Returns the prefix with its host bits cleared, which is how it is interpreted.
    pub fn network(&self) -> Self {
        let first = self.bounds().0;
        Self {
            address: if self.address.is_ipv4() { address_at(first) } else { Ipv6Addr::from(first).into() },
            ..*self
        }
    }

    /// Returns the prefix that holds only this address.
    pub fn host(&self) -> Self {
        Self { length: self.width(), ..*self }
    }
}

impl From<IpAddr> for Cidr {
    fn from(address: IpAddr) -> Self {
        Self { address: address.to_canonical(), length: 0 }.host()
    }
}

impl fmt::Display for Cidr {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.address, self.length)
    }
}

impl Addresses {
    pub fn every() -> Self {
        Self::between(0, u128::MAX)
    }

    pub fn every_v4() -> Self {
        Self::between(0, LAST_V4)
    }

    /// Returns the RFC 1918 ranges and the shared address space. Pods and nodes are assumed to be there
    /// unless more is known.
    pub fn private() -> Self {
        Self::of_cidrs(PRIVATE.into_iter().filter_map(Cidr::parse))
    }

    pub fn of_cidrs(cidrs: impl IntoIterator<Item = Cidr>) -> Self {
        cidrs.into_iter().flat_map(|cidr| cidr.addresses().runs().to_vec()).collect()
    }

    /// Returns the set that holds one address, or the empty set if `text` is not an address.
    pub fn of_one(text: &str) -> Self {
        Self::of_cidrs(parse_address(text).map(Cidr::from))
    }

    /// Splits the set wherever a range of one of `sets` begins or ends, and between IPv4 and IPv6.
    pub fn cut_by<'a>(&self, sets: impl IntoIterator<Item = &'a Self>) -> Vec<Self> {
        let runs = sets.into_iter().flat_map(|set| set.runs().to_vec()).chain([(0, LAST_V4)]);
        let starts: BTreeSet<_> = runs.flat_map(|(first, last)| [first, last.wrapping_add(1)]).collect();
        let lasts = starts.iter().skip(1).map(|next| next - 1).chain([u128::MAX]);
        let pieces = starts.iter().zip(lasts).map(|(first, last)| &Self::between(*first, last) & self);
        pieces.filter(|piece| !piece.is_empty()).collect()
    }
}

/// Writes each range as an address, a CIDR, or `FIRST-LAST`.
impl fmt::Display for Addresses {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let v4 = Self::every_v4();
        let mut separator = "";
        for &(first, last) in (self & &v4).runs().iter().chain((self - &v4).runs()) {
            f.write_str(std::mem::replace(&mut separator, ","))?;
            let (first, address) = if first == LAST_V4 + 1 {
                (0, Ipv6Addr::UNSPECIFIED.into())
            } else {
                (first, address_at(first))
            };
            let host = Cidr::from(address);
            match host.length.checked_sub((last - first).count_ones()).map(|length| Cidr { length, ..host }) {
                _ if first == last => write!(f, "{address}"),
                Some(cidr) if cidr.bounds() == (first, last) => write!(f, "{cidr}"),
                _ => write!(f, "{address}-{}", address_at(last)),
            }?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cidrs_mean_what_they_do_to_the_server() {
        let meaning = |text| Cidr::parse(text).map(|cidr| cidr.addresses().to_string());
        let table = [
            ("10.1.2.3/8", "10.0.0.0/8"),
            ("010.001.0.0/016", "10.1.0.0/16"),
            ("1.2.3.4/32", "1.2.3.4"),
            ("0.0.0.0/0", "0.0.0.0/0"),
            ("::/0", "::/0"),
            ("ff06::/3", "e000::/3"),
            ("::ffff:1.2.3.0/120", "1.2.3.0/24"),
        ];
        for (text, expected) in table {
            assert_eq!(meaning(text).as_deref(), Some(expected));
        }
        for bad in
            ["1.2.3.4", "1.2.3/8", "1.2.3.4/33", "256.0.0.0/8", "::/129", "1.2.3.4/+8", " 1.2.3.4/8", ""]
        {
            assert_eq!(meaning(bad), None, "{bad}");
        }
    }

    #[test]
    fn cutting_keeps_every_address_and_separates_the_families() {
        let pieces = Addresses::every().cut_by([&Addresses::of_one("0.0.0.3"), &Addresses::of_one("ffff::")]);
        let pieces: Vec<_> = pieces.iter().map(ToString::to_string).collect();
        assert_eq!(pieces[..3], ["0.0.0.0-0.0.0.2", "0.0.0.3", "0.0.0.4-255.255.255.255"]);
        assert_eq!((pieces.len(), &*pieces[4]), (6, "ffff::"));
        assert_eq!(Addresses::every().to_string(), "0.0.0.0/0,::/0");
    }
}
