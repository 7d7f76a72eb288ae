//! Creating and opening the database file.

use std::path::Path;

use rusqlite::config::DbConfig;
use rusqlite::{Connection, OpenFlags, params};

use crate::keys::Keys;
use crate::locks::LOCK_TIMEOUT;
use crate::{Error, KeyPlace, Result, files};

pub(crate) const DATABASE: &str = "escrow.db";
pub(crate) const WAL: &str = "escrow.db-wal";
const WAL_INDEX: &str = "escrow.db-shm";
const FORMAT: u32 = 1;

fn connect(path: &Path) -> Result<Connection> {
    let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
    Ok(Connection::open_with_flags(path, flags)?)
}

/// Builds the database aside and renames it into place, so that nobody sees half of one and an
/// empty file always means damage. The caller holds the write lock.
pub(crate) fn create(data_dir: &Path, keys: &Keys) -> Result<()> {
    // SQLite would replay the log of a removed database into the new one.
    files::remove_if_present(&data_dir.join(WAL))?;
    files::remove_if_present(&data_dir.join(WAL_INDEX))?;
    files::publish(&data_dir.join(DATABASE), |draft, _| {
        let db = connect(draft)?;
        db.execute_batch(
            "PRAGMA synchronous = OFF; PRAGMA journal_mode = OFF; PRAGMA auto_vacuum = INCREMENTAL;
             BEGIN",
        )?;
        db.execute_batch(include_str!("schema.sql"))?;
        let in_system_store = keys.place == KeyPlace::System;
        db.execute("INSERT INTO master_key VALUES (?, ?)", params![keys.id, in_system_store])?;
        db.pragma_update(None, "user_version", FORMAT)?;
        db.execute_batch("COMMIT; PRAGMA journal_mode = WAL")?;
        db.close().map_err(|(_, error)| error.into())
    })
}

pub(crate) fn open(data_dir: &Path) -> Result<Connection> {
    let path = data_dir.join(DATABASE);
    files::keep_private(&path)?;
    // SQLite would take an empty file for a new database and delete the log beside it.
    if path.metadata().map_err(Error::io(&path))?.len() == 0 {
        return Err(Error::Corrupt("it is empty".into()));
    }
    let db = connect(&path)?;
    db.busy_timeout(LOCK_TIMEOUT)?;
    // A checkpoint at every exit would cost a short run more syncs than its own work does.
    db.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
    // Or SQLite compiles a cached statement again whenever its parameters are bound.
    db.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_QPSG, true)?;
    match db.pragma_query_value(None, "user_version", |row| row.get(0))? {
        FORMAT => {}
        0 => return Err(Error::Corrupt("it is not one of Escrow's".into())),
        found => {
            return Err(Error::NewerFormat { what: "Escrow's database", found, supported: FORMAT });
        }
    }
    db.execute_batch(
        "PRAGMA synchronous = FULL; PRAGMA foreign_keys = ON; PRAGMA secure_delete = ON;
         PRAGMA temp_store = MEMORY; PRAGMA journal_size_limit = 4194304",
    )?;
    db.set_prepared_statement_cache_capacity(48);
    Ok(db)
}

/// The id of the key that the data needs, and where it was saved.
pub(crate) fn master_key(db: &Connection) -> Result<(String, KeyPlace)> {
    Ok(db.query_row("SELECT id, in_system_store FROM master_key", [], |row| {
        Ok((row.get(0)?, if row.get(1)? { KeyPlace::System } else { KeyPlace::File }))
    })?)
}
