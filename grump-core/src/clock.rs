//! Time, from a source that tests can set.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;
use std::time::Duration;

use jiff::tz::{Offset, TimeZone};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// An instant in UTC, to the millisecond. It is written and parsed as RFC 3339.
///
/// ```
/// # use grump_core as grump;
/// let at: grump::Timestamp = "2026-03-01T13:00:00+01:00".parse()?;
/// assert_eq!(at.to_string(), "2026-03-01T12:00:00Z");
/// # Ok::<(), grump::ParseTimestampError>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Timestamp(jiff::Timestamp);

impl Timestamp {
    /// The system's time.
    pub fn now() -> Self {
        Self::from_unix_millis(jiff::Timestamp::now().as_millisecond())
    }

    /// The instant this long after 1970 began, held within the years -9999 to 9999.
    pub fn from_unix_millis(millis: i64) -> Self {
        let millis = millis.clamp(jiff::Timestamp::MIN.as_millisecond(), jiff::Timestamp::MAX.as_second() * 1000);
        Self(jiff::Timestamp::from_millisecond(millis).unwrap_or_default())
    }

    /// Milliseconds since 1970 began.
    pub fn unix_millis(self) -> i64 {
        self.0.as_millisecond()
    }

    /// The time since `earlier`, or zero if that is in fact later.
    pub fn since(self, earlier: Self) -> Duration {
        Duration::from_millis(u64::try_from(self.unix_millis() - earlier.unix_millis()).unwrap_or(0))
    }

    /// The day in UTC, as `2026-03-01`.
    pub fn date(self) -> String {
        self.date_at(0)
    }

    /// The day where clocks are `utc_offset` seconds ahead of UTC. An offset that no place has counts as none.
    #[doc(hidden)]
    pub fn date_at(self, utc_offset: i32) -> String {
        Offset::from_seconds(utc_offset).unwrap_or(Offset::UTC).to_datetime(self.0).date().to_string()
    }
}

impl fmt::Display for Timestamp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// A text is not an RFC 3339 time.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{0:?} is not a time; write it as in 2026-03-01T12:00:00Z, with a time zone")]
pub struct ParseTimestampError(String);

impl FromStr for Timestamp {
    type Err = ParseTimestampError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text.trim().parse::<jiff::Timestamp>() {
            Ok(at) => Ok(Self::from_unix_millis(at.as_millisecond())),
            Err(_) => Err(ParseTimestampError(text.chars().take(60).collect())),
        }
    }
}

impl Serialize for Timestamp {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Timestamp {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
    }
}

/// Where an agent gets the time. A [`Timestamp`] is a stopped clock, and any `Fn() -> Timestamp` is a clock too.
pub trait Clock: Send + Sync {
    /// The present time.
    fn now(&self) -> Timestamp;

    /// How many seconds the user's clock is ahead of UTC at this instant, for the dates of memories. By default, none.
    fn utc_offset(&self, _at: Timestamp) -> i32 {
        0
    }
}

/// The system's clock and time zone, and the default.
#[derive(Clone, Copy, Debug, Default)]
pub struct SystemClock;

impl Clock for SystemClock {
    fn now(&self) -> Timestamp {
        Timestamp::now()
    }

    fn utc_offset(&self, at: Timestamp) -> i32 {
        TimeZone::system().to_offset(at.0).seconds()
    }
}

impl Clock for Timestamp {
    fn now(&self) -> Timestamp {
        *self
    }
}

impl<T: Clock + ?Sized> Clock for Arc<T> {
    fn now(&self) -> Timestamp {
        (**self).now()
    }

    fn utc_offset(&self, at: Timestamp) -> i32 {
        (**self).utc_offset(at)
    }
}

impl<F: Fn() -> Timestamp + Send + Sync> Clock for F {
    fn now(&self) -> Timestamp {
        self()
    }
}
