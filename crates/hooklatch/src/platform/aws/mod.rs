//! Clients for AWS that start fast and never wait without a limit.

mod agent;
mod api;
mod endpoints;
mod error;
mod retry;

use std::time::Duration;

use aws_config::environment::EnvironmentVariableCredentialsProvider;
use aws_config::stalled_stream_protection::StalledStreamProtectionConfig;
use aws_config::timeout::TimeoutConfig;
use aws_config::{BehaviorVersion, Region, SdkConfig};
use aws_credential_types::provider::SharedCredentialsProvider;
use aws_sdk_dynamodb::config::IdentityCache;
use aws_smithy_runtime_api::client::http::{SharedHttpClient, http_client_fn};
use aws_smithy_runtime_api::client::interceptors::SharedInterceptor;

use self::agent::Agent;
pub use self::endpoints::Endpoints;
pub use self::error::{Error, ErrorKind, Result};
use self::retry::Retries;
use super::http::Http;
use super::setting;

/// Where AWS is, and who we are to it.
#[derive(Clone, Debug)]
pub struct Aws {
    pub http: Http,
    pub region: String,
    pub credentials: SharedCredentialsProvider,
    pub endpoints: Endpoints,
    /// The limit for one try. A call, with its retries, gets twice that.
    pub attempt_timeout: Duration,
}

impl Aws {
    /// Takes everything from the environment, as Lambda sets it, so nothing is looked for elsewhere.
    pub fn from_env(attempt_timeout: Duration) -> Result<Self> {
        let region = setting("AWS_REGION").or_else(|| setting("AWS_DEFAULT_REGION"));
        Ok(Self {
            http: Http::for_aws().map_err(|error| Error::unusable("starting", error))?,
            region: region.ok_or_else(|| Error::unusable("starting", "AWS_REGION is not set"))?,
            credentials: SharedCredentialsProvider::new(
                EnvironmentVariableCredentialsProvider::new(),
            ),
            endpoints: Endpoints::from_env(),
            attempt_timeout,
        })
    }

    pub fn endpoint(&self, service: &str) -> String {
        self.endpoints.of(service, &self.region)
    }

    pub fn dynamodb(&self) -> aws_sdk_dynamodb::Client {
        let mut config = aws_sdk_dynamodb::config::Builder::from(&self.sdk_config("dynamodb"))
            .retry_classifier(self.retries())
            .retry_partition(Retries::sdk_partition());
        self.interceptors().for_each(|it| _ = config.push_interceptor(it));
        aws_sdk_dynamodb::Client::from_conf(config.build())
    }

    pub fn sqs(&self) -> aws_sdk_sqs::Client {
        let mut config = aws_sdk_sqs::config::Builder::from(&self.sdk_config("sqs"))
            .retry_classifier(self.retries())
            .retry_partition(Retries::sdk_partition());
        self.interceptors().for_each(|it| _ = config.push_interceptor(it));
        aws_sdk_sqs::Client::from_conf(config.build())
    }

    /// Permanent, or the SDK would look up at every step whether they have been turned off.
    fn interceptors(&self) -> impl Iterator<Item = SharedInterceptor> {
        [SharedInterceptor::permanent(self.retries()), SharedInterceptor::permanent(Agent)]
            .into_iter()
    }

    fn retries(&self) -> Retries {
        Retries { attempt_timeout: self.attempt_timeout }
    }

    /// The client that `aws-config` needs to fetch credentials.
    pub fn sdk_http_client(http: &Http) -> SharedHttpClient {
        let connector = http.connector();
        http_client_fn(move |_, _| connector.clone())
    }

    /// Opens a connection, so that the first real call need not wait for one.
    pub async fn connect(&self, service: &str) {
        let ping = http::Request::get(format!("{}/ping", self.endpoint(service)));
        if let Ok(ping) = ping.body(aws_smithy_types::body::SdkBody::empty()) {
            // Whatever the answer, the real call will report what is wrong.
            _ = tokio::time::timeout(Duration::from_millis(300), self.http.send(ping, 4096)).await;
        }
    }

    pub(crate) fn sdk_config(&self, service: &str) -> SdkConfig {
        let timeouts = TimeoutConfig::builder()
            .operation_attempt_timeout(self.attempt_timeout)
            .operation_timeout(2 * self.attempt_timeout);
        SdkConfig::builder()
            .behavior_version(BehaviorVersion::v2026_12_14())
            .region(Region::new(self.region.clone()))
            .endpoint_url(self.endpoint(service))
            .credentials_provider(self.credentials.clone())
            // The environment's credentials are at hand, and the command line caches its own.
            .identity_cache(IdentityCache::no_cache())
            .http_client(Self::sdk_http_client(&self.http))
            .sleep_impl(aws_smithy_async::rt::sleep::TokioSleep::new())
            .retry_config(Retries::sdk_config())
            .timeout_config(timeouts.build())
            // The timeouts cover a stalled stream too.
            .stalled_stream_protection(StalledStreamProtectionConfig::disabled())
            .build()
    }
}
