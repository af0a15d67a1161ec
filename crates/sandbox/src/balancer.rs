//! Imitates a Service: one loopback port whose connections go to several replicas in turn.

use std::net::{Ipv4Addr, Shutdown, TcpListener, TcpStream};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread;

use anyhow::{Context, Result};

/// A round-robin TCP proxy. Dropping it closes the port.
pub struct Balancer {
    port: u16,
    backends: Arc<Mutex<Vec<u16>>>,
    acceptor: Option<thread::JoinHandle<()>>,
}

fn relay(mut from: TcpStream, mut to: TcpStream) {
    let _ = std::io::copy(&mut from, &mut to);
    let _ = to.shutdown(Shutdown::Both);
}

fn join(client: TcpStream, server: TcpStream) -> std::io::Result<()> {
    client.set_nodelay(true).and(server.set_nodelay(true))?;
    let back_from = server.try_clone()?;
    let back_to = client.try_clone()?;
    thread::spawn(|| relay(back_from, back_to));
    thread::spawn(|| relay(client, server));
    Ok(())
}

impl Balancer {
    pub fn listen(port: u16) -> Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).context("cannot start the balancer")?;
        let backends = Arc::<Mutex<Vec<u16>>>::default();
        let weak_backends = Arc::downgrade(&backends);
        let acceptor = thread::spawn(move || {
            for (turn, client) in listener.incoming().flatten().enumerate() {
                let Some(backends) = weak_backends.upgrade() else { return };
                let backends = backends.lock().unwrap_or_else(PoisonError::into_inner).clone();
                // As with a Service, a dead replica keeps receiving connections until it is removed.
                let chosen = turn.checked_rem(backends.len()).map(|index| backends[index]);
                if let Some(Ok(server)) = chosen.map(|port| TcpStream::connect((Ipv4Addr::LOCALHOST, port))) {
                    let _ = join(client, server);
                }
            }
        });
        Ok(Self { port, backends, acceptor: Some(acceptor) })
    }

    /// Sets the backends for new connections. Open connections are not affected.
    pub fn route_to(&self, ports: impl IntoIterator<Item = u16>) {
        *self.backends.lock().unwrap_or_else(PoisonError::into_inner) = ports.into_iter().collect();
    }
}

impl Drop for Balancer {
    fn drop(&mut self) {
        self.backends = Arc::default();
        // A connection wakes the thread, which finds the backends gone.
        if TcpStream::connect((Ipv4Addr::LOCALHOST, self.port)).is_ok() {
            self.acceptor.take().map(thread::JoinHandle::join);
        }
    }
}
