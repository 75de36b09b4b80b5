use std::collections::BTreeMap;

use anyhow::{Result, bail};
use clap::Args;
use hooklatch::admin::{self, Blocker, Count, Health, Refusals, TenantStatus};
use hooklatch::model::time::Time;
use hooklatch::model::{Condition, SPLIT};

use crate::operate::{self, Alarm, Stack, Target, tenant_argument};
use crate::output::{Exit, Format, describe_flow, note, relative, say, span, table};

/// Show each source's and destination's backlog and dead events, and the alarms
#[derive(Args)]
#[command(after_help = "Examples:
  hooklatch status --local
  hooklatch status --stack shop --drained && echo 'safe to switch'")]
pub struct Status {
    /// Exit with 0 only if nothing is waiting or dead
    #[arg(long)]
    drained: bool,
    /// Only this tenant's events, which are all read
    #[arg(long, value_name = "NAME", value_parser = tenant_argument)]
    tenant: Option<String>,
    #[command(flatten)]
    target: Target,
    #[command(flatten)]
    format: Format,
}

impl Status {
    pub async fn run(self) -> Result<()> {
        let stack = self.target.connect().await?;
        if let Err(unpublished) = stack.config() {
            note(format!("warning: {unpublished}"));
        }
        let (is_drained, Health { waiting, dead, .. }) = match &self.tenant {
            Some(tenant) => {
                let status = admin::tenant_status(&stack.inbox, tenant, self.drained).await?;
                self.format.print(&status, |status| print_tenant(status, &stack))?;
                (status.drained, status.total)
            }
            None => {
                let status =
                    if self.drained { stack.sure_status().await? } else { stack.status().await? };
                self.format.print(&status, |status| print(status, &stack))?;
                (status.drained, status.total.clone())
            }
        };
        if self.drained && !is_drained {
            bail!(Exit::No.because(match waiting.count + dead.count {
                0 => "Not drained: an event is too new to be in these counts.".to_owned(),
                _ => format!("Not drained: {waiting} waiting, {dead} dead."),
            }));
        }
        Ok(())
    }
}

fn print_health(
    sources: &BTreeMap<String, Health>,
    destinations: &BTreeMap<String, Health>,
    stack: &Stack,
) -> Result<()> {
    let (config, now) = (&stack.inbox.config, stack.inbox.now());
    let header = |first| [first, "LAST EVENT", "WAITING", "OLDEST", "DEAD", ""];
    let sources = sources.iter();
    table(
        &header("SOURCE"),
        sources.map(|(name, health)| row(name, health, config.sources.contains_key(name), now)),
    )?;
    if destinations.is_empty() {
        return Ok(());
    }
    say("")?;
    let (destinations, is_known) =
        (destinations.iter(), |name| config.destinations.contains_key(name) || name == SPLIT);
    table(
        &header("DESTINATION"),
        destinations.map(|(name, health)| row(name, health, is_known(name), now)),
    )
}

fn print_refusals(refused: &[Refusals], now: Time) -> Result<()> {
    if refused.is_empty() {
        return Ok(());
    }
    say("")?;
    super::refused::print_table(refused, now)
}

fn print_tenant(status: &TenantStatus, stack: &Stack) -> Result<()> {
    print_health(&status.sources, &status.destinations, stack)?;
    print_refusals(&status.refused, stack.inbox.now())?;
    if !status.refused.is_empty() {
        note(format!(
            "`refused show --tenant {}` says why those requests of the last 24 hours were refused.",
            status.tenant
        ));
    }
    Ok(())
}

fn print(status: &operate::Status, stack: &Stack) -> Result<()> {
    let now = stack.inbox.now();
    print_health(&status.sources, &status.destinations, stack)?;

    let refused = Vec::from_iter(status.refused_webhooks().cloned());
    print_refusals(&refused, now)?;
    for (source, catch_up) in &status.catch_up {
        if let Some(trouble) = operate::catch_up_trouble(catch_up, now) {
            say("")?;
            say(format!("Catching up `{source}` {trouble}"))?;
        }
    }
    if !status.unrouted.is_empty() {
        say("")?;
        let row = |(name, count): (&String, &Count)| [name.clone(), count.to_string()];
        table(&["SOURCE", "UNROUTED IN 24H"], status.unrouted.iter().map(row))?;
    }
    if !status.blockers.is_empty() {
        say("")?;
        let header =
            ["HOLDING UP ITS OBJECT", "OBJECT", "DESTINATION", "BEHIND IT", "LAST ATTEMPT", "NEXT"];
        table(&header, status.blockers.iter().map(|blocker| blocker_row(blocker, now)))?;
    }
    if stack.name.is_some() {
        say("")?;
        match &status.alarms_error {
            Some(error) => say(format!("The alarms could not be read: {error}"))?,
            None => print_alarms(status)?,
        }
        let swept = status.last_sweep.map_or("never".to_owned(), |time| relative(time, now));
        say(format!("Last sweep: {swept}"))?;
    }
    if status.total.waiting.capped || status.total.dead.capped {
        note("A count with a + is at least that: the counting stopped there.");
    }
    if !status.unrouted.is_empty() {
        note(
            "`events list --state unrouted` shows what no destination took. If one should have, mend its `types`, and `replay --state unrouted`.",
        );
    }
    if !refused.is_empty() {
        note("`refused show SOURCE` says why those requests of the last 24 hours were refused.");
    }
    if status.total.dead.count > 0 {
        note("`events list --state dead` says why they died, and `retry --dead` tries them again.");
    }
    Ok(())
}

fn row(name: &str, health: &Health, is_configured: bool, now: Time) -> [String; 6] {
    let remark = match health.flow.as_ref().filter(|flow| flow.state != Condition::Running) {
        _ if !is_configured => "not in the configuration".to_owned(),
        Some(flow) => describe_flow(flow, now),
        None if health.silent == Some(true) => "silent for longer than expect_every".to_owned(),
        None => String::new(),
    };
    [
        name.to_owned(),
        health.last_event.map_or("never".to_owned(), |time| relative(time, now)),
        health.waiting.to_string(),
        health.oldest.map_or("-".to_owned(), |time| span(now.since(time.into()))),
        health.dead.to_string(),
        remark,
    ]
}

fn blocker_row(blocker: &Blocker, now: Time) -> [String; 6] {
    [
        blocker.id.clone(),
        blocker.object.clone(),
        blocker.destination.clone(),
        blocker.behind.to_string(),
        blocker.failure.clone(),
        blocker
            .next_attempt_at
            .filter(|&at| Time::from(at) > now)
            .map_or("due".to_owned(), |time| relative(time, now)),
    ]
}

/// Those that are OK are only counted.
fn print_alarms(status: &operate::Status) -> Result<()> {
    let mut others: Vec<_> = status.alarms.iter().filter(|alarm| alarm.state != "OK").collect();
    others.sort_by_key(|alarm| !alarm.is_sounding());
    if !others.is_empty() {
        let rows = others.iter().map(|alarm| {
            [
                &alarm.name[..],
                &alarm.state,
                if alarm.is_sounding() { alarm.description.trim() } else { "" },
            ]
        });
        table(&["ALARM", "STATE", ""], rows)?;
    }
    say(Alarm::summary(&status.alarms))
}
