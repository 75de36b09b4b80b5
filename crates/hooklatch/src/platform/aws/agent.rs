//! Tells AWS who is calling, in one fixed header.
//!
//! The SDK would work out four headers of telemetry for each call, which is a twentieth of what an
//! event costs ingest. No service needs them.

use aws_runtime::invocation_id::InvocationIdInterceptor;
use aws_runtime::request_info::RequestInfoInterceptor;
use aws_runtime::user_agent::UserAgentInterceptor;
use aws_smithy_runtime_api::box_error::BoxError;
use aws_smithy_runtime_api::client::interceptors::context::{
    BeforeSerializationInterceptorContextRef, BeforeTransmitInterceptorContextMut,
};
use aws_smithy_runtime_api::client::interceptors::{Intercept, disable_interceptor};
use aws_smithy_runtime_api::client::runtime_components::RuntimeComponents;
use aws_smithy_types::config_bag::ConfigBag;

use crate::platform::http::AGENT;

#[derive(Debug)]
pub struct Agent;

impl Intercept for Agent {
    fn name(&self) -> &'static str {
        "a fixed user agent"
    }

    fn read_before_execution(
        &self,
        _: &BeforeSerializationInterceptorContextRef<'_>,
        config: &mut ConfigBag,
    ) -> Result<(), BoxError> {
        config
            .interceptor_state()
            .store_put(disable_interceptor::<UserAgentInterceptor>(self.name()))
            .store_put(disable_interceptor::<InvocationIdInterceptor>(self.name()))
            .store_put(disable_interceptor::<RequestInfoInterceptor>(self.name()));
        Ok(())
    }

    fn modify_before_transmit(
        &self,
        context: &mut BeforeTransmitInterceptorContextMut<'_>,
        _: &RuntimeComponents,
        _: &mut ConfigBag,
    ) -> Result<(), BoxError> {
        context.request_mut().headers_mut().insert(http::header::USER_AGENT, AGENT);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc::{Sender, channel};
    use std::time::Duration;

    use aws_credential_types::Credentials;
    use aws_credential_types::provider::SharedCredentialsProvider;
    use aws_smithy_runtime_api::client::http::{HttpConnector, HttpConnectorFuture};
    use aws_smithy_runtime_api::client::orchestrator::{HttpRequest, HttpResponse};

    use super::AGENT;
    use crate::platform::aws::{Aws, Endpoints};
    use crate::platform::http::Http;

    #[derive(Debug)]
    struct Recorder(Sender<HttpRequest>);

    impl HttpConnector for Recorder {
        fn call(&self, request: HttpRequest) -> HttpConnectorFuture {
            self.0.send(request).unwrap();
            HttpConnectorFuture::ready(Ok(HttpResponse::new(200.try_into().unwrap(), "{}".into())))
        }
    }

    #[tokio::test]
    async fn a_call_names_hooklatch_and_carries_no_telemetry() {
        let (recorder, requests) = channel();
        let aws = Aws {
            http: Http::new(Recorder(recorder)),
            region: "us-east-1".into(),
            credentials: SharedCredentialsProvider::new(Credentials::new("a", "b", None, None, "")),
            endpoints: Endpoints::all_at("http://127.0.0.1:9"),
            attempt_timeout: Duration::from_secs(5),
        };

        aws.dynamodb().list_tables().send().await.unwrap();
        aws.sqs().list_queues().send().await.unwrap();

        for request in [requests.try_recv().unwrap(), requests.try_recv().unwrap()] {
            let headers = request.headers();
            assert_eq!(headers.get("user-agent"), Some(AGENT));
            for name in ["x-amz-user-agent", "amz-sdk-request", "amz-sdk-invocation-id"] {
                assert_eq!(headers.get(name), None);
            }
        }
    }
}
