//! One server's tokens: using them, renewing them and getting new ones.

use std::sync::atomic::{AtomicUsize, Ordering};

use grump_core::failure::with_causes;
use reqwest::Url;
use rmcp::transport::auth::{
    AuthError, AuthorizationManager, AuthorizationMetadata, AuthorizationRequest, AuthorizationSession,
    ClientCredentialsConfig, CredentialStore, OAuthClientConfig,
};
use tokio::runtime::Handle;
use tokio::sync::{Mutex, RwLock};

use super::redirect::Redirect;
use super::store::Store;
use super::{Client, Grant, OAuth, Show};
use crate::mcp::error::Challenge;
use crate::mcp::{McpError, url};

const CLIENT_NAME: &str = "grump";

pub(in crate::mcp) struct Login {
    oauth: OAuth,
    /// The server's URL, without the parts that may hold a key.
    resource: Url,
    store: Store,
    /// Once the authorization server is known. It renews a token that is about to expire.
    manager: RwLock<Option<AuthorizationManager>>,
    /// Counts the challenges that were met.
    edition: AtomicUsize,
    turn: Mutex<()>,
}

impl Login {
    pub(in crate::mcp) fn new(oauth: OAuth, url: &str) -> Result<Self, McpError> {
        let mut resource = url::parse(url)?;
        resource.set_fragment(None);
        // A query may name the account, so it tells tokens apart.
        let store = Store::new(oauth.folder.as_deref(), &resource);
        resource.set_query(None);
        let _ = (resource.set_username(""), resource.set_password(None));
        Ok(Self { oauth, resource, store, manager: RwLock::default(), edition: 0.into(), turn: Mutex::default() })
    }

    pub(in crate::mcp) fn edition(&self) -> usize {
        self.edition.load(Ordering::Relaxed)
    }

    /// With none, or an old one, the server's challenge leads to a new one or to the error that explains its lack.
    pub(in crate::mcp) async fn token(&self) -> Option<String> {
        match &*self.manager.read().await {
            Some(manager) => manager.get_access_token().await.ok(),
            None => self.store.access_token().await,
        }
    }

    /// Gets a token that should satisfy the server, unless another request has since `edition`.
    pub(in crate::mcp) async fn meet(
        &self,
        challenge: &Challenge,
        edition: usize,
        may_renew: bool,
    ) -> Result<(), String> {
        let _turn = self.turn.lock().await;
        if self.edition() != edition {
            return Ok(());
        }
        if !url::is_private(&self.resource) {
            return Err("it wants a sign-in, and tokens are sent only over https or on this machine".into());
        }
        let manager = self.authorize(challenge, may_renew).await.map_err(|error| match error {
            AuthError::AuthorizationRequired => "it wants a sign-in, and nobody is there to give one".to_owned(),
            error => format!("the sign-in failed: {}", self.without_secrets(with_causes(&error))),
        })?;
        *self.manager.write().await = Some(manager);
        self.edition.fetch_add(1, Ordering::Relaxed);
        Ok(())
    }

    fn without_secrets(&self, text: String) -> String {
        let secret = match &self.oauth.grant {
            Grant::ClientCredentials { secret, .. } => Some(secret),
            _ => self.oauth.client.as_ref().and_then(|client| client.secret.as_ref()),
        };
        secret.filter(|secret| !secret.is_empty()).map(|secret| text.replace(secret, "[hidden]")).unwrap_or(text)
    }

    /// Discovery is done anew each time, since a server may move to another authorization server.
    async fn authorize(&self, challenge: &Challenge, may_renew: bool) -> Result<AuthorizationManager, AuthError> {
        let mut manager = self.new_manager().await?;
        let metadata = manager.resolve_metadata_from_challenge(Some(&challenge.header)).await?.metadata;
        check_endpoints(&metadata)?;
        manager.set_metadata(metadata.clone());
        // This drops the tokens of another authorization server.
        let has_tokens = manager.initialize_from_store().await?;
        if has_tokens && may_renew && !challenge.wants_scope && self.renew(&mut manager).await? {
            return Ok(manager);
        }

        let mut scopes = manager.select_initial_scopes(&[]).await;
        if challenge.wants_scope {
            let granted = self.store.load().await?.into_iter().flat_map(|kept| kept.granted_scopes);
            scopes.extend(granted.filter(|scope| !scopes.contains(scope)).collect::<Vec<_>>());
        }
        match &self.oauth.grant {
            Grant::Browser(show) => self.ask_user(manager, &metadata, scopes, &**show).await,
            Grant::Unattended => Err(AuthError::AuthorizationRequired),
            Grant::ClientCredentials { id, secret } => {
                let (client_id, client_secret) = (id.clone(), secret.clone());
                let resource = Some(self.resource.to_string());
                let config = ClientCredentialsConfig::ClientSecret { client_id, client_secret, scopes, resource };
                manager.validate_client_credentials_metadata(&config)?;
                manager.configure_client_credentials(&config)?;
                manager.exchange_client_credentials(&config).await?;
                Ok(manager)
            }
        }
    }

    async fn new_manager(&self) -> Result<AuthorizationManager, AuthError> {
        // Making one reads the system's certificates from disk.
        let (runtime, resource) = (Handle::current(), self.resource.clone());
        let making = tokio::task::spawn_blocking(move || runtime.block_on(AuthorizationManager::new(resource)));
        let mut manager = making.await.map_err(|error| AuthError::InternalError(error.to_string()))??;
        manager.set_credential_store(self.store.clone());
        if let Some(issuer) = &self.oauth.issuer {
            manager.set_expected_issuer(issuer)?;
        }
        Ok(manager)
    }

    /// Whether the refresh token gave a new access token.
    async fn renew(&self, manager: &mut AuthorizationManager) -> Result<bool, AuthError> {
        let Some(kept) = self.store.client().await? else { return Ok(false) };
        let client = self.oauth.client.clone().filter(|given| given.id == kept.id).unwrap_or(kept);
        let mut config = OAuthClientConfig::new(client.id, self.resource.as_str());
        config.client_secret = client.secret;
        manager.configure_client(config)?;
        match (manager.refresh_token().await, &self.oauth.grant) {
            (Ok(_), _) => Ok(true),
            (Err(error @ AuthError::CredentialStoreError(_)), _)
            | (Err(error @ AuthError::TokenRefreshFailed(_)), Grant::Unattended) => Err(error),
            (Err(_), _) => Ok(false),
        }
    }

    async fn ask_user(
        &self,
        mut manager: AuthorizationManager,
        metadata: &AuthorizationMetadata,
        scopes: Vec<String>,
        show: &Show,
    ) -> Result<AuthorizationManager, AuthError> {
        let redirect = Redirect::listen(self.oauth.port).await?;
        let mut request = AuthorizationRequest::new(redirect.uri()).with_initial_scope_selection().with_scopes(&scopes);
        let takes_documents =
            metadata.additional_fields.get("client_id_metadata_document_supported").is_some_and(|takes| takes == true);
        let mut registered = None;
        match (&self.oauth.client, &self.oauth.metadata_url) {
            (Some(given), _) => {
                (request.client_id, request.client_secret) = (Some(given.id.clone()), given.secret.clone())
            }
            (None, Some(url)) if takes_documents => request.client_metadata_url = Some(url.clone()),
            (None, _) => {
                // The session would register too, but would not tell the secret, which renewing needs.
                let scopes: Vec<&str> = scopes.iter().map(String::as_str).collect();
                let config = manager.register_client(CLIENT_NAME, redirect.uri(), &scopes).await?;
                registered = Some(Client { id: config.client_id.clone(), secret: config.client_secret.clone() });
                (request.client_id, request.client_secret) = (Some(config.client_id), config.client_secret);
            }
        }
        self.store.expect_client(registered);
        let session = AuthorizationSession::new(manager, request).await.map_err(|(_, error)| error)?;
        let address = Url::parse(session.get_authorization_url())?;
        show(address.as_str());
        session.handle_callback_url(redirect.wait(&address).await?.as_str()).await?;
        Ok(session.auth_manager)
    }
}

fn check_endpoints(metadata: &AuthorizationMetadata) -> Result<(), AuthError> {
    let endpoints = [&metadata.authorization_endpoint, &metadata.token_endpoint];
    for endpoint in endpoints.into_iter().chain(&metadata.registration_endpoint) {
        if !url::is_private(&Url::parse(endpoint)?) {
            return Err(AuthError::MetadataError(format!("{endpoint} is not an https address")));
        }
    }
    Ok(())
}
