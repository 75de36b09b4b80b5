use std::cell::Cell;
use std::process::ExitCode;

use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use futures_util::future::join3;
use lambda_http::aws_lambda_events::apigw::{ApiGatewayV2httpRequest, ApiGatewayV2httpResponse};
use lambda_http::{Body, Error, LambdaEvent, service_fn};
use lambda_runtime::tower::util::{MapRequestLayer, ThenLayer};
use lambda_runtime::{LambdaInvocation, Runtime};

use crate::config::{Config, Source};
use crate::ingest::{Ingest, Webhook};
use crate::model::Event;
use crate::model::time::Time;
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
        let (response, event) = answer(ingest, parse(payload.take())?).await?;
        to_wake.set(event);
        if wakes_first {
            wake().await;
        }
        Ok::<_, Error>(response)
    };
    let after_answer = move |posted: Result<(), Error>| async move {
        wake().await;
        posted
    };
    // Not `lambda_http::run`, which scans each event to guess its gateway, and panics on an odd URL.
    let runtime = Runtime::new(service_fn(handle)).layer(MapRequestLayer::new(set_aside));
    runtime.layer(ThenLayer::new(after_answer)).run().await
}

fn parse(payload: Bytes) -> Result<ApiGatewayV2httpRequest, String> {
    simd_json::from_slice(&mut Vec::from(payload)).map_err(|error| {
        format!("the event is not from a function URL or an HTTP API with payload 2.0: {error}")
    })
}

async fn answer(
    ingest: &Ingest,
    request: ApiGatewayV2httpRequest,
) -> Result<(ApiGatewayV2httpResponse, Option<Event>), Error> {
    let body = match request.body {
        Some(text) if request.is_base64_encoded => BASE64_STANDARD
            .decode(text)
            .map_err(|_| "the event has `isBase64Encoded`, but its body is not base64")?,
        text => text.unwrap_or_default().into_bytes(),
    };
    let gateway = &request.request_context;
    let webhook = Webhook {
        method: &gateway.http.method,
        path: request.raw_path.as_deref().unwrap_or_default(),
        query: request.raw_query_string.as_deref().filter(|query| !query.is_empty()),
        headers: &request.headers,
        body: &body,
        arrived: Time(gateway.time_epoch),
        address: gateway.http.source_ip.as_deref(),
    };

    let (reply, to_wake) = ingest.answer(webhook).await;
    let (head, text) = Ingest::response(reply).into_parts();
    let mut answer = ApiGatewayV2httpResponse::default();
    answer.status_code = head.status.as_u16().into();
    answer.headers = head.headers;
    answer.body = Some(Body::Text(text));
    Ok((answer, to_wake))
}
