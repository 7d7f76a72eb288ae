//! What the preview may reach.
//!
//! It runs code that conversations wrote, so it bears their taint. A remembered grant, and the grant of the real
//! env values, hold only while the person who gave them knew of every source.

use escrow_agent::State;
use escrow_agent::policy::{Grant, Taint, TaintSource};
use escrow_detect::RunConfig;
use escrow_sandbox::{Command, HostRule};

use crate::app::App;
use crate::error::{Error, Result};
use crate::types::{Permission, SecretAccess, Showing};

const TOOL: &str = "preview";
const SECRETS: &str = "secrets";
const REMEMBERED_INSTALLS: usize = 20;

#[derive(Clone, PartialEq, Eq)]
pub(super) struct PreviewAccess {
    pub(super) grants: Vec<Grant>,
    pub(super) secrets: SecretAccess,
    /// The real values, where they are given.
    values: Vec<(String, String)>,
    taint: Taint,
    /// The names of what taint holds back.
    suspended: Vec<String>,
}

impl PreviewAccess {
    pub(super) fn hosts(&self) -> Vec<HostRule> {
        let host =
            |grant: &Grant| if let Grant::Net(host) = grant { Some(host.clone()) } else { None };
        self.grants.iter().filter_map(host).collect()
    }

    pub(super) fn suspended_by(&self) -> Vec<String> {
        self.taint.iter().filter(|_| !self.suspended.is_empty()).map(ToString::to_string).collect()
    }

    /// Whether a server that was started with `self` has just what `other` would give it.
    pub(super) fn gives_same(&self, other: &Self) -> bool {
        (&self.grants, &self.values) == (&other.grants, &other.values)
    }

    pub(super) fn open(&self, command: &mut Command, app: &App) {
        let env = app.project().engine().host_env();
        command.network.hosts = self.hosts();
        for grant in &self.grants {
            match grant {
                Grant::Packages => command.network.packages = true,
                Grant::Read(path) => command.read.push(path.clone()),
                Grant::Env(name) => {
                    command.env.extend(env.get(name).map(|it| (name.clone(), it.into())))
                }
                _ => {}
            }
        }
        // The mirror's env files keep their placeholders; loaders let the environment win.
        command.env.extend(self.values.iter().cloned());
    }
}

impl App {
    /// Whether `rule` would let the app connect to the builder.
    pub(super) fn reaches_builder(&self, rule: &HostRule) -> bool {
        let port = self.0.builder.as_ref().and_then(|builder| builder.own_port.get());
        port.is_some_and(|port| {
            ["localhost", "0.0.0.0"].iter().any(|host| rule.allows(host, *port))
        })
    }

    pub(super) fn access(&self, showing: &Showing) -> Result<PreviewAccess> {
        let (project, record) = (self.project(), self.entry().load()?);
        let mut taint = record.taint;
        if let Showing::Staged { turn } = showing
            && let Some(id) = self.staged_turn(turn)?.turn.conversation
        {
            let state = project.engine().store().conversation_state::<State>(id);
            let staged = state.map_err(escrow_agent::Error::from)?.unwrap_or_default().taint;
            // What that code writes in the mirror outlasts it, so its taint does too.
            if !staged.is_subset(&taint) {
                taint.extend(staged.iter().cloned());
                self.entry().update(|record| record.taint.extend(staged))?;
            }
        }
        taint.remove(&TaintSource::Project);
        taint.extend((!project.is_trusted()?).then_some(TaintSource::Project));

        let flags =
            self.0.builder.as_ref().map(|builder| builder.flags.clone()).unwrap_or_default();
        let holds =
            |name: &str| record.approvals.get(name).is_some_and(|known| taint.is_subset(known));
        let despite_taint = project.grants_in_force(TOOL, &flags, taint.clone())?;
        let mut untainted = project.grants_in_force(TOOL, &flags, Taint::new())?;
        untainted.retain(|it| match it {
            Grant::Net(rule) => !self.reaches_builder(rule),
            _ => matches!(it, Grant::Packages | Grant::Env(_) | Grant::Read(_)),
        });
        let (grants, suspended): (Vec<_>, Vec<_>) = untainted
            .into_iter()
            .partition(|it| despite_taint.contains(it) || holds(&it.to_string()));
        let mut suspended: Vec<String> = suspended.iter().map(ToString::to_string).collect();

        let mut values = self.secret_values()?;
        let secrets = match record.approvals.contains_key(SECRETS) {
            _ if values.is_empty() => SecretAccess::None,
            false => SecretAccess::Withheld,
            true if holds(SECRETS) => SecretAccess::Given,
            true => SecretAccess::Suspended,
        };
        if secrets != SecretAccess::Given {
            values.clear();
        }
        suspended.extend((secrets == SecretAccess::Suspended).then(|| SECRETS.into()));
        Ok(PreviewAccess { grants, secrets, values, taint, suspended })
    }

    /// Whether the user has agreed to fetch exactly the packages that `run_config` lists.
    pub(crate) fn agreed_to_install(&self, run_config: &RunConfig) -> Result<bool> {
        // The configuration's "never" outranks any yes.
        let allowed = self.project().grants_in_force(TOOL, &[Grant::Packages], Taint::new())?;
        Ok(allowed.contains(&Grant::Packages)
            && self.entry().load()?.installs.contains(&run_config.fingerprint))
    }

    /// `wanted` is the fingerprint of the install that the person was asked about.
    pub(super) fn permit(
        &self,
        permission: &Permission,
        showing: &Showing,
        wanted: Option<String>,
    ) -> Result<()> {
        let (project, access) = (self.project(), self.access(showing)?);
        let remember = |grant: Grant| project.grant(&grant).map(|()| vec![grant.to_string()]);
        let names = match permission {
            Permission::Packages => remember(Grant::Packages)?,
            Permission::Host { host } => {
                let rule =
                    host.parse::<HostRule>().map_err(|error| Error::Invalid(error.to_string()))?;
                if self.reaches_builder(&rule) {
                    return Err(Error::Denied(format!(
                        "{rule} would let the app reach Escrow itself, so it was not allowed. Name the port of another program"
                    )));
                }
                remember(Grant::Net(rule))?
            }
            Permission::Secrets => vec![SECRETS.to_owned()],
            Permission::Resume => access.suspended,
            Permission::NoSecrets => {
                project.record_action("revoke", "the real env values, for the preview")?;
                return self.entry().update(|record| drop(record.approvals.remove(SECRETS)));
            }
            Permission::Install => {
                let wanted = wanted.ok_or_else(|| {
                    Error::WrongState("the preview is not waiting for an install".into())
                })?;
                project.record_action("approval", &format!("the preview's install {wanted}"))?;
                return self.entry().update(|record| {
                    record.installs.insert(0, wanted);
                    record.installs.truncate(REMEMBERED_INSTALLS);
                });
            }
        };
        let sources: Vec<String> = access.taint.iter().map(ToString::to_string).collect();
        let detail = format!("{} for the preview, given: {}", names.join(", "), sources.join("; "));
        project.record_action("grant", &detail)?;
        self.entry().update(|record| {
            record.approvals.extend(names.into_iter().map(|name| (name, access.taint.clone())));
        })
    }
}
