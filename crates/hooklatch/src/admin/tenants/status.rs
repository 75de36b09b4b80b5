//! How one tenant is doing, from its own events alone.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::admin::refused::{is_of_tenant, refused_by};
use crate::admin::scan::INDEX_LAG;
use crate::admin::{Direction, Health, Refusals, Result, Search, Selection};
use crate::inbox::Inbox;
use crate::model::time::DAY;
use crate::model::{Delivery, Event};

#[derive(Clone, Debug, Default, Serialize)]
pub struct TenantStatus {
    pub tenant: String,
    /// Whether nothing is waiting or dead.
    pub drained: bool,
    pub total: Health,
    /// Those at which it has a secret or an event.
    pub sources: BTreeMap<String, Health>,
    pub destinations: BTreeMap<String, Health>,
    /// Its requests of the last 24 hours that were refused.
    pub refused: Vec<Refusals>,
}

/// To be `sure`, it first waits for the index to have the newest events.
pub async fn tenant_status(inbox: &Inbox, tenant: &str, sure: bool) -> Result<TenantStatus> {
    if sure {
        tokio::time::sleep(INDEX_LAG).await;
    }
    let mut status = TenantStatus { tenant: tenant.to_owned(), ..TenantStatus::default() };
    for source in super::sources_of(inbox, tenant).await? {
        status.sources.entry(source).or_default();
    }
    let selection = Selection { tenant: Some(tenant.to_owned()), ..Selection::default() };
    let mut search = Search::new(inbox, &selection, Direction::OldestFirst, None);
    while let Some(events) = search.next().await? {
        for event in &events {
            let deliveries = Vec::from_iter(event.deliveries.values());
            count(&mut status.total, event, &deliveries);
            count(status.sources.entry(event.source.clone()).or_default(), event, &deliveries);
            for (name, delivery) in &event.deliveries {
                count(status.destinations.entry(name.clone()).or_default(), event, &[delivery]);
            }
        }
    }
    if status.sources.is_empty() {
        return Err(super::no_such_tenant(tenant));
    }
    let sources = Vec::from_iter(status.sources.keys().cloned());
    let all = refused_by(inbox, &sources, inbox.now() - DAY).await?.refused.into_iter();
    status.refused = all.filter(|it| is_of_tenant(&it.kind.tenant, &selection.tenant)).collect();
    status.drained = status.total.waiting.count + status.total.dead.count == 0;
    Ok(status)
}

/// Events come oldest first.
fn count(health: &mut Health, event: &Event, deliveries: &[&Delivery]) {
    health.last_event = Some(event.received.timestamp());
    health.dead.count += usize::from(deliveries.iter().any(|delivery| delivery.is_dead()));
    if deliveries.iter().any(|delivery| delivery.is_pending()) {
        health.waiting.count += 1;
        health.oldest = health.oldest.or(health.last_event);
    }
}
