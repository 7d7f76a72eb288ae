//! Finds the user's toolchains, and the credential files that lie beside them.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::{HostEnv, resolve};

/// Version managers: the variable that moves each, and its usual place in the home. The variable is
/// always set for a command, since its home may be elsewhere.
const MANAGERS: &[(&str, &str)] = &[
    ("RUSTUP_HOME", ".rustup"),
    ("NVM_DIR", ".nvm"),
    ("FNM_DIR", ".local/share/fnm"),
    ("VOLTA_HOME", ".volta"),
    ("PYENV_ROOT", ".pyenv"),
    ("UV_PYTHON_INSTALL_DIR", ".local/share/uv/python"),
    ("RBENV_ROOT", ".rbenv"),
    ("SDKMAN_DIR", ".sdkman"),
    ("ASDF_DATA_DIR", ".asdf"),
    ("MISE_DATA_DIR", ".local/share/mise"),
    ("PLAYWRIGHT_BROWSERS_PATH", ".cache/ms-playwright"),
];

/// Variables that name a toolchain's root or a bundle of certificates.
const LOCATIONS: &str = "JAVA_HOME GOROOT MAVEN_HOME GRADLE_HOME DOTNET_ROOT ANDROID_HOME CONDA_PREFIX VIRTUAL_ENV \
    SSL_CERT_FILE SSL_CERT_DIR NIX_SSL_CERT_FILE CURL_CA_BUNDLE REQUESTS_CA_BUNDLE NODE_EXTRA_CA_CERTS PIP_CERT \
    GIT_SSL_CAINFO CARGO_HTTP_CAINFO";

/// A folder that holds one of these is an installation (conda, a virtual environment, Go, a JDK,
/// Homebrew), and is needed whole.
const MARKERS: &[&str] = &["conda-meta", "pyvenv.cfg", "pkg/tool", "lib/modules", "Cellar"];

const CREDENTIALS_IN_HOME: &str = ".ssh .gnupg .aws .azure .kube .docker .netrc .git-credentials .npmrc .yarnrc \
    .yarnrc.yml .pypirc .pgpass .condarc .password-store .config/gh .config/gcloud .config/git/credentials \
    .local/share/keyrings .local/share/uv/credentials .m2/settings.xml .gradle/gradle.properties .gem/credentials";

/// The paths to show. Sets `PATH` and the toolchains' variables in `allowed`.
pub(super) fn find(
    env: &HostEnv,
    home: &Path,
    project: &Path,
    allowed: &mut BTreeMap<String, String>,
) -> Vec<PathBuf> {
    let mut found = vec![home.join(".tool-versions"), home.join(".config/mise/config.toml")];
    let managers =
        MANAGERS.iter().map(|&(name, usual)| (name, env.path(name).or(Some(home.join(usual)))));
    for (name, path) in managers.chain(LOCATIONS.split(' ').map(|name| (name, env.path(name)))) {
        if let Some(path) = path.filter(|path| path.exists()) {
            allowed.insert(name.into(), path.to_string_lossy().into_owned());
            found.push(path);
        }
    }
    let mut search: Vec<&str> = Vec::new();
    for entry in env.get("PATH").unwrap_or("/usr/local/bin:/usr/bin:/bin").split(':') {
        let folder = Path::new(entry);
        if !folder.is_absolute() || search.contains(&entry) {
            continue;
        }
        search.push(entry);
        let Some(target) = resolve(folder).filter(|target| !target.starts_with(project)) else {
            continue;
        };
        found.push(folder.to_owned());
        if !target.starts_with("/usr") {
            found.extend(installation(&target, home));
        }
        // Installers leave links to programs kept elsewhere. The distribution's folders are too
        // large to search, and lead nowhere else.
        if !["/usr/bin", "/usr/sbin", "/bin", "/sbin"]
            .iter()
            .any(|system| target == Path::new(system))
        {
            found.extend(linked_installations(&target, home));
        }
    }
    allowed.insert("PATH".into(), search.join(":"));
    found
}

/// What the programs in `folder` need. Their parent may be anything, such as another project, so
/// it is shown whole only if it is plainly an installation.
fn installation(folder: &Path, home: &Path) -> Vec<PathBuf> {
    let named = |name: &str| folder.file_name().is_some_and(|found| found == name);
    let Some(prefix) = folder.parent().filter(|prefix| !home.starts_with(prefix)) else {
        return Vec::new();
    };
    if prefix == home.join(".local") {
        vec![prefix.join("lib")]
    } else if (named(".bin") && prefix.ends_with("node_modules"))
        || (named("shims") && prefix.join("versions").is_dir())
    {
        vec![prefix.to_owned()]
    } else if !named("bin") && !named("sbin") && !named("condabin") {
        Vec::new()
    } else if MARKERS.iter().any(|marker| prefix.join(marker).exists()) {
        vec![prefix.to_owned()]
    } else {
        ["lib", "lib64", "libexec", "include", "share", "boot"].map(|name| prefix.join(name)).into()
    }
}

fn linked_installations(folder: &Path, home: &Path) -> Vec<PathBuf> {
    let mut found = Vec::new();
    for entry in std::fs::read_dir(folder).into_iter().flatten().flatten().take(4096) {
        let link =
            entry.file_type().is_ok_and(|kind| kind.is_symlink()).then(|| entry.path().read_link());
        let Some(Ok(link)) = link else { continue };
        if link.components().count() == 1 || link.starts_with("/usr") {
            continue;
        }
        let Some(program) = resolve(&entry.path())
            .filter(|program| !program.starts_with("/usr") && program.is_file())
        else {
            continue;
        };
        let modules = program.ancestors().filter(|folder| folder.ends_with("node_modules")).last();
        match (modules, program.parent()) {
            (Some(modules), _) => found.push(modules.to_owned()),
            (None, Some(parent)) => found.extend(installation(parent, home)),
            (None, None) => {}
        }
        found.push(if link.is_absolute() { link } else { program });
    }
    found
}

/// Where the user's own credentials would be.
pub(super) fn credentials_of_user(home: &Path, cargo_home: &Path) -> Vec<PathBuf> {
    let of_cargo = ["credentials", "credentials.toml", "config", "config.toml"];
    let in_home = CREDENTIALS_IN_HOME.split(' ').map(|name| home.join(name));
    in_home.chain(of_cargo.map(|name| cargo_home.join(name))).collect()
}

/// The credential files and folders that exist in the home or inside what is `shown`.
pub(super) fn credentials(home: &Path, cargo_home: &Path, shown: &[PathBuf]) -> Vec<PathBuf> {
    let mut paths = credentials_of_user(home, cargo_home);
    paths.extend(["/etc/shadow", "/etc/ssl/private", "/etc/ssh"].map(PathBuf::from));
    for folder in shown.iter().filter(|path| !path.starts_with("/etc") && !path.starts_with("/sys"))
    {
        let prefix = folder.parent().filter(|_| folder.ends_with("bin")).unwrap_or(folder);
        paths.extend(["etc/npmrc", ".npmrc", ".condarc", "pip.conf"].map(|name| prefix.join(name)));
        let versions =
            std::fs::read_dir(folder.join("versions/node")).into_iter().flatten().flatten();
        paths.extend(versions.map(|version| version.path().join("etc/npmrc")));
    }
    let mut found: Vec<PathBuf> = paths.iter().filter_map(|path| resolve(path)).collect();
    found.sort();
    found.dedup();
    found
}
