//! A run's limits on steps and cost, which its sub-agents share while they run at once.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

#[derive(Debug)]
pub(super) struct Budget {
    max_steps: u32,
    max_cost: Option<f64>,
    used: Mutex<Used>,
    parent: Option<Arc<Budget>>,
}

#[derive(Debug)]
struct Used {
    /// With those under way.
    steps: u32,
    /// Unknown if that of any call is.
    cost: Option<f64>,
}

impl Budget {
    pub(super) fn new(max_steps: u32, max_cost: Option<f64>, parent: Option<Arc<Self>>) -> Arc<Self> {
        Arc::new(Self { max_steps, max_cost, used: Mutex::new(Used { steps: 0, cost: Some(0.0) }), parent })
    }

    pub(super) fn has_cost_limit(&self) -> bool {
        self.with_parents().any(|budget| budget.max_cost.is_some())
    }

    pub(super) fn is_out_of_steps(&self) -> bool {
        self.with_parents().any(|budget| budget.used().steps >= budget.max_steps)
    }

    pub(super) fn is_out_of_money(&self) -> bool {
        self.with_parents().any(|budget| {
            let cost = budget.used().cost;
            budget.max_cost.is_some_and(|limit| cost.is_none_or(|cost| cost >= limit))
        })
    }

    pub(super) fn is_cost_unknown(&self) -> bool {
        self.with_parents().any(|budget| budget.max_cost.is_some() && budget.used().cost.is_none())
    }

    /// Counts a step before it is made, so that two sub-agents cannot both take the last one.
    pub(super) fn take_step(&self) {
        for budget in self.with_parents() {
            budget.used().steps += 1;
        }
    }

    /// The step gave no reply.
    pub(super) fn return_step(&self) {
        for budget in self.with_parents() {
            budget.used().steps -= 1;
        }
    }

    pub(super) fn charge(&self, cost: Option<f64>) {
        for budget in self.with_parents() {
            let mut used = budget.used();
            used.cost = used.cost.zip(cost).map(|(before, now)| before + now);
        }
    }

    fn with_parents(&self) -> impl Iterator<Item = &Self> {
        std::iter::successors(Some(self), |budget| budget.parent.as_deref())
    }

    fn used(&self) -> MutexGuard<'_, Used> {
        self.used.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
