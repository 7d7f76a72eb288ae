//! Which files hold secrets by convention.
//!
//! The names follow the public rule sets of secret scanners. Those tools only report a file, so none of their
//! crates fits here, where each value must be judged and the rest of the file kept.

use memchr::memmem;

use super::assignments::Syntax;
use super::names::{among, words};
use super::shapes::starts_with_private_key;
use crate::env::{TEMPLATES, is_env_file};

/// The settings of package managers, whose tokens an install needs.
const REGISTRY_FILES: &str = ".npmrc .yarnrc .yarnrc.yml bunfig.toml .bunfig.toml pip.conf pip.ini uv.toml \
    auth.toml nuget.config gradle.properties";
/// Other files that exist to hold credentials.
const CREDENTIAL_FILES: &str = ".pypirc .netrc _netrc .pgpass .git-credentials .htpasswd .s3cfg .boto .my.cnf \
    .dockercfg .terraformrc terraform.rc .sentryclirc sentry.properties .ftpconfig .remote-sync.json \
    sftp-config.json kubeconfig .secrets .vault_pass .vault_password .vault-token .pg_service.conf wp-config.php \
    local_settings.py secret_token.rb key.properties keystore.properties local.settings.json .databrickscfg";
const CREDENTIAL_EXTENSIONS: &str = "tfvars tfstate kubeconfig secret secrets token";
/// Words in the name of a data file that mark it as one of credentials.
const CREDENTIAL_WORDS: &str = "secret secrets credential credentials creds serviceaccount adminsdk kubeconfig \
    tfvars tfstate";
/// Folders in which every data file is one of credentials.
const CREDENTIAL_FOLDERS: &str = ".aws .kube .docker .gem .azure .secrets secrets credentials";
/// Words in the name of a file of settings, which holds secrets if it is kept out of git.
const SETTINGS_WORDS: &str = "config configuration conf settings appsettings application parameters database \
    local private auth key keys token tokens password passwords env environment override service account \
    mongoid production prod staging dev development values vars vault profiles compose bootstrap";
const SOURCE_EXTENSIONS: &str = "py php rb js mjs cjs ts exs ex go swift kt dart h lua";

/// How the values of a file are laid out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Format {
    Env,
    Settings(Syntax),
    Netrc,
    Pgpass,
    /// A file that is one secret and nothing else, such as Rails' `master.key`.
    Single,
}

/// A file whose name says that it may hold secret values.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SecretFile {
    pub(super) format: Format,
    /// It exists to hold credentials. Any other is a file of settings, which counts only if git ignores it.
    pub is_for_credentials: bool,
    /// A package manager reads its registries' tokens from it.
    pub is_for_registries: bool,
}

impl SecretFile {
    /// An env file, whatever it is called.
    pub const ENV: Self =
        Self { format: Format::Env, is_for_credentials: true, is_for_registries: false };

    /// A repository's configuration, in which clones and CI checkouts leave tokens.
    pub const GIT_CONFIG: Self = Self {
        format: Format::Settings(Syntax::Ini),
        is_for_credentials: false,
        is_for_registries: false,
    };

    /// Judges a file by its name and by the name of the folder that holds it.
    pub fn named(folder: &str, name: &str) -> Option<Self> {
        if is_env_file(name) {
            return Some(Self::ENV);
        }
        let name = name.trim_end_matches('~').to_ascii_lowercase();
        let name = [".bak", ".backup", ".orig", ".old"]
            .iter()
            .find_map(|it| name.strip_suffix(it))
            .unwrap_or(&name);
        let (stem, extension) =
            name.rsplit_once('.').filter(|(stem, _)| !stem.is_empty()).unwrap_or((name, ""));
        let is_source = among(SOURCE_EXTENSIONS, extension);
        let format = match extension {
            _ if name.ends_with("netrc") => Format::Netrc,
            _ if name == ".pgpass" => Format::Pgpass,
            "yml" | "yaml" | "kubeconfig" => Format::Settings(Syntax::Yaml),
            "ini" | "properties" | "conf" | "cfg" | "cnf" | "xcconfig" | "sh" => {
                Format::Settings(Syntax::Ini)
            }
            "json" | "jsonc" | "json5" | "toml" | "xml" | "config" | "plist" | "hcl" | "tfvars"
            | "tfstate" | "rc" => Format::Settings(Syntax::Quoted),
            _ if is_source => Format::Settings(Syntax::Quoted),
            "" | "txt" | "key" | "secret" | "secrets" | "token" => Format::Single,
            _ => return None,
        };
        let words = words(stem);
        let has =
            |list: &str| words.iter().any(|word| among(list, word)) || among(list, &words.concat());
        let place = (folder, name);
        // Composer keeps its tokens in `auth.json`, which is also the name of many translations.
        let is_locale = folder.split(['-', '_']).all(|part| part.len() == 2)
            || among("locales i18n lang", folder);
        let is_for_registries = among(REGISTRY_FILES, name)
            || name == "auth.json" && !is_locale
            || matches!(
                place,
                (".bundle", "config") | (".cargo", "credentials.toml") | (".m2", "settings.xml")
            );
        let is_for_credentials = is_for_registries
            || among(CREDENTIAL_FILES, name)
            || among(CREDENTIAL_EXTENSIONS, extension)
            || place == ("config", "database.yml")
            || extension == "key"
            || name.ends_with(".secret.exs")
            || !is_source && (has(CREDENTIAL_WORDS) || among(CREDENTIAL_FOLDERS, folder));
        let is_template = name.split(['.', '-', '_']).any(|part| TEMPLATES.contains(&part));
        let is_settings = has(SETTINGS_WORDS)
            || has(CREDENTIAL_WORDS)
            || among("config instance environments", folder);
        let is_for_registries = is_for_registries || format == Format::Netrc;
        (!is_template && (is_for_credentials || is_settings)).then_some(Self {
            format,
            is_for_credentials,
            is_for_registries,
        })
    }
}

/// Whether keys share this name with certificates and other files, so that the content must tell.
pub fn may_be_key(name: &str) -> bool {
    among(
        "pem key asc priv rsa dsa ecdsa ed25519",
        name.rsplit(['.', '_', '-']).next().unwrap_or(name),
    )
}

/// Whether a file name (not a path) is enough to tell a private key or a key store. Names ending
/// in `.pem` or `.key` are not, as certificates and slides use them too: see [`is_private_key`].
pub fn is_private_key_file(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    match name.rsplit_once('.') {
        Some((_, extension)) => {
            ["p12", "pkcs12", "kdbx", "pfx", "p8", "ppk", "jks", "keystore"].contains(&extension)
        }
        None => {
            ["id_rsa", "id_dsa", "id_ecdsa", "id_ed25519"].iter().any(|it| name.starts_with(it))
        }
    }
}

/// Whether a file's bytes hold a private key that starts a line. The first 16 KiB are enough to
/// get past a certificate chain.
pub fn is_private_key(bytes: &[u8]) -> bool {
    let bytes = bytes.strip_prefix(b"\xEF\xBB\xBF").unwrap_or(bytes);
    bytes.starts_with(b"PuTTY-User-Key-File-")
        || memmem::find_iter(bytes, b"-----BEGIN ").any(|at| {
            // However its lines are wrapped, a header with a line to itself is a key's.
            let header = || bytes[at..].split(|byte| matches!(byte, b'\n' | b'\r')).next();
            matches!(bytes[..at], [] | [.., b'\n' | b'\r'])
                && (header().is_some_and(|it| it.ends_with(b"PRIVATE KEY-----"))
                    || starts_with_private_key(&bytes[at..]))
        })
}
