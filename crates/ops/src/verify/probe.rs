//! What runs in a probe pod: a listener, or a client that keeps trying addresses and DNS.

use std::collections::BTreeMap;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::time::Duration;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use tokio::net::{TcpListener, TcpStream, UdpSocket};
use tokio::time::{sleep, timeout};

/// A NetworkPolicy usually drops packets, so silence for this long counts as closed.
const PATIENCE: Duration = Duration::from_secs(2);
/// A DNS query for the address of the API server's Service. Any reply will do, even that there is no such
/// name.
const QUERY: &[u8] =
    b"pl\x01\0\0\x01\0\0\0\0\0\0\x0akubernetes\x07default\x03svc\x07cluster\x05local\0\0\x01\0\x01";

/// One attempt at every target, which is a line in the pod's log.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Round {
    pub number: u64,
    /// Whether each address accepted a connection.
    pub open: BTreeMap<SocketAddr, bool>,
    /// The pod's DNS server, and whether it answered.
    pub dns: Option<(SocketAddr, bool)>,
}

/// Accepts connections on all addresses, and closes each at once.
pub async fn listen(port: u16) -> Result<()> {
    let everywhere = [Ipv6Addr::UNSPECIFIED.into(), Ipv4Addr::UNSPECIFIED.into()];
    let listener = TcpListener::bind(&everywhere.map(|all: IpAddr| SocketAddr::new(all, port))[..]).await;
    let listener = listener.with_context(|| format!("cannot listen on port {port}"))?;
    loop {
        // A failure concerns that one connection.
        let _ = listener.accept().await;
    }
}

async fn resolves(server: SocketAddr) -> std::io::Result<bool> {
    let any =
        if server.is_ipv4() { IpAddr::from(Ipv4Addr::UNSPECIFIED) } else { Ipv6Addr::UNSPECIFIED.into() };
    let socket = UdpSocket::bind((any, 0)).await?;
    socket.connect(server).await?;
    socket.send(QUERY).await?;
    let mut reply = [0; 512];
    Ok(socket.recv(&mut reply).await? >= 12 && reply[..2] == QUERY[..2])
}

async fn try_once(number: u64, targets: &[SocketAddr], resolver: Option<SocketAddr>) -> Round {
    let connect = async |target: &SocketAddr| {
        (*target, timeout(PATIENCE, TcpStream::connect(target)).await.is_ok_and(|stream| stream.is_ok()))
    };
    let ask = async {
        let server = resolver?;
        Some((server, matches!(timeout(PATIENCE, resolves(server)).await, Ok(Ok(true)))))
    };
    let (open, dns) = futures::join!(futures::future::join_all(targets.iter().map(connect)), ask);
    Round { number, open: open.into_iter().collect(), dns }
}

/// Tries the targets and the pod's DNS server about once a second, for ever.
pub async fn connect(targets: &[SocketAddr], report: impl Fn(&Round)) {
    let resolv_conf = std::fs::read_to_string("/etc/resolv.conf").unwrap_or_default();
    let resolver = pleach_core::settings::resolvers(&resolv_conf).first().map(|first| (*first, 53).into());
    for number in 1.. {
        report(&try_once(number, targets, resolver).await);
        sleep(Duration::from_secs(1)).await;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_round_tells_a_listener_from_a_closed_port_and_hears_dns() {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let open = listener.local_addr().unwrap();
        let closed = TcpListener::bind("127.0.0.1:0").await.unwrap().local_addr().unwrap();
        let dns = UdpSocket::bind("127.0.0.1:0").await.unwrap();
        let resolver = dns.local_addr().unwrap();
        let answer = async {
            let mut query = [0; 512];
            let (length, from) = dns.recv_from(&mut query).await.unwrap();
            dns.send_to(&query[..length], from).await.unwrap();
        };
        let targets = [open, closed];
        let (round, ()) = futures::join!(try_once(1, &targets, Some(resolver)), answer);
        assert_eq!(round.open, [(open, true), (closed, false)].into());
        assert_eq!(round.dns, Some((resolver, true)));
        drop(dns);
        assert_eq!(try_once(2, &[], Some(resolver)).await.dns, Some((resolver, false)));
    }
}
