//! Whether this replica is the one that writes.

use tokio::sync::watch;
use tokio::time::Instant;

/// How long this replica may write.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Term {
    Out,
    Until(Instant),
    Forever,
}

pub struct Leadership {
    term: watch::Sender<Term>,
}

impl Default for Leadership {
    fn default() -> Self {
        Self { term: watch::Sender::new(Term::Out) }
    }
}

impl Leadership {
    pub fn set_term(&self, term: Term) {
        self.term.send_replace(term);
    }

    /// Returns whether this replica may write at this instant.
    pub fn leads(&self) -> bool {
        match *self.term.borrow() {
            Term::Out => false,
            Term::Until(end) => Instant::now() < end,
            Term::Forever => true,
        }
    }

    /// Waits until [`Self::leads`] returns `wanted`.
    pub async fn until_leads(&self, wanted: bool) {
        let mut terms = self.term.subscribe();
        while self.leads() != wanted {
            let term = *terms.borrow_and_update();
            match term {
                Term::Until(end) if !wanted => drop(tokio::time::timeout_at(end, terms.changed()).await),
                _ => drop(terms.changed().await),
            }
        }
    }
}
