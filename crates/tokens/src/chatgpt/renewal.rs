//! Keeps the access token fresh. A refresh token works once, so its successor must never be lost.

use std::thread::JoinHandle;

use escrow_policy::Confirmation;
use escrow_project::Error;
use escrow_store::{Actor, Timestamp};
use escrow_text::Remedy;
use parking_lot::Mutex;
use tokio::sync::oneshot;

use super::ChatGpt;
use super::record::{Lock, Record};
use super::request::Failed;

/// The codes with which OpenAI says that a refresh token will never work again.
const ENDED: [&str; 6] = [
    "invalid_grant",
    "invalid_refresh_token",
    "token_expired",
    "refresh_token_expired",
    "refresh_token_invalidated",
    "refresh_token_reused",
];

static UNDER_WAY: Mutex<Vec<JoinHandle<()>>> = Mutex::new(Vec::new());

/// Waits until every renewal that has been sent is stored. Call it before the process exits.
pub fn finish_renewals() {
    // The lock is held throughout, so that a second caller waits as well.
    let mut under_way = UNDER_WAY.lock();
    for renewal in under_way.drain(..).filter(|renewal| !renewal.is_finished()) {
        tracing::debug!("waiting to store a renewal");
        drop(renewal.join());
    }
}

pub(super) fn signed_out() -> Error {
    Error::Usage("you are not signed in with ChatGPT, so your plan cannot be used".into())
        .with(Remedy::SignIn)
}

/// The stored access token, unless it is due for renewal or the server has refused it.
fn usable(record: &Record, refused: Option<&str>) -> Result<Option<String>, Error> {
    let tokens = record.tokens.as_ref().ok_or_else(signed_out)?;
    let is_good = Timestamp::now() < tokens.renew_at && Some(tokens.access.as_str()) != refused;
    Ok(is_good.then(|| tokens.access.clone()))
}

impl ChatGpt {
    /// An access token that is not about to expire, and is not `refused`.
    pub(super) async fn access_token(&self, refused: Option<&str>) -> Result<String, Failed> {
        if let Some(token) = usable(&self.load()?, refused)? {
            return Ok(token);
        }
        let lock = self.lock().await?;
        // Whoever held the lock may have renewed it.
        let record = self.load()?;
        if let Some(token) = usable(&record, refused)? {
            return Ok(token);
        }
        let old = record.tokens.clone().filter(|it| Some(it.access.as_str()) != refused);
        match (self.renew_to_the_end(record, lock).await, old) {
            (Err(failed), Some(old))
                if failed.is_temporary && Timestamp::now() < old.expires_at =>
            {
                Ok(old.access)
            }
            (renewed, _) => renewed,
        }
    }

    /// An interrupt drops the turn's future and may end its runtime, so the renewal has a thread of its own.
    async fn renew_to_the_end(&self, record: Record, lock: Lock) -> Result<String, Failed> {
        let cannot_start = |why: &dyn std::fmt::Display| {
            Failed::because(format!("the ChatGPT sign-in could not be renewed: {why}. Try again"))
        };
        let (chatgpt, (done, renewed)) = (self.clone(), oneshot::channel());
        let renew = move || {
            let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
            let result = runtime.map_err(|error| cannot_start(&error)).and_then(|runtime| {
                let result = runtime.block_on(chatgpt.renew(record, lock));
                // A name look-up that hangs must not hold up the exit.
                runtime.shutdown_background();
                result
            });
            drop(done.send(result));
        };
        {
            let mut under_way = UNDER_WAY.lock();
            under_way.retain(|renewal| !renewal.is_finished());
            under_way
                .push(std::thread::Builder::new().spawn(renew).map_err(|it| cannot_start(&it))?);
        }
        renewed.await.map_err(|error| cannot_start(&error))?
    }

    async fn renew(&self, mut record: Record, lock: Lock) -> Result<String, Failed> {
        let (Some(registration), Some(old)) = (&mut record.registration, &record.tokens) else {
            return Err(signed_out().into());
        };
        let fields = [
            ("grant_type", "refresh_token"),
            ("client_id", registration.client_id.as_str()),
            ("refresh_token", &old.refresh),
        ];
        let by = Confirmation::Earlier("the ChatGPT sign-in".into());
        let why = match self.grant(&fields, "Renew the ChatGPT sign-in", &by).await {
            // An answer that names no scope keeps the earlier one.
            Ok(granted) if granted.scope.is_some() && !granted.has_plan() => {
                registration.needs_consent = true;
                "it no longer covers your plan".to_owned()
            }
            Ok(granted) => {
                let lacking = || not_renewed(Failed::because("the answer lacks a token"));
                let access =
                    record.tokens.insert(granted.tokens.ok_or_else(lacking)?).access.clone();
                self.save(&record, &lock)?;
                return Ok(access);
            }
            Err(failed) if ENDED.contains(&failed.code()) => failed.error.to_string(),
            Err(failed) if failed.code() == "invalid_client" => {
                return Err(not_renewed(failed).error.with(Remedy::SignInAnew).into());
            }
            Err(failed) => return Err(not_renewed(failed)),
        };
        record.tokens = None;
        self.save(&record, &lock)?;
        self.audit("signed_out", Actor::Escrow)?;
        let message = format!("your ChatGPT sign-in has ended: {why}. Nothing was sent");
        Err(Error::Refused(message).with(Remedy::SignIn).into())
    }
}

fn not_renewed(failed: Failed) -> Failed {
    failed.worded(|why| {
        format!("the ChatGPT sign-in could not be renewed: {why}. It is kept, so try again later")
    })
}
