//! Works out what reading an outside path needs from policy.

use std::path::{Component, PathBuf};

use escrow_policy::{Authority, Decision, Effect, Grant, Permit};
use escrow_sandbox::Standing;

use super::Outside;
use crate::failure::Failure;

impl Outside {
    /// Returns the effect of `tool` reading it. It fails if a `never` rule touches it.
    pub fn read_effect(&self, authority: &Authority, tool: &str) -> Result<Effect, Failure> {
        let effect = |path| Effect::ReadOutside { path, real: self.path.clone() };
        Ok(self.needed(authority, tool, None, effect)?.unwrap_or(Effect::Read))
    }

    /// Returns the effect of showing it to `command`, unless commands see it anyway.
    pub fn access_effect(
        &self,
        authority: &Authority,
        tool: &str,
        command: &str,
    ) -> Result<Option<Effect>, Failure> {
        let effect = |path| Effect::Access { grant: Grant::Read(path), command: command.into() };
        self.needed(authority, tool, self.users_link(), effect)
    }

    /// The path as it was asked for, if that goes through a link which no command can have made.
    /// A command finds such a link only if its grant is spelt with it.
    fn users_link(&self) -> Option<PathBuf> {
        let asked = &self.asked;
        let is_users = asked.components().all(|part| part != Component::ParentDir)
            && self.project.path(asked).is_err()
            && self.sight.standing(asked) == Standing::Closed
            && !self.sight.layers(asked).contains(asked);
        let leads_here = asked.canonicalize().is_ok_and(|real| real == self.path);
        (is_users && leads_here).then(|| asked.components().collect())
    }

    /// Fails unless `permit` is for this very place. A link may have changed while the user was asked.
    pub fn check(&self, permit: &Permit) -> Result<(), Failure> {
        let is_it =
            |it: &Effect| matches!(it, Effect::ReadOutside { real, .. } if *real == self.path);
        if self.is_open || permit.effects().any(is_it) {
            return Ok(());
        }
        Err(Failure(format!("The path now leads to {self}. Nothing was read; try again.")))
    }

    /// A grant or a rule may name the place through a symlink, so each of its spellings is judged.
    fn needed(
        &self,
        authority: &Authority,
        tool: &str,
        preferred: Option<PathBuf>,
        effect: impl Fn(PathBuf) -> Effect,
    ) -> Result<Option<Effect>, Failure> {
        let (mut spellings, mut parts) = (Vec::new(), Vec::new());
        for named in authority.named_paths()? {
            let Ok(real) = named.canonicalize() else { continue };
            if let Ok(rest) = self.path.strip_prefix(&real) {
                spellings.push(effect(named.components().chain(rest.components()).collect()));
            } else if real.starts_with(&self.path) {
                parts.push(effect(named));
            }
        }
        spellings.extend(preferred.into_iter().chain([self.path.clone()]).map(&effect));
        authority.refuse_if_banned(tool, &[&spellings[..], &parts].concat())?;
        if self.is_open {
            return Ok(None);
        }
        let is_allowed =
            |it: &&Effect| matches!(authority.predict(tool, it, None), Ok(Decision::Allow(_)));
        Ok(spellings.iter().find(is_allowed).or(spellings.first()).cloned())
    }
}
