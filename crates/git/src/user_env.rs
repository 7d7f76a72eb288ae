//! What git needs of the user's environment in order to reach a remote as they would.

use escrow_sandbox::HostEnv;

use crate::command::Git;

/// How the user's machine reaches the network.
pub const NETWORK: &str = "https_proxy HTTPS_PROXY all_proxy ALL_PROXY no_proxy NO_PROXY GIT_SSL_CAINFO \
    GIT_SSL_CAPATH SSL_CERT_FILE SSL_CERT_DIR";
/// How the user's own git signs in.
pub const SIGN_IN: &str = "SSH_AUTH_SOCK GIT_SSH GIT_SSH_COMMAND DBUS_SESSION_BUS_ADDRESS XDG_RUNTIME_DIR \
    XDG_CACHE_HOME GNUPGHOME GH_CONFIG_DIR USER LOGNAME";

/// How the user's own git reaches a signing key, and asks for its passphrase.
pub(crate) const SIGNING: &str =
    "GPG_TTY TERM DISPLAY WAYLAND_DISPLAY XAUTHORITY SSH_ASKPASS TMPDIR";

/// `git` with those of `names` that are set.
pub fn with_user_env(git: Git, env: &HostEnv, names: &str) -> Git {
    let set = names.split(' ').filter_map(|name| Some((name, env.get(name)?)));
    set.fold(git, |git, (name, value)| git.with_env(name, value))
}
