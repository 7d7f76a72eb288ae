//! The env editor, and the form through which a key reaches the app without entering the chat.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering};

use escrow_stage::{RelPath, Stage};
use escrow_text::env::{contains_placeholder, set_variable, variables};
use tokio::sync::oneshot;

use crate::app::App;
use crate::env_files::{self, DEVELOPMENT};
use crate::error::{Error, Result};
use crate::locked;
use crate::types::{AppEvent, EnvVariable, SecretRequest};

const MAX_FILE_BYTES: u64 = 1 << 20;
const MAX_VALUE_BYTES: usize = 64 << 10;

/// A request that waits. It is answered with the value, once that is stored.
pub(crate) struct Asked {
    request: SecretRequest,
    answer: oneshot::Sender<String>,
}

/// Takes a request off the list when its turn stops waiting.
struct Waiting<'a>(&'a App, String);

impl Drop for Waiting<'_> {
    fn drop(&mut self) {
        locked(&self.0.0.asked).retain(|asked| asked.request.id != self.1);
        self.0.emit(|app| AppEvent::SecretRequests { app, requests: self.0.secret_requests() });
    }
}

pub(crate) fn check_name(name: &str) -> Result<()> {
    let is_plain = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
    if is_plain
        && (1..=128).contains(&name.len())
        && !name.starts_with(|it: char| it.is_ascii_digit())
    {
        return Ok(());
    }
    Err(Error::Invalid(
        "a variable's name has letters, digits and underscores, and starts with no digit".into(),
    ))
}

impl App {
    /// Its variables, by name. A secret's value is left out.
    pub fn env(&self) -> Result<Vec<EnvVariable>> {
        let mut found = BTreeMap::new();
        self.each_env_file(|view, path| {
            for (name, value) in variables(&view.peek(path, MAX_FILE_BYTES)?) {
                let value = Some(value).filter(|it| !contains_placeholder(it.as_bytes()));
                found.insert(name.clone(), EnvVariable { name, file: path.to_string(), value });
            }
            Ok(())
        })?;
        Ok(found.into_values().collect())
    }

    /// Sets or removes a variable. No version is made of it, and git is told to ignore a new env file.
    pub async fn set_env(&self, name: &str, value: Option<&str>) -> Result<()> {
        check_name(name)?;
        if value.is_some_and(|value| value.len() > MAX_VALUE_BYTES) {
            return Err(Error::Invalid("a value is at most 64 KiB. Nothing was changed".into()));
        }
        let root = self.project().root();
        let usual = if root.join("package.json").exists() { ".env.local" } else { ".env" };
        let home = self.env()?.into_iter().find(|it| it.name == name).map(|it| it.file);
        let home = home.unwrap_or(usual.into());
        let (asked, is_new) = (home.clone(), !root.join(&home).exists());
        let is_ignored =
            self.with_git(move |git| Ok(git.run(&["check-ignore", "--quiet", &asked]).is_ok()));
        let needs_ignoring = is_new && value.is_some() && !is_ignored.await.unwrap_or(false);

        let change = |stage: &Stage| {
            let read = |path: &RelPath| {
                stage.metadata(path)?.map(|_| stage.read(path, MAX_FILE_BYTES)).transpose()
            };
            for file in DEVELOPMENT.iter().filter(|file| value.is_none() || **file == home) {
                let path = RelPath::new(file)?;
                let old = read(&path)?.unwrap_or_default();
                let new = set_variable(&old, name, value)
                    .map_err(|why| Error::Invalid(format!("{file} was not changed: {why}")))?;
                if new != old {
                    stage.write(&path, &new)?;
                }
            }
            if needs_ignoring {
                let path = RelPath::new(".gitignore")?;
                let old = read(&path)?.unwrap_or_default();
                let gap = if old.last().is_none_or(|last| *last == b'\n') { "" } else { "\n" };
                stage.write(&path, &[&old, format!("{gap}{home}\n").as_bytes()].concat())?;
            }
            Ok(())
        };
        let verb = if value.is_some() { "Set" } else { "Remove" };
        self.edit(&format!("{verb} {name}"), false, change).await.map(drop)
    }

    /// The model's requests for keys that wait for an answer.
    pub fn secret_requests(&self) -> Vec<SecretRequest> {
        locked(&self.0.asked).iter().map(|asked| asked.request.clone()).collect()
    }

    /// Stores the value that the model asked for, or declines with `None`. The model hears only which it was.
    pub async fn answer_secret(&self, id: &str, value: Option<&str>) -> Result<()> {
        let request = self.secret_requests().into_iter().find(|request| request.id == id);
        let request =
            request.ok_or_else(|| Error::NotFound("that request is no longer waiting".into()))?;
        let value = value.map(str::trim).filter(|value| !value.is_empty());
        if value.is_some() {
            self.set_env(&request.name, value).await?;
        }
        let asked = locked(&self.0.asked).extract_if(.., |asked| asked.request.id == id).next();
        if let (Some(asked), Some(value)) = (asked, value) {
            // The turn may have been stopped meanwhile.
            let _ = asked.answer.send(value.to_owned());
        }
        Ok(())
    }

    /// Shows the form, and gives the value once it is stored.
    pub(crate) async fn ask_secret(
        &self,
        conversation: Option<String>,
        name: String,
        reason: String,
    ) -> Option<String> {
        static ASKED: AtomicU64 = AtomicU64::new(1);
        let waiting = Waiting(self, ASKED.fetch_add(1, Ordering::Relaxed).to_string());
        let request = SecretRequest { id: waiting.1.clone(), conversation, name, reason };
        let (answer, answered) = oneshot::channel();
        locked(&self.0.asked).push(Asked { request, answer });
        self.emit(|app| AppEvent::SecretRequests { app, requests: self.secret_requests() });
        answered.await.ok()
    }

    /// The real value of each variable that the mirror has only a placeholder for.
    pub(crate) fn secret_values(&self) -> Result<Vec<(String, String)>> {
        let mut values = BTreeMap::new();
        self.each_env_file(|view, path| {
            values.extend(variables(&view.reveal(path)?));
            Ok(())
        })?;
        let secrets = self.env()?.into_iter().filter(|variable| variable.value.is_none());
        Ok(secrets
            .filter_map(|it| values.remove_entry(&it.name))
            .filter(|it| !it.1.contains('\0'))
            .collect())
    }

    fn each_env_file(&self, visit: impl FnMut(&Stage, &RelPath) -> Result<()>) -> Result<()> {
        env_files::each(self.project(), DEVELOPMENT, visit)
    }
}
