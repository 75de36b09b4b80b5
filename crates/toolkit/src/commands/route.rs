use anyhow::{Context, Result, bail, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use clap::Args;
use hooklatch::admin::{self, Routing};
use hooklatch::config::{Config, Destination, PRODUCTION};
use hooklatch::model::time::Clock;
use hooklatch::model::{Event, MAX_BODY};
use hooklatch::{Environment, Inbox};
use hooklatch_testkit::emulator::{DynamoDb, Emulator, Ssm};
use hooklatch_verify::Contents;
use http::{HeaderMap, HeaderName, HeaderValue};
use serde::Serialize;

use super::ConfigFile;
use super::subject::source_of;
use crate::dev;
use crate::operate::Target;
use crate::output::{Exit, Format, note, say};

/// Show which destinations would take an event, why the others would not, and what each would get
///
/// It runs `types`, `match`, `when` and `transform` as the configuration file has them now, and
/// stores and sends nothing. Exits with 3 if an attempt would fail before its call.
#[derive(Args)]
#[command(after_help = "Examples:
  hooklatch route order.json --source shop --type orders/create
  hooklatch route evt_1 --stack hooklatch")]
pub struct Route {
    /// A file with a body, or `-` for standard input. With an inbox named, a stored event's id or key
    event: String,
    /// Its source, if there are several
    #[arg(long, value_name = "NAME")]
    source: Option<String>,
    /// The type of a file's event, for a provider that sends that in a header
    #[arg(long = "type", value_name = "TYPE", conflicts_with_all = ["stack", "local"])]
    kind: Option<String>,
    /// The tenant of a file's event
    #[arg(long, value_name = "NAME", conflicts_with_all = ["stack", "local"])]
    tenant: Option<String>,
    /// A header of a file's event; may be repeated
    #[arg(long, value_name = "NAME:VALUE", value_parser = header, conflicts_with_all = ["stack", "local"])]
    header: Vec<(HeaderName, HeaderValue)>,
    /// The environment [default: the inbox's, or prod]
    #[arg(long, value_name = "NAME", env = "HOOKLATCH_ENV")]
    env: Option<String>,
    #[command(flatten)]
    config: ConfigFile,
    #[command(flatten)]
    target: Target,
    #[command(flatten)]
    format: Format,
}

#[derive(Serialize)]
struct Routed<'a> {
    source: &'a str,
    id: &'a str,
    #[serde(rename = "type")]
    kind: Option<&'a str>,
    destinations: Vec<Leg<'a>>,
}

#[derive(Serialize)]
struct Leg<'a> {
    name: &'a str,
    target: String,
    #[serde(flatten)]
    outcome: Outcome,
}

#[derive(Serialize)]
#[serde(tag = "outcome", rename_all = "snake_case")]
enum Outcome {
    Sent { body: String, is_base64: bool },
    NotSent { reason: String },
    Failed { reason: String },
}

impl Route {
    pub async fn run(self) -> Result<()> {
        let Some(stack) = self.target.connect_if_given().await? else {
            let config = self.config.load(self.env.as_deref().unwrap_or(PRODUCTION))?;
            let emulator =
                Emulator::new(DynamoDb::in_memory(Clock::System)?, Ssm::in_memory(), &[]);
            let inbox = dev::inbox(&emulator.await?, config, Environment::default());
            return self.show(&inbox.config, self.events_in_file(&inbox)?).await;
        };
        let event = admin::find_one(&stack.inbox, &self.event, self.source.as_deref()).await?;
        ensure!(!event.is_batch(), Exit::Usage.because("this is a batch; name one of its events"));
        let Some(body) = admin::body(&stack.inbox, &event).await? else {
            bail!(Exit::NotFound.because("its body is no longer kept"));
        };
        if !self.config.path.exists() {
            note("There is no configuration file here, so this is the inbox's own configuration.");
            return self.show(stack.config()?, vec![(event, body)]).await;
        }
        let environment = self.env.as_deref().unwrap_or(&stack.inbox.config.environment);
        self.show(&self.config.load(environment)?, vec![(event, body)]).await
    }

    fn events_in_file(&self, inbox: &Inbox) -> Result<Vec<(Event, Bytes)>> {
        let names = Vec::from_iter(inbox.config.sources.keys());
        let source = match (&self.source, &names[..]) {
            (Some(name), _) | (None, &[name]) => source_of(&inbox.config, name)?,
            _ => bail!(Exit::Usage.because("there are several sources; name one with --source")),
        };
        let body = super::read(self.event.as_ref())
            .context("this is no file to read; for a stored event, add --stack NAME or --local")?;
        ensure!(body.len() <= MAX_BODY, "ingest refuses a body of more than {} MB", MAX_BODY >> 20);
        let mut headers = source.scheme.headers_for(&body, "example", self.kind.as_deref());
        headers.extend(self.header.iter().cloned());
        let mut events = admin::events_in(inbox, &source, &headers, &body);
        let given = HeaderMap::from_iter(self.header.iter().cloned());
        if let (None, [(event, _)]) = (&self.kind, &events[..])
            && let Contents::One(told) = source.scheme.identify("", &given, &body)
            && told.kind != event.kind
        {
            note(
                "This provider sends the type in a header, so one is assumed; --type gives another.",
            );
        }
        for (event, _) in &mut events {
            (event.origin.imported, event.tenant) = (false, self.tenant.clone());
            event.kind = self.kind.clone().or(event.kind.take());
        }
        Ok(events)
    }

    async fn show(&self, config: &Config, events: Vec<(Event, Bytes)>) -> Result<()> {
        config.check_programs()?;
        let mut has_failed = false;
        for (event, body) in events {
            let routings =
                admin::route(config, &source_of(config, &event.source)?, &event, body).await;
            has_failed |= routings.iter().any(|(_, routing)| matches!(routing, Routing::Failed(_)));
            let routed = Routed {
                source: &event.source,
                id: &event.id,
                kind: event.kind.as_deref(),
                destinations: routings.into_iter().map(Leg::from).collect(),
            };
            self.format.print(&routed, print)?;
        }
        ensure!(!has_failed, Exit::No.because("An attempt would fail."));
        Ok(())
    }
}

impl<'a> From<(&'a Destination, Routing)> for Leg<'a> {
    fn from((destination, routing): (&'a Destination, Routing)) -> Self {
        let outcome = match routing {
            Routing::Sent(bytes) => match String::from_utf8(bytes.to_vec()) {
                Ok(body) => Outcome::Sent { body, is_base64: false },
                Err(_) => Outcome::Sent { body: BASE64_STANDARD.encode(bytes), is_base64: true },
            },
            Routing::Passed(reason) => Outcome::NotSent { reason },
            Routing::Failed(reason) => Outcome::Failed { reason },
        };
        Self { name: &destination.name, target: destination.target.describe(), outcome }
    }
}

fn print(routed: &Routed<'_>) -> Result<()> {
    say(format!("{} {} {}", routed.source, routed.id, routed.kind.unwrap_or("(no type)")))?;
    for Leg { name, target, outcome } in &routed.destinations {
        match outcome {
            Outcome::Sent { body, is_base64 } => {
                say(format!(
                    "{name}: sent to {target}{}",
                    if *is_base64 { ", here in base64" } else { "" }
                ))?;
                body.lines().try_for_each(|line| say(format!("  {line}")))?
            }
            Outcome::NotSent { reason } => say(format!("{name}: not sent: {reason}"))?,
            Outcome::Failed { reason } => say(format!("{name}: FAILS: {reason}"))?,
        }
    }
    Ok(())
}

fn header(text: &str) -> Result<(HeaderName, HeaderValue)> {
    let (name, value) = text.split_once(':').context("write it as NAME:VALUE")?;
    Ok((name.trim().parse()?, value.trim().parse()?))
}
