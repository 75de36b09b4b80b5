//! `/actions/{verb}` and `/tasks/{id}`: an action's count, its question and its outcome.

use std::sync::Arc;

use axum::Form;
use axum::extract::{Path, Query, State};
use axum::response::{IntoResponse, Redirect, Response};
use hooklatch::admin::{Selection, SkipReason, Tally};
use maud::{Markup, html};
use serde::Deserialize;

use super::filters::Filters;
use super::frame::{Page, Problem};
use super::tasks::{Progress, Stage, Task, Tasks, Verb};
use super::widgets::{event_url, text};
use crate::operate::Stack;
use crate::output::{counted, thousands};

#[derive(Deserialize)]
pub struct Options {
    #[serde(default)]
    new_key: bool,
}

/// How a verb is spoken of.
struct Words {
    to_do: &'static str,
    doing: &'static str,
    done: &'static str,
    effect: &'static str,
}

pub async fn begin(
    State(stack): State<Stack>,
    State(tasks): State<Tasks>,
    Path(verb): Path<Verb>,
    Query(filters): Query<Filters>,
) -> Result<Redirect, Problem> {
    let selection = filters.selection(stack.inbox.now()).map_err(Problem::bad_request)?;
    if selection == Selection::default() && !verb.is_for_destinations() {
        return Err(Problem::bad_request("Choose some events first, with a state or a filter."));
    }
    if !filters.containing.trim().is_empty() {
        return Err(Problem::bad_request("A search for text cannot choose the events to act on."));
    }
    let task = tasks.begin(stack, verb, filters, selection).await?;
    Ok(onward(&task).await)
}

pub async fn confirm(
    State(tasks): State<Tasks>,
    Path(id): Path<String>,
    Form(options): Form<Options>,
) -> Result<Redirect, Problem> {
    let task = find(&tasks, &id)?;
    task.confirm(options.new_key);
    Ok(onward(&task).await)
}

pub async fn stop(State(tasks): State<Tasks>, Path(id): Path<String>) -> Result<Redirect, Problem> {
    let task = find(&tasks, &id)?;
    task.stop();
    Ok(onward(&task).await)
}

pub async fn show(State(tasks): State<Tasks>, Path(id): Path<String>) -> Result<Response, Problem> {
    let task = find(&tasks, &id)?;
    let (progress, words) = (task.progress(), words(task.verb));
    let dialog = match progress.stage {
        Stage::Counting => counting(&task, &progress),
        Stage::Asking => question(&task, &progress.counted, &words),
        Stage::Working => working(&task, &progress, &words),
        Stage::Done if !shows_elsewhere(&task, &progress) => outcome(&task, &progress, &words),
        Stage::Done | Stage::Cancelled => return Ok(Redirect::to(&origin(&task)).into_response()),
    };
    let is_busy = matches!(progress.stage, Stage::Counting | Stage::Working);
    let page = Page {
        title: words.to_do.to_owned(),
        section: None,
        content: html! {
            div #task .card.dialog data-live[is_busy] aria-live="polite" { (dialog) }
            @if is_busy { noscript { meta http-equiv="refresh" content="2"; } }
        },
    };
    Ok(page.into_response())
}

fn find(tasks: &Tasks, id: &str) -> Result<Arc<Task>, Problem> {
    let gone = "This action is no longer known: the console was started again, or many others came after it.";
    tasks.get(id).ok_or_else(|| Problem::not_found(gone))
}

async fn onward(task: &Task) -> Redirect {
    task.settle().await;
    Redirect::to(&format!("/tasks/{}", task.id))
}

/// The page that shows what the task is about.
fn origin(task: &Task) -> String {
    match task.selection.event {
        _ if task.verb.is_for_destinations() => "/".to_owned(),
        Some(key) => event_url(key),
        None => task.filters.list(),
    }
}

/// Whether [`origin`] says all that there is to say.
fn shows_elsewhere(task: &Task, progress: &Progress) -> bool {
    let Tally { events, error, stopped_at, .. } = &progress.done;
    let went_well = progress.error.is_none() && error.is_none() && stopped_at.is_none();
    went_well && (task.verb.is_for_destinations() || task.selection.event.is_some() && *events > 0)
}

fn counting(task: &Task, progress: &Progress) -> Markup {
    html! {
        h1 { "Counting…" }
        p { (counted(progress.counted.events, "event")) " so far. Nothing has been changed." }
        progress {}
        div.actions { (stop_button(task, "Cancel")) }
    }
}

fn question(task: &Task, tally: &Tally, words: &Words) -> Markup {
    let is_for_destinations = task.verb.is_for_destinations();
    if task.destinations.is_empty() && (is_for_destinations || tally.events == 0) {
        return html! {
            h1 { "Nothing to " (task.verb.name()) }
            @if !is_for_destinations {
                p { (words.effect) }
                (particulars(task, tally))
            }
            div.actions { (stop_button(task, "Go back")) }
        };
    }
    let is_grave = matches!(task.verb, Verb::Discard | Verb::Release);
    html! {
        h1 { (words.to_do) " " (subject(task, tally)) "?" }
        p { (words.effect) }
        @if is_for_destinations {
            dl.pairs { dt { "Waiting now" } dd { (tally.count()) } }
        } @else {
            (particulars(task, tally))
        }
        form #confirm method="post" action={ "/tasks/" (task.id) "/confirm" } {
            @if task.verb == Verb::Replay {
                label.option {
                    input type="checkbox" name="new_key" value="true";
                    span { "Use a new idempotency key" small { "The app then acts on an event again, even if it has before." } }
                }
            }
        }
        div.actions {
            (stop_button(task, "Cancel"))
            button.primary.grave[is_grave] form="confirm" { (words.to_do) " " (subject(task, tally)) }
        }
    }
}

fn working(task: &Task, progress: &Progress, words: &Words) -> Markup {
    let (done, all) = (progress.done.seen(), progress.counted.seen());
    html! {
        h1 { (words.doing) " " (subject(task, &progress.counted)) "…" }
        p { "This goes on if you leave the page, for as long as the console runs." }
        @if task.verb.is_for_destinations() {
            progress {}
        } @else {
            progress value=(done) max=(all) {}
            p.faint { (thousands(done)) " of " (thousands(all)) }
            div.actions { (stop_button(task, "Stop")) }
        }
    }
}

fn outcome(task: &Task, progress: &Progress, words: &Words) -> Markup {
    let tally = &progress.done;
    html! {
        h1 {
            @if progress.error.is_some() { "Could not " (task.verb.name()) }
            @else { (words.done) " " (subject(task, tally)) }
        }
        @if let Some(error) = progress.error.as_ref().or(tally.error.as_ref()) {
            p.notice.dead role="alert" { "An error ended it early: " (text(error)) }
        } @else if tally.stopped_at.is_some() {
            p.notice.pending { "You stopped it, so the newer events are as they were." }
        }
        @if tally.late > 0 {
            p.notice.pending { "SQS refused " (counted(tally.late, "wake-up")) ". The sweeper will make up for them." }
        }
        (particulars(task, tally))
        div.actions {
            a.button href=(origin(task)) { "Go back" }
            a.button.primary href="/" { "Go to the overview" }
        }
    }
}

fn subject(task: &Task, tally: &Tally) -> Markup {
    match &task.destinations[..] {
        [] => text(&counted(tally.events, "event")),
        names => text(&names.join(", ")),
    }
}

fn particulars(task: &Task, tally: &Tally) -> Markup {
    html! {
        dl.pairs {
            dt { "Chosen by" }
            dd { @for (name, value) in task.filters.in_use() {
                span.tag { @if name == "q" { "object" } @else { (name) } ": " (text(value)) } " "
            } }
            @for (name, &count) in &tally.destinations { dt { "At " (text(name)) } dd { (counted(count, "event")) } }
            @for (&why, &count) in &tally.left_alone { dt { "Left alone" } dd { (counted(count, "event")) ": " (spared(why)) } }
        }
    }
}

fn stop_button(task: &Task, label: &str) -> Markup {
    html! { form method="post" action={ "/tasks/" (task.id) "/stop" } { button { (label) } } }
}

/// In the console's terms, where [`SkipReason`] itself names options of the command line.
fn spared(why: SkipReason) -> &'static str {
    match why {
        SkipReason::Twin => "a twin of another event; choose Only twins to release it",
        SkipReason::Variant => "a variant of another event; choose Only variants to replay it",
        SkipReason::Held => "held since its secret was revoked, which only its own page releases",
        SkipReason::Finished => "finished already; Replay sends it again",
        SkipReason::Unfinished => "not finished yet; Retry is for that",
        SkipReason::SetAside => "skipped or discarded; choose that state to include it",
        SkipReason::NoBody => "its body is no longer kept",
        SkipReason::Unrouted => "unrouted; Replay sends it, once a destination takes it",
        SkipReason::NotRouted => "no chosen destination takes its source and type",
    }
}

fn words(verb: Verb) -> Words {
    let (to_do, doing, done, effect) = match verb {
        Verb::Retry => (
            "Retry",
            "Retrying",
            "Retried",
            "A dead event gets its whole retry time again, and a waiting one is tried without further delay.",
        ),
        Verb::Release => (
            "Release",
            "Releasing",
            "Released",
            "This was stopped because it may be forged. Release it only if the provider's own records show it.",
        ),
        Verb::Replay => (
            "Replay",
            "Replaying",
            "Replayed",
            "A finished event is sent again under the same idempotency key, so an app that has handled it can ignore it.",
        ),
        Verb::Discard => (
            "Discard",
            "Discarding",
            "Discarded",
            "A dead or waiting event is closed without being delivered. You can still replay it for as long as its body is kept.",
        ),
        Verb::Pause => (
            "Pause",
            "Pausing",
            "Paused",
            "No new call is made until you resume. Events are still accepted and stored, and use up none of their retry time.",
        ),
        Verb::Resume => (
            "Resume",
            "Resuming",
            "Resumed",
            "Calls begin again, and the waiting events are woken, oldest first.",
        ),
    };
    Words { to_do, doing, done, effect }
}
