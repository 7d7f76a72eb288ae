//! What the vault keeps of the sign-in, and the lock under which that changes.

use std::fs::{File, TryLockError};
use std::os::unix::fs::OpenOptionsExt;
use std::time::{Duration, Instant};

use escrow_project::{Error, LOGIN_PREFIX, Result};
use escrow_store::Timestamp;
use serde::{Deserialize, Serialize};

use super::{CHATGPT, ChatGpt, PlanModel};

const VERSION: u32 = 1;
/// Longer than a renewal can take. A suspended process must not hang the rest for good.
const LOCK_WAIT: Duration = Duration::from_secs(45);
const LOCK_POLL: Duration = Duration::from_millis(20);

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Record {
    /// Names this installation to OpenAI. It is random, and outlasts a sign-out.
    pub(super) host_id: Option<String>,
    pub(super) registration: Option<Registration>,
    /// The profile's redactors look for secrets under this name.
    pub(super) tokens: Option<Tokens>,
    /// The plan's models, as last listed.
    pub(super) models: Vec<PlanModel>,
    /// Whether any sign-in has succeeded.
    pub(super) has_signed_in: bool,
}

/// The client that OpenAI issued for one account and workspace.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Registration {
    pub(super) client_id: String,
    /// Unknown until an ID token has been validated.
    pub(super) subject: Option<String>,
    pub(super) email: Option<String>,
    /// The user did not share the plan, so the next sign-in must ask again.
    pub(super) needs_consent: bool,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Tokens {
    pub(super) access: String,
    pub(super) refresh: String,
    pub(super) renew_at: Timestamp,
    pub(super) expires_at: Timestamp,
}

#[derive(Serialize, Deserialize)]
struct Versioned<T> {
    version: u32,
    #[serde(flatten)]
    content: T,
}

/// Proof that no other process or task is changing the record. The kernel releases it after a crash.
pub(super) struct Lock(File);

impl Drop for Lock {
    fn drop(&mut self) {
        // Closing is not enough while a child between fork and exec shares the descriptor.
        let _ = self.0.unlock();
    }
}

impl ChatGpt {
    /// Each issuer has a record of its own, so that one's tokens are never sent to another.
    fn record_name(&self) -> String {
        format!("{LOGIN_PREFIX}{CHATGPT}:{}", self.issuer())
    }

    pub(super) fn load(&self) -> Result<Record> {
        let Some(text) = self.profile.store().secret(&self.record_name())? else {
            return Ok(Record::default());
        };
        let stored = serde_json::from_str::<Versioned<Record>>(&text).ok();
        let record = stored.filter(|it| it.version == VERSION).map(|it| it.content);
        let record = record.ok_or_else(|| {
            let why = "the ChatGPT sign-in was stored by a newer Escrow, and is unchanged; upgrade to use it";
            Error::Refused(why.into())
        })?;
        // Another process may have renewed them since this one started.
        let tokens = record.tokens.iter().flat_map(|it| [&it.access, &it.refresh]);
        self.profile.late_secrets().add(tokens);
        Ok(record)
    }

    pub(super) fn save(&self, record: &Record, _lock: &Lock) -> Result<()> {
        let text = serde_json::to_string(&Versioned { version: VERSION, content: record });
        let text = text.map_err(escrow_store::Error::from)?;
        Ok(self.profile.store().set_secret(&self.record_name(), &text)?)
    }

    /// Changes the record as it stands once the lock is held.
    pub(super) async fn update<T>(&self, change: impl FnOnce(&mut Record) -> T) -> Result<T> {
        let lock = self.lock().await?;
        let mut record = self.load()?;
        let result = change(&mut record);
        self.save(&record, &lock).map(|()| result)
    }

    pub(super) async fn lock(&self) -> Result<Lock> {
        let path = self.profile.home().data.join("chatgpt.lock");
        let failed = |why: &dyn std::fmt::Display| {
            Error::Refused(format!(
                "the ChatGPT sign-in is unchanged, because {} cannot be locked: {why}",
                path.display()
            ))
        };
        let file = File::options().append(true).create(true).mode(0o600).open(&path);
        let (file, start) = (file.map_err(|error| failed(&error))?, Instant::now());
        loop {
            match file.try_lock() {
                Ok(()) => return Ok(Lock(file)),
                Err(TryLockError::Error(error)) => return Err(failed(&error)),
                Err(TryLockError::WouldBlock) if start.elapsed() > LOCK_WAIT => {
                    return Err(failed(&"another Escrow holds it. Resume or end that one"));
                }
                Err(TryLockError::WouldBlock) => tokio::time::sleep(LOCK_POLL).await,
            }
        }
    }
}
