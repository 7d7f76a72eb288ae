//! Runs the command that prints a provider's token, outside the sandbox.

use std::fmt;
use std::time::Duration;

use escrow_model::{CancellationToken, TokenError, TokenSource};
use escrow_policy::{Confirmation, Effect, Permit};
use escrow_project::{Error, Profile, Result};
use escrow_sandbox::{Command, Config, ProjectView, Sandbox, Status, Stream};
use escrow_store::ContentHash;
use escrow_text::{REDACTED, ellipsize, strip_escapes};
use futures_util::future::BoxFuture;

const MAX_SECONDS: u64 = 60;
const MAX_TOKEN_BYTES: usize = 16 << 10;
const MAX_STDERR_BYTES: usize = 64 << 10;
const QUOTED_BYTES: usize = 1000;

pub(crate) struct KeyCommand {
    profile: Profile,
    provider: String,
    script: String,
    /// Locked while the command runs, so that requests which come at once share one run.
    cached: tokio::sync::Mutex<Option<String>>,
}

struct Printed {
    status: Status,
    is_too_long: bool,
    stdout: String,
    stderr: String,
}

impl KeyCommand {
    pub(crate) fn new(profile: &Profile, provider: &str, script: &str) -> Self {
        let (provider, script) = (provider.to_owned(), script.to_owned());
        Self { profile: profile.clone(), provider, script, cached: tokio::sync::Mutex::default() }
    }

    fn name(&self) -> String {
        format!("the key_command of [providers.{}] in config.toml", self.provider)
    }

    fn seconds(&self) -> u64 {
        self.profile.config().idle_timeout_seconds.map_or(MAX_SECONDS, |it| it.min(MAX_SECONDS))
    }

    async fn fresh_token(&self) -> Result<String> {
        // The command's text may itself hold a secret, so the record has only its hash.
        let command = format!("{}, with the hash {}", self.name(), ContentHash::of(&self.script));
        let permit = self.profile.authority().confirm(
            "auth",
            vec![Effect::Unconfined { command, lands_first: Vec::new() }],
            Confirmation::Earlier("key_command".into()),
        )?;
        let printed = self.run(&permit).await?;
        // A command that fails may have printed its token all the same.
        self.profile.late_secrets().add(printed.stdout.split_whitespace());
        tracing::debug!(provider = self.provider, status = %printed.status, "ran a key command");

        let token = printed.stdout.trim();
        let problem = match printed.status {
            _ if printed.is_too_long => "printed too much to be a token, and was stopped".into(),
            Status::TimedOut => format!("did not end within {} s, and was stopped", self.seconds()),
            status if !status.success() => format!("failed ({status})"),
            _ if token.is_empty() => "printed no token".into(),
            _ if !token.bytes().all(|byte| byte.is_ascii_graphic()) => {
                "printed something other than one token".into()
            }
            _ => return Ok(token.to_owned()),
        };
        Err(Error::Refused(format!(
            "{} {problem}, so nothing was sent. Make it print a token and nothing else, without asking for input{}",
            self.name(),
            self.quote(&printed)?
        )))
    }

    async fn run(&self, _permit: &Permit) -> Result<Printed> {
        // The launcher takes the terminal away, keeps the time limit and ends the whole process tree.
        let outside = Sandbox::new(Config {
            project: "/".into(),
            state: self.profile.home().data.join("key-command"),
            hidden: Vec::new(),
            env: self.profile.opened_projects()?.remove_from(self.profile.env()),
        });
        let mut command = Command::shell(&self.script, ProjectView::None);
        command.timeout = Some(Duration::from_secs(self.seconds()));
        let (mut stdout, mut stderr) = (Vec::new(), Vec::new());
        let too_long = CancellationToken::new();
        let keep = |stream, bytes: &[u8]| {
            let (kept, limit) = match stream {
                Stream::Stdout => (&mut stdout, MAX_TOKEN_BYTES),
                Stream::Stderr => (&mut stderr, MAX_STDERR_BYTES),
            };
            let room = limit.saturating_sub(kept.len());
            kept.extend(bytes.iter().take(room));
            if bytes.len() > room && stream == Stream::Stdout {
                too_long.cancel();
            }
        };
        let exit = outside.run_unconfined(command, &too_long, keep).await.map_err(|error| {
            Error::Refused(format!("{} could not start, so nothing was sent: {error}", self.name()))
        })?;
        let [stdout, stderr] = [stdout, stderr].map(|it| String::from_utf8_lossy(&it).into_owned());
        Ok(Printed { status: exit.status, is_too_long: too_long.is_cancelled(), stdout, stderr })
    }

    /// The command's own complaint, on one line and without secrets.
    fn quote(&self, printed: &Printed) -> Result<String> {
        let mut said = strip_escapes(&printed.stderr);
        // The redactor would leave a token that looks like ordinary text.
        if !printed.stdout.trim().is_empty() {
            said = said.replace(printed.stdout.trim(), REDACTED);
        }
        let said = self.profile.redactor()?.redact(&said).into_owned();
        let said = said.split_whitespace().collect::<Vec<_>>().join(" ");
        Ok(match said.is_empty() {
            true => said,
            false => format!(". It said: {}", ellipsize(&said, QUOTED_BYTES)),
        })
    }
}

impl TokenSource for KeyCommand {
    fn token<'a>(&'a self, refused: Option<&'a str>) -> BoxFuture<'a, Result<String, TokenError>> {
        Box::pin(async move {
            let mut cached = self.cached.lock().await;
            cached.take_if(|token| Some(token.as_str()) == refused);
            if let Some(token) = &*cached {
                return Ok(token.clone());
            }
            let token = self.fresh_token().await;
            let token = token
                .map_err(|error| TokenError { message: error.to_string(), is_temporary: false })?;
            Ok(cached.insert(token).clone())
        })
    }

    fn advice(&self) -> String {
        format!("see that {} prints a valid token", self.name())
    }
}

impl fmt::Debug for KeyCommand {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = formatter.debug_struct("KeyCommand");
        fields.field("provider", &self.provider).finish_non_exhaustive()
    }
}
