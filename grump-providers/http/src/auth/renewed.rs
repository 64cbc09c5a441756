//! Keeps a credential, and gets the next one once for all the calls that wait.

use std::fmt;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, SystemTime};

use futures::FutureExt;
use futures::future::{BoxFuture, Shared};
use grump_core::{ProviderError, ProviderErrorKind};

/// How long before its end a credential is renewed, unless that is over half of its life.
const MARGIN: Duration = Duration::from_secs(60);
const LONGEST_FETCH: Duration = Duration::from_secs(60);

type Fetch<T> = BoxFuture<'static, Result<Held<T>, ProviderError>>;

/// A credential that is fetched when it is first needed, and again when it nears its end or is refused.
#[doc(hidden)]
pub struct Renewed<T> {
    fetch: Box<dyn Fn() -> Fetch<T> + Send + Sync>,
    current: Mutex<Option<Shared<Fetch<T>>>>,
}

#[derive(Clone)]
struct Held<T> {
    value: T,
    /// By the wall clock, which goes on while a laptop sleeps.
    renew_at: Option<SystemTime>,
}

impl<T: Clone + Send + Sync + 'static> Renewed<T> {
    /// `fetch` gives a credential and its end.
    pub fn new<Fetching>(fetch: impl Fn() -> Fetching + Send + Sync + 'static) -> Self
    where
        Fetching: Future<Output = Result<(T, Option<SystemTime>), ProviderError>> + Send + 'static,
    {
        Self { fetch: Box::new(move || hold(fetch()).boxed()), current: Mutex::new(None) }
    }

    /// The credential. All who wait for one fetch get its result, even if that is a failure.
    pub async fn get(&self) -> Result<T, ProviderError> {
        let fetch = {
            let mut current = self.current();
            let usable = current.take().filter(|fetch| fetch.peek().is_none_or(is_fresh));
            current.insert(usable.unwrap_or_else(|| (self.fetch)().shared())).clone()
        };
        Ok(fetch.await?.value)
    }

    /// Drops the credential, unless a later one has already taken the place of the one that was refused.
    pub fn forget_if(&self, was_refused: impl Fn(&T) -> bool) {
        self.current().take_if(|fetch| matches!(fetch.peek(), Some(Ok(held)) if was_refused(&held.value)));
    }

    fn current(&self) -> MutexGuard<'_, Option<Shared<Fetch<T>>>> {
        self.current.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn is_fresh<T>(fetched: &Result<Held<T>, ProviderError>) -> bool {
    fetched.as_ref().is_ok_and(|held| held.renew_at.is_none_or(|at| SystemTime::now() < at))
}

async fn hold<T>(
    fetching: impl Future<Output = Result<(T, Option<SystemTime>), ProviderError>>,
) -> Result<Held<T>, ProviderError> {
    let overdue = |_| ProviderError::new(ProviderErrorKind::Timeout, "no credentials came within a minute");
    let (value, end) = tokio::time::timeout(LONGEST_FETCH, fetching).await.map_err(overdue)??;
    let renew_at = end.map(|end| {
        let life = end.duration_since(SystemTime::now()).unwrap_or_default();
        end - MARGIN.min(life / 2)
    });
    Ok(Held { value, renew_at })
}

impl<T> fmt::Debug for Renewed<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Renewed").finish_non_exhaustive()
    }
}
