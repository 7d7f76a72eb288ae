//! OAuth for remote servers. Tokens are kept in the store under the server's address, never its name.

use std::io::{self, ErrorKind};
use std::sync::Arc;
use std::time::{Duration, Instant};

use escrow_model::http;
use escrow_store::{ContentHash, NamedLock, Store};
use parking_lot::Mutex;
use reqwest::Url;
use rmcp::transport::auth::{
    AuthClient, AuthError, AuthorizationManager, AuthorizationRequest, AuthorizationSession,
    ClientCredentialsConfig, CredentialRefreshGuard, CredentialStore, OAuthClientConfig,
    StoredCredentials, WWWAuthenticateParams,
};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};

use super::settings::web_address;
use super::{McpOAuth, McpServer};
use crate::error::McpError;

const VERSION: u32 = 1;
const LOGIN_TIME: Duration = Duration::from_secs(600);
/// Longer than the SDK lets a refresh take, so only a suspended process outlasts it.
const REFRESH_WAIT: Duration = Duration::from_secs(45);
const LOOK_EVERY: Duration = Duration::from_millis(20);
const REQUEST_BYTES: u64 = 32 << 10;

/// The user's login to one remote server.
#[derive(Clone)]
pub struct Login {
    store: Arc<Store>,
    url: Url,
    settings: McpOAuth,
    /// While it refreshes: the tokens that were stored at the start.
    refreshing: Arc<Mutex<Option<Value>>>,
}

/// The right to spend a login's refresh token. A server may end the login if one is spent twice.
struct Refresh {
    tokens: Arc<Mutex<Option<Value>>>,
    _lock: NamedLock,
}

impl Drop for Refresh {
    fn drop(&mut self) {
        *self.tokens.lock() = None;
    }
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Saved {
    version: u32,
    credentials: Option<StoredCredentials>,
    /// What dynamic registration gave the client.
    client_secret: Option<String>,
    /// The server's latest refusal, which names the scopes that the next login needs.
    challenge: Option<String>,
}

impl Saved {
    fn tokens(&self) -> Value {
        let response = self.credentials.as_ref().map(|stored| &stored.token_response);
        serde_json::to_value(response).unwrap_or_default()
    }
}

impl From<AuthError> for McpError {
    fn from(error: AuthError) -> Self {
        Self::Broken(error.to_string())
    }
}

impl Login {
    pub fn new(store: &Arc<Store>, server: &McpServer) -> Result<Self, McpError> {
        let url = server.url.as_deref().and_then(web_address);
        let url = url.ok_or_else(|| McpError::Broken("it has no http or https address".into()))?;
        Ok(Self {
            store: Arc::clone(store),
            url,
            settings: server.oauth.clone(),
            refreshing: Arc::default(),
        })
    }

    pub fn url(&self) -> &Url {
        &self.url
    }

    /// An HTTP client that sends the stored token, if there is one, and refreshes it.
    pub async fn client(&self) -> Result<AuthClient<reqwest::Client>, McpError> {
        let (client, mut manager) = self.manager().await?;
        if self.settings.client_credentials {
            let config = ClientCredentialsConfig::ClientSecret {
                client_id: self.settings.client_id.clone().unwrap_or_default(),
                client_secret: self.settings.client_secret.clone().unwrap_or_default(),
                scopes: self.settings.scopes.clone(),
                resource: Some(self.url.to_string()),
            };
            let metadata = manager.resolve_metadata().await?.metadata;
            manager.set_metadata(metadata);
            manager.validate_client_credentials_metadata(&config)?;
            manager.configure_client_credentials(&config)?;
            manager.exchange_client_credentials(&config).await?;
        } else if manager.initialize_from_store().await?
            && let Saved { credentials: Some(stored), client_secret, .. } = self.saved()?
            && let Some(secret) = self.settings.client_secret.clone().or(client_secret)
        {
            let config = OAuthClientConfig::new(stored.client_id, self.url.as_str());
            manager.configure_client(config.with_client_secret(secret))?;
        }
        Ok(AuthClient::new(client, manager))
    }

    /// Has the user log in at the address that `show` is given, and stores the tokens.
    pub async fn through_browser(&self, show: impl FnOnce(&str)) -> Result<(), McpError> {
        let unheard = |error| McpError::Broken(format!("cannot listen for the redirect: {error}"));
        let (listeners, redirect) = listen(&self.settings).await.map_err(unheard)?;
        let (session, client_secret) = self.begin(&redirect).await?;
        let page = web_address(session.get_authorization_url())
            .filter(|page| page.scheme() == "https" || http::is_loopback(page))
            .ok_or_else(|| McpError::Broken("its login page is not an https address".into()))?;
        show(page.as_str());

        let state = parameter(&page, "state");
        let back = tokio::time::timeout(LOGIN_TIME, redirected(&listeners, state.as_deref())).await;
        let back = back.map_err(|_| McpError::Broken("the browser did not come back".into()))?;
        if let Some(error) = parameter(&back, "error") {
            let why = parameter(&back, "error_description").unwrap_or(error);
            return Err(McpError::Broken(format!("the login was refused: {why}")));
        }
        session.handle_callback_url(back.as_str()).await?;
        Ok(self.change(|saved| (saved.client_secret, saved.challenge) = (client_secret, None))?)
    }

    /// Also gives the secret of a client that it has registered.
    async fn begin(
        &self,
        redirect: &str,
    ) -> Result<(AuthorizationSession, Option<String>), McpError> {
        let (saved, (_, mut manager)) = (self.saved()?, self.manager().await?);
        let challenge = saved.challenge.as_deref().filter(|challenge| !challenge.is_empty());
        let metadata = manager.resolve_metadata_from_challenge(challenge).await?.metadata;
        let takes_documents = metadata
            .additional_fields
            .get("client_id_metadata_document_supported")
            .is_some_and(|supported| *supported == true);
        manager.set_metadata(metadata);

        let demanded = challenge.and_then(|it| WWWAuthenticateParams::parse(it, &self.url).scope);
        let mut scopes = self.settings.scopes.clone();
        if scopes.is_empty() {
            scopes = manager.select_initial_scopes(&[]).await;
        }
        // A step up keeps what was granted before.
        let granted = saved.credentials.into_iter().flat_map(|stored| stored.granted_scopes);
        let demanded = demanded.iter().flat_map(|it| it.split_whitespace()).map(str::to_owned);
        for scope in demanded.chain(granted) {
            if !scopes.contains(&scope) {
                scopes.push(scope);
            }
        }

        let mut request = AuthorizationRequest::new(redirect);
        request.client_id = self.settings.client_id.clone();
        request.client_secret = self.settings.client_secret.clone();
        request.client_metadata_url =
            self.settings.client_metadata_url.clone().filter(|_| takes_documents);
        let mut issued = None;
        if request.client_id.is_none() && request.client_metadata_url.is_none() {
            let names: Vec<&str> = scopes.iter().map(String::as_str).collect();
            let client =
                manager.register_client("Escrow", redirect, &names).await.map_err(|why| {
                    McpError::Broken(format!(
                        "{why}. If it needs a client of yours, set oauth.client_id"
                    ))
                })?;
            issued.clone_from(&client.client_secret);
            (request.client_id, request.client_secret) =
                (Some(client.client_id), client.client_secret);
        }
        let session = AuthorizationSession::new(manager, request.with_scopes(scopes)).await;
        Ok((session.map_err(|(_, error)| error)?, issued))
    }

    async fn manager(&self) -> Result<(reqwest::Client, AuthorizationManager), McpError> {
        // This also installs the TLS provider, which the SDK's own clients need.
        let client = http::builder(&self.url).build();
        let client = client.map_err(|error| McpError::Broken(http::cause(error)))?;
        let mut manager = AuthorizationManager::new(self.url.clone()).await?;
        manager.set_credential_store(self.clone());
        Ok((client, manager))
    }

    pub fn note_challenge(&self, challenge: &str) {
        // Without it, the next login asks the server afresh.
        drop(self.change(|saved| saved.challenge = Some(challenge.to_owned())));
    }

    /// The stored tokens, for the redactor.
    pub fn secrets(&self) -> Vec<String> {
        let saved = self.saved().unwrap_or_default();
        let stored = saved.tokens();
        let tokens = ["access_token", "refresh_token"].map(|key| &stored[key]);
        let tokens = tokens.into_iter().filter_map(|token| token.as_str().map(str::to_owned));
        tokens.chain(saved.client_secret).collect()
    }

    /// Erases the tokens, and says whether there were any.
    pub fn forget(&self) -> escrow_store::Result<bool> {
        let _record = self.store.lock(&self.secret_name())?;
        let had_any = self.saved().is_ok_and(|saved| saved.credentials.is_some());
        self.store.remove_secret(&self.secret_name()).map(|_| had_any)
    }

    fn secret_name(&self) -> String {
        format!("mcp:{}", ContentHash::of(self.url.as_str()))
    }

    fn saved(&self) -> Result<Saved, AuthError> {
        let Some(text) = self.store.secret(&self.secret_name()).map_err(unstored)? else {
            return Ok(Saved::default());
        };
        let saved = serde_json::from_str(&text).ok().filter(|it: &Saved| it.version == VERSION);
        saved.ok_or_else(|| unstored("the login is from a newer Escrow; upgrade, or log out"))
    }

    /// The record has a lock of its own, since a refresh saves while it holds the other.
    fn change(&self, change: impl FnOnce(&mut Saved)) -> Result<(), AuthError> {
        let _record = self.store.lock(&self.secret_name()).map_err(unstored)?;
        let mut saved = Saved { version: VERSION, ..self.saved()? };
        change(&mut saved);
        let text = serde_json::to_string(&saved).map_err(unstored)?;
        self.store.set_secret(&self.secret_name(), &text).map_err(unstored)
    }
}

#[async_trait::async_trait]
impl CredentialStore for Login {
    async fn load(&self) -> Result<Option<StoredCredentials>, AuthError> {
        Ok(self.saved()?.credentials)
    }

    async fn save(&self, credentials: StoredCredentials) -> Result<(), AuthError> {
        let refreshed = self.refreshing.lock().clone();
        self.change(|saved| {
            // A logout or a new login during a refresh outranks it.
            if refreshed.is_none_or(|tokens| tokens == saved.tokens()) {
                saved.credentials = Some(credentials);
            }
        })
    }

    async fn clear(&self) -> Result<(), AuthError> {
        self.change(|saved| *saved = Saved { version: VERSION, ..Saved::default() })
    }

    async fn acquire_refresh_guard(&self) -> Result<Option<CredentialRefreshGuard>, AuthError> {
        let (name, since) = (format!("{}:refresh", self.secret_name()), Instant::now());
        // The holder may be another conversation on this very thread, so the wait cannot block.
        let lock = loop {
            match self.store.try_lock(&name).map_err(unstored)? {
                Some(lock) => break lock,
                None if since.elapsed() < REFRESH_WAIT => tokio::time::sleep(LOOK_EVERY).await,
                None => return Err(unstored(escrow_store::Error::Busy)),
            }
        };
        *self.refreshing.lock() = Some(self.saved()?.tokens());
        let refresh = Refresh { tokens: Arc::clone(&self.refreshing), _lock: lock };
        Ok(Some(CredentialRefreshGuard::new(refresh)))
    }
}

fn unstored(why: impl ToString) -> AuthError {
    AuthError::CredentialStoreError(why.to_string())
}

fn parameter(url: &Url, name: &str) -> Option<String> {
    url.query_pairs().find(|(key, _)| key == name).map(|(_, value)| value.into_owned())
}

/// Returns at least one listener for the redirect, and its address.
async fn listen(settings: &McpOAuth) -> io::Result<(Vec<TcpListener>, String)> {
    let first = TcpListener::bind(("127.0.0.1", settings.port.unwrap_or(0))).await?;
    let (port, mut listeners) = (first.local_addr()?.port(), vec![first]);
    if !settings.localhost {
        return Ok((listeners, format!("http://127.0.0.1:{port}/callback")));
    }
    // A browser may try IPv6 first, where no other program must get the code. Not every machine has it.
    match TcpListener::bind(("::1", port)).await {
        Err(error) if error.kind() == ErrorKind::AddrInUse => return Err(error),
        second => listeners.extend(second),
    }
    Ok((listeners, format!("http://localhost:{port}/callback")))
}

/// Waits for the one request that has this login's `state`. Browsers also open connections that stay silent.
async fn redirected(listeners: &[TcpListener], state: Option<&str>) -> Url {
    let mut visits = tokio::task::JoinSet::new();
    loop {
        let accepting = listeners.iter().map(|listener| Box::pin(listener.accept()));
        tokio::select! {
            (accepted, ..) = futures_util::future::select_all(accepting) => {
                if let Ok((stream, _)) = accepted {
                    visits.spawn(answer(stream, state.map(str::to_owned)));
                }
            }
            Some(visit) = visits.join_next() => {
                if let Ok(Some(url)) = visit {
                    return url;
                }
            }
        }
    }
}

async fn answer(mut stream: TcpStream, state: Option<String>) -> Option<Url> {
    let mut lines = BufReader::new((&mut stream).take(REQUEST_BYTES)).lines();
    let first = lines.next_line().await.ok()??;
    while !lines.next_line().await.ok()??.is_empty() {}
    let url = Url::parse(&format!("http://127.0.0.1{}", first.split(' ').nth(1)?)).ok();
    let url = url.filter(|url| url.path() == "/callback" && parameter(url, "state") == state);
    let (status, text) = match url {
        Some(_) => ("200 OK", "You can close this page and go back to Escrow.\n"),
        None => ("404 Not Found", "This is not the login that Escrow waits for.\n"),
    };
    let response = format!(
        "HTTP/1.1 {status}\r\ncontent-type: text/plain\r\ncontent-length: {}\r\nconnection: close\r\n\r\n{text}",
        text.len()
    );
    drop(stream.write_all(response.as_bytes()).await);
    url
}
