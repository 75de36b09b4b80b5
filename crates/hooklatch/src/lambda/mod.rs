//! The three functions, as Lambda runs them. Each `main` is one call to this module.

mod gateway;
mod ingest;
mod processor;
mod sweeper;
mod tenants;

use std::io::Write;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use lambda_runtime::Error;
use tokio::runtime::Builder;

pub use self::ingest::ingest;
pub use self::processor::processor;
pub use self::sweeper::sweeper;
use crate::config::{Config, PRODUCTION};
use crate::inbox::{Environment, Inbox, Resources};
use crate::model::time::{Clock, HOUR, Time};
use crate::platform::aws::Aws;
use crate::platform::report::{Reporter, json_line};
use crate::platform::setting;
use crate::processor::Processor;

/// Each needs a socket, and Lambda allows 1,024 of those for everything.
const CALLS_TO_AWS: usize = 128;

/// Runs a function, or with `--check` only reads its configuration.
///
/// A function does one thing at a time and waits for most of it, so one thread starts fastest.
fn start<F>(
    check: impl FnOnce(&Config) -> Result<(), Error>,
    serve: impl FnOnce(Config) -> F,
) -> ExitCode
where
    F: Future<Output = Result<(), Error>> + 'static,
{
    // A panic's message may quote a body, so only its place is logged.
    std::panic::set_hook(Box::new(|panic| {
        eprintln!("panic at {}", panic.location().map(ToString::to_string).unwrap_or_default())
    }));
    let run = || {
        let path = setting("HOOKLATCH_CONFIG").unwrap_or_else(|| "hooklatch.toml".to_owned());
        let config =
            Config::load(path.as_ref(), setting("HOOKLATCH_ENV").as_deref().unwrap_or(PRODUCTION))?;
        check(&config)?;
        if std::env::args().any(|argument| argument == "--check") {
            return Ok(());
        }
        required("AWS_LAMBDA_RUNTIME_API")?;
        let runtime = Builder::new_current_thread().enable_all().build_local(Default::default())?;
        // As a task, since tokio makes one more system call whenever it returns to the main future.
        runtime.block_on(runtime.spawn_local(serve(config))).map_err(|_| "the function panicked")?
    };
    match run() {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("{error}");
            ExitCode::FAILURE
        }
    }
}

fn open(config: Config, attempt_timeout: Duration) -> Result<Arc<Inbox>, Error> {
    let (mut aws, table) = (Aws::from_env(attempt_timeout)?, required("HOOKLATCH_TABLE")?);
    aws.http = aws.http.at_most(CALLS_TO_AWS);
    let stack = setting("HOOKLATCH_STACK").unwrap_or_else(|| table.clone());
    let resources = Resources {
        table,
        queue_url: required("HOOKLATCH_QUEUE_URL")?,
        // Ingest has no use for it.
        dead_letter_queue_url: setting("HOOKLATCH_DLQ_URL").unwrap_or_default(),
        secrets_prefix: setting("HOOKLATCH_SECRETS_PREFIX")
            .unwrap_or_else(|| format!("/hooklatch/{stack}/")),
        secrets_key: setting("HOOKLATCH_KMS_KEY"),
    };
    let reporter = Reporter::new(move |note| {
        _ = std::io::stdout().write_all(&json_line(note, &stack, Clock::System.now()))
    });
    let environment =
        Environment { reporter, secrets_in_variables: true, ..Environment::default() };
    Ok(Arc::new(Inbox::new(config, aws, resources, environment)))
}

fn required(name: &str) -> Result<String, Error> {
    setting(name).ok_or_else(|| format!("{name} is not set").into())
}

/// The event source's `MaximumConcurrency`.
fn processor_concurrency() -> Result<usize, String> {
    let Some(text) = setting("HOOKLATCH_PROCESSOR_CONCURRENCY") else {
        return Ok(Processor::DEFAULT_CONCURRENCY);
    };
    text.parse().map_err(|_| "HOOKLATCH_PROCESSOR_CONCURRENCY is not a number".to_owned())
}

fn time_left(context: &lambda_runtime::Context) -> Duration {
    match Duration::from_millis(context.deadline) {
        // `cargo lambda watch` gives the time allowed, where Lambda gives the time it ends.
        allowed if allowed < HOUR => allowed,
        _ => Time(context.deadline.try_into().unwrap_or(i64::MAX)).since(Clock::System.now()),
    }
}
