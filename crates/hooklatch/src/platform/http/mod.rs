//! The one HTTP client, behind the SDK's connector trait. That trait is also the seam at which
//! `dev` and the tests put their own DynamoDB, SQS and destinations.

mod pool;
mod proxy;

use std::error::Error;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use aws_smithy_runtime_api::client::http::{HttpConnector, SharedHttpConnector};
use aws_smithy_types::body::SdkBody;
use http_body_util::BodyExt;
use hyper_rustls::{HttpsConnector, HttpsConnectorBuilder};
use rustls::crypto::CryptoProvider;
use rustls::crypto::ring::{self, kx_group};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use rustls::{ClientConfig, RootCertStore};
use tokio::time::{Instant, timeout_at};

use self::pool::{Peer, Pool};
use self::proxy::Dialer;
use super::setting;

/// Our `User-Agent`.
pub const AGENT: &str = concat!("Hooklatch/", env!("CARGO_PKG_VERSION"));

/// Why a request got no answer.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum HttpError {
    #[error("timed out")]
    TimedOut,
    /// Nothing listens at that address.
    #[error("{0}")]
    ConnectionRefused(String),
    /// No secure connection could be made.
    #[error("{0}")]
    Tls(String),
    #[error("{0}")]
    Other(String),
}

impl HttpError {
    fn of(error: &(dyn Error + 'static)) -> Self {
        let io = error.downcast_ref::<io::Error>();
        // An I/O error does not give the error that it wraps as its source.
        let wrapped = io.and_then(io::Error::get_ref).map(|inner| inner as &dyn Error);
        match wrapped.or(error.source()) {
            _ if error.is::<rustls::Error>() => Self::Tls(error.to_string()),
            Some(cause) => Self::of(cause),
            None if io.is_some_and(|io| io.kind() == io::ErrorKind::ConnectionRefused) => {
                Self::ConnectionRefused(error.to_string())
            }
            None => Self::Other(error.to_string()),
        }
    }
}

/// A file of certificates that cannot be used.
#[derive(Debug, thiserror::Error)]
#[error("reading certificates failed: {}: {cause}", path.display())]
pub struct BundleError {
    path: PathBuf,
    cause: String,
}

/// Follows no redirect and reads no more of an answer than its caller asks for.
#[derive(Clone, Debug)]
pub struct Http(SharedHttpConnector);

impl Http {
    pub fn new(connector: impl HttpConnector + 'static) -> Self {
        Self(SharedHttpConnector::new(connector))
    }

    /// For AWS: trusts `AWS_CA_BUNDLE` if that is set, and otherwise Mozilla's roots.
    pub fn for_aws() -> Result<Self, BundleError> {
        Self::for_aws_trusting(setting("AWS_CA_BUNDLE").as_deref())
    }

    pub fn for_aws_trusting(bundle: Option<&str>) -> Result<Self, BundleError> {
        let roots = match bundle {
            Some(bundle) => with_bundle(RootCertStore::empty(), bundle.as_ref())?,
            None => mozilla(),
        };
        Ok(Self::new(Pool::new(connector(roots), Peer::Aws)))
    }

    /// For apps: trusts Mozilla's roots, and those in `SSL_CERT_FILE`.
    pub fn for_apps() -> Result<Self, BundleError> {
        let roots = match setting("SSL_CERT_FILE") {
            Some(bundle) => with_bundle(mozilla(), bundle.as_ref())?,
            None => mozilla(),
        };
        Ok(Self::new(Pool::new(connector(roots), Peer::App)))
    }

    /// The answer, with at most `limit` bytes of its body, or why there was none.
    pub async fn send(
        &self,
        request: http::Request<SdkBody>,
        limit: usize,
    ) -> Result<http::Response<Vec<u8>>, HttpError> {
        let (head, body) = self.open(request).await?.into_parts();
        let mut bytes = Vec::new();
        read(body, limit, &mut bytes).await?;
        Ok(http::Response::from_parts(head, bytes))
    }

    /// The answer, as soon as its head has come.
    pub async fn open(
        &self,
        request: http::Request<SdkBody>,
    ) -> Result<http::Response<SdkBody>, HttpError> {
        let request = request.try_into().map_err(|error| HttpError::of(&error))?;
        let response = self.0.call(request).await;
        let response = response.map_err(|error| HttpError::of(&error))?;
        response.try_into_http1x().map_err(|error| HttpError::of(&error))
    }

    /// The answer, with as many of its first `limit` bytes as come within a second of its head.
    /// A body that is slow, endless or cut off is no error.
    pub async fn peek(
        &self,
        request: http::Request<SdkBody>,
        limit: usize,
        timeout: Duration,
    ) -> Result<http::Response<String>, HttpError> {
        self.peek_by_status(request, |_| limit, timeout).await
    }

    /// Like [`Self::peek`], with a limit that depends on the answer's status.
    pub async fn peek_by_status(
        &self,
        request: http::Request<SdkBody>,
        limit: impl FnOnce(http::StatusCode) -> usize,
        timeout: Duration,
    ) -> Result<http::Response<String>, HttpError> {
        let deadline = Instant::now() + timeout;
        let response = timeout_at(deadline, self.open(request)).await;
        let (head, body) = response.unwrap_or(Err(HttpError::TimedOut))?.into_parts();
        let (mut start, soon) = (Vec::new(), Instant::now() + Duration::from_secs(1));
        _ = timeout_at(deadline.min(soon), read(body, limit(head.status), &mut start)).await;
        Ok(http::Response::from_parts(head, String::from_utf8_lossy(&start).into_owned()))
    }

    pub(super) fn connector(&self) -> SharedHttpConnector {
        self.0.clone()
    }
}

/// Reads a body into `bytes`, up to `limit`.
async fn read(mut body: SdkBody, limit: usize, bytes: &mut Vec<u8>) -> Result<(), HttpError> {
    while bytes.len() < limit
        && let Some(frame) = body.frame().await
    {
        let data = frame.map_err(|error| HttpError::of(&*error))?.into_data().unwrap_or_default();
        bytes.extend_from_slice(&data[..data.len().min(limit - bytes.len())]);
    }
    Ok(())
}

#[allow(
    deprecated,
    reason = "ring lacks post-quantum key exchange, but starts much faster than aws-lc"
)]
fn connector(roots: RootCertStore) -> HttpsConnector<Dialer> {
    let crypto = CryptoProvider {
        // The default offers P-384 first, which would nearly double the CPU of a cold start.
        kx_groups: vec![kx_group::X25519, kx_group::SECP256R1, kx_group::SECP384R1],
        ..ring::default_provider()
    };
    let tls = ClientConfig::builder_with_provider(Arc::new(crypto))
        .with_safe_default_protocol_versions()
        .expect("ring supports the default versions")
        .with_root_certificates(roots)
        .with_no_client_auth();
    HttpsConnectorBuilder::new()
        .with_tls_config(tls)
        .https_or_http()
        .enable_http1()
        .wrap_connector(Dialer::from_env())
}

/// Compiled in, so a cold start parses no certificate.
fn mozilla() -> RootCertStore {
    webpki_roots::TLS_SERVER_ROOTS.iter().cloned().collect()
}

fn with_bundle(mut roots: RootCertStore, path: &Path) -> Result<RootCertStore, BundleError> {
    let unreadable = |cause: &dyn std::fmt::Display| BundleError {
        path: path.to_owned(),
        cause: cause.to_string(),
    };
    let certificates =
        CertificateDer::pem_file_iter(path).and_then(Iterator::collect::<Result<Vec<_>, _>>);
    match roots.add_parsable_certificates(certificates.map_err(|error| unreadable(&error))?) {
        (0, _) => Err(unreadable(&"it holds no certificate in PEM form")),
        _ => Ok(roots),
    }
}
