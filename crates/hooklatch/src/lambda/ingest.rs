use std::cell::Cell;
use std::process::ExitCode;

use bytes::Bytes;
use futures_util::future::join3;
use lambda_http::{Error, LambdaEvent, service_fn};
use lambda_runtime::tower::util::{MapRequestLayer, ThenLayer};
use lambda_runtime::{LambdaInvocation, Runtime};

use super::gateway::{self, Request};
use crate::config::{Config, Source};
use crate::ingest::Ingest;
use crate::platform::{secrets, setting};

/// Takes requests from a function URL or an HTTP API.
pub fn ingest() -> ExitCode {
    super::start(|_| Ok(()), serve)
}

async fn serve(config: Config) -> Result<(), Error> {
    // With tenants nothing is loaded ahead, so that cold starts for made-up ones never reach SSM.
    let names = match config.sources.values().any(Source::has_tenants) {
        true => Vec::new(),
        false => config.sources.keys().map(|source| secrets::of_source(source)).collect(),
    };
    let inbox = super::open(config, Ingest::ATTEMPT_TIMEOUT)?;
    join3(inbox.secrets.preload(names), inbox.aws.connect("dynamodb"), inbox.aws.connect("sqs"))
        .await;
    let ingest = &Ingest::new(inbox);

    // Lambda passes an answer on at once, and freezes us only when we ask for the next request.
    // So the sender need not wait for the wake-up. SAM stops its container at the answer.
    let (to_wake, wakes_first) = (&Cell::new(None), setting("AWS_SAM_LOCAL").is_some());
    let wake = move || async move {
        if let Some(event) = to_wake.take() {
            ingest.wake(&event).await;
        }
    };
    // The runtime's parser is slow on a body's many escapes, so it is given only a `null` to read.
    let payload = &Cell::new(Bytes::new());
    let set_aside = move |mut invocation: LambdaInvocation| {
        payload.set(std::mem::replace(&mut invocation.body, Bytes::from_static(b"null")));
        invocation
    };
    let handle = move |_: LambdaEvent<()>| async move {
        let mut json = Vec::from(payload.take());
        let (reply, event) = ingest.answer(Request::read(&mut json)?.webhook()).await;
        to_wake.set(event);
        if wakes_first {
            wake().await;
        }
        Ok::<_, Error>(gateway::response(reply))
    };
    let after_answer = move |posted: Result<(), Error>| async move {
        wake().await;
        posted
    };
    // Not `lambda_http::run`, which scans each event to guess its gateway, and panics on an odd URL.
    let runtime = Runtime::new(service_fn(handle)).layer(MapRequestLayer::new(set_aside));
    runtime.layer(ThenLayer::new(after_answer)).run().await
}
