//! An action on its way: counted, agreed to, and carried out.
//!
//! It runs apart from any request, so that a page answers at once however many events there are,
//! and a closed tab leaves nothing half done. It is agreed to once, so a double click is harmless.

use std::collections::VecDeque;
use std::ops::ControlFlow;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::Result;
use futures_util::future::try_join_all;
use hooklatch::admin;
use hooklatch::admin::{Action, Job, Selection, StateName, Tally};
use hooklatch::model::Delivery;
use hooklatch_testkit::sender::random;
use serde::Deserialize;
use tokio::sync::watch;

use super::filters::Filters;
use crate::operate::Stack;

const REMEMBERED: usize = 100;

/// How long a request waits for a step to end, which spares most a page of progress.
const MOMENT: Duration = Duration::from_millis(600);

/// A pause must not wait for a large backlog to be counted.
const ENOUGH_WAITING: usize = 200;

#[derive(Clone, Copy, Deserialize, PartialEq)]
#[serde(rename_all = "snake_case")]
pub enum Verb {
    Retry,
    /// A retry of events that may be forged, which is therefore confirmed first.
    Release,
    Replay,
    Discard,
    Pause,
    Resume,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Stage {
    Counting,
    Asking,
    Working,
    Done,
    Cancelled,
}

#[derive(Clone)]
pub struct Progress {
    pub stage: Stage,
    pub counted: Tally,
    pub done: Tally,
    /// What ended it early.
    pub error: Option<String>,
    new_key: bool,
    should_stop: bool,
}

pub struct Task {
    pub id: String,
    pub verb: Verb,
    pub filters: Filters,
    pub selection: Selection,
    /// Those that a pause or a resumption is for.
    pub destinations: Vec<String>,
    progress: watch::Sender<Progress>,
}

/// The latest tasks, newest first.
#[derive(Clone, Default)]
pub struct Tasks(Arc<Mutex<VecDeque<Arc<Task>>>>);

impl Verb {
    pub fn name(self) -> &'static str {
        match self {
            Self::Retry => "retry",
            Self::Release => "release",
            Self::Replay => "replay",
            Self::Discard => "discard",
            Self::Pause => "pause",
            Self::Resume => "resume",
        }
    }

    pub fn is_for_destinations(self) -> bool {
        matches!(self, Self::Pause | Self::Resume)
    }
}

impl Tasks {
    /// Starts counting. Nothing changes before [`Task::confirm`].
    pub async fn begin(
        &self,
        stack: Stack,
        verb: Verb,
        filters: Filters,
        selection: Selection,
    ) -> Result<Arc<Task>> {
        let task = Arc::new(Task {
            id: hex::encode(random::<16>()),
            verb: true_verb(&stack, verb, &selection).await?,
            destinations: destinations(&stack, verb, &selection).await?,
            filters,
            selection,
            progress: watch::Sender::new(Progress {
                stage: Stage::Counting,
                counted: Tally::default(),
                done: Tally::default(),
                error: None,
                new_key: false,
                should_stop: false,
            }),
        });
        let mut tasks = self.0.lock().expect("no holder panics");
        tasks.push_front(task.clone());
        if tasks.len() > REMEMBERED {
            tasks.pop_back().inspect(|oldest| oldest.cancel());
        }
        tokio::spawn(task.clone().run(stack));
        Ok(task)
    }

    pub fn get(&self, id: &str) -> Option<Arc<Task>> {
        let tasks = self.0.lock().expect("no holder panics");
        tasks.iter().find(|task| task.id == id).cloned()
    }
}

/// Whether it was stopped because its event may be forged.
pub fn is_suspect(delivery: &Delivery) -> bool {
    let death = delivery.death();
    death.is_some_and(|death| death.cause.needs_operator())
}

/// The page that offered a plain retry may be older than the suspicion.
async fn true_verb(stack: &Stack, verb: Verb, selection: &Selection) -> Result<Verb> {
    let (Verb::Retry, Some(key)) = (verb, selection.event) else {
        return Ok(verb);
    };
    let event = admin::event(&stack.inbox, key).await?;
    let releases = event.is_some_and(|event| event.deliveries.values().any(is_suspect));
    Ok(if releases { Verb::Release } else { verb })
}

/// The one that is named, or else all that the verb would change.
async fn destinations(stack: &Stack, verb: Verb, selection: &Selection) -> Result<Vec<String>> {
    if !verb.is_for_destinations() {
        return Ok(Vec::new());
    }
    if let Some(name) = &selection.destination {
        return Ok(vec![name.clone()]);
    }
    let mut paused = admin::pauses(&stack.inbox).await?;
    paused.retain(|_, pause| pause.paused_since.is_some());
    let configured = stack.inbox.config.destinations.keys();
    Ok(match verb {
        Verb::Pause => configured.filter(|name| !paused.contains_key(*name)).cloned().collect(),
        _ => paused.into_keys().collect(),
    })
}

impl Task {
    pub fn progress(&self) -> Progress {
        self.progress.borrow().clone()
    }

    /// Returns when it needs the operator or has ended, or else after a moment.
    pub async fn settle(&self) {
        let mut progress = self.progress.subscribe();
        let rests =
            |progress: &Progress| !matches!(progress.stage, Stage::Counting | Stage::Working);
        _ = tokio::time::timeout(MOMENT, progress.wait_for(rests)).await;
    }

    pub fn confirm(&self, new_key: bool) {
        self.progress.send_modify(|progress| {
            if progress.stage == Stage::Asking {
                (progress.stage, progress.new_key) = (Stage::Working, new_key);
            }
        });
    }

    /// Work that is under way ends after the events in hand.
    pub fn stop(&self) {
        self.cancel();
        self.progress.send_modify(|progress| progress.should_stop = true);
    }

    fn cancel(&self) {
        self.progress.send_modify(|progress| {
            if matches!(progress.stage, Stage::Counting | Stage::Asking) {
                progress.stage = Stage::Cancelled;
            }
        });
    }

    /// One event's retry is what would happen anyway, only sooner.
    fn needs_consent(&self) -> bool {
        self.verb != Verb::Retry || self.selection.event.is_none()
    }

    async fn run(self: Arc<Self>, stack: Stack) {
        let outcome = self.count_and_work(&stack).await;
        self.progress.send_modify(|progress| {
            progress.error = outcome.err().map(|error| format!("{error:#}"));
            if progress.stage != Stage::Cancelled {
                progress.stage = Stage::Done;
            }
        });
        let has_closed_deaths = matches!(self.verb, Verb::Retry | Verb::Release | Verb::Discard);
        if has_closed_deaths && self.progress().done.events > 0 {
            // If this fails, the sweeper does it.
            _ = admin::tidy_dead_letters(&stack.inbox).await;
        }
    }

    async fn count_and_work(&self, stack: &Stack) -> Result<()> {
        let counted = self.count(stack).await?;
        self.progress.send_modify(|progress| {
            progress.counted = counted;
            if progress.stage == Stage::Counting {
                progress.stage = if self.needs_consent() { Stage::Asking } else { Stage::Working };
            }
        });
        let mut answers = self.progress.subscribe();
        let answer = answers.wait_for(|progress| progress.stage != Stage::Asking).await?.clone();
        if answer.stage == Stage::Cancelled {
            return Ok(());
        }

        let done = match self.job(answer.new_key) {
            None if self.verb == Verb::Pause => {
                let pauses: Vec<_> =
                    self.destinations.iter().map(|name| admin::pause(&stack.inbox, name)).collect();
                try_join_all(pauses).await?;
                Tally::default()
            }
            None => self.resume(stack).await?,
            Some(_) if answer.counted.events == 0 => answer.counted,
            Some(job) => {
                let progress = |tally: &_| self.note_done(tally);
                admin::perform_counted(&stack.inbox, &job, &answer.counted, progress).await
            }
        };
        self.progress.send_modify(|progress| progress.done = done);
        Ok(())
    }

    async fn count(&self, stack: &Stack) -> Result<Tally> {
        let Some(job) = self.job(false) else {
            let waiting = Selection { states: vec![StateName::Pending], ..self.selection.clone() };
            let page = admin::page(&stack.inbox, &waiting, None, ENOUGH_WAITING).await?;
            return Ok(Tally {
                events: page.events.len(),
                stopped_at: page.next,
                ..Tally::default()
            });
        };
        let progress = |tally: &_| self.note_counted(tally);
        Ok(admin::preview(&stack.inbox, &job, None, progress).await?)
    }

    async fn resume(&self, stack: &Stack) -> Result<Tally> {
        let resumptions: Vec<_> =
            self.destinations.iter().map(|name| admin::resume(&stack.inbox, name)).collect();
        let resumed = try_join_all(resumptions).await?;
        let events = resumed.iter().map(|(_, waiting)| waiting.count).sum();
        Ok(Tally { events, ..Tally::default() })
    }

    /// None for a verb that changes destinations, and no event.
    fn job(&self, new_key: bool) -> Option<Job> {
        let action = match self.verb {
            Verb::Retry | Verb::Release => Action::Retry,
            Verb::Replay => Action::Replay { new_key },
            Verb::Discard => Action::Discard,
            Verb::Pause | Verb::Resume => return None,
        };
        Some(Job { action, selection: self.selection.clone() })
    }

    fn note_counted(&self, tally: &Tally) -> ControlFlow<()> {
        self.progress.send_modify(|progress| progress.counted = tally.clone());
        stop_if(self.progress.borrow().stage == Stage::Cancelled)
    }

    fn note_done(&self, tally: &Tally) -> ControlFlow<()> {
        self.progress.send_modify(|progress| progress.done = tally.clone());
        stop_if(self.progress.borrow().should_stop)
    }
}

fn stop_if(condition: bool) -> ControlFlow<()> {
    if condition { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
}
