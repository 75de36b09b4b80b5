use anyhow::Result;
use clap::Args;
use hooklatch::admin;
use serde_json::json;

use crate::operate::Target;
use crate::output::{Format, counted, say};

/// Stop calling a destination; its events wait, and use up none of their retry time
#[derive(Args)]
#[command(after_help = "Example:
  hooklatch pause app --stack shop")]
pub struct Pause {
    /// The destination's name in the configuration
    destination: String,
    #[command(flatten)]
    target: Target,
    #[command(flatten)]
    format: Format,
}

/// End a pause, and wake the waiting events
#[derive(Args)]
#[command(after_help = "Example:
  hooklatch resume app --stack shop")]
pub struct Resume {
    /// The destination's name in the configuration
    destination: String,
    #[command(flatten)]
    target: Target,
    #[command(flatten)]
    format: Format,
}

impl Pause {
    pub async fn run(self) -> Result<()> {
        let name = &self.destination;
        let changed = admin::pause(&self.target.connect().await?.inbox, name).await?;
        let report = json!({ "destination": name, "paused": true, "changed": changed });
        let state = if changed { "is paused" } else { "was paused already" };
        self.format.print(&report, |_| {
            say(format!("`{name}` {state}. Its events wait for `hooklatch resume {name}`."))
        })
    }
}

impl Resume {
    pub async fn run(self) -> Result<()> {
        let (name, stack) = (&self.destination, self.target.connect().await?);
        let (changed, waiting) = admin::resume(&stack.inbox, name).await?;
        let report = json!({ "destination": name, "paused": false, "changed": changed, "woken": waiting.count });
        let state = if changed { "is running again" } else { "was not paused" };
        let events = if waiting.capped {
            format!("{waiting} waiting events")
        } else {
            counted(waiting.count, "waiting event")
        };
        self.format.print(&report, |_| say(format!("`{name}` {state}. Woke {events}.")))
    }
}
