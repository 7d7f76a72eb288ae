//! A key store that holds its answer to a search until the user unlocks it, as KeePassXC does.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use dbus::arg::{PropMap, Variant};
use dbus::blocking::Connection;
use dbus::channel::Channel;
use dbus::{Message, MessageType, Path};
use escrow_testkit::{Run, World, require};

type Secret = (Path<'static>, Vec<u8>, Vec<u8>, String);

#[derive(Clone, Copy, PartialEq)]
enum Vault {
    Open,
    Asking,
    /// The user has closed the dialog.
    Refused,
}

/// A private bus with the stand-in on it. The stand-in ends with the bus.
struct Desktop {
    world: World,
    bus: Child,
    address: String,
    vault: Arc<Mutex<Vault>>,
}

impl Desktop {
    fn start() -> Self {
        require("dbus", &["dbus-daemon", "--version"]);
        let world = crate::world(&[]);
        let address = format!("unix:path={}", world.root().join("bus").display());
        let config = format!(
            r#"<busconfig><type>session</type><listen>{address}</listen><policy context="default">
            <allow send_destination="*"/><allow receive_sender="*"/><allow own="*"/></policy></busconfig>"#
        );
        world.write("bus.conf", config);
        let mut command = world.program("dbus-daemon");
        command.args(["--nofork", "--print-address", "--config-file=bus.conf"]);
        let bus = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        let mut desktop = Self { world, bus, address, vault: Arc::new(Mutex::new(Vault::Open)) };
        BufReader::new(desktop.bus.stdout.as_mut().unwrap()).read_line(&mut String::new()).unwrap();

        let mut channel = Channel::open_private(&desktop.address).unwrap();
        channel.register().unwrap();
        let (connection, vault) = (Connection::from(channel), Arc::clone(&desktop.vault));
        connection.request_name("org.freedesktop.secrets", false, false, true).unwrap();
        std::thread::spawn(move || serve(connection.channel(), &vault));
        desktop
    }

    fn escrow(&self) -> Command {
        let mut command = self.world.command();
        command.env_remove("ESCROW_HOME").env("DBUS_SESSION_BUS_ADDRESS", &self.address).arg("log");
        command
    }

    /// Runs Escrow with the vault locked, and answers its dialog once Escrow has said to.
    fn answering(&self, answer: Vault) -> Run {
        *self.vault.lock().unwrap() = Vault::Asking;
        let mut running =
            self.escrow().stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let mut said = String::new();
        BufReader::new(running.stderr.as_mut().unwrap()).read_line(&mut said).unwrap();
        *self.vault.lock().unwrap() = answer;
        let run = Run::of(running.wait_with_output().unwrap());
        assert!(said.starts_with("Unlock your key store"), "{said}");
        run
    }
}

impl Drop for Desktop {
    fn drop(&mut self) {
        let _ = self.bus.kill();
        let _ = self.bus.wait();
    }
}

fn serve(channel: &Channel, vault: &Mutex<Vault>) {
    let (mut secret, mut searches) = (None::<Secret>, Vec::<Message>::new());
    let (item, nothing) = (Path::from("/item"), Path::from("/"));
    while let Ok(message) = channel.blocking_pop_message(Duration::from_millis(10)) {
        let mut replies = Vec::new();
        if let Some(call) = message.filter(|it| it.msg_type() == MessageType::MethodCall) {
            let (reply, member) = (call.method_return(), call.member().unwrap().to_string());
            match member.as_str() {
                "OpenSession" => replies.push(reply.append2(Variant(""), Path::from("/session"))),
                "ReadAlias" => replies.push(reply.append1(Path::from("/collection"))),
                // The only property that is asked for is `Locked`.
                "Get" => replies.push(reply.append1(Variant(false))),
                "CreateItem" => {
                    secret = Some(call.read2::<PropMap, Secret>().unwrap().1);
                    replies.push(reply.append2(&item, &nothing));
                }
                "GetSecret" => replies.push(reply.append1(secret.clone().unwrap())),
                "SearchItems" => searches.push(reply),
                _ => replies.push(reply),
            }
        }
        let vault = *vault.lock().unwrap();
        if vault != Vault::Asking {
            let found = Vec::from_iter((vault == Vault::Open).then_some(&item));
            replies.extend(searches.drain(..).map(|it| it.append2(&found, Vec::<Path<'_>>::new())));
        }
        replies.into_iter().for_each(|reply| _ = channel.send(reply));
        channel.flush();
    }
}

#[test]
fn escrow_says_to_unlock_the_key_store_and_waits_for_that() {
    let desktop = Desktop::start();
    Run::of(desktop.escrow().output().unwrap()).exits(0);
    let data = desktop.world.home().join(".local/share/escrow");
    assert!(data.join("escrow.db").exists() && !data.join("master.key").exists());
    desktop.answering(Vault::Open).exits(0);
    desktop.answering(Vault::Refused).exits(1).says("is locked");
}
