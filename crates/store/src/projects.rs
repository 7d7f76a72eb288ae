//! Which folder each project is, so that its turns, conversations and permissions follow the folder.
//! One that replaces it, as a fresh clone does, carries on where it left off.
//!
//! A project's files in the data folder go by its id, which never changes. So a move is one transaction.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::chain::{self, ChainLink};
use crate::crypto::hex;
use crate::identity::{Found, Identity};
use crate::tx::Tx;
use crate::values::{bytes_path, path_bytes};
use crate::vault::VaultSection;
use crate::{Actor, Approver, AuditRecord, ContentHash, Durability, Error, Result, Scope, Store};

const FORMAT: u32 = 1;
const ID_LENGTH: usize = 16;

/// A project that has been opened.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct KnownProject {
    /// Names its files in the data folder: 16 hexadecimal digits.
    pub id: String,
    /// Where it was seen last. One that lost its path to another folder has a path that does not exist.
    pub root: PathBuf,
}

/// The project in a folder.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LocatedProject {
    /// Its [`KnownProject::id`].
    pub id: String,
    /// What was noticed just now.
    pub folder_move: FolderMove,
}

/// How a folder came to its path.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum FolderMove {
    /// It was there before, or it is new and nothing else was.
    None,
    /// It was moved from this path, and all that is stored of it has followed.
    MovedFrom(PathBuf),
    /// Another folder was there, whose turns and permissions are now kept under this path.
    Displaced(PathBuf),
}

/// The audit entries for which a project had a path.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Stay {
    pub(crate) path: Vec<u8>,
    pub(crate) after: u64,
    pub(crate) through: u64,
}

#[derive(Clone, Serialize, Deserialize)]
struct Record {
    version: u32,
    id: String,
    root: Vec<u8>,
    folder: Option<Identity>,
    /// The data folder's. If that is a copy, as after a restore, the project is likely one too.
    data: Option<Identity>,
    /// Audit entries up to this one that name `root` are another project's.
    since: u64,
    former: Vec<Stay>,
}

impl Record {
    fn root(&self) -> PathBuf {
        bytes_path(&self.root)
    }

    fn checked(self) -> Result<Self> {
        let (what, found) = ("the record of a project's folder", self.version);
        let newer = Error::NewerFormat { what, found, supported: FORMAT };
        if found > FORMAT { Err(newer) } else { Ok(self) }
    }
}

/// Every record, within one transaction.
struct ProjectRecords<'a> {
    store: &'a Store,
    tx: &'a Tx<'a>,
    all: Vec<Record>,
}

impl<'a> ProjectRecords<'a> {
    fn load(store: &'a Store, tx: &'a Tx<'a>) -> Result<Self> {
        let all = store.project_section().list_in(tx)?.into_iter().map(Record::checked);
        Ok(Self { store, tx, all: all.collect::<Result<_>>()? })
    }

    /// The record for `root`, or a new one. Its id is the path's hash if no other project has that,
    /// which is where data from before there were records lies.
    fn at(&self, root: &Path) -> Record {
        let root = path_bytes(root);
        if let Some(known) = self.all.iter().find(|record| record.root == root) {
            return known.clone();
        }
        let id_of = |bytes: &[u8]| ContentHash::of(bytes).to_string()[..ID_LENGTH].to_owned();
        let mut id = id_of(&root);
        while self.all.iter().any(|record| record.id == id) {
            id = id_of(id.as_bytes());
        }
        let since = self.vacated(&root);
        Record { version: FORMAT, id, root, folder: None, data: None, since, former: Vec::new() }
    }

    /// The audit entry at which the last project left `path`.
    fn vacated(&self, path: &[u8]) -> u64 {
        let stays = self.all.iter().flat_map(|record| &record.former);
        stays.filter(|stay| stay.path == path).map(|stay| stay.through).max().unwrap_or(0)
    }

    fn save(&mut self, record: Record) -> Result<()> {
        self.store.project_section().put_in(self.tx, &hex(&record.root), &record)?;
        self.all.retain(|other| other.id != record.id);
        self.all.push(record);
        Ok(())
    }

    /// Files all that is stored of a project under `to`, and says whether there was anything.
    fn relocate(&mut self, mut record: Record, to: &Path, by: Actor) -> Result<bool> {
        let (from, new) = (record.root(), path_bytes(to));
        let mut any = self.store.move_permissions(self.tx, &from, to)?;
        for table in ["conversations", "turns"] {
            let sql = format!("UPDATE {table} SET project = ? WHERE project = ?");
            any |= self.tx.execute(&sql, [&new, &record.root])? > 0;
        }
        self.store.project_section().remove_in(self.tx, &hex(&record.root))?;
        let (after, through) = (record.since, ChainLink::last(self.tx)?.head().seq);
        record.since = self.vacated(&new);
        record.former.push(Stay { path: std::mem::replace(&mut record.root, new), after, through });
        self.save(record)?;
        if any {
            let moved = AuditRecord {
                project: Some(to.to_owned()),
                approver: (by == Actor::User).then_some(Approver::Person),
                detail: format!("from {}", from.display()),
                ..AuditRecord::new("project_moved", by)
            };
            chain::append(self.tx, &self.store.anchor, &[moved])?;
        }
        Ok(any)
    }

    /// Frees a project's path. The project waits under another until its own folder turns up.
    fn displace(&mut self, record: Record) -> Result<FolderMove> {
        let mut aside = record.root().into_os_string();
        aside.push(format!("~{}", record.id));
        let any = self.relocate(record, aside.as_ref(), Actor::Escrow)?;
        Ok(if any { FolderMove::Displaced(aside.into()) } else { FolderMove::None })
    }

    fn settle(
        &mut self,
        root: &Path,
        folder: Option<Identity>,
        data: Option<Identity>,
    ) -> Result<LocatedProject> {
        let here = self.at(root);
        // A folder that is still at its old path too is a bind mount or a snapshot, and no move.
        let has_come = |record: &&Record| {
            folder.is_some_and(|it| record.folder == Some(it) && !it.is_at(&record.root()))
        };
        let moved = self.all.iter().find(has_come).filter(|_| here.folder != folder).cloned();
        let has_left = |earlier: Identity| Some(earlier) != folder && earlier.is_near(root);
        let folder_move = if let Some(moved) = moved {
            let from = moved.root();
            self.displace(here)?;
            let any = self.relocate(moved, root, Actor::Escrow)?;
            if any { FolderMove::MovedFrom(from) } else { FolderMove::None }
        } else if here.data == data && here.folder.is_some_and(has_left) {
            self.displace(here)?
        } else {
            FolderMove::None
        };
        let record = Record { folder, data, ..self.at(root) };
        let id = record.id.clone();
        self.save(record)?;
        Ok(LocatedProject { id, folder_move })
    }

    fn has_turns(&self, root: &Path) -> Result<bool> {
        let sql = "SELECT 1 FROM turns WHERE project = ? LIMIT 1";
        Ok(self.tx.first(sql, [path_bytes(root)], |_| Ok(()))?.is_some())
    }
}

impl Store {
    fn project_section(&self) -> VaultSection<'_> {
        self.section("place", Scope::Global)
    }

    fn place(&self, root: &Path) -> Result<Option<Record>> {
        let record = self.read(|tx| self.project_section().get_in(tx, &hex(&path_bytes(root))))?;
        record.map(Record::checked).transpose()
    }

    /// The project at `root`, a canonical path. If its folder was moved there, what is stored of it
    /// follows now. For a known folder, or none, nothing is written.
    pub fn locate(&self, root: &Path) -> Result<LocatedProject> {
        let plain =
            |record: Record| LocatedProject { id: record.id, folder_move: FolderMove::None };
        let Found::Folder(folder) = Found::at(root) else {
            return self.read(|tx| Ok(plain(ProjectRecords::load(self, tx)?.at(root))));
        };
        let data = Found::at(self.data_dir()).identity();
        if let Some(known) = self.place(root)?.filter(|it| (it.folder, it.data) == (folder, data)) {
            return Ok(plain(known));
        }
        // An old path may have become a link to the new one.
        if root.canonicalize().is_ok_and(|real| real != root) {
            return self.read(|tx| Ok(plain(ProjectRecords::load(self, tx)?.at(root))));
        }
        // After a power cut this is found out again, and whatever builds on it is synced after it.
        let settle = |tx: &Tx<'_>| ProjectRecords::load(self, tx)?.settle(root, folder, data);
        match self.write_audited(&[], Durability::Crash, settle) {
            // A folder that is only new can be recorded another time.
            Err(Error::DiskFull) => self.read(|tx| {
                let projects = ProjectRecords::load(self, tx)?;
                let (here, known) =
                    (projects.at(root), projects.all.iter().any(|it| it.folder == folder));
                if known || here.folder.is_some() { Err(Error::DiskFull) } else { Ok(plain(here)) }
            }),
            settled => Ok(settled?.0),
        }
    }

    /// Every project that has been opened.
    pub fn projects(&self) -> Result<Vec<KnownProject>> {
        let all = self.read(|tx| Ok(ProjectRecords::load(self, tx)?.all))?;
        Ok(all
            .into_iter()
            .map(|record| KnownProject { root: record.root(), id: record.id })
            .collect())
    }

    /// Takes a person's word that the project which was at `from` is now at `root`. Its turns and
    /// conversations follow, and its permissions end.
    pub fn adopt(&self, from: &Path, root: &Path) -> Result<()> {
        let refuse = |why: String| Err(Error::Invalid(why));
        let (old, new) = (from.display(), root.display());
        if from.canonicalize().is_ok_and(|real| real == from) {
            return refuse(format!("{old} is still there, and its turns stay with it"));
        }
        let (folder, data) = (Found::at(root).identity(), Found::at(self.data_dir()).identity());
        self.write(|tx| {
            let mut projects = ProjectRecords::load(self, tx)?;
            if !projects.has_turns(from)? {
                return refuse(format!(
                    "no turn was made in {old}; give the folder's full old path"
                ));
            } else if projects.has_turns(root)? {
                return refuse(format!(
                    "{new} has turns of its own; adopt into a fresh copy of it"
                ));
            }
            self.drop_permissions(tx, from)?;
            // What the person has allowed in this very folder stays.
            self.move_permissions(tx, root, from)?;
            projects.displace(Record { folder: None, ..projects.at(root) })?;
            projects
                .relocate(Record { folder, data, ..projects.at(from) }, root, Actor::User)
                .map(drop)
        })
    }

    /// The audit entry after which `root` is its project's path, and the paths that it had before.
    pub(crate) fn stays(&self, root: &Path) -> Result<(u64, Vec<Stay>)> {
        Ok(self.place(root)?.map(|record| (record.since, record.former)).unwrap_or_default())
    }
}
