//! A destination's flow: its limits, its state, and the rules for when a delivery may go.

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::time::{HOUR, MINUTE, SECOND, Time, millis};
use super::{Delivery, Event};

/// The most calls that one process keeps open for one destination. Lambda allows 1,024 sockets.
const MOST_OPEN: usize = 600;

/// First tries of distinct events that must fail in a row before a destination counts as down.
const FAILURES_TO_DOWN: u32 = 3;

/// The time over which held retries are released after an outage.
const RECOVERY: Duration = Duration::from_secs(5);

/// What a destination's settings say about its flow.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Limits {
    pub max_concurrency: usize,
    pub rate: Option<Rate>,
    pub delay: Option<Duration>,
    pub debounce: Option<Duration>,
}

impl Limits {
    /// Whether the settings ask for events to wait, which is then no sign of trouble.
    pub fn asks_to_wait(&self) -> bool {
        self.rate.is_some() || self.delay.is_some() || self.debounce.is_some()
    }

    /// The calls that each of the processors may have open without the lease.
    ///
    /// It is small, so that the lease's holder alone can use nine tenths of the limit. It is larger
    /// only where one process could not have that many open.
    pub(crate) fn share(&self, processors: usize) -> usize {
        if self.rate.is_some() {
            return 0;
        }
        let beyond_one = self.max_concurrency.saturating_sub(MOST_OPEN) / processors;
        (self.max_concurrency / (10 * processors)).max(beyond_one)
    }

    /// The calls that the lease's holder may have open, its own share included.
    pub(crate) fn with_lease(&self, processors: usize) -> usize {
        self.max_concurrency - (processors - 1) * self.share(processors)
    }
}

/// The most calls in a period, such as `20/s`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Rate {
    calls: u32,
    period: Duration,
}

const PERIODS: [(&str, Duration); 3] = [("s", SECOND), ("m", MINUTE), ("h", HOUR)];

impl Rate {
    /// Calls are evenly spaced, with a twentieth to spare since the network bunches them.
    pub fn interval(self) -> Duration {
        self.period * 21 / 20 / self.calls
    }
}

impl FromStr for Rate {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let rate = || {
            let (calls, unit) = text.split_once('/')?;
            let (_, period) =
                PERIODS.iter().find(|(name, _)| unit.trim().eq_ignore_ascii_case(name))?;
            let calls = calls.trim().parse().ok().filter(|&calls| calls > 0)?;
            Some(Self { calls, period: *period })
        };
        rate().ok_or(r#"a rate is a whole number of calls a second, minute or hour, like "5/s", "300/m" or "1000/h""#)
    }
}

impl fmt::Display for Rate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let unit = PERIODS.iter().find(|(_, period)| *period == self.period);
        write!(f, "{}/{}", self.calls, unit.map_or("", |(name, _)| name))
    }
}

/// Why a pending delivery is not being tried. Waiting is no attempt.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Wait {
    /// An older event of its object goes first.
    BehindObject,
    /// Its next attempt is not due yet.
    Backoff,
    Delay,
    Debounce,
    /// It is its turn, but `rate` or `max_concurrency` leaves no room.
    Limited,
    Paused,
    /// The destination asked for a rest, with `Retry-After`.
    Resting,
    /// The destination is down, and this is a retry.
    Down,
}

impl Wait {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::BehindObject => "behind another event of its object",
            Self::Backoff => "its next attempt is not due yet",
            Self::Delay => "held for the destination's delay",
            Self::Debounce => "held until its object is quiet",
            Self::Limited => "in the backlog, behind the destination's limits",
            Self::Paused => "the destination is paused",
            Self::Resting => "the destination asked for a rest",
            Self::Down => "the destination is down, and only probed",
        }
    }

    /// Whether something is wrong, whatever the settings ask for.
    pub(crate) fn is_trouble(self) -> bool {
        matches!(self, Self::Backoff | Self::Paused | Self::Resting | Self::Down)
    }
}

/// A delivery's wait. Unless it is behind its object, it has an entry in the backlog.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Waiting {
    pub why: Wait,
    /// Its place in the backlog, and the time before which it does not go.
    pub due: Time,
}

/// A part of a destination's backlog. Lanes are served in turn, each oldest first.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Lane(String);

impl Lane {
    const RETRIES: &str = "retry";

    /// Retries have one lane, so that an outage can hold them all. Each tenant has a lane for new
    /// events, and one for what an operator imported, revived or replayed.
    pub fn of(event: &Event, delivery: &Delivery) -> Self {
        if delivery.tries() > 0 {
            return Self(Self::RETRIES.to_owned());
        }
        let is_bulk = event.origin.imported || delivery.replay > 0 || delivery.deaths > 0;
        let kind = if is_bulk { "bulk" } else { "fresh" };
        let tenant = event.tenant.as_deref().unwrap_or_default().to_ascii_lowercase();
        Self(format!("{kind}/{tenant}"))
    }

    pub fn is_retries(&self) -> bool {
        self.0 == Self::RETRIES
    }

    pub fn name(&self) -> &str {
        &self.0
    }
}

/// What every processor must know of a destination before it calls it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct FlowState {
    pub destination: String,
    /// The start of the pause that is in force.
    #[serde(rename = "since")]
    pub paused_since: Option<Time>,
    /// Milliseconds of all the pauses before it.
    #[serde(rename = "earlier")]
    pub paused_before: i64,
    /// The end of a rest that the destination asked for.
    pub rest_until: Option<Time>,
    /// First tries that have failed since the last answer that was no failure. An event has only
    /// one first try, so the repeats of a few bad events say nothing about the destination.
    pub failures: u32,
    pub failing_since: Option<Time>,
    pub recovered_at: Option<Time>,
}

/// By destination. One that is not here has never been paused or failed.
pub type FlowStates = BTreeMap<String, FlowState>;

impl FlowState {
    /// How long the destination has been paused in all.
    pub(crate) fn paused_for(&self, now: Time) -> Duration {
        let current = self.paused_since.map_or(Duration::ZERO, |since| now.since(since));
        Time(self.paused_before).since(Time(0)) + current
    }

    pub(crate) fn set_paused(&mut self, paused: bool, now: Time) {
        self.paused_before = millis(self.paused_for(now));
        self.paused_since = paused.then_some(now);
    }

    pub fn is_down(&self) -> bool {
        self.failures >= FAILURES_TO_DOWN
    }

    pub fn outage(&self, now: Time) -> Option<Duration> {
        self.is_down().then(|| now.since(self.failing_since.unwrap_or(now)))
    }

    pub fn is_resting(&self, now: Time) -> bool {
        self.rest_until > Some(now)
    }

    /// What stops every call, if anything does, and when to look again.
    pub(crate) fn stoppage(&self, now: Time) -> Option<(Wait, Time)> {
        match self.rest_until.filter(|_| self.is_resting(now)) {
            _ if self.paused_since.is_some() => Some((Wait::Paused, now + MINUTE)),
            rest => rest.map(|until| (Wait::Resting, until)),
        }
    }

    /// Whether deliveries that are due are being held back.
    pub(crate) fn holds_back(&self, now: Time) -> bool {
        self.is_down() || self.stoppage(now).is_some()
    }

    /// Probes grow rarer as an outage goes on, but stay close enough to notice its end soon.
    pub(crate) fn probe_interval(&self, now: Time) -> Duration {
        (self.outage(now).unwrap_or_default() / 4).clamp(SECOND, 20 * SECOND)
    }

    /// How far the recovery from the last outage has come, from 0 to 1.
    fn recovered(&self, now: Time) -> f64 {
        self.recovered_at.map_or(1.0, |at| now.since(at).div_duration_f64(RECOVERY).min(1.0))
    }

    pub(crate) fn is_recovering(&self, now: Time) -> bool {
        self.recovered(now) < 1.0
    }

    /// How many of `slots` the retries may use, which grows for a while after an outage.
    pub(crate) fn slots_for_retries(&self, slots: usize, now: Time) -> usize {
        (slots as f64 * self.recovered(now)).ceil().max(1.0) as usize
    }
}

/// What a delivery that is not due must wait for, whatever the state of its destination.
pub(crate) fn own_wait(
    event: &Event,
    delivery: &Delivery,
    limits: &Limits,
    now: Time,
) -> Option<Waiting> {
    let delayed =
        limits.delay.filter(|_| delivery.may_be_held()).map(|delay| event.received + delay);
    let waits = [(Wait::Backoff, delivery.due_at()), (Wait::Delay, delayed)];
    waits
        .into_iter()
        .find_map(|(why, due)| Some(Waiting { why, due: due.filter(|&due| due > now)? }))
}
