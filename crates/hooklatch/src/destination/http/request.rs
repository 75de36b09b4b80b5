//! The request that an app gets.

use aws_smithy_types::body::SdkBody;
use bytes::Bytes;
use hooklatch_verify::Request;
use http::header::{CONTENT_LENGTH, USER_AGENT};
use http::{HeaderMap, HeaderName, HeaderValue, Method, Uri};
use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use secrecy::ExposeSecret;

use super::{Endpoint, HeaderSetting, STANDARD, Sign};
use crate::destination::{Clients, Message};
use crate::model::QUERY_HEADER;
use crate::platform::http::AGENT;
use crate::platform::secrets::{self, SecretError};

/// Why no request could be made. Each may be mended without a change to the event.
#[derive(Debug, thiserror::Error)]
pub enum Unsendable {
    #[error(transparent)]
    Secret(#[from] SecretError),
    #[error("the configuration has no source `{0}`")]
    NoSource(String),
    #[error("the signing secret cannot be used: {0}")]
    Key(#[from] hooklatch_verify::KeyError),
    #[error(transparent)]
    Sign(#[from] hooklatch_verify::SignError),
    #[error("the secret {0} holds characters that a header cannot")]
    Header(String),
    #[error(transparent)]
    Request(#[from] http::Error),
}

/// Signs afresh, with every secret, so that a late delivery and a rotation both pass.
pub async fn build(
    endpoint: &Endpoint,
    clients: &Clients,
    message: Message<'_>,
) -> Result<http::Request<SdkBody>, Unsendable> {
    let secret = async |name: &str| clients.secrets.get(name, clients.secrets_max_age).await;
    let scheme = match endpoint.sign {
        Sign::Standard => Some(&*STANDARD),
        Sign::Provider => {
            Some(message.scheme.ok_or_else(|| Unsendable::NoSource(message.event.source.clone()))?)
        }
        Sign::None => None,
    };
    let mut url = url(&message, &endpoint.resolve(clients).await?, endpoint.sign);
    let (mut headers, mut body) = (headers(&message, endpoint.sign), message.body.clone());
    if let Some(scheme) = scheme {
        let secrets = secret(&secrets::of_destination(&endpoint.destination)).await?;
        let keys = secrets.iter().map(|secret| scheme.key(secret.value.expose_secret()));
        let keys = keys.collect::<Result<Vec<_>, _>>()?;
        let request = Request { method: &Method::POST, url: &url, headers: &headers, body: &body };
        let (id, now) = (message.idempotency_key().to_string(), clients.clock.now());
        let signed = scheme.sign(request, &id, &keys, now.timestamp())?;
        headers.extend(signed.headers);
        (url, body) = (signed.url.unwrap_or(url), signed.body.map_or(body, Bytes::from));
    }
    headers.insert(CONTENT_LENGTH, body.len().into());
    for (name, setting) in &endpoint.headers {
        let value = match setting {
            HeaderSetting::Text(value) => value.clone(),
            HeaderSetting::Secret(name) => {
                let value = HeaderValue::try_from(secret(name).await?[0].value.expose_secret());
                let mut value = value.map_err(|_| Unsendable::Header(name.clone()))?;
                value.set_sensitive(true);
                value
            }
        };
        headers.insert(name, value);
    }
    let mut request = http::Request::post(url).body(body.into())?;
    *request.headers_mut() = headers;
    Ok(request)
}

/// The texts in a request that must not be stored if the app's answer quotes them.
pub fn credentials_in(endpoint: &Endpoint, request: &http::Request<SdkBody>) -> Vec<String> {
    let values = request.headers().values().filter(|value| value.is_sensitive());
    // An app may quote a token without its `Bearer`.
    let tokens = values.filter_map(|value| value.to_str().ok()?.rsplit(' ').next());
    let url = endpoint.url().is_none().then(|| request.uri());
    let in_url = url.into_iter().flat_map(|url| [url.path(), url.query().unwrap_or_default()]);
    tokens.chain(in_url).filter(|text| text.len() >= 4).map(str::to_owned).collect()
}

/// An endpoint that was written for the provider also gets the query that the provider signed.
fn url(message: &Message<'_>, own: &Uri, sign: Sign) -> String {
    let query = message.headers().remove(QUERY_HEADER).filter(|_| sign == Sign::Provider);
    let (mut url, own) = (own.to_string(), own.query().unwrap_or_default());
    for pair in query.iter().flat_map(|query| query.split('&')) {
        if own.split('&').all(|own| own != pair) {
            url.push(if url.contains('?') { '&' } else { '?' });
            url.push_str(pair);
        }
    }
    url
}

fn headers(message: &Message<'_>, sign: Sign) -> HeaderMap {
    let kept = message.headers().into_iter().filter_map(|(name, value)| {
        Some((HeaderName::try_from(name).ok()?, HeaderValue::try_from(value).ok()?))
    });
    let mut headers: HeaderMap = kept.collect();
    headers.insert(USER_AGENT, HeaderValue::from_static(AGENT));

    if sign != Sign::Provider {
        // The provider's ids give way to ours. Svix's libraries would read either header.
        headers.remove("webhook-id");
        headers.remove("svix-id");
    }
    let id = || encoded(&message.idempotency_key().to_string());
    headers.entry("webhook-id").or_insert_with(id);
    for (name, value) in message.metadata() {
        match value {
            Some(value) => headers.insert(name, encoded(&value)),
            None => headers.remove(name),
        };
    }
    headers
}

fn encoded(text: &str) -> HeaderValue {
    const UNSAFE: &AsciiSet = &CONTROLS.add(b'%').add(b' ');
    HeaderValue::try_from(utf8_percent_encode(text, UNSAFE).to_string())
        .expect("only visible ASCII is left")
}
