//! The key store of Linux desktops: GNOME Keyring, KWallet or KeePassXC, over the session bus.

use std::collections::HashMap;
use std::path::Path;
use std::time::Duration;

use dbus::blocking::Connection;
use dbus_secret_service::{EncryptionType, Error as ServiceError, SecretService};

use crate::{Error, Result};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
const PROMPT_SECONDS: u64 = 120;

fn attributes(id: &str) -> HashMap<&str, &str> {
    HashMap::from([("application", "escrow"), ("key-id", id)])
}

/// The session is not encrypted: whoever can watch the user's bus can also ask for the key.
fn with_service<T>(work: impl FnOnce(&SecretService) -> Result<T, ServiceError>) -> Result<T> {
    // The library bounds either connecting or prompts, so the first connection only proves that
    // the bus answers.
    SecretService::connect_with_connection_timeout(EncryptionType::Plain, CONNECT_TIMEOUT)
        .and_then(|_| {
            SecretService::connect_with_max_prompt_timeout(EncryptionType::Plain, PROMPT_SECONDS)
        })
        .and_then(|service| work(&service))
        .map_err(|error| Error::KeyStore(describe(&error)))
}

fn describe(error: &ServiceError) -> String {
    match error {
        ServiceError::Locked | ServiceError::Prompt => "it is locked".into(),
        ServiceError::Dbus(error) => {
            format!(
                "it does not answer on the session bus ({})",
                error.name().unwrap_or("unknown error")
            )
        }
        other => other.to_string(),
    }
}

/// Saves `key` in the default collection, and succeeds only if it reads back.
pub(super) fn save(id: &str, data_dir: &Path, key: &str) -> Result<()> {
    with_service(|service| {
        // Any other collection may be one that lasts only until logout.
        let collection = service.get_default_collection()?;
        collection.ensure_unlocked()?;
        let label = format!("Escrow: the key to {}", data_dir.display());
        let item =
            collection.create_item(&label, attributes(id), key.as_bytes(), false, "text/plain")?;
        if item.get_secret()? == key.as_bytes() { Ok(()) } else { Err(ServiceError::NoResult) }
    })
}

pub(super) fn load(id: &str, tell: fn(&str)) -> Result<Option<String>> {
    with_service(|service| {
        let found = match service.search_items(attributes(id)) {
            // KeePassXC holds its answer while it asks for its password.
            Err(ServiceError::Dbus(error)) if is_timeout(&error) => {
                tell(&format!(
                    "Unlock your key store, which has the key to Escrow's data. Escrow waits for up to {PROMPT_SECONDS} seconds."
                ));
                if !appears_once_unlocked(id)? {
                    return Ok(None);
                }
                service.search_items(attributes(id))?
            }
            found => found?,
        };
        let item = match (found.unlocked.first(), found.locked.first()) {
            (Some(item), _) => item,
            (None, Some(item)) => item.unlock().map(|()| item)?,
            (None, None) => return Ok(None),
        };
        Ok(Some(String::from_utf8_lossy(&item.get_secret()?).into_owned()))
    })
}

/// Searches with time for a person, where the library allows two seconds. It is one long call, because
/// KeePassXC nests an event loop for each search that waits, and asks again after each refusal.
fn appears_once_unlocked(id: &str) -> Result<bool, ServiceError> {
    type Items = Vec<dbus::Path<'static>>;
    let bus = Connection::new_session()?;
    let limit = Duration::from_secs(PROMPT_SECONDS);
    let service = bus.with_proxy("org.freedesktop.secrets", "/org/freedesktop/secrets", limit);
    let found: Result<(Items, Items), _> =
        service.method_call("org.freedesktop.Secret.Service", "SearchItems", (attributes(id),));
    match found {
        Ok((unlocked, locked)) => Ok(!unlocked.is_empty() || !locked.is_empty()),
        Err(error) if is_timeout(&error) => Err(ServiceError::Locked),
        Err(error) => Err(error.into()),
    }
}

fn is_timeout(error: &dbus::Error) -> bool {
    let kind = error.name().and_then(|name| name.strip_prefix("org.freedesktop.DBus.Error."));
    matches!(kind, Some("NoReply" | "Timeout" | "TimedOut"))
}
