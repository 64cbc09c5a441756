//! What an eval's models have cost, and its limit.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use futures::StreamExt;
use grump_core::{ModelInfo, Provider, ProviderError, ProviderErrorKind, Request, Response, ResponseStream};
use grump_core::{Source, StreamEvent, async_trait};

use super::Answer;

/// What a whole run may spend, and has.
#[derive(Debug)]
pub(super) struct Purse {
    limit: Option<f64>,
    /// Unknown once any live reply's cost is.
    spent: Mutex<Option<f64>>,
}

impl Purse {
    pub(super) fn new(limit: Option<f64>) -> Arc<Self> {
        Arc::new(Self { limit, spent: Mutex::new(Some(0.0)) })
    }

    /// The error says why nothing more may be spent.
    pub(super) fn check(&self) -> Result<(), String> {
        match (self.limit, *lock(&self.spent)) {
            (Some(_), None) => Err("a reply's cost is unknown, so the eval's cost limit cannot be kept".to_owned()),
            (Some(limit), Some(spent)) if spent >= limit => Err(format!("the eval reached its cost limit of ${limit}")),
            _ => Ok(()),
        }
    }

    fn pay(&self, cost: Option<f64>, source: Source) {
        if source == Source::Live {
            let mut spent = lock(&self.spent);
            *spent = spent.zip(cost).map(|(spent, cost)| spent + cost);
        }
    }
}

/// What one attempt's models have replied.
#[derive(Debug)]
pub(super) struct Meter {
    pub(super) purse: Arc<Purse>,
    /// Nothing until a model has replied. It has no output.
    seen: Mutex<Option<Answer>>,
}

impl Meter {
    pub(super) fn new(purse: Arc<Purse>) -> Arc<Self> {
        Arc::new(Self { purse, seen: Mutex::default() })
    }

    pub(super) fn seen(&self) -> Option<Answer> {
        lock(&self.seen).clone()
    }

    /// The meter has seen the calls of sub-agents and those that were compacted away, and none of an earlier history.
    /// What went past it is paid for now.
    pub(super) fn complete(&self, answer: Answer) -> Answer {
        let Some(seen) = self.seen() else {
            self.purse.pay(answer.cost, answer.source);
            return answer;
        };
        let unseen = answer.cost.zip(seen.cost).map_or(0.0, |(all, seen)| (all - seen).max(0.0));
        self.purse.pay(Some(unseen), answer.source);
        let cost = seen.cost.map(|cost| cost + unseen);
        Answer { output: answer.output, cost, source: seen.source.max(answer.source), ..seen }
    }

    fn note(&self, reply: &Response) {
        self.purse.pay(reply.cost, reply.source);
        let mut seen = lock(&self.seen);
        let seen = seen.get_or_insert(Answer { cost: Some(0.0), ..Answer::default() });
        seen.tools.extend(reply.message.tool_calls().map(|call| call.name.clone()));
        seen.cost = seen.cost.zip(reply.cost).map(|(before, now)| before + now);
        seen.source = seen.source.max(reply.source);
    }
}

pub(super) struct Metered {
    pub(super) provider: Arc<dyn Provider>,
    pub(super) meter: Arc<Meter>,
}

#[async_trait]
impl Provider for Metered {
    fn info(&self) -> &ModelInfo {
        self.provider.info()
    }

    async fn stream(&self, request: &Request) -> Result<ResponseStream, ProviderError> {
        self.meter.purse.check().map_err(|why| ProviderError::new(ProviderErrorKind::Quota, why))?;
        let (meter, model) = (self.meter.clone(), self.info().clone());
        let note = move |event| match event {
            Ok(StreamEvent::Done(reply)) => {
                let reply: Response = reply.answered_by(&model);
                meter.note(&reply);
                Ok(StreamEvent::Done(reply))
            }
            other => other,
        };
        Ok(self.provider.stream(request).await?.map(note).boxed())
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
