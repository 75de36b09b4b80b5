use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use clap::Args;
use hooklatch::admin::fetch_key;
use hooklatch::model::time::{Clock, Time};
use hooklatch::platform::http::Http;
use hooklatch::platform::secrets::{self, Secret, SecretError};
use hooklatch_verify::{Contents, Diagnosis, Refusal, Request, Verdict};
use http::Uri;
use secrecy::ExposeSecret;
use serde_json::json;

use super::subject::{Subject, source_of};
use super::{ConfigFile, read, whole_url};
use crate::capture::Capture;
use crate::keyring::{self, LocalSecrets};
use crate::operate::{Target, tenant_argument, time_argument};
use crate::output::{Exit, Format, note, say};

/// Say why a captured request does not verify
///
/// The secret is the inbox's, or else the local one, or else comes from a prompt or standard input.
/// No secret and no valid signature is printed. Exits with 3 unless the request is accepted.
#[derive(Args)]
#[command(after_help = "Examples:
  hooklatch verify stripe request.txt
  hooklatch verify stripe event.json --stack hooklatch
  hooklatch verify github headers.txt --body payload.json --ask-secret")]
pub struct Verify {
    /// A source of the configuration, or a provider
    source: String,
    /// Raw HTTP, a gateway's event in JSON, or only the headers; `-` for standard input
    request: PathBuf,
    /// The tenant whose secret and settings to use, from --stack or --local
    #[arg(long, value_name = "NAME", value_parser = tenant_argument)]
    tenant: Option<String>,
    /// The body, byte for byte
    #[arg(long, value_name = "FILE")]
    body: Option<PathBuf>,
    /// The URL that the sender called, for a provider that signs it
    #[arg(long, value_parser = whole_url)]
    url: Option<Uri>,
    /// When it arrived, like 2027-01-31T12:00:00Z [default: the event's own time, or now]
    #[arg(long, value_name = "TIME", value_parser = time_argument)]
    at: Option<Time>,
    /// Take the secret from a prompt or standard input, even if there is a local one
    #[arg(long)]
    ask_secret: bool,
    #[command(flatten)]
    config: ConfigFile,
    #[command(flatten)]
    target: Target,
    #[command(flatten)]
    format: Format,
}

impl Verify {
    pub async fn run(self) -> Result<()> {
        let capture = self.capture()?;
        let stack = match self.tenant {
            Some(_) => Some(self.target.connect().await?),
            None => self.target.connect_if_given().await?,
        };
        let mut subject = match &stack {
            Some(stack) => Subject {
                source: self.config.find_for(stack, |config| source_of(config, &self.source))?,
                is_configured: true,
            },
            None => Subject::find(&self.source, &self.config, None)?,
        };
        match (&stack, &self.tenant) {
            (Some(stack), Some(name)) => {
                subject.source = stack.tenant(&subject.source, name).await?
            }
            (Some(_), None) if subject.source.has_tenants() && !self.ask_secret => {
                bail!(Exit::Usage.because("this source has tenants; name one with --tenant"))
            }
            _ => {}
        }
        let (source, target) = (&subject.source, &capture.target);
        let url = match &self.url {
            Some(url) => url.to_string(),
            None => source.url(capture.host(), target.path(), target.query()),
        };
        let request = Request {
            method: &capture.method,
            url: &url,
            headers: &capture.headers,
            body: &capture.bodies[0],
        };
        let name = match source.scheme.wants_verify_token(request) {
            true => secrets::verify_token_of(&source.scope()),
            false => secrets::of_source(&source.scope()),
        };
        let stored = async |name: &str| match &stack {
            _ if !subject.is_configured => Ok(None),
            Some(stack) => stack.ring_at(source, name).await,
            None => LocalSecrets::beside(&self.config.path).get(name),
        };
        let own = if self.ask_secret { None } else { stored(&name).await? };
        let whose = if stack.is_some() { "inbox's" } else { "local" };
        let secrets = match own.filter(|stored| !stored.is_empty()) {
            _ if !source.scheme.needs_secret() => vec![keyring::secret("")],
            Some(stored) => {
                note(format!("Using the {whose} secret {name}; --ask-secret takes another."));
                stored
            }
            None if stack.is_some() && !self.ask_secret => bail!(SecretError::Missing(name)),
            None => {
                if subject.is_configured && !self.ask_secret {
                    note(format!("There is no local secret {name}, so it is asked for."));
                }
                vec![self.ask()?]
            }
        };

        let at = self.at.or(capture.arrived).unwrap_or(Clock::System.now());
        let mut more = Vec::new();
        if source.scheme.has_url_secret() {
            let name = secrets::url_secret_of(&source.scope());
            more = keyring::url_keys(
                source,
                &stored(&name).await?.ok_or(SecretError::Missing(name))?,
                at,
            );
        }
        let mut diagnosis = capture.diagnose(&source.scheme, request, &secrets, &more, at);
        if let Verdict::Refused(Refusal::UnknownKey(wanted)) = &diagnosis.verdict {
            if wanted.is_local() {
                let local = stored(&secrets::local_key_of(&source.name)).await?.unwrap_or_default();
                let key =
                    |public: &Secret| source.scheme.local_key(public.value.expose_secret()).ok();
                more.extend(local.iter().filter_map(key));
            } else {
                note(format!("Fetching the provider's key from {}.", wanted.url()));
                let (http, credential) = (Http::for_apps()?, secrets[0].value.expose_secret());
                let key = fetch_key(&http, &source.scheme, wanted, credential, at).await;
                more.push(key.context("the request cannot be checked without that key")?);
            }
            diagnosis = capture.diagnose(&source.scheme, request, &secrets, &more, at);
        }
        self.print(&diagnosis)?;
        ensure!(
            diagnosis.verdict.is_accepted(),
            Exit::No.because("The request would not be accepted.")
        );
        Ok(())
    }

    fn capture(&self) -> Result<Capture> {
        let (request, body) = (read(&self.request)?, self.body.as_deref().map(read));
        Capture::parse(&request, body.transpose()?)
            .with_context(|| format!("cannot read {} as a request", self.request.display()))
    }

    fn ask(&self) -> Result<Secret> {
        ensure!(
            self.request != Path::new("-") && self.body.as_deref() != Some(Path::new("-")),
            "standard input cannot give both the request and the secret; put the request in a file"
        );
        keyring::ask("Secret").map(keyring::secret)
    }

    fn print(&self, Diagnosis { verdict, findings }: &Diagnosis) -> Result<()> {
        let (event, reason) = match verdict {
            Verdict::Accepted(Contents::One(identity)) => (Some(identity), None),
            Verdict::Refused(refusal) => (None, Some(refusal.reason())),
            Verdict::UnusableSecret(_) => (None, Some("unusable_secret")),
            Verdict::Accepted(_) | Verdict::Handshake => (None, None),
        };
        let result = json!({
            "accepted": verdict.is_accepted(),
            "reason": reason,
            "verdict": verdict.to_string(),
            "event": event.map(|event| json!({ "id": event.id, "type": event.kind })),
            "findings": findings,
        });
        self.format.print(&result, |_| {
            say(verdict)?;
            if let Some(event) = event {
                say(format!(
                    "event: {} ({})",
                    event.id,
                    event.kind.as_deref().unwrap_or("no type")
                ))?;
            }
            findings.iter().try_for_each(|finding| say(format!("- {finding}")))
        })
    }
}
