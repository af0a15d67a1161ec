//! Several managers behind the webhook port, with leader election.

use std::time::Duration;

use anyhow::{Result, ensure};

use crate::balancer::Balancer;
use crate::{Interrupt, Manager, Pleach, free_port};

pub struct Replicas {
    members: Vec<(u16, Manager)>,
    balancer: Balancer,
}

impl Replicas {
    pub fn start(pleach: &Pleach, count: usize, flags: &[&str]) -> Result<Self> {
        let mut replicas = Self { members: Vec::new(), balancer: Balancer::listen(pleach.webhook_port)? };
        for _ in 0..count {
            replicas.add(pleach, flags)?;
        }
        Ok(replicas)
    }

    /// Starts another replica, and routes requests to it once it is ready.
    pub fn add(&mut self, pleach: &Pleach, flags: &[&str]) -> Result<()> {
        let port = free_port()?;
        let replica_flags = ["--enable-leader-election", &format!("--webhook-server-port={port}")];
        self.members.push((port, pleach.start(&[&replica_flags, flags].concat(), &Interrupt::default())?));
        self.route();
        Ok(())
    }

    fn route(&self) {
        self.balancer.route_to(self.members.iter().map(|(port, _)| *port));
    }

    pub fn all(&self) -> impl Iterator<Item = &Manager> {
        self.members.iter().map(|(_, manager)| manager)
    }

    /// Waits for a leader, stops routing new connections to it, and returns it. It runs until it is dropped.
    pub fn take_leader(&mut self) -> Result<Manager> {
        let leader = || self.all().position(Manager::leads);
        ensure!(
            Interrupt::default().wait(Duration::from_secs(60), || Ok(leader().is_some()))?,
            "no replica leads"
        );
        let (_, manager) = self.members.remove(leader().unwrap_or_default());
        self.route();
        Ok(manager)
    }
}
