//! One sign-in, from the address for the browser to the stored tokens.

use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use escrow_policy::Confirmation;
use escrow_project::{Error, Result};
use escrow_store::Actor;
use escrow_text::Remedy;
use ring::digest::{SHA256, digest};

use super::ChatGpt;
use super::callback::{Callback, Listener, Query};
use super::id_token::{self, Expected, Identity};
use super::issuer::{Granted, PLAN_SCOPE, RESOURCE};
use super::record::Registration;
use super::request::{Call, Failed, quoted, secure_address};

/// Asks OpenAI to issue a client. It is never stored, nor used for anything else.
const NEW_CLIENT: &str = "dynamic_agent_client";
const OTHER_SCOPES: &str = "openid profile email offline_access resource.invoke";

/// Whose sign-in it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Account {
    /// The account that signed in last, if there is one.
    Saved,
    /// Any account or workspace. Once it has signed in, it takes the saved one's place.
    New,
}

/// A sign-in that waits for the browser. Dropping it cancels it.
pub struct SignIn {
    url: String,
    listener: Listener,
    exchange: Exchange,
}

/// A sign-in that succeeded.
#[derive(Clone, Debug)]
pub struct SignedIn {
    /// The account's email address.
    pub email: Option<String>,
    /// Whether it was the first here, after which OpenAI asks apps to say that the plan is in use.
    pub is_first: bool,
}

struct Exchange {
    chatgpt: ChatGpt,
    saved: Option<Registration>,
    redirect_uri: String,
    nonce: String,
    verifier: String,
}

impl ChatGpt {
    /// Starts to listen for the browser. Whatever sign-in there is stays until the new one has been validated.
    pub async fn sign_in(&self, account: Account) -> Result<SignIn> {
        let mut url = secure_address(&format!("{}/api/accounts/authorize", self.issuer()))?;
        let new_id = uuid::Builder::from_random_bytes(random()?).into_uuid().urn().to_string();
        let (host_id, saved) = self
            .update(|record| {
                // A client whose account is unknown gets one more try, so that it cannot block every later one.
                let unproven = record.registration.take_if(|it| it.subject.is_none());
                let saved = unproven.or_else(|| record.registration.clone());
                (record.host_id.get_or_insert(new_id).clone(), saved)
            })
            .await?;
        let saved = saved.filter(|_| account == Account::Saved);
        let fresh = || random::<32>().map(|bytes| URL_SAFE_NO_PAD.encode(bytes));
        let (state, nonce, verifier) = (fresh()?, fresh()?, fresh()?);
        let listener = Listener::bind(self.profile.config().chatgpt.port, &state);
        let listener = listener.map_err(cannot_listen)?;
        let redirect_uri = listener.redirect_uri.clone();

        // The address is printed and passed to a program, so it carries no `id_token_hint`.
        let hints = match &saved {
            None => vec![("client_id", NEW_CLIENT), ("agent_name_hint", "Escrow")],
            Some(saved) => [("client_id", saved.client_id.as_str())]
                .into_iter()
                .chain(saved.email.as_deref().map(|email| ("login_hint", email)))
                .chain(saved.needs_consent.then_some(("prompt", "consent")))
                .collect(),
        };
        url.query_pairs_mut().extend_pairs(hints).extend_pairs([
            ("ext_agent_host_id", host_id.as_str()),
            ("response_type", "code"),
            ("redirect_uri", &redirect_uri),
            ("scope", &format!("{OTHER_SCOPES} {PLAN_SCOPE}")),
            ("resource", RESOURCE),
            ("state", &state),
            ("nonce", &nonce),
            ("code_challenge_method", "S256"),
            ("code_challenge", &URL_SAFE_NO_PAD.encode(digest(&SHA256, verifier.as_bytes()))),
        ]);
        let exchange = Exchange { chatgpt: self.clone(), saved, redirect_uri, nonce, verifier };
        Ok(SignIn { url: url.into(), listener, exchange })
    }
}

impl SignIn {
    /// The address to open in a browser.
    pub fn url(&self) -> &str {
        &self.url
    }

    /// A way to paste the browser's last address, or to cancel, while [`SignIn::finish`] waits.
    pub fn callback(&self) -> Callback {
        self.listener.callback.clone()
    }

    /// Waits for the browser, then gets, checks and stores the tokens. `None` means that it was cancelled.
    pub async fn finish(self) -> Result<Option<SignedIn>> {
        let seconds = self.exchange.chatgpt.profile.config().chatgpt.wait_seconds;
        let waited =
            tokio::time::timeout(Duration::from_secs(seconds.into()), self.listener.wait());
        let query = waited.await.map_err(|_| {
            unfinished(&format!("the browser did not come back within {seconds} s"))
        })?;
        match query.map_err(cannot_listen)? {
            Some(query) => self.exchange.complete(&query).await.map(Some),
            None => Ok(None),
        }
    }
}

impl Exchange {
    async fn complete(&self, query: &Query) -> Result<SignedIn> {
        let (chatgpt, by) = (&self.chatgpt, &Confirmation::Person);
        let mut registration = self.registration(query)?;
        let validated = self.redeem(&registration.client_id, query).await;
        let (granted, identity) = match validated {
            Ok(validated) => validated,
            Err(failed) if failed.code() == "invalid_client" => {
                return Err(unfinished(&failed.error).with(Remedy::SignInAnew));
            }
            Err(failed) => {
                self.remember(registration).await?;
                return Err(unfinished(&failed.error));
            }
        };
        let is_same = registration.subject.as_ref().is_none_or(|it| *it == identity.subject);
        let has_plan = granted.has_plan();
        registration.subject = Some(identity.subject);
        registration.email = identity.email;
        registration.needs_consent = !has_plan;
        if !is_same || !has_plan {
            if let Some(tokens) = &granted.tokens {
                // They are forgotten whether or not the server hears of it.
                drop(chatgpt.revoke(&registration.client_id, tokens, by).await);
            }
            if !is_same {
                let why = "that is not the account that signed in before, so nothing has changed";
                return Err(Error::Refused(why.into()).with(Remedy::SignInAnew));
            }
            self.remember(registration).await?;
            return Err(Error::Refused(
                "ChatGPT did not let Escrow use your plan, so no token was stored. Sign in again and allow that, or use an API key".into(),
            ));
        }
        let tokens = granted.tokens.ok_or_else(|| unfinished(&"the answer lacks a token"))?;

        let (email, client_id) = (registration.email.clone(), registration.client_id.clone());
        let (is_first, replaced) = chatgpt
            .update(|record| {
                record.models.clear();
                let replaced =
                    record.registration.replace(registration).zip(record.tokens.replace(tokens));
                (!std::mem::replace(&mut record.has_signed_in, true), replaced)
            })
            .await?;
        chatgpt.audit("signed_in", Actor::User)?;
        // Revoking a token of the same client might end the new session too.
        if let Some((earlier, tokens)) = replaced.filter(|(it, _)| it.client_id != client_id) {
            drop(chatgpt.revoke(&earlier.client_id, &tokens, by).await);
        }
        // Without the list, a first run picks the provider's usual model.
        drop(chatgpt.list_models().await);
        Ok(SignedIn { email, is_first })
    }

    /// The client that the browser's answer is for.
    fn registration(&self, query: &Query) -> Result<Registration> {
        match query.get("error").map(String::as_str) {
            Some("access_denied") => return Err(unfinished(&"it was declined in the browser")),
            Some(code) => {
                let words = query.get("error_description").map_or(code, String::as_str);
                let error = unfinished(&format!("OpenAI answered: {}", quoted(words)));
                return Err(if self.saved.is_some() {
                    error.with(Remedy::SignInAnew)
                } else {
                    error
                });
            }
            None => {}
        }
        let issued = query.get("client_id").filter(|id| !id.is_empty() && *id != NEW_CLIENT);
        match (&self.saved, issued) {
            (Some(saved), Some(id)) if *id != saved.client_id => {
                Err(unfinished(&"the answer is for another client"))
            }
            (Some(saved), _) => Ok(saved.clone()),
            (None, Some(id)) => {
                Ok(Registration { client_id: id.clone(), ..Registration::default() })
            }
            (None, None) => Err(unfinished(&"OpenAI issued no client id")),
        }
    }

    async fn redeem(&self, client_id: &str, query: &Query) -> Result<(Granted, Identity), Failed> {
        let (chatgpt, by) = (&self.chatgpt, &Confirmation::Person);
        // The keys come first, so that no tokens are issued which cannot be checked.
        let address = chatgpt.published("jwks_uri", by).await?;
        let purpose = "Get the keys that check a ChatGPT sign-in";
        let keys = chatgpt.request(&address, Call::Get, purpose, by).await?;
        let fields = [
            ("grant_type", "authorization_code"),
            ("client_id", client_id),
            ("code", query.get("code").map_or("", String::as_str)),
            ("code_verifier", &self.verifier),
            ("redirect_uri", &self.redirect_uri),
        ];
        let granted = chatgpt.grant(&fields, "Sign in with ChatGPT", by).await?;
        let expected = Expected { issuer: chatgpt.issuer(), client_id, nonce: &self.nonce };
        let identity = granted.id_token.as_deref().ok_or("is missing");
        let identity = identity.and_then(|token| id_token::validate(token, &keys, &expected));
        Ok((granted, identity.map_err(|why| Failed::because(format!("the ID token {why}")))?))
    }

    /// Keeps an issued client for the next try, unless that would part a sign-in from its own.
    async fn remember(&self, registration: Registration) -> Result<()> {
        self.chatgpt
            .update(|record| {
                if record.tokens.is_none() {
                    record.registration = Some(registration);
                }
            })
            .await
    }
}

fn random<const BYTES: usize>() -> Result<[u8; BYTES]> {
    let mut bytes = [0; BYTES];
    getrandom::fill(&mut bytes).map_err(|error| unfinished(&error))?;
    Ok(bytes)
}

fn cannot_listen(error: std::io::Error) -> Error {
    unfinished(&format!("Escrow cannot listen on 127.0.0.1: {error}"))
}

fn unfinished(why: &dyn std::fmt::Display) -> Error {
    Error::Refused(format!(
        "the sign-in did not finish: {why}. No token was stored, and you can try again"
    ))
}
