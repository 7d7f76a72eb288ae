//! The host's environment, and the part of it that commands get.

use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;

/// A snapshot of Escrow's environment. Nothing in this crate reads the process's own.
#[derive(Clone, Default)]
pub struct HostEnv(BTreeMap<String, String>);

/// Settings that change how tools behave and hold no secret.
const ALLOWED: &str = "LANG LANGUAGE TZ TERM COLORTERM NO_COLOR FORCE_COLOR USER LOGNAME CI SOURCE_DATE_EPOCH \
    CC CXX AR CFLAGS CXXFLAGS CPPFLAGS LDFLAGS MAKEFLAGS PKG_CONFIG_PATH LD_LIBRARY_PATH LIBRARY_PATH CPATH \
    RUSTUP_TOOLCHAIN RUSTUP_AUTO_INSTALL RUSTFLAGS RUSTDOCFLAGS RUST_BACKTRACE CARGO_BUILD_JOBS CARGO_INCREMENTAL \
    NODE_ENV PYENV_VERSION RBENV_VERSION PYTHONUNBUFFERED PYTHONDONTWRITEBYTECODE CONDA_DEFAULT_ENV \
    PIP_DEFAULT_TIMEOUT PIP_DISABLE_PIP_VERSION_CHECK UV_NATIVE_TLS UV_SYSTEM_CERTS UV_HTTP_TIMEOUT \
    GOFLAGS GOTOOLCHAIN GOPRIVATE GONOSUMDB GONOPROXY GOSUMDB CGO_ENABLED";

impl HostEnv {
    /// This process's environment, without any variable that is not UTF-8.
    pub fn capture() -> Self {
        std::env::vars_os()
            .filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)))
            .collect()
    }

    /// A variable's value, unless it is unset or empty.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str).filter(|value| !value.is_empty())
    }

    pub(crate) fn path(&self, name: &str) -> Option<PathBuf> {
        self.get(name).map(PathBuf::from).filter(|path| path.is_absolute())
    }

    /// Every variable, with its value.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().map(|(name, value)| (name.as_str(), value.as_str()))
    }

    pub(crate) fn all(&self) -> &BTreeMap<String, String> {
        &self.0
    }

    pub(super) fn allowlisted(&self) -> BTreeMap<String, String> {
        const LOCALE: &str = "ALL CTYPE COLLATE MESSAGES MONETARY NUMERIC TIME";
        let locale = LOCALE.split(' ').map(|category| format!("LC_{category}"));
        let names = ALLOWED.split(' ').map(String::from).chain(locale);
        names.filter_map(|name| Some((name.clone(), self.get(&name)?.to_owned()))).collect()
    }
}

impl<K: Into<String>, V: Into<String>> FromIterator<(K, V)> for HostEnv {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(pairs: I) -> Self {
        Self(pairs.into_iter().map(|(name, value)| (name.into(), value.into())).collect())
    }
}

/// Shows names only: the values include provider keys.
impl fmt::Debug for HostEnv {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.0.keys()).finish()
    }
}
