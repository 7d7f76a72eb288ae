//! Secrets, trust, approved content and remembered grants. Names are hidden and values are
//! sealed to their place, so editing the database cannot create or move a permission.

use std::path::Path;

use rusqlite::params;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::tx::Tx;
use crate::values::{blob, path_bytes, to_json};
use crate::{ContentHash, Result, Store, Timestamp};

/// The sections that a project has.
const PERMISSIONS: [&str; 3] = ["trust", "pin", "grant"];

/// Where a pin or a grant applies.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Scope<'a> {
    /// Everywhere.
    Global,
    /// In one project. Pass the repository's key, for worktrees to share it.
    Project(&'a Path),
}

/// Content that the user has approved: a rules file, an MCP command, a tool's description.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Pin {
    /// What it is, such as a path in the project or `mcp:server/tool`.
    pub name: String,
    /// The hash of `text`.
    pub hash: ContentHash,
    /// The approved text.
    pub text: String,
    /// When it was approved.
    pub approved: Timestamp,
}

/// A remembered permission.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Grant {
    /// The grant as the caller spells it, such as `net:example.com`.
    pub grant: String,
    /// When it was given.
    pub granted: Timestamp,
}

#[derive(Serialize, Deserialize)]
struct Secret {
    name: String,
    value: String,
}

/// The items of one kind in one scope.
pub(crate) struct VaultSection<'a> {
    store: &'a Store,
    mac: [u8; 32],
}

impl VaultSection<'_> {
    fn name_mac(&self, name: &str) -> [u8; 32] {
        self.store.keys.names.of(&[b"item", &self.mac, name.as_bytes()])
    }

    fn open<T: DeserializeOwned>(&self, name_mac: &[u8], sealed: &[u8]) -> Result<T> {
        let json = self.store.keys.cipher.open(&[b"vault", &self.mac, name_mac], sealed)?;
        Ok(serde_json::from_slice(&json)?)
    }

    pub(crate) fn put_in(&self, tx: &Tx<'_>, name: &str, item: &impl Serialize) -> Result<()> {
        let name = self.name_mac(name);
        let sealed = self.store.keys.cipher.seal(&[b"vault", &self.mac, &name], &to_json(item)?)?;
        tx.execute("REPLACE INTO vault VALUES (?, ?, ?)", params![self.mac, name, sealed]).map(drop)
    }

    pub(crate) fn get_in<T: DeserializeOwned>(&self, tx: &Tx<'_>, name: &str) -> Result<Option<T>> {
        let name = self.name_mac(name);
        let sql = "SELECT sealed_item FROM vault WHERE shelf_mac = ? AND name_mac = ?";
        tx.first(sql, [self.mac, name], |row| self.open(&name, blob(row, 0)?))
    }

    pub(crate) fn list_in<T: DeserializeOwned>(&self, tx: &Tx<'_>) -> Result<Vec<T>> {
        let sql = "SELECT name_mac, sealed_item FROM vault WHERE shelf_mac = ? ORDER BY rowid";
        tx.all(sql, [self.mac], |row| self.open(blob(row, 0)?, blob(row, 1)?))
    }

    pub(crate) fn remove_in(&self, tx: &Tx<'_>, name: &str) -> Result<bool> {
        let sql = "DELETE FROM vault WHERE shelf_mac = ? AND name_mac = ?";
        Ok(tx.execute(sql, [self.mac, self.name_mac(name)])? > 0)
    }

    fn put(&self, name: &str, item: &impl Serialize) -> Result<()> {
        self.store.write(|tx| self.put_in(tx, name, item))
    }

    fn get<T: DeserializeOwned>(&self, name: &str) -> Result<Option<T>> {
        self.store.read(|tx| self.get_in(tx, name))
    }

    fn list<T: DeserializeOwned>(&self) -> Result<Vec<T>> {
        self.store.read(|tx| self.list_in(tx))
    }

    fn remove(&self, name: &str) -> Result<bool> {
        self.store.write(|tx| self.remove_in(tx, name))
    }

    /// Seals each item to its place on `other`, and says whether there was any.
    fn move_to<T: Serialize + DeserializeOwned>(
        &self,
        tx: &Tx<'_>,
        other: &Self,
        name: impl Fn(&T) -> &str,
    ) -> Result<bool> {
        self.list_in(tx)?.iter().try_for_each(|item| other.put_in(tx, name(item), item))?;
        Ok(tx.execute("DELETE FROM vault WHERE shelf_mac = ?", [self.mac])? > 0)
    }
}

impl Store {
    /// Moves a project's trust, pins and grants to another path, and says whether it had any.
    pub(crate) fn move_permissions(&self, tx: &Tx<'_>, from: &Path, to: &Path) -> Result<bool> {
        let [trust, pins, grants] =
            PERMISSIONS.map(|kind| [from, to].map(|path| self.section(kind, Scope::Project(path))));
        Ok(trust[0].move_to(tx, &trust[1], |_: &Timestamp| "")?
            | pins[0].move_to(tx, &pins[1], |pin: &Pin| &pin.name)?
            | grants[0].move_to(tx, &grants[1], |grant: &Grant| &grant.grant)?)
    }

    /// Withdraws a project's trust, pins and grants, and says whether it had any.
    pub(crate) fn drop_permissions(&self, tx: &Tx<'_>, project: &Path) -> Result<bool> {
        let sections = PERMISSIONS.map(|kind| self.section(kind, Scope::Project(project)).mac);
        Ok(tx.execute("DELETE FROM vault WHERE shelf_mac IN (?, ?, ?)", sections)? > 0)
    }

    pub(crate) fn section(&self, kind: &str, scope: Scope<'_>) -> VaultSection<'_> {
        let (names, kind) = (&self.keys.names, kind.as_bytes());
        let mac = match scope {
            Scope::Global => names.of(&[b"shelf", kind]),
            Scope::Project(path) => names.of(&[b"shelf", kind, &path_bytes(path)]),
        };
        VaultSection { store: self, mac }
    }

    /// Stores a provider key or another named secret, in place of any of that name.
    pub fn set_secret(&self, name: &str, value: &str) -> Result<()> {
        self.section("secret", Scope::Global)
            .put(name, &Secret { name: name.into(), value: value.into() })
    }

    /// The secret of that name.
    pub fn secret(&self, name: &str) -> Result<Option<String>> {
        Ok(self.section("secret", Scope::Global).get::<Secret>(name)?.map(|secret| secret.value))
    }

    /// The names of all secrets, sorted.
    pub fn secret_names(&self) -> Result<Vec<String>> {
        let secrets = self.section("secret", Scope::Global).list::<Secret>()?;
        let mut names: Vec<_> = secrets.into_iter().map(|secret| secret.name).collect();
        names.sort();
        Ok(names)
    }

    /// Erases a secret, and says whether there was one.
    pub fn remove_secret(&self, name: &str) -> Result<bool> {
        let removed = self.section("secret", Scope::Global).remove(name)?;
        if removed {
            // It is gone either way; this only hurries its sealed copy out of the log.
            let _ = self.reclaim_space();
        }
        Ok(removed)
    }

    /// Records that the user trusts a repository.
    pub fn trust(&self, repository: &Path) -> Result<()> {
        self.section("trust", Scope::Project(repository)).put("", &Timestamp::now())
    }

    /// Whether the user trusts a repository.
    pub fn is_trusted(&self, repository: &Path) -> Result<bool> {
        Ok(self.section("trust", Scope::Project(repository)).get::<Timestamp>("")?.is_some())
    }

    /// Withdraws a repository's trust, pins and grants, and says whether it had any.
    pub fn distrust(&self, repository: &Path) -> Result<bool> {
        self.write(|tx| self.drop_permissions(tx, repository))
    }

    /// Approves `text` under `name`, in place of what was approved before.
    pub fn pin(&self, scope: Scope<'_>, name: &str, text: &str) -> Result<Pin> {
        let (hash, approved) = (ContentHash::of(text), Timestamp::now());
        let pin = Pin { name: name.into(), hash, text: text.into(), approved };
        self.section("pin", scope).put(name, &pin)?;
        Ok(pin)
    }

    /// What is approved under `name` in exactly this scope.
    pub fn pinned(&self, scope: Scope<'_>, name: &str) -> Result<Option<Pin>> {
        self.section("pin", scope).get(name)
    }

    /// All that is approved in exactly this scope, oldest first.
    pub fn pins(&self, scope: Scope<'_>) -> Result<Vec<Pin>> {
        self.section("pin", scope).list()
    }

    /// Withdraws an approval, and says whether there was one.
    pub fn unpin(&self, scope: Scope<'_>, name: &str) -> Result<bool> {
        self.section("pin", scope).remove(name)
    }

    /// Remembers a grant.
    pub fn add_grant(&self, scope: Scope<'_>, grant: &str) -> Result<()> {
        self.section("grant", scope)
            .put(grant, &Grant { grant: grant.into(), granted: Timestamp::now() })
    }

    /// The grants of exactly this scope, oldest first. A project's do not include the global ones.
    pub fn grants(&self, scope: Scope<'_>) -> Result<Vec<Grant>> {
        self.section("grant", scope).list()
    }

    /// Forgets a grant, and says whether there was one.
    pub fn revoke_grant(&self, scope: Scope<'_>, grant: &str) -> Result<bool> {
        self.section("grant", scope).remove(grant)
    }
}
