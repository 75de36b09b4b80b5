//! Pausing a destination, and resuming it.

use super::error::Result;
use super::wake::wake;
use super::{Count, check_destination, status};
use crate::backlog;
use crate::inbox::Inbox;
use crate::model::FlowStates;
use crate::model::time::MINUTE;
use crate::processor::{LATE, STATE_LAG};
use crate::store::{Schedule, Subject};

/// Each destination's pause, rest and health.
pub async fn pauses(inbox: &Inbox) -> Result<FlowStates> {
    Ok(inbox.store.flow_states().await?)
}

/// Once this returns, no new call to the destination begins. Says whether it was running.
pub async fn pause(inbox: &Inbox, destination: &str) -> Result<bool> {
    set_paused(inbox, destination, true).await
}

/// Wakes the backlog even if the destination was not paused, so that an interrupted resumption can
/// be run again. Says whether it was paused, and how many events were waiting.
pub async fn resume(inbox: &Inbox, destination: &str) -> Result<(bool, Count)> {
    if pauses(inbox).await?.get(destination).is_some_and(|state| state.paused_since.is_some()) {
        // After this, all that is stored by now goes oldest first, whichever event is woken first.
        tokio::time::sleep(LATE).await;
    }
    let health = status(inbox).await?.destinations.remove(destination);
    let was_paused = set_paused(inbox, destination, false).await?;
    backlog::wake_now(inbox, destination).await?;
    wake_scheduled(inbox, destination).await?;
    Ok((was_paused, health.unwrap_or_default().waiting))
}

async fn set_paused(inbox: &Inbox, destination: &str, paused: bool) -> Result<bool> {
    let mut state = pauses(inbox).await?.remove(destination).unwrap_or_default();
    // One that was paused can be resumed although it has left the configuration.
    if state.paused_since.is_none() {
        check_destination(inbox, destination)?;
    }
    let changes = state.paused_since.is_some() != paused;
    if changes {
        state.set_paused(paused, inbox.now());
        inbox.store.set_pause(destination, &state).await?;
        tokio::time::sleep(STATE_LAG).await;
    }
    Ok(changes)
}

/// Some events are not in the backlog: those whose wake-up was lost, and those that a table from
/// before the backlog holds. The sweeper would wake them within a quarter of an hour.
async fn wake_scheduled(inbox: &Inbox, destination: &str) -> Result<()> {
    for pages in inbox.store.scheduled(Schedule::Wake, inbox.now() + 16 * MINUTE) {
        let mut pages = pages.at_most(100);
        while let Some(mut entries) = pages.next().await? {
            entries.retain(|entry| {
                matches!(entry.subject(), Subject::Event(_))
                    && entry.routes.iter().any(|name| name == destination)
            });
            let events = inbox
                .store
                .load(&Vec::from_iter(entries.iter().map(|entry| entry.event())))
                .await?;
            wake(inbox, events.into_iter().map(|event| (event, Vec::new()))).await;
        }
    }
    Ok(())
}
