//! Against a real GNOME Keyring, on a private bus with a throwaway home.

use std::fs;
use std::io::{BufRead, Write};
use std::os::unix::net::UnixListener;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use escrow_store::*;
use tempfile::TempDir;

use crate::support::*;

struct Desktop(TempDir);

impl Desktop {
    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// Points `command` at this desktop and at nothing of the user's.
    fn inside<'a>(&self, command: &'a mut Command) -> &'a mut Command {
        for name in ["DISPLAY", "WAYLAND_DISPLAY", "GNOME_KEYRING_CONTROL"] {
            command.env_remove(name);
        }
        for name in
            ["HOME", "XDG_RUNTIME_DIR", "XDG_DATA_HOME", "XDG_CONFIG_HOME", "XDG_CACHE_HOME"]
        {
            command.env(name, self.0.path());
        }
        command.env("DBUS_SESSION_BUS_ADDRESS", format!("unix:path={}", self.path("bus").display()))
    }

    /// With no service folders, the bus starts nothing by itself.
    fn start_bus(&self) -> Running {
        let config = format!(
            r#"<busconfig><type>session</type><listen>unix:path={}</listen><policy context="default">
            <allow send_destination="*"/><allow receive_sender="*"/><allow own="*"/></policy></busconfig>"#,
            self.path("bus").display()
        );
        fs::write(self.path("bus.conf"), config).unwrap();
        let mut command = Command::new("dbus-daemon");
        command.args(["--nofork", "--print-address", "--config-file"]).arg(self.path("bus.conf"));
        let mut bus = Running::spawn(self.inside(&mut command).stderr(Stdio::null()));
        bus.1.read_line(&mut String::new()).unwrap();
        bus
    }

    fn start_keyring(&self, password: Option<&str>) -> Running {
        self.wait_for_keyring(false);
        let mut command = Command::new("gnome-keyring-daemon");
        command.args(["--foreground", "--components=secrets"]).args(password.map(|_| "--unlock"));
        let mut keyring = Running::spawn(self.inside(&mut command).stderr(Stdio::null()));
        keyring.0.stdin.take().unwrap().write_all(password.unwrap_or("").as_bytes()).unwrap();
        self.wait_for_keyring(true);
        keyring
    }

    fn wait_for_keyring(&self, present: bool) {
        for _ in 0..1200 {
            if self.secret_tool("search").is_some() == present {
                return;
            }
            std::thread::sleep(Duration::from_millis(50));
        }
        panic!("the keyring did not come or go");
    }

    fn secret_tool(&self, verb: &str) -> Option<Vec<u8>> {
        let mut command = Command::new("secret-tool");
        let output = self.inside(command.args([verb, "application", "escrow"])).output().unwrap();
        output.status.success().then_some(output.stdout)
    }

    /// What [`open_and_tell`] says in this desktop.
    fn open(&self, place: &str) -> String {
        Running::spawn(self.inside(&mut child(&[], place, &self.path("data")))).finish()
    }
}

/// Tells where the key is and how many times the store has been opened, or the error.
fn open_and_tell(place: &str, dir: &Path) {
    let place = if place == "system" { KeyPlace::System } else { KeyPlace::File };
    match Store::open(dir, place) {
        Ok(store) => {
            start(&store, project());
            tell(format!(
                "{:?} {}",
                store.key_place(),
                store.conversations(None, 99).unwrap().len()
            ));
        }
        Err(error) => tell(error),
    }
}

#[track_caller]
fn assert_says(told: String, expected: &str) {
    assert!(told.contains(expected), "{told}");
}

#[test]
fn the_key_lives_in_the_key_store_and_is_never_replaced() {
    if let Some((place, dir)) = as_child() {
        return open_and_tell(&place, &dir);
    }
    let installed = |program| Command::new(program).arg("--version").output().is_ok();
    assert!(
        ["dbus-daemon", "gnome-keyring-daemon", "secret-tool"].into_iter().all(installed),
        "needs the packages dbus, gnome-keyring and libsecret-tools"
    );
    let desktop = Desktop(TempDir::new().unwrap());
    let _bus = desktop.start_bus();
    let keyring = desktop.start_keyring(Some("made-up password"));
    assert_eq!(desktop.open("system"), "System 1");
    let key = desktop.secret_tool("lookup").unwrap();
    assert!(key.starts_with(b"escrow-key-1:") && !folder_holds(&desktop.path("data"), &key[13..]));
    assert_says(desktop.open("file"), "it was saved in the system key store");

    drop(keyring);
    assert_says(desktop.open("system"), "does not answer");
    let locked = desktop.start_keyring(None);
    assert_says(desktop.open("system"), "it is locked");
    drop(locked);
    let _keyring = desktop.start_keyring(Some("made-up password"));
    assert_eq!(desktop.open("system"), "System 2");

    desktop.secret_tool("clear").unwrap();
    assert_says(desktop.open("system"), "has no item with key-id");
    assert!(desktop.secret_tool("lookup").is_none() && !desktop.path("data/master.key").exists());
    fs::write(desktop.path("data/master.key"), key).unwrap();
    assert_eq!(desktop.open("system"), "File 3");
}

#[test]
fn without_a_key_store_that_answers_the_key_goes_in_a_file() {
    if let Some((place, dir)) = as_child() {
        return open_and_tell(&place, &dir);
    }
    let no_bus = Desktop(TempDir::new().unwrap());
    assert_eq!([no_bus.open("system"), no_bus.open("system")], ["File 1", "File 2"]);

    let headless = Desktop(TempDir::new().unwrap());
    let mut command = child(&[], "system", &headless.path("data"));
    headless.inside(&mut command).env_remove("DBUS_SESSION_BUS_ADDRESS");
    assert_eq!(Running::spawn(&mut command).finish(), "File 1");

    let hung = Desktop(TempDir::new().unwrap());
    let _silent = UnixListener::bind(hung.path("bus")).unwrap();
    assert_eq!(hung.open("system"), "File 1");
}

#[test]
fn a_file_key_never_contacts_the_key_store() {
    if let Some((place, dir)) = as_child() {
        return open_and_tell(&place, &dir);
    }
    let desktop = Desktop(TempDir::new().unwrap());
    let bus = UnixListener::bind(desktop.path("bus")).unwrap();
    assert_eq!(desktop.open("file"), "File 1");
    bus.set_nonblocking(true).unwrap();
    assert_eq!(bus.accept().unwrap_err().kind(), std::io::ErrorKind::WouldBlock);
}
