//! The running cost.

use std::fmt;

use grump::{Session, Source, Usage};

/// What a session's model calls have taken.
pub struct Spent {
    usage: Usage,
    /// Unknown if that of any call is.
    cost: Option<f64>,
}

impl Spent {
    pub fn of(session: Option<&Session>) -> Self {
        let mut spent = Self { usage: Usage::default(), cost: Some(0.0) };
        if let Some(session) = session {
            spent.add(session.usage, session.cost, session.source);
        }
        spent
    }

    pub fn add(&mut self, usage: Usage, cost: Option<f64>, source: Source) {
        self.usage += usage;
        // A recording's cost was not spent.
        let cost = cost.filter(|_| source == Source::Live);
        self.cost = self.cost.zip(cost).map(|(before, now)| before + now);
    }
}

impl fmt::Display for Spent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.cost {
            _ if self.usage == Usage::default() => write!(f, "nothing spent yet"),
            Some(usd) => write!(f, "${usd:.4} in all"),
            None => write!(f, "{} tokens in all", self.usage.input.saturating_add(self.usage.output)),
        }
    }
}
