//! Lets requests that ask the same question at the same time share one answer.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::{Arc, Mutex, Weak};

use tokio::time::Instant;

use crate::sync::lock;

/// The last answer to one question, with the time at which it was asked for.
type LastAnswer<A> = tokio::sync::Mutex<Option<(Instant, A)>>;

/// Each question has at most one fetch in flight. Callers who arrive meanwhile share the next one, so every
/// answer is as fresh as if it had been fetched for its caller alone.
pub struct SharedAnswers<Q, A>(Mutex<HashMap<Q, Weak<LastAnswer<A>>>>);

impl<Q: Hash + Eq + Clone, A: Clone> SharedAnswers<Q, A> {
    pub fn new() -> Self {
        Self(Mutex::default())
    }

    fn last_answer(&self, question: &Q) -> Arc<LastAnswer<A>> {
        let mut open = lock(&self.0);
        open.get(question).and_then(Weak::upgrade).unwrap_or_else(|| {
            if open.len() == open.capacity() {
                open.retain(|_, last| last.strong_count() > 0);
            }
            let last = Arc::default();
            open.insert(question.clone(), Arc::downgrade(&last));
            last
        })
    }

    /// Returns an answer whose fetch began after this call. An error is not shared.
    pub async fn get<E>(&self, question: &Q, fetch: impl Future<Output = Result<A, E>>) -> Result<A, E> {
        let asked = Instant::now();
        let last = self.last_answer(question);
        let mut last = last.lock().await;
        if let Some((_, answer)) = last.as_ref().filter(|(began, _)| *began > asked) {
            return Ok(answer.clone());
        }
        let began = Instant::now();
        let answer = fetch.await?;
        *last = Some((began, answer.clone()));
        Ok(answer)
    }
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;
    use std::time::Duration;

    use super::*;

    #[tokio::test]
    async fn callers_share_only_a_fetch_that_began_after_they_asked() {
        let answers = SharedAnswers::new();
        let fetches = Cell::new(0);
        let ask = |question| {
            let fetch = async {
                let number = fetches.replace(fetches.get() + 1);
                tokio::time::sleep(Duration::from_millis(2)).await;
                Ok::<_, ()>(number)
            };
            answers.get(question, fetch)
        };
        let all = futures::future::join_all([&"a", &"a", &"a", &"b"].map(ask)).await;
        assert_eq!(all, [0, 2, 2, 1].map(Ok));
        assert_eq!(ask(&"a").await, Ok(3));
    }
}
