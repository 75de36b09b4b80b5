//! The event of a function URL or an HTTP API (payload 2.0), and the answer to it.

use std::borrow::Cow;
use std::collections::BTreeMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use hooklatch_verify::Reply;
use http::{HeaderMap, Method};
use lambda_http::aws_lambda_events::apigw::ApiGatewayV2httpResponse;
use lambda_http::{Body, Error};
use serde::Deserialize;

use crate::ingest::{Ingest, Webhook};
use crate::model::time::Time;

/// A sender's request, whose text is borrowed from the event.
pub struct Request<'a> {
    method: Method,
    headers: HeaderMap,
    body: Cow<'a, [u8]>,
    event: Event<'a>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Event<'a> {
    raw_path: Option<&'a str>,
    raw_query_string: Option<&'a str>,
    headers: Option<BTreeMap<&'a str, Option<&'a str>>>,
    request_context: Context<'a>,
    body: Option<&'a str>,
    is_base64_encoded: Option<bool>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Context<'a> {
    #[serde(default)]
    time_epoch: i64,
    #[serde(borrow)]
    http: Http<'a>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Http<'a> {
    method: &'a str,
    source_ip: Option<&'a str>,
}

impl<'a> Request<'a> {
    /// Unescapes `json` in place. An error quotes nothing of it.
    pub fn read(json: &'a mut [u8]) -> Result<Self, Error> {
        let mut parsed = simd_json::Deserializer::from_slice(json)
            .map_err(|error| format!("the event is not valid JSON, at byte {}", error.index()))?;
        let mut event = Event::deserialize(&mut parsed).map_err(
            |_| "the event is not a request from a function URL or an HTTP API with payload 2.0",
        )?;
        let body = event.body.unwrap_or_default();
        let body = match event.is_base64_encoded {
            Some(true) => BASE64_STANDARD
                .decode(body)
                .map_err(|_| "the event has `isBase64Encoded`, but its body is not base64")?
                .into(),
            _ => body.as_bytes().into(),
        };
        // A header that HTTP does not allow is left out, so that it cannot fail the whole function.
        let headers = event.headers.take().into_iter().flatten();
        let headers = headers
            .filter_map(|(name, value)| Some((name.parse().ok()?, value?.parse().ok()?)))
            .collect::<HeaderMap<_>>();
        Ok(Self { method: event.request_context.http.method.parse()?, headers, body, event })
    }

    pub fn webhook(&self) -> Webhook<'_> {
        Webhook {
            method: &self.method,
            path: self.event.raw_path.unwrap_or_default(),
            query: self.event.raw_query_string.filter(|query| !query.is_empty()),
            headers: &self.headers,
            body: &self.body,
            arrived: Time(self.event.request_context.time_epoch),
            address: self.event.request_context.http.source_ip,
        }
    }
}

pub fn response(reply: Reply) -> ApiGatewayV2httpResponse {
    let (head, text) = Ingest::response(reply).into_parts();
    let mut response = ApiGatewayV2httpResponse::default();
    response.status_code = head.status.as_u16().into();
    response.headers = head.headers;
    response.body = Some(Body::Text(text));
    response
}

#[cfg(test)]
mod tests {
    use super::*;

    fn event(rest: &str) -> Vec<u8> {
        format!(r#"{{"requestContext":{{"http":{{"method":"POST"}}}},{rest}}}"#).into()
    }

    #[test]
    fn what_is_null_unknown_or_no_header_is_passed_over() {
        let mut json = event(
            r#""headers":{"a":null,"b":"x\u007f","c d":"x","e":"x"},"isBase64Encoded":null,
            "other":[1000000000000000000000000,{}],"body":"\ud83e\uddfe\"\\\/""#,
        );

        let request = Request::read(&mut json).unwrap();

        assert_eq!(Vec::from_iter(request.headers.keys()), ["e"]);
        assert_eq!(request.webhook().body, "🧾\"\\/".as_bytes());
    }

    #[test]
    fn an_error_names_the_cause_and_quotes_nothing() {
        for (mut json, cause) in [
            (b"hidden".to_vec(), "not valid JSON"),
            (br#""hidden""#.to_vec(), "not a request"),
            (br#"{"Records":[{"body":"hidden"}]}"#.to_vec(), "not a request"),
            (event(r#""headers":"hidden""#), "not a request"),
            (event(r#""body":"hidden!","isBase64Encoded":true"#), "not base64"),
        ] {
            let error = Request::read(&mut json).err().unwrap().to_string();
            assert!(error.contains(cause) && !error.contains("hidden"), "{error}");
        }
    }
}
