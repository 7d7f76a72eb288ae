//! What a server is given when it starts, and the text of that which the user approves.

use escrow_text::secrets::{Known, secrets_in_granted};
use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::{Component, Path, PathBuf};

use escrow_policy::{Effect, Grant, Permit};
use escrow_sandbox::{Backend, Command, HostEnv, Process, Sandbox, Stdin};
use escrow_stage::{GitAccess, Project};
use escrow_store::ContentHash;

use super::copy::ProjectCopy;
use super::{McpOrigin, McpServer, homes};
use crate::copy::FILE_BYTES;
use crate::error::McpError;
use crate::host::ServerHost;
use crate::settings::web_address;

const SCRIPTS: [&str; 9] = ["js", "mjs", "cjs", "ts", "py", "rb", "sh", "php", "jar"];
/// Variables that tell a server nothing that a command could not learn.
const HARMLESS: [&str; 4] = ["HOME", "PATH", "USER", "LANG"];

/// A server's settings, resolved for one project.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ServerLaunch {
    /// With every variable filled in.
    pub settings: McpServer,
    /// All that the user approves, and no secret.
    pub description: String,
    /// The variables and paths of the user's that its command takes.
    pub takes: Vec<Grant>,
    read: Vec<PathBuf>,
    write: Vec<PathBuf>,
    in_copy: bool,
}

impl ServerLaunch {
    pub fn resolve(
        files: &Project,
        env: &HostEnv,
        written: &McpServer,
        origin: McpOrigin,
    ) -> Result<Self, String> {
        let root = files.root();
        let mut variables = BTreeSet::new();
        let settings = written.expanded(|name| match name {
            "PWD" | "workspaceFolder" | "CLAUDE_PROJECT_DIR" => root.to_str().map(str::to_owned),
            _ => {
                let value = env.get(name)?;
                variables.extend((!HARMLESS.contains(&name)).then(|| name.to_owned()));
                Some(value.to_owned())
            }
        })?;
        let mut launch = Self {
            description: describe(written, origin),
            takes: variables.into_iter().map(Grant::Env).collect(),
            read: settings.read.iter().map(|path| locate(path, root, env)).collect(),
            write: settings.write.iter().map(|path| locate(path, root, env)).collect(),
            in_copy: false,
            settings,
        };
        let overlaps = |path: &PathBuf| {
            let real = path.canonicalize().unwrap_or_else(|_| path.clone());
            path.starts_with(root) || real.starts_with(root) || root.starts_with(real)
        };
        if let Some(path) = launch.write.iter().find(|path| overlaps(path)) {
            return Err(format!(
                "it cannot write to {}, which overlaps the project. Set project = true instead: its changes then go to the stage",
                path.display()
            ));
        }
        launch.open_named_paths(files, env, origin);
        launch.in_copy = launch.settings.project.unwrap_or(launch.read.iter().any(overlaps));
        // The real project would show what the stage masks. Around a copy, the sandbox hides it.
        let in_copy = launch.in_copy;
        launch.read.retain(|path| !path.starts_with(root) && (in_copy || !overlaps(path)));
        Ok(launch)
    }

    /// Lets it read what its command names, and what a program there needs in order to run.
    fn open_named_paths(&mut self, files: &Project, env: &HostEnv, origin: McpOrigin) {
        let root = files.root();
        let settings = &self.settings;
        let arguments = settings.args.iter().map(|word| match word.split_once('=') {
            Some((option, value)) if option.starts_with('-') => value,
            _ => word,
        });
        let words = (settings.command.as_deref().filter(|word| word.contains('/')).into_iter())
            .chain(arguments.filter(|word| word.contains(['/', '.'])))
            .chain(settings.env.values().map(String::as_str).filter(|word| word.starts_with('/')));
        let has_access = !settings.env.is_empty()
            || !settings.network.is_empty()
            || !settings.write.is_empty()
            || !self.takes.is_empty()
            || settings.unconfined;
        for path in words.map(|word| locate(word, root, env)) {
            if path.parent().is_none() || !path.exists() {
                continue;
            }
            match path.strip_prefix(root) {
                // The model can change such a program, and would get what the server has.
                Ok(file) if has_access && is_program(&path) => {
                    let real = path.canonicalize().unwrap_or_default();
                    let content = match real.strip_prefix(root) {
                        Ok(file) => files.read(file, FILE_BYTES).unwrap_or_default(),
                        Err(_) => real.into_os_string().into_encoded_bytes(),
                    };
                    let hash = ContentHash::of(content);
                    let _ = writeln!(self.description, "content of {}: {hash}", file.display());
                }
                Ok(_) => {}
                Err(_) if is_program(&path) => self.read.extend(installation(&path)),
                Err(_) => {
                    if origin == McpOrigin::Project {
                        let real = path.canonicalize().unwrap_or_else(|_| path.clone());
                        let _ = writeln!(self.description, "may read: {}", real.display());
                    }
                    self.takes.push(Grant::Read(path.clone()));
                }
            }
            self.read.push(path);
        }
    }

    /// The values that must not reach the model.
    pub fn secrets(&self) -> Vec<Known> {
        let settings = &self.settings;
        let named = settings.env.iter().chain(&settings.headers);
        let found = named.flat_map(|(name, value)| secrets_in_granted(name, value));
        found.chain(settings.oauth.client_secret.iter().map(Known::from)).collect()
    }

    /// Starts a local server. It gets a sandbox of its own, since the model's commands can write to theirs.
    pub(crate) async fn spawn(
        &self,
        host: &ServerHost<'_>,
        name: &str,
        permit: &Permit,
    ) -> Result<(Process, Option<ProjectCopy>), McpError> {
        let settings = &self.settings;
        let env = host.env.iter().filter(|(_, value)| !host.secrets.finds_known(value));
        let state = homes::visit(host.data, name, settings);
        let sandbox = Sandbox::new(escrow_sandbox::Config {
            project: host.files.root().to_owned(),
            state: state.join("sandbox"),
            hidden: host.hidden.clone(),
            env: env.collect(),
        });
        let argv = settings.command.iter().chain(&settings.args).map(|word| {
            let in_home = word.strip_prefix("~/").zip(host.env.get("HOME"));
            in_home.map_or_else(|| word.clone(), |(rest, home)| format!("{home}/{rest}"))
        });
        let mut command = Command::new(argv, escrow_sandbox::ProjectView::None);
        command.stdin = Stdin::Piped;
        command.env = settings.env.clone().into_iter().collect();
        if settings.unconfined {
            return Ok((sandbox.spawn_unconfined(command).await?, None));
        }
        let git = match sandbox.backend().await.map_err(escrow_sandbox::Error::from)? {
            Backend::External => GitAccess::Unconfined,
            _ => GitAccess::Confined,
        };
        let copy = self.in_copy.then(|| ProjectCopy::open(host.files, name, &state, git));
        let copy = copy.transpose()?;
        if let Some(copy) = &copy {
            command.view = escrow_sandbox::ProjectView::Mirror { path: copy.path().to_owned() };
            command.around =
                host.files.staged_folders().iter().map(escrow_sandbox::Around::in_mirror).collect();
        }
        (command.read, command.write) = (self.read.clone(), self.write.clone());
        permit.open(&mut command, host.env);
        Ok((sandbox.spawn(command).await?, copy))
    }

    /// Returns the access to the network that the server `name` needs.
    pub fn effects(&self, name: &str) -> Vec<Effect> {
        let settings = &self.settings;
        let address = settings.url.as_deref().and_then(web_address);
        let remote = address.and_then(|url| {
            format!("{}:{}", url.host_str()?, url.port_or_known_default()?).parse().ok()
        });
        let hosts = settings.hosts().unwrap_or_default().into_iter().chain(remote);
        let fetches =
            settings.package().is_some() || settings.network.iter().any(|host| host == "packages");
        let grants = hosts.map(Grant::Net).chain(fetches.then_some(Grant::Packages));
        grants.map(|grant| Effect::ServerAccess { server: name.to_owned(), grant }).collect()
    }
}

fn locate(text: &str, root: &Path, env: &HostEnv) -> PathBuf {
    let path = match (Path::new(text).strip_prefix("~"), env.get("HOME")) {
        (Ok(rest), Some(home)) => Path::new(home).join(rest),
        _ => root.join(text),
    };
    let climbs = path.components().any(|part| part == Component::ParentDir);
    if climbs { path.canonicalize().unwrap_or_default() } else { path.components().collect() }
}

fn is_program(path: &Path) -> bool {
    let is_script = path.extension().is_some_and(|end| SCRIPTS.iter().any(|known| end == *known));
    path.metadata()
        .is_ok_and(|meta| meta.is_file() && (is_script || meta.permissions().mode() & 0o111 != 0))
}

/// The `node_modules` or the virtual environment that a program belongs to.
fn installation(program: &Path) -> Vec<PathBuf> {
    let mut found = Vec::new();
    for path in [program.to_owned()].into_iter().chain(program.canonicalize()) {
        let modules = path.ancestors().filter(|folder| folder.ends_with("node_modules")).last();
        found.extend(modules.map(Path::to_owned));
        let Some(venv) = path.ancestors().nth(2) else { continue };
        let Ok(config) = std::fs::read_to_string(venv.join("pyvenv.cfg")) else { continue };
        let interpreter = config.lines().find_map(|line| line.strip_prefix("home = "));
        let prefix = interpreter.and_then(|folder| Path::new(folder).parent());
        let parts = prefix.into_iter().flat_map(|prefix| [prefix.join("bin"), prefix.join("lib")]);
        found.extend(parts.filter(|part| !part.starts_with("/usr")).chain([venv.to_owned()]));
    }
    found
}

/// Whether a pin leaves this variable's value out. Stored pins depend on the answer, so the words cannot change.
fn is_left_out_of_pin(name: &str) -> bool {
    let name = name.to_ascii_uppercase();
    ["KEY", "TOKEN", "SECRET", "PASSW", "AUTHORIZATION", "COOKIE"]
        .iter()
        .any(|part| name.contains(part))
}

fn describe(server: &McpServer, origin: McpOrigin) -> String {
    let mut text = String::new();
    let mut line = |key: &str, value: &str| text.extend([key, ": ", value, "\n"]);
    line("from", &origin.to_string());
    line(if server.url.is_some() { "url" } else { "command" }, &server.target());
    let mut pairs = |key: &str, pairs: &BTreeMap<String, String>| {
        for (name, value) in pairs {
            // The user's own new key is no reason to ask again.
            let hides =
                origin != McpOrigin::Project && is_left_out_of_pin(name) && !value.contains("${");
            line(key, &format!("{name:?} = {:?}", if hides { "(hidden)" } else { value }));
        }
    };
    pairs("variable", &server.env);
    pairs("header", &server.headers);
    // A project chooses who the user logs in as, and with what rights.
    if origin == McpOrigin::Project {
        let oauth = &server.oauth;
        oauth.client_id.iter().for_each(|id| line("login client", &format!("{id:?}")));
        oauth.scopes.iter().for_each(|scope| line("login scope", &format!("{scope:?}")));
        oauth.port.iter().for_each(|port| line("login port", &port.to_string()));
    }
    if server.unconfined {
        line("runs", "UNCONFINED, with all of your access");
    } else if server.command.is_some() {
        line("runs", "confined; it can read the paths named above, and the project only as a copy");
        server.package().iter().for_each(|_| line("may reach", "the package registries"));
        server.network.iter().for_each(|host| line("may reach", host));
        server.read.iter().for_each(|path| line("may read", path));
        server.write.iter().for_each(|path| line("may write", path));
        server.project.iter().for_each(|sees| line("sees the project", &sees.to_string()));
    }
    text
}
