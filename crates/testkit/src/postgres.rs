//! A real PostgreSQL server, for one test.

use std::fs::{self, Permissions};
use std::io::Write;
use std::net::TcpListener;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use tempfile::TempDir;

use crate::process::{bare_command, reset_inherited_state};
use crate::world::wait_until;

/// A throwaway server on loopback. Its user, `test`, signs in with SCRAM.
pub struct Postgres {
    /// The port on which the server listens.
    pub port: u16,
    server: Option<Child>,
    folder: TempDir,
}

impl Postgres {
    /// The made-up password in [`Postgres::url`].
    pub const PASSWORD: &str = "made-up-db-password-7f3a";

    /// Creates a database cluster and starts a server for it.
    pub fn start() -> Self {
        // The server may run as another user, who must be able to read the password file.
        reset_inherited_state();
        let folder = tempfile::tempdir().unwrap();
        fs::set_permissions(folder.path(), Permissions::from_mode(0o777)).unwrap();
        fs::write(folder.path().join("password"), Self::PASSWORD).unwrap();
        let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        let mut postgres = Self { port, server: None, folder };
        let options = ["--no-sync", "--auth=scram-sha-256", "--username=test", "--pwfile=password"];
        let made = postgres.program("initdb").args(options).args(["-E", "UTF8"]).output();
        let made = made.expect("PostgreSQL is not installed; `scripts/test` installs it");
        assert!(made.status.success(), "{}", String::from_utf8_lossy(&made.stderr));
        postgres.resume();
        postgres
    }

    /// Returns the connection string of the server's database.
    pub fn url(&self) -> String {
        format!("postgres://test:{}@127.0.0.1:{}/postgres", Self::PASSWORD, self.port)
    }

    /// Returns the server's data folder.
    pub fn data(&self) -> PathBuf {
        self.folder.path().join("data")
    }

    /// Runs `sql` through psql and returns its rows, one on each line, with `|` between the columns.
    pub fn query(&self, sql: &str) -> String {
        self.try_query(sql).unwrap_or_else(|error| panic!("{sql}: {error}"))
    }

    /// Works like [`Postgres::query`], but returns the server's error instead of failing the test.
    pub fn try_query(&self, sql: &str) -> Result<String, String> {
        let mut psql = self.program("psql");
        psql.args(["-XAtq", "-v", "ON_ERROR_STOP=1", &self.url()]);
        let pipes = psql.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = pipes.spawn().unwrap();
        drop(child.stdin.take().unwrap().write_all(sql.as_bytes()));
        let output = child.wait_with_output().unwrap();
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).trim_end().to_owned();
        if output.status.success() { Ok(text(&output.stdout)) } else { Err(text(&output.stderr)) }
    }

    /// Sends `sql` as one simple query, as postgres-meta does, and returns the rows of the last statement
    /// that has any. Each row is a JSON object whose values are text or null.
    pub fn last_rows(&self, sql: &str) -> Result<serde_json::Value, String> {
        let (result, row, field, null) = ("\x1d", "\x1e", "\x1f", "\x1c");
        let mut psql = self.program("psql");
        psql.args([
            "-XAq",
            "-P",
            &format!("title={result}"),
            "-R",
            row,
            "-F",
            field,
            "-P",
            &format!("null={null}"),
            "-P",
            "footer=off",
        ]);
        let output =
            psql.args(["-v", "VERBOSITY=verbose", "-c", sql, &self.url()]).output().unwrap();
        if !output.status.success() {
            return Err(String::from_utf8_lossy(&output.stderr).into_owned());
        }
        let rows = |printed: &str| {
            let mut lines = printed.strip_suffix('\n')?.split(row).skip(1);
            let names = lines.next()?.split(field);
            let object = |line: &str| {
                let values = line.split(field).map(|value| (value != null).then_some(value));
                names.clone().zip(values).collect::<serde_json::Value>()
            };
            Some(lines.map(object).collect::<Vec<_>>()).filter(|rows| !rows.is_empty())
        };
        Ok(String::from_utf8_lossy(&output.stdout)
            .rsplit(result)
            .find_map(rows)
            .unwrap_or_default()
            .into())
    }

    /// Stops the server and keeps its data.
    pub fn stop(&mut self) {
        if let Some(mut server) = self.server.take() {
            let pid = server.id().to_string();
            drop(self.program("pg_ctl").args(["kill", "INT", &pid]).status());
            drop(server.wait());
        }
    }

    /// Starts the server again, on the same port.
    pub fn resume(&mut self) {
        let mut server = self.program("postgres");
        server.args(["-h", "127.0.0.1", "-k", "", "-F"]).stderr(Stdio::null());
        self.server = Some(server.spawn().unwrap());
        wait_until("Postgres", || {
            let ready =
                self.program("pg_isready").args(["-qh", "127.0.0.1", "-U", "test"]).status();
            ready.unwrap().success()
        });
    }

    fn program(&self, name: &str) -> Command {
        let debian = Path::new("/usr/lib/postgresql").read_dir().into_iter().flatten().flatten();
        let programs = debian.map(|version| version.path().join("bin")).max().unwrap_or_default();
        let mut command = bare_command(programs.join(name));
        // PostgreSQL refuses to run as root, so root runs it as `nobody`.
        if self.folder.path().metadata().is_ok_and(|it| it.uid() == 0) {
            command.uid(65534).gid(65534);
        }
        command.env("PGDATA", self.data()).env("PGPORT", self.port.to_string());
        command.current_dir(self.folder.path());
        command
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        self.stop();
    }
}
