use anyhow::Result;
use clap::Args;
use hooklatch::admin::{self, Refusals};
use hooklatch::model::time::Time;

use super::Whose;
use crate::operate::{Target, time_argument};
use crate::output::{Format, note, relative, table};

/// Count each source's refusals, by reason
#[derive(Args)]
#[command(after_help = "Examples:
  hooklatch refused list --local
  hooklatch refused list github --since 2h --stack shop")]
pub struct List {
    #[command(flatten)]
    whose: Whose,
    /// From the hour of this time on. Counts are kept for seven days
    #[arg(long, value_name = "TIME", value_parser = time_argument, default_value = "7d")]
    since: Time,
    #[command(flatten)]
    target: Target,
    #[command(flatten)]
    format: Format,
}

impl List {
    pub async fn run(self) -> Result<()> {
        let stack = self.target.connect().await?;
        let mut found = admin::refused(&stack.inbox, self.whose.source(), self.since).await?;
        found.refused.retain(|refusals| self.whose.covers(&refusals.kind.tenant));
        let tenant = self.whose.tenant.as_deref();
        if tenant.is_some() {
            found.kept.retain(|source, _| found.refused.iter().any(|it| it.kind.source == *source));
        }
        self.format.print(&found, |found| {
            let option = tenant.map(|name| format!(" --tenant {name}")).unwrap_or_default();
            if found.refused.is_empty() {
                let whose = tenant.map(|name| format!(" for `{name}`")).unwrap_or_default();
                note(format!("No request{whose} was refused in that time."));
            } else {
                print_table(&found.refused, stack.inbox.now())?;
                note(format!("`refused show SOURCE{option}` says why."));
            }
            let of_all = if tenant.is_some() { ", for all its tenants together" } else { "" };
            for (source, kept) in &found.kept {
                note(format!(
                    "`{source}` keeps {kept} of the refused requests{of_all}. Mend the cause, and `refused recheck{option}` takes in those that then pass."
                ));
            }
            Ok(())
        })
    }
}

pub fn print_table(refused: &[Refusals], now: Time) -> Result<()> {
    let row = |refusals: &Refusals| {
        [
            refusals.scope(),
            refusals.count.to_string(),
            refusals.kind.reason.clone(),
            relative(refusals.first, now),
            relative(refusals.last, now),
            refusals.addresses.first().map_or("-", String::as_str).to_owned(),
            if refusals.kind.like_a_webhook { "" } else { "not like a webhook" }.to_owned(),
        ]
    };
    table(&["SOURCE", "REFUSED", "REASON", "FIRST", "LAST", "FROM", ""], refused.iter().map(row))
}
