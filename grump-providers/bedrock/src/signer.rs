//! Signature Version 4, by AWS's own crates.

use std::sync::Arc;
use std::time::SystemTime;

use aws_config::Region;
use aws_config::default_provider::credentials::DefaultCredentialsChain;
use aws_config::environment::EnvironmentVariableCredentialsProvider;
use aws_config::meta::region::ProvideRegion;
use aws_config::profile::ProfileFileRegionProvider;
use aws_credential_types::Credentials;
use aws_credential_types::provider::error::CredentialsError;
use aws_credential_types::provider::{ProvideCredentials, SharedCredentialsProvider};
use aws_sigv4::http_request::{SignableBody, SignableRequest, SigningSettings, sign};
use aws_sigv4::sign::v4::SigningParams;
use grump_core::{ProviderError, ProviderErrorKind, async_trait};
use grump_http::{OutgoingRequest, Renewed, Signer};
use tokio::sync::OnceCell;

const SERVICE: &str = "bedrock";

/// Signs requests to Bedrock with AWS credentials. It keeps them until they near their end or are refused.
///
/// ```
/// # mod grump { pub use grump_core::*; pub mod providers { pub use grump_bedrock as bedrock; } }
/// use grump::providers::bedrock::{AwsSigner, Endpoint, aws::Credentials};
///
/// // Or what `SdkConfig::credentials_provider` gives, such as a role that you assume.
/// let credentials = Credentials::new("an id", "its secret", None, None, "example");
/// let endpoint = Endpoint::new().signer(AwsSigner::new(credentials, "eu-west-1"));
/// ```
#[derive(Debug)]
pub struct AwsSigner {
    account: Renewed<Account>,
    /// The region was not known when the provider was made, so its host is a placeholder.
    sets_host: bool,
}

#[derive(Clone)]
struct Account {
    credentials: Credentials,
    region: String,
}

#[derive(Clone)]
struct Source {
    credentials: SharedCredentialsProvider,
    region: String,
}

impl AwsSigner {
    /// Signs for `region`, with credentials from a provider of `aws-credential-types` 1.
    pub fn new(credentials: impl ProvideCredentials + 'static, region: impl Into<String>) -> Self {
        let source = Source { credentials: SharedCredentialsProvider::new(credentials), region: region.into() };
        Self { account: Renewed::new(move || source.clone().account()), sets_host: false }
    }

    /// Signs with the credentials that AWS's clients would find, which are looked for at the first request. With no
    /// region, the profile gives that, and with it the host.
    #[doc(hidden)]
    pub fn from_environment(region: Option<String>) -> Self {
        let sets_host = region.is_none();
        let found = Arc::new(OnceCell::new());
        let fetch = move || {
            let (found, region) = (found.clone(), region.clone());
            async move { found.get_or_try_init(|| Source::find(region)).await?.clone().account().await }
        };
        Self { account: Renewed::new(fetch), sets_host }
    }
}

impl Source {
    async fn find(region: Option<String>) -> Result<Self, ProviderError> {
        let region = match region {
            Some(region) => Some(Region::new(region)),
            None => ProfileFileRegionProvider::new().region().await,
        };
        let no_region = || unusable("no region for bedrock: set AWS_REGION, or a region in your AWS profile".into());
        let region = region.ok_or_else(no_region)?;
        // The whole chain would take these too, but first spends time on loading certificates.
        let credentials = if std::env::var_os("AWS_ACCESS_KEY_ID").is_some_and(|id| !id.is_empty()) {
            SharedCredentialsProvider::new(EnvironmentVariableCredentialsProvider::new())
        } else {
            SharedCredentialsProvider::new(DefaultCredentialsChain::builder().region(region.clone()).build().await)
        };
        Ok(Self { credentials, region: region.to_string() })
    }

    async fn account(self) -> Result<(Account, Option<SystemTime>), ProviderError> {
        let credentials = self.credentials.provide_credentials().await.map_err(|error| {
            let is_timeout = matches!(error, CredentialsError::ProviderTimedOut(_));
            let advice = "sign in as for the aws command, or set AWS_BEARER_TOKEN_BEDROCK";
            let causes = grump_http::with_causes(&error);
            unusable(format!("no AWS credentials ({causes}); {advice}")).with_retryable(is_timeout)
        })?;
        let end = credentials.expiry();
        Ok((Account { credentials, region: self.region }, end))
    }
}

#[async_trait]
impl Signer for AwsSigner {
    async fn sign(&self, request: &mut OutgoingRequest) -> Result<(), ProviderError> {
        let account = self.account.get().await?;
        if self.sets_host {
            request.set_host(&crate::host(&account.region)?)?;
        }
        let headers =
            signature(request, account).map_err(|error| unusable(format!("the request cannot be signed: {error}")))?;
        headers.iter().try_for_each(|(name, value)| request.set_header(name, value))
    }

    fn renew(&self, refused: &OutgoingRequest) -> bool {
        let signature = refused.header("authorization").unwrap_or_default();
        self.account.forget_if(|account| signature.contains(&format!("={}/", account.credentials.access_key_id())));
        true
    }
}

fn signature(request: &OutgoingRequest, account: Account) -> Result<Vec<(String, String)>, Box<dyn std::error::Error>> {
    let identity = account.credentials.into();
    let params = SigningParams::builder()
        .identity(&identity)
        .region(&account.region)
        .name(SERVICE)
        .time(SystemTime::now())
        .settings(SigningSettings::default())
        .build()?;
    let body = SignableBody::Bytes(request.body());
    let signable = SignableRequest::new(request.method(), request.url(), request.headers(), body)?;
    let signed = sign(signable, &params.into())?;
    Ok(signed.output().headers().map(|(name, value)| (name.to_owned(), value.to_owned())).collect())
}

fn unusable(message: String) -> ProviderError {
    ProviderError::new(ProviderErrorKind::Auth, message)
}
