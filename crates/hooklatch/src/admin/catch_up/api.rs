//! Reading a provider's API as Stripe and GitHub ask: one request at a time, and none while a rate
//! limit is in force.

use std::time::Duration;

use http::header::{ACCEPT, AUTHORIZATION, LINK, LOCATION, RETRY_AFTER, USER_AGENT};
use http::{Request, Response, StatusCode};
use serde::de::DeserializeOwned;

use super::Credential;
use crate::config::{CatchUp, ProviderApi};
use crate::inbox::Inbox;
use crate::model::time::{Clock, HOUR, MINUTE, SECOND, Time};
use crate::platform::Random;
use crate::platform::http::{AGENT, Http, HttpError};

/// The tries that one request gets, with redirects.
const TRIES: u32 = 5;
const TIMEOUT: Duration = Duration::from_secs(30);

/// GitHub's payloads reach 25 MB.
const LARGEST_ANSWER: usize = 32 << 20;

/// No message quotes an answer, which may repeat a part of the key.
#[derive(Clone, Debug, thiserror::Error)]
pub enum ApiError {
    #[error("the provider's API does not accept the key; it may be mistyped, expired or revoked")]
    BadKey,
    #[error(
        "the provider's API answered {status} for {path}; check the source's `api`, and that the key may read {needs}"
    )]
    NotAllowed { status: u16, path: String, needs: &'static str },
    #[error("the provider's API answered {status} for {path}")]
    Failed { status: u16, path: String },
    #[error("the provider's API gave no answer for {path}: {cause}")]
    Unreachable { path: String, cause: HttpError },
    #[error("the provider's answer for {path} cannot be used: {why}")]
    Unusable { path: String, why: &'static str },
    #[error("the provider's rate limit allows no request until {0}")]
    RateLimited(Time),
    #[error("the time for this run is up")]
    OutOfTime,
    #[error(
        "{found} of the webhooks that the key can see send to this source's URL; check that the key is of the right account and mode, or name the webhook with `{setting}`"
    )]
    WhichWebhook { found: usize, setting: &'static str },
    #[error(
        "this endpoint gets the events of connected accounts, which Stripe lists only for one account at a time"
    )]
    Connect,
}

pub struct Api {
    http: Http,
    base: String,
    is_stripe: bool,
    credential: Credential,
    clock: Clock,
    random: Random,
    deadline: Time,
    /// When a rate limit or a backoff ends.
    not_before: Time,
    is_limited: bool,
}

impl Api {
    pub fn new(
        http: Http,
        settings: &CatchUp,
        credential: Credential,
        inbox: &Inbox,
        deadline: Time,
    ) -> Self {
        Self {
            http,
            base: settings.url.clone(),
            is_stripe: matches!(settings.api, ProviderApi::Stripe { .. }),
            credential,
            clock: inbox.clock,
            random: inbox.random.clone(),
            deadline,
            not_before: Time(0),
            is_limited: false,
        }
    }

    /// The answer for a path with its query, and the path that its `Link` header gives as the next.
    pub async fn get<T: DeserializeOwned>(
        &mut self,
        path: &str,
    ) -> Result<(T, Option<String>), ApiError> {
        let answer = self.answer(path).await?;
        let next = header(&answer, LINK.as_str()).and_then(next_link);
        let next = next.map(|url| self.path_of(url, path)).transpose()?;
        let parsed = serde_json::from_slice(answer.body());
        Ok((parsed.map_err(|_| unusable(path, "it is not the JSON that is documented"))?, next))
    }

    async fn answer(&mut self, path: &str) -> Result<Response<Vec<u8>>, ApiError> {
        let (mut path, mut failure) = (path.to_owned(), ApiError::OutOfTime);
        for tried in 0..TRIES {
            self.wait().await?;
            let jitter = Duration::from_millis(self.random.number() % 500);
            let backoff = SECOND * (1 << tried) + jitter;
            let answer = match self.send(&path).await {
                Ok(answer) => answer,
                Err(_) if self.clock.now() >= self.deadline => return Err(ApiError::OutOfTime),
                Err(cause) => {
                    failure = ApiError::Unreachable { path: bare(&path), cause };
                    (self.not_before, self.is_limited) = (self.clock.now() + backoff, false);
                    continue;
                }
            };
            let (status, limit) = (answer.status(), self.rate_limit(&answer, backoff));
            (self.not_before, self.is_limited) = (limit.unwrap_or_default(), limit.is_some());
            failure = ApiError::Failed { status: status.as_u16(), path: bare(&path) };
            let should_retry = header(&answer, "stripe-should-retry").map(|it| it == "true");
            match (status.as_u16(), limit) {
                (200, _) => return Ok(answer),
                (301 | 302 | 307 | 308, _) => {
                    let location = header(&answer, LOCATION.as_str()).unwrap_or_default();
                    path = self.path_of(location, &path)?;
                }
                (403 | 429, Some(until)) => failure = ApiError::RateLimited(until),
                _ if should_retry.unwrap_or(status.is_server_error()) => {
                    self.not_before = self.not_before.max(self.clock.now() + backoff)
                }
                (401, _) => return Err(ApiError::BadKey),
                (status @ (403 | 404), _) => {
                    let needs =
                        if self.is_stripe { "events and webhook endpoints" } else { "webhooks" };
                    return Err(ApiError::NotAllowed { status, path: bare(&path), needs });
                }
                _ => break,
            }
        }
        Err(failure)
    }

    async fn wait(&self) -> Result<(), ApiError> {
        let now = self.clock.now();
        // GitHub's limits start afresh each hour, so a longer wait is not worth sitting out.
        if self.is_limited && self.not_before >= self.deadline.min(now + HOUR + MINUTE) {
            return Err(ApiError::RateLimited(self.not_before));
        } else if self.not_before.max(now) >= self.deadline {
            return Err(ApiError::OutOfTime);
        }
        tokio::time::sleep(self.not_before.since(now)).await;
        Ok(())
    }

    async fn send(&self, path: &str) -> Result<Response<Vec<u8>>, HttpError> {
        let now = self.clock.now();
        let mut request = Request::get(format!("{}{path}", self.base))
            .header(AUTHORIZATION, self.credential.authorization(now))
            .header(USER_AGENT, AGENT);
        if !self.is_stripe {
            request = request.header(ACCEPT, "application/vnd.github+json");
        }
        let request = request.body("".into()).map_err(|it| HttpError::Other(it.to_string()))?;
        let limit = TIMEOUT.min(self.deadline.since(now));
        let sent = tokio::time::timeout(limit, self.http.send(request, LARGEST_ANSWER)).await;
        sent.unwrap_or(Err(HttpError::TimedOut))
    }

    /// Until when the answer forbids another request. A success can also use up the limit.
    fn rate_limit(&self, answer: &Response<Vec<u8>>, backoff: Duration) -> Option<Time> {
        let (now, status) = (self.clock.now(), answer.status());
        let seconds = |name| Some(Duration::from_secs(header(answer, name)?.trim().parse().ok()?));
        let is_spent = header(answer, "x-ratelimit-remaining") == Some("0");
        let reset = seconds("x-ratelimit-reset").filter(|_| is_spent);
        // GitHub's secondary limits answer 403, and may say so only in words.
        let says_so = status == StatusCode::FORBIDDEN
            && String::from_utf8_lossy(answer.body()).to_lowercase().contains("rate limit");
        let unstated = (status == StatusCode::TOO_MANY_REQUESTS || says_so)
            .then(|| now + if self.is_stripe { backoff } else { backoff * 60 });
        let stated = seconds(RETRY_AFTER.as_str()).map(|wait| now + wait);
        stated.or(reset.map(|reset| (Time(0) + reset).max(now) + SECOND)).or(unstated)
    }

    /// The key goes to no other server, whatever an answer points to.
    fn path_of(&self, url: &str, asked: &str) -> Result<String, ApiError> {
        let path = url.strip_prefix(&self.base).filter(|path| path.starts_with('/'));
        path.map(str::to_owned).ok_or_else(|| unusable(asked, "it points to another server"))
    }
}

fn header<'a>(answer: &'a Response<Vec<u8>>, name: &str) -> Option<&'a str> {
    answer.headers().get(name)?.to_str().ok()
}

/// From `<https://...>; rel="next", <https://...>; rel="prev"`.
fn next_link(links: &str) -> Option<&str> {
    let mut links = links.split('<').filter_map(|link| link.split_once('>'));
    links.find(|(_, parameters)| parameters.contains("rel=\"next\"")).map(|(url, _)| url)
}

pub fn unusable(path: &str, why: &'static str) -> ApiError {
    ApiError::Unusable { path: bare(path), why }
}

fn bare(path: &str) -> String {
    path.split('?').next().unwrap_or_default().to_owned()
}
