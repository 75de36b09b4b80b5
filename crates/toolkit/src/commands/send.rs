use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use clap::Args;
use clap::builder::{NonEmptyStringValueParser, Resettable};
use hooklatch::config::Source;
use hooklatch::model::time::{Clock, HOUR, Time};
use hooklatch::platform::http::Http;
use hooklatch::platform::secrets;
use hooklatch_testkit::local;
use hooklatch_testkit::sender::{self, SignedRequest};
use hooklatch_verify::{Contents, Key, Sample};
use serde_json::json;

use super::ConfigFile;
use super::subject::source_of;
use crate::dev::Contact;
use crate::keyring::{self, LocalSecrets};
use crate::operate::{Stack, Target, tenant_argument};
use crate::output::{Exit, Format, note, say, write};

/// Send a signed sample event, or a file, as its provider would
///
/// It goes to `hooklatch dev` unless a stack is named. A stack delivers it like any other event, so
/// your app will see it. Exits with 3 if the answer is not the one that the request deserves.
#[derive(Args)]
#[command(after_help = "Examples:
  hooklatch send stripe
  hooklatch send stripe --duplicate
  hooklatch send stripe --type invoice.payment_failed
  hooklatch send github --file push.json --type push
  hooklatch send stripe --stack hooklatch-staging")]
// `--local` goes without saying here.
#[command(mut_arg("data", |data| data.requires(Resettable::Reset)))]
pub struct Send {
    /// The source's name in the configuration
    source: String,
    /// The tenant to send it for, if the source has tenants
    #[arg(long, value_name = "NAME", value_parser = tenant_argument)]
    tenant: Option<String>,
    /// Send this file's bytes in place of the sample; `-` for standard input
    #[arg(long, value_name = "FILE")]
    file: Option<PathBuf>,
    /// The event's id, unless the file's own content holds it [default: a new one]
    #[arg(long, value_parser = NonEmptyStringValueParser::new())]
    id: Option<String>,
    /// The sample's event type, or a file's where the provider sends that in a header
    #[arg(long = "type", value_name = "TYPE", value_parser = NonEmptyStringValueParser::new())]
    kind: Option<String>,
    /// Send it twice
    #[arg(long)]
    duplicate: bool,
    /// Sign it with a wrong secret
    #[arg(long, conflicts_with = "expired")]
    forged: bool,
    /// Sign it with a time that is too old
    #[arg(long)]
    expired: bool,
    /// Send nothing, and print the event that a function URL would make of it
    #[arg(long, conflicts_with = "duplicate")]
    print_event: bool,
    /// The port of `hooklatch dev` [default: that of the one running on --data]
    #[arg(long, conflicts_with_all = ["stack", "local"])]
    port: Option<u16>,
    #[command(flatten)]
    config: ConfigFile,
    #[command(flatten)]
    target: Target,
    #[command(flatten)]
    format: Format,
}

impl Send {
    pub async fn run(self) -> Result<()> {
        let stack = self.target.connect_if_given().await?;
        let source = match &stack {
            Some(stack) => self.config.find_for(stack, |config| source_of(config, &self.source))?,
            None => source_of(&self.config.load(local::ENVIRONMENT)?, &self.source)?,
        };
        let source = &self.with_tenant(source, stack.as_ref()).await?;
        let now = Clock::System.now();
        let key = self.key(source, stack.as_ref(), now).await?;
        let base = match stack {
            Some(stack) => stack.webhook_url,
            None if self.print_event => "https://hooks.example.com/hooks/".to_owned(),
            None => format!("http://127.0.0.1:{}/hooks/", self.local_port()?),
        };
        let webhook = self.webhook(source, &base, key, now)?;
        let id = self.identify(source, &webhook)?;
        if self.print_event {
            return write(format!("{:#}\n", webhook.gateway_event(now)).as_bytes());
        }
        self.post(source, &webhook, &id).await
    }

    async fn with_tenant(&self, source: Source, stack: Option<&Stack>) -> Result<Source> {
        match (&self.tenant, stack) {
            (None, _) if source.has_tenants() => {
                bail!(
                    Exit::Usage
                        .because(format!("`{}` has tenants; name one with --tenant", source.name))
                )
            }
            (None, _) => Ok(source),
            (Some(name), Some(stack)) => stack.tenant(&source, name).await,
            (Some(name), None) => {
                Stack::of_dev(self.target.data_folder()).await?.tenant(&source, name).await
            }
        }
    }

    async fn key(&self, source: &Source, stack: Option<&Stack>, now: Time) -> Result<Key> {
        let can_sign = source.scheme.can_sign();
        match stack {
            _ if self.forged => Ok(sender::stranger_key(source)),
            Some(stack) if can_sign.is_ok() || stack.name.is_some() => {
                can_sign.context("only --forged can be sent to a stack")?;
                let name = secrets::of_source(&source.scope());
                let unset = || format!("the secret is not set; run `{}`", stack.how_to_set(&name));
                Ok(keyring::newest_key(
                    source,
                    &stack.ring_at(source, &name).await?.with_context(unset)?,
                    now,
                )?)
            }
            _ => LocalSecrets::beside(&self.config.path).signing_key(source, now),
        }
    }

    /// Never a guess: whatever listens on the usual port may belong to another project.
    fn local_port(&self) -> Result<u16> {
        match self.port {
            Some(port) => Ok(port),
            None => Ok(Contact::find(self.target.data_folder())?.webhooks.port()),
        }
    }

    fn webhook(&self, source: &Source, base: &str, key: Key, now: Time) -> Result<SignedRequest> {
        let signed_at = match source.scheme.tolerance() {
            _ if !self.expired => now,
            Some(tolerance) => now - tolerance - HOUR,
            None => bail!(
                "no request to `{}` can expire: its scheme enforces no signed time",
                source.name
            ),
        };
        let id = self.id.clone().unwrap_or_else(sender::fresh_id);
        let content = match &self.file {
            Some(path) => {
                let body = super::read(path)?;
                Sample {
                    headers: source.scheme.headers_for(&body, &id, self.kind.as_deref()),
                    body,
                }
            }
            None => source.scheme.sample_of(self.kind.as_deref(), &id, signed_at.timestamp()),
        };
        SignedRequest::sign(
            source,
            &format!("{base}{}", source.scope()),
            content,
            &id,
            &[key],
            signed_at,
        )
    }

    /// The id that the inbox will give the event. Says so if `--id` or `--type` has not reached it.
    fn identify(&self, source: &Source, webhook: &SignedRequest) -> Result<String> {
        let url = webhook.url.to_string();
        let (id, kind) = match source.scheme.identify(&url, &webhook.headers, &webhook.body) {
            Contents::One(identity) => (identity.id, identity.kind),
            Contents::Batch { id } if self.file.is_some() => (id, None),
            // In a sample, the two are those of the batch's item.
            Contents::Batch { id } => return Ok(id),
        };
        let why = |what| {
            format!(
                "this provider takes the {what} from the content, or from a header that holds only ASCII"
            )
        };
        if self.kind.is_some() && self.kind != kind {
            let no_sample = format!(
                "the sample cannot take that type: {}; send an event with --file",
                why("type")
            );
            ensure!(self.file.is_some(), Exit::Usage.because(no_sample));
            note(format!("warning: the event's type is not the --type: {}", why("type")));
        }
        if self.id.as_ref().is_some_and(|wanted| !id.contains(wanted)) {
            note(format!("warning: the event's id is not the --id: {}", why("id")));
        }
        Ok(id)
    }

    /// Fails unless the answer is the right one: a refusal, for a request that deserves it.
    async fn post(&self, source: &Source, webhook: &SignedRequest, id: &str) -> Result<()> {
        let http = Http::for_apps()?;
        let url = webhook.url.to_string();
        // The query may hold a token.
        let url = url.split('?').next().unwrap_or_default();
        for _ in 0..=u8::from(self.duplicate) {
            let answer = webhook.post(&http).await.context(match self.target.stack {
                Some(_) => "the stack did not answer",
                None => "no `hooklatch dev` answered",
            })?;
            let (status, said) = (answer.status().as_u16(), answer.body().trim());
            let result = json!({ "status": status, "url": url, "id": id, "answer": said });
            self.format
                .print(&result, |_| say(format!("{status} {url}  {id}  {said}").trim_end()))?;
            let (is_right, otherwise) = match self.forged || self.expired {
                true => (
                    status == source.scheme.refusal().status,
                    "The request should have been refused.",
                ),
                false => (
                    (200..300).contains(&status),
                    "The event was not accepted; the inbox's log says why.",
                ),
            };
            ensure!(is_right, Exit::No.because(otherwise));
        }
        Ok(())
    }
}
