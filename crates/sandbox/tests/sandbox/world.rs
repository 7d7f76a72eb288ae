//! A throwaway home with a project in it, and a sandbox for that project.

use std::fs;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::sync::mpsc;
use std::time::Duration;

use escrow_sandbox::{Backend, Command, Config, Exit, ProjectView, Sandbox};
use tokio_util::sync::CancellationToken;

use crate::isolation::{Identity, KEY, Setting};

pub(crate) struct World {
    pub setting: Setting,
    pub folder: PathBuf,
    pub home: PathBuf,
    pub project: PathBuf,
    /// Escrow's data folder.
    pub data: PathBuf,
    pub env: Vec<(String, String)>,
    pub sandbox: Sandbox,
}

#[derive(Debug)]
pub(crate) struct Ran {
    pub exit: Exit,
    pub output: String,
}

impl Ran {
    #[track_caller]
    pub(crate) fn ok(self) -> String {
        assert!(self.exit.status.success(), "{self:#?}");
        self.output
    }

    pub(crate) fn grants(&self) -> Vec<&str> {
        self.exit.hints.iter().filter_map(|hint| hint.grant.as_deref()).collect()
    }
}

pub(crate) fn write(path: impl AsRef<Path>, content: impl AsRef<[u8]>) {
    fs::create_dir_all(path.as_ref().parent().unwrap()).unwrap();
    fs::write(path, content).unwrap();
}

pub(crate) fn read(path: impl AsRef<Path>) -> String {
    fs::read_to_string(path).unwrap_or_default()
}

impl World {
    pub(crate) fn new(setting: Setting, folder: &Path) -> Self {
        let home = folder.join("home");
        // The kernel's overlay options give these characters a meaning.
        let (project, data) = (home.join("my,project"), home.join(".local/share/escrow"));
        write(project.join("README"), "hello\n");
        write(home.join(".ssh/id_ed25519"), KEY);
        write(data.join("keys"), KEY);
        let mut env = vec![
            ("HOME", home.to_str().unwrap()),
            ("PATH", "/usr/bin:/bin"),
            ("OPENAI_API_KEY", KEY),
        ];
        if setting.identity != Identity::WithoutNamespaces {
            env.push(("ESCROW_SANDBOX", setting.backend.name()));
        }
        let env: Vec<(String, String)> =
            env.into_iter().map(|(name, value)| (name.into(), value.into())).collect();
        let sandbox = sandbox(&project, &data, &env);
        Self { setting, folder: folder.into(), home, project, data, env, sandbox }
    }

    /// Starts a new conversation, with these variables changed on the host.
    pub(crate) fn restart(&mut self, changes: &[(&str, &str)]) {
        self.env.extend(changes.iter().map(|&(name, value)| (name.into(), value.into())));
        self.sandbox = sandbox(&self.project, &self.data, &self.env);
    }

    pub(crate) fn is_overlay(&self) -> bool {
        self.setting.backend == Backend::Overlay
    }

    /// Where a command's changes end up.
    pub(crate) fn stage(&self) -> PathBuf {
        self.data.join(if self.is_overlay() { "upper" } else { "mirror" })
    }

    /// A copy of the project as it is at the first call, whose `.git` leads to the real one.
    pub(crate) fn mirror(&self) -> ProjectView {
        let path = self.data.join("mirror");
        if !path.exists() {
            let link = r#"g=$(git rev-parse --absolute-git-dir) && rm -rf "$0/.git" && ln -s "$g" "$0/.git""#;
            self.control(&format!(r#"cp -a . "$0"; {link}"#).replace("$0", path.to_str().unwrap()));
        }
        ProjectView::Mirror { path }
    }

    pub(crate) fn command(&self, script: &str) -> Command {
        let overlay = || ProjectView::Overlay {
            lowers: Vec::new(),
            upper: self.stage(),
            work: self.data.join("work"),
        };
        Command::shell(script, if self.is_overlay() { overlay() } else { self.mirror() })
    }

    pub(crate) async fn run(&self, command: Command) -> Ran {
        let mut output = Vec::new();
        let exit = self
            .sandbox
            .run(command, &CancellationToken::new(), |_, bytes| output.extend(bytes))
            .await;
        assert_eq!(self.sandbox.backend().await, Ok(self.setting.backend));
        Ran { exit: exit.unwrap(), output: String::from_utf8_lossy(&output).into() }
    }

    pub(crate) async fn sh(&self, script: &str) -> Ran {
        self.run(self.command(script)).await
    }

    pub(crate) async fn granted(&self, hosts: &[&str], script: &str) -> Ran {
        let mut command = self.command(script);
        command.network.hosts = hosts.iter().map(|host| host.parse().unwrap()).collect();
        self.run(command).await
    }

    /// Runs a script with no sandbox at all, and returns what it printed.
    pub(crate) fn control(&self, script: &str) -> String {
        let mut command = std::process::Command::new("bash");
        let output = command
            .args(["-c", script])
            .envs(self.env.clone())
            .current_dir(&self.project)
            .output()
            .unwrap();
        String::from_utf8_lossy(&output.stdout).into()
    }

    /// The script has its effect unconfined, and not when confined.
    pub(crate) async fn blocks(&self, script: &str, mut happened: impl FnMut(&str) -> bool) {
        let ran = self.sh(&format!("echo started; {script}")).await;
        assert!(ran.output.contains("started"), "{ran:#?}");
        assert!(!happened(&ran.output), "not contained: {script}\n{ran:#?}");
        assert!(happened(&self.control(script)), "the control failed: {script}");
    }

    pub(crate) async fn hides_key(&self, script: &str) {
        self.blocks(script, |output| output.contains(KEY)).await;
    }
}

fn sandbox(project: &Path, data: &Path, env: &[(String, String)]) -> Sandbox {
    let env = env.iter().cloned().collect();
    Sandbox::new(Config {
        project: project.into(),
        state: data.join("state"),
        hidden: vec![data.into()],
        env,
    })
}

pub(crate) fn python(code: &str) -> String {
    format!("python3 -S - <<'END'\nimport ctypes, fcntl, os, socket, sys\n{code}\nEND\n")
}

/// Whether any process in the case's PID namespace has this in its command line.
pub(crate) fn running(marker: &str) -> bool {
    let mut processes = fs::read_dir("/proc").unwrap().flatten();
    processes
        .any(|process| read(process.path().join("cmdline")).replace('\0', " ").starts_with(marker))
}

pub(crate) async fn until(mut done: impl FnMut() -> bool) {
    while !done() {
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
}

/// An HTTP server on the host that answers `served`, and passes on each request's head.
pub(crate) fn serve(ip: &str) -> (u16, mpsc::Receiver<String>) {
    let listener = TcpListener::bind((ip, 0)).unwrap();
    let port = listener.local_addr().unwrap().port();
    let (sender, requests) = mpsc::channel();
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let mut reader = BufReader::new(stream.try_clone().unwrap());
            let mut head = || {
                reader
                    .by_ref()
                    .lines()
                    .map_while(Result::ok)
                    .take_while(|line| !line.is_empty())
                    .collect::<Vec<_>>()
                    .join("\n")
            };
            let request = head();
            // As a proxy, it opens a tunnel to itself.
            if request.starts_with("CONNECT") {
                let _ = stream.write_all(b"HTTP/1.1 200 OK\r\n\r\n");
                head();
            }
            let _ = sender.send(request);
            let _ = stream.write_all(
                b"HTTP/1.1 200 OK\r\nContent-Length: 6\r\nConnection: close\r\n\r\nserved",
            );
        }
    });
    (port, requests)
}
