//! Third-party packages: what lock files hold, what is known against it, and how each manager installs.

mod age;
mod install_command;
mod lock;
mod manager;
mod npm_locks;
mod osv;
mod python_locks;
mod spec;

use std::collections::BTreeSet;
use std::fmt;
use std::time::Duration;

use escrow_sandbox::{HostEnv, Outbound};
use escrow_store::Timestamp;
use serde::Deserialize;

pub(crate) use self::install_command::Installing;
pub(crate) use self::lock::{Gained, is_lock_file};
pub(crate) use self::manager::{
    MANIFESTS, Manager, PackageRoot, Step, age_settings, offline_settings,
};
pub(crate) use self::python_locks::pip_report;
pub(crate) use self::spec::Spec;

const OSV: &str = "https://api.osv.dev";
const DEFAULT_DAYS: u16 = 3;
const TIME_LIMIT: Duration = Duration::from_secs(180);

/// The `[packages]` table.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct PackageRules {
    /// Where OSV's API is, or `off`. Without it, `ESCROW_OSV_URL`, and then the public one.
    pub osv_url: Option<String>,
    /// How long a release must have been public. 0 turns the check off.
    pub min_age_days: Option<u16>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Ecosystem {
    Npm,
    Python,
    Cargo,
}

/// One release that a lock file names.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Package {
    pub(crate) ecosystem: Ecosystem,
    pub(crate) name: String,
    pub(crate) version: String,
    /// Where it comes from, unless that is one of the user's registries.
    pub(crate) elsewhere: Option<String>,
}

/// What screening found.
#[derive(Debug, Default)]
pub(crate) struct Findings {
    /// Each with its advisories.
    pub(crate) malware: Vec<String>,
    /// Each with its date.
    pub(crate) young: Vec<String>,
    pub(crate) unscreened: BTreeSet<String>,
    /// Why they are unscreened.
    pub(crate) causes: BTreeSet<String>,
}

impl Package {
    fn new(ecosystem: Ecosystem, name: &str, version: &str) -> Self {
        let name =
            if ecosystem == Ecosystem::Python { spec::python_name(name) } else { name.to_owned() };
        // The name goes into a URL, and anything but an exact version would match no advisory.
        let is_plain = spec::is_name(ecosystem, &name)
            && version.starts_with(|first: char| first.is_ascii_digit())
            && version.bytes().all(|byte| byte.is_ascii_alphanumeric() || b".+-!_".contains(&byte));
        Self {
            ecosystem,
            name,
            version: version.to_owned(),
            elsewhere: (!is_plain).then(|| version.to_owned()),
        }
    }

    fn at(self, source: &str) -> Self {
        Self { elsewhere: Some(source.to_owned()), ..self }
    }
}

impl fmt::Display for Package {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.name)?;
        if !self.version.is_empty() {
            write!(out, "@{}", self.version)?;
        }
        match self.elsewhere.as_ref().filter(|source| **source != self.version) {
            Some(source) => write!(out, " from {source}"),
            None => Ok(()),
        }
    }
}

impl Findings {
    pub(crate) fn could_not_screen(
        &mut self,
        what: impl IntoIterator<Item = impl ToString>,
        cause: impl Into<String>,
    ) {
        let mut what = what.into_iter().map(|item| item.to_string()).peekable();
        self.causes.extend(what.peek().is_some().then(|| cause.into()));
        self.unscreened.extend(what);
    }
}

impl PackageRules {
    pub(crate) fn days(&self) -> u16 {
        self.min_age_days.unwrap_or(DEFAULT_DAYS)
    }

    /// The latest moment at which a release may have come out, to the second, in RFC 3339 with no zone.
    fn cutoff(&self) -> Option<String> {
        let moment =
            Timestamp(Timestamp::now().0 - i64::from(self.days()) * 86_400_000).to_string();
        (self.days() > 0).then(|| escrow_text::truncate(&moment, 19).to_owned())
    }

    /// Looks for malware advisories and for releases that are too new. What cannot be looked up is listed as such.
    pub(crate) async fn screen(&self, gained: &Gained, env: &HostEnv) -> Findings {
        let outbound = Outbound::read(env);
        let all: Vec<&Package> = gained.packages.iter().collect();
        let (known, strange): (Vec<_>, Vec<_>) =
            all.iter().partition(|package| package.elsewhere.is_none());
        let mut findings = Findings::default();
        findings.could_not_screen(strange, "not from your registries");
        findings.could_not_screen(&gained.unreadable, "a lock file could not be read");

        let address = self.osv_url.as_deref().or(env.get("ESCROW_OSV_URL")).unwrap_or(OSV);
        let advisories = tokio::time::timeout(TIME_LIMIT, osv::malware(address, &all, &outbound));
        let ages = tokio::time::timeout(TIME_LIMIT, async {
            Some(age::check(&known, &self.cutoff()?, &outbound).await)
        });
        let (advisories, ages) = tokio::join!(advisories, ages);
        match advisories {
            Ok(Ok(malware)) => findings.malware = malware,
            Ok(Err(failure)) => {
                findings.could_not_screen(&all, format!("no malware check: {failure}"))
            }
            Err(_) => findings.could_not_screen(&all, "no malware check: OSV took too long"),
        }
        match ages {
            Ok(ages) => {
                for (package, age) in ages.into_iter().flatten() {
                    match age {
                        age::Age::Young(date) => {
                            findings.young.push(format!("{package} (released {date})"))
                        }
                        age::Age::Unknown(why) => {
                            findings.could_not_screen([package], format!("no age check: {why}"))
                        }
                    }
                }
            }
            Err(_) => findings.could_not_screen(&known, "no age check: the registry took too long"),
        }
        findings
    }
}
