//! Screens releases for known malware and for being too new.

use std::collections::BTreeSet;
use std::time::Duration;

use escrow_sandbox::{HostEnv, Outbound};

use crate::gained::Gained;
use crate::http::Http;
use crate::package::{Ecosystem, Package};
use crate::rules::PackageRules;
use crate::{age, osv};

const OSV: &str = "https://api.osv.dev";
const TIME_LIMIT: Duration = Duration::from_secs(180);
const PUBLIC_NPM: [&str; 2] = ["https://registry.npmjs.org", "https://registry.yarnpkg.com"];

/// What screening found.
#[derive(Debug, Default)]
pub struct Findings {
    /// The releases that are known malware, each with its advisories.
    pub malware: Vec<String>,
    /// The releases under the minimum age, each with its date.
    pub young: Vec<String>,
    /// What could not be checked.
    pub unscreened: BTreeSet<String>,
    /// Why it could not be checked.
    pub causes: BTreeSet<String>,
}

impl Findings {
    fn could_not_screen(
        &mut self,
        what: impl IntoIterator<Item = impl ToString>,
        cause: impl Into<String>,
    ) {
        let mut what = what.into_iter().map(|item| item.to_string()).peekable();
        self.causes.extend(what.peek().is_some().then(|| cause.into()));
        self.unscreened.extend(what);
    }
}

/// Looks for malware advisories and for releases that are too new. What cannot be looked up is listed as such.
///
/// `npmrc` is the text of the project's own `.npmrc`, which may send a scope to a private registry.
pub async fn screen(
    rules: &PackageRules,
    gained: &Gained,
    env: &HostEnv,
    npmrc: &str,
    http: &dyn Http,
) -> Findings {
    let outbound = Outbound::read(env);
    let is_new = |package: &&&Package| !gained.malware_only.contains(*package);
    // A private name is never sent to OSV, because the name itself may be confidential.
    let (private, public): (Vec<_>, Vec<_>) = gained.packages.iter().partition(|package| {
        gained.private.contains(*package) || has_private_scope(package, &outbound, npmrc)
    });
    let new = public.iter().chain(&private).filter(is_new).copied();
    let (known, strange): (Vec<_>, Vec<_>) = new.partition(|package| package.elsewhere.is_none());
    let mut findings = Findings::default();
    findings.could_not_screen(strange, "not from your registries");
    let scoped = private.iter().filter(is_new).filter(|package| package.elsewhere.is_none());
    findings.could_not_screen(scoped, "no malware check: private names are not sent to OSV");
    findings.could_not_screen(&gained.unreadable, "a lock file could not be read");

    let address = rules.osv_url.as_deref().or(env.get("ESCROW_OSV_URL")).unwrap_or(OSV);
    let advisories = tokio::time::timeout(TIME_LIMIT, osv::look_up(address, &public, http));
    // The user's registry is not the one that a project's own scope comes from.
    let dated: Vec<_> =
        known.into_iter().filter(|it| scope_registry(npmrc, &it.name).is_none()).collect();
    let ages = tokio::time::timeout(TIME_LIMIT, async {
        Some(age::check(&dated, &rules.cutoff()?, &outbound, http).await)
    });
    let (advisories, ages) = tokio::join!(advisories, ages);
    match advisories.unwrap_or(Err("OSV took too long".into())) {
        Ok(advisories) => {
            findings.malware = advisories.malware;
            for (package, why) in advisories.unread {
                findings.could_not_screen([package], format!("no malware check: {why}"));
            }
        }
        Err(why) => findings.could_not_screen(&public, format!("no malware check: {why}")),
    }
    let Ok(ages) = ages else {
        findings.could_not_screen(&dated, "no age check: the registry took too long");
        return findings;
    };
    for (package, age) in ages.into_iter().flatten() {
        match age {
            age::Age::Young(date) => findings.young.push(format!("{package} (released {date})")),
            age::Age::Unknown(why) => {
                findings.could_not_screen([package], format!("no age check: {why}"));
            }
        }
    }
    findings
}

/// A registry that serves one scope is private. The default registry is public or mirrors the public one.
fn has_private_scope(package: &Package, outbound: &Outbound, npmrc: &str) -> bool {
    let name = &package.name;
    let registry = scope_registry(npmrc, name).unwrap_or(outbound.npm_registry(name));
    let mut public = PUBLIC_NPM.into_iter().chain([outbound.npm_registry("")]);
    package.ecosystem == Ecosystem::Npm
        && public.all(|known| known.trim_end_matches('/') != registry.trim_end_matches('/'))
}

/// Returns the registry that `npmrc` names for the scope of `name`, unless that is the public one.
fn scope_registry<'a>(npmrc: &'a str, name: &str) -> Option<&'a str> {
    let key = format!("{}:registry", name.split_once('/')?.0);
    let mut settings = npmrc.lines().rev().filter_map(|line| line.split_once('='));
    let registry =
        settings.find(|(name, _)| name.trim() == key)?.1.trim().trim_matches(['"', '\'']);
    (!PUBLIC_NPM.contains(&registry.trim_end_matches('/'))).then_some(registry)
}
