//! The secrets that must not leave in a commit or a client bundle.
//!
//! The redactor hides whatever might be secret. A refusal needs more than that: a value that is known, and whose
//! name or shape says that it is one.

use base64::Engine as _;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use escrow_stage::RelPath;
use escrow_text::Redactor;
use escrow_text::env::{is_env_file, mask, variables};

use crate::Publisher;
use crate::error::{Error, Result};

/// Frameworks give the variables that start so to the browser.
const PUBLIC: &[&str] =
    &["VITE_", "NEXT_PUBLIC_", "NUXT_PUBLIC_", "EXPO_PUBLIC_", "PUBLIC_", "REACT_APP_", "GATSBY_"];
/// Words of a name that no prefix makes public.
const SECRET: &[&str] = &["SECRET", "PASSWORD", "PASSWD", "PRIVATE", "SERVICE_ROLE", "SERVICE_KEY"];
const SECRET_UNLESS_PUBLIC: &[&str] =
    &["KEY", "TOKEN", "PASS", "PASSPHRASE", "CREDENTIALS", "SALT", "WEBHOOK"];
/// Ends of names that only say something about a secret.
const METADATA_SUFFIXES: &[&str] =
    &["_PATH", "_FILE", "_DIR", "_ID", "_NAME", "_PREFIX", "_HEADER", "_TYPE", "_EXPIRY"];
/// What a copy of `.env.example` has until it is filled in.
const PLACEHOLDERS: &[&str] =
    &["your-", "your_", "changeme", "change-me", "change_me", "placeholder", "xxxxxx"];
/// A shorter value turns up by chance.
const MIN_BYTES: usize = 8;

#[derive(Clone, Default)]
pub(crate) struct SecretScanner {
    /// What each is called, and the value.
    named: Vec<(String, String)>,
    all: Redactor,
}

impl SecretScanner {
    /// Those that Escrow holds, those of the environment, and those of the project's env files.
    pub(crate) fn of(publisher: &Publisher) -> Result<Self> {
        let (project, mut secrets) = (&publisher.project, Self::default());
        let store = project.profile().store();
        for name in store.secret_names().map_err(escrow_project::Error::from)? {
            let value = store.secret(&name).map_err(escrow_project::Error::from)?;
            secrets.add("a key that Escrow holds", value);
        }
        for (name, value) in project.profile().env().iter() {
            let is_path = value.starts_with(['/', '~']);
            if !is_path
                && (["_KEY", "_TOKEN", "_SECRET", "PASSWORD"].iter().any(|end| name.ends_with(end))
                    || password_in(value).is_some())
            {
                secrets.learn(name, value);
            }
        }
        let is_file = |path: &&RelPath| project.root().join(path.as_path()).is_file();
        project.look(|view| {
            view.project().env_files()?.iter().filter(is_file).try_for_each(|path| {
                match view.reveal(path) {
                    Ok(bytes) => {
                        variables(&bytes)
                            .iter()
                            .for_each(|(name, value)| secrets.learn(name, value));
                        Ok(())
                    }
                    // Escrow reads nothing through a symlink that leaves the project.
                    Err(_) if project.root().join(path.as_path()).is_symlink() => Ok(()),
                    Err(error) => Err(error),
                }
            })
        })??;
        Ok(secrets)
    }

    /// Learns a variable's value, if it is a secret.
    pub(crate) fn learn(&mut self, name: &str, value: &str) {
        self.add(&format!("the value of {name}"), secret_part(name, value).map(str::to_owned));
    }

    fn add(&mut self, called: &str, value: Option<String>) {
        if let Some(value) = value.filter(|value| value.len() >= MIN_BYTES) {
            self.all.add([&value]);
            self.named.push((called.to_owned(), value));
        }
    }

    /// Fails if `bytes` hold one, as it is or encoded. The message names `place` and the secret.
    pub(crate) fn check(&self, place: &str, bytes: &[u8]) -> Result<()> {
        let decoded = escrow_text::decode(bytes);
        let text =
            decoded.as_ref().map_or_else(|| String::from_utf8_lossy(bytes), |it| it.text().into());
        let is_env = is_env_file(place.rsplit('/').next().unwrap_or_default());
        let mut own = if is_env { variables(bytes) } else { Vec::new() };
        own.retain(|(name, value)| secret_part(name, value).is_some());
        let called = if self.all.finds_known(&text) {
            let mut named = self.named.iter().rev();
            named
                .find(|(_, value)| Redactor::new([value]).finds_known(&text))
                .map(|(called, _)| called.clone())
        } else {
            own.first().map(|(name, _)| format!("a value of {name}"))
        };
        called.map_or(Ok(()), |called| {
            Err(Error::SecretFound(format!("{place} holds a secret, {called}")))
        })
    }

    /// `text` without them, and without anything shaped like one.
    pub(crate) fn redact(&self, text: &str) -> String {
        self.all.redact(text).into_owned()
    }
}

pub(crate) fn is_public_name(name: &str) -> bool {
    PUBLIC.iter().any(|prefix| name.starts_with(prefix))
}

/// Whether it is one of the keys that Supabase means for browsers.
pub(crate) fn is_public_key(key: &str) -> bool {
    let role = || {
        let claims = URL_SAFE_NO_PAD.decode(key.split('.').nth(1)?).ok()?;
        Some(serde_json::from_slice::<serde_json::Value>(&claims).ok()?["role"] == "anon")
    };
    key.starts_with("sb_publishable_") || role() == Some(true)
}

/// Whether `value` is a URL that names this machine.
pub(crate) fn is_local_url(value: &str) -> bool {
    // A scheme that the parser does not know keeps its host as written.
    let rest = value.split_once("://").map(|(_, rest)| rest);
    let url = rest.and_then(|rest| format!("http://{rest}").parse().ok());
    url.is_some_and(|url| escrow_model::http::is_loopback(&url))
}

fn password_in(url: &str) -> Option<&str> {
    let authority = url.split_once("://")?.1.split(['/', '?']).next()?;
    Some(authority.rsplit_once('@')?.0.split_once(':')?.1)
}

/// The value of a URL's first parameter whose name ends in one of `words`.
fn in_query<'a>(url: &'a str, words: &[&str]) -> Option<&'a str> {
    let mut pairs = url.split_once('?')?.1.split('&').filter_map(|pair| pair.split_once('='));
    pairs
        .find(|(name, _)| words.iter().any(|it| name.to_ascii_uppercase().ends_with(it)))
        .map(|it| it.1)
}

fn is_url(value: &str) -> bool {
    let is_scheme =
        |it: &str| it.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"+-.:".contains(&byte));
    value.split_once("://").is_some_and(|(scheme, _)| is_scheme(scheme))
}

fn secret_part<'a>(name: &str, value: &'a str) -> Option<&'a str> {
    let upper = name.to_ascii_uppercase();
    let says = |words: &[&str]| {
        let has = |word: &&str| upper.ends_with(word) || upper.contains(&format!("{word}_"));
        words.iter().any(has) && !METADATA_SUFFIXES.iter().any(|end| upper.ends_with(end))
    };
    // Google's browser keys have a shape too.
    let rest = value.replace("AIza", "");
    let is_shaped = || Redactor::default().redact(&rest) != rest;
    let is_named = says(SECRET) || !is_public_name(name) && says(SECRET_UNLESS_PUBLIC);
    let is_for_browsers = is_public_key(value) || upper.contains("PUBLISHABLE") && !is_shaped();
    let is_place =
        ["URL", "URI", "ENDPOINT", "HOST", "ISSUER", "LINK"].iter().any(|it| upper.contains(it));
    let part = match password_in(value) {
        // A local server's password stands in its compose file and its manual.
        _ if is_local_url(value) || is_for_browsers => None,
        Some(password) => Some(password),
        // `TOKEN_URL` only says where to get one.
        None if is_url(value) && !upper.contains("WEBHOOK") => in_query(value, SECRET)
            .or(in_query(value, SECRET_UNLESS_PUBLIC).filter(|_| !is_public_name(name)))
            .or((is_named && !is_place || is_shaped()).then_some(value)),
        None => (is_named || is_shaped()).then_some(value),
    }?;
    // The masking knows the everyday words that stand in for a password.
    let line = format!("SECRET={}", part.lines().next()?.replace(['#', '"', '\'', '`'], "_"));
    let is_worth = mask(line.as_bytes(), &[]).secrets.iter().any(|it| !it.values().is_empty());
    let is_blank = PLACEHOLDERS.iter().any(|blank| part.to_ascii_lowercase().contains(blank));
    (is_worth && !is_blank && part.len() >= MIN_BYTES).then_some(part)
}
