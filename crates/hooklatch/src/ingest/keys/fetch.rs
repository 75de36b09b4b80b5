//! Calls to a provider, bounded in time and size. The scheme alone says where they go.

use std::time::Duration;

use hooklatch_verify::{Call, Key, KeyError, KeyRequest, Scheme};
use http::header::{CONTENT_LENGTH, USER_AGENT};
use http::{HeaderValue, StatusCode};
use serde::Deserialize;
use tokio::time::timeout;

use crate::model::time::Time;
use crate::platform::http::{AGENT, Http, HttpError};

/// A key, a confirmation and the storing of the event all fit into ingest's ten seconds.
const TIME_LIMIT: Duration = Duration::from_secs(3);

/// Microsoft's set of keys, the largest, has about 15 KB.
const LARGEST_ANSWER: usize = 256 << 10;

/// Why a provider's key is not in hand, or a subscription not confirmed.
#[derive(Clone, Debug, thiserror::Error)]
pub enum FetchError {
    #[error("the provider did not answer: {0}")]
    Unreachable(#[from] HttpError),
    #[error("the provider answered {0}")]
    Status(StatusCode),
    #[error("the provider's answer is larger than 256 KB")]
    TooLarge,
    #[error("the provider gave no OAuth token for the source's secret")]
    NoToken,
    #[error(transparent)]
    Unusable(#[from] KeyError),
    #[error("unknown keys were asked for too often in the last few seconds")]
    TooSoon,
    #[error("{0}")]
    Setup(String),
}

impl FetchError {
    /// Whether the provider says that there is no such key.
    pub fn is_withdrawal(&self) -> bool {
        matches!(self, Self::Status(StatusCode::NOT_FOUND | StatusCode::GONE))
    }
}

/// Fetches one key, with no cache. `credential` is the source's secret, if the scheme needs one.
pub async fn fetch_key(
    http: &Http,
    scheme: &Scheme,
    wanted: &KeyRequest,
    credential: &str,
    now: Time,
) -> Result<Key, FetchError> {
    #[derive(Deserialize)]
    struct Grant {
        access_token: String,
    }

    let answer = in_time(async {
        let credential = match scheme.token_call(credential) {
            None => credential.to_owned(),
            Some(call) => {
                let grant = serde_json::from_slice::<Grant>(&send(http, call?).await?);
                grant.map_err(|_| FetchError::NoToken)?.access_token
            }
        };
        send(http, scheme.key_call(wanted, &credential)?).await
    });
    Ok(scheme.fetched_key(wanted, &answer.await?, now.timestamp())?)
}

/// Confirms a subscription, at a URL that its scheme has checked.
pub async fn confirm_subscription(http: &Http, url: &str) -> Result<(), FetchError> {
    let call = http::Request::get(url).body(Vec::new());
    let call = call.map_err(|error| HttpError::Other(error.to_string()))?;
    in_time(send(http, call)).await.map(drop)
}

async fn in_time<T>(work: impl Future<Output = Result<T, FetchError>>) -> Result<T, FetchError> {
    timeout(TIME_LIMIT, work).await.unwrap_or(Err(HttpError::TimedOut.into()))
}

/// The body of a 200. A redirect is a failure like any other.
async fn send(http: &Http, mut call: Call) -> Result<Vec<u8>, FetchError> {
    let length = call.body().len();
    call.headers_mut().insert(USER_AGENT, HeaderValue::from_static(AGENT));
    call.headers_mut().extend((length > 0).then(|| (CONTENT_LENGTH, HeaderValue::from(length))));
    let answer = http.send(call.map(Into::into), LARGEST_ANSWER + 1).await?;
    match answer.status() {
        StatusCode::OK if answer.body().len() > LARGEST_ANSWER => Err(FetchError::TooLarge),
        StatusCode::OK => Ok(answer.into_body()),
        status => Err(FetchError::Status(status)),
    }
}
