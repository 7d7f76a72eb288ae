//! Signs a turn's commits as they land. The sandbox has no key, so each is made again here.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use escrow_sandbox::HostEnv;
use escrow_stage::{GitEdit, GitItem, NewCommit};

use crate::command::{Git, text};
use crate::error::{Error, Result};
use crate::user_env::{SIGN_IN, SIGNING, with_user_env};

/// A name and its value.
type Header<'a> = (&'a [u8], &'a [u8]);

/// An object's headers, and its message.
fn parts(object: &[u8]) -> (Vec<Header<'_>>, &[u8]) {
    let end = object.windows(2).position(|it| it == b"\n\n").unwrap_or(object.len());
    let headers = object[..end].split(|byte| *byte == b'\n').filter_map(|line| {
        let (name, rest) = line.split_at(line.iter().position(|byte| *byte == b' ')?);
        Some((name, &rest[1..]))
    });
    (headers.collect(), object.get(end + 2..).unwrap_or_default())
}

/// The name, the address and the time in an author's or a committer's header.
fn identity(header: &[u8]) -> Option<[&[u8]; 3]> {
    let mut parts = header.splitn(3, |byte| b"<>".contains(byte)).map(<[u8]>::trim_ascii);
    Some([parts.next()?, parts.next()?, parts.next()?])
}

/// Signs those of `commits`, oldest first, that name the user as their committer, and points `edits` at them.
pub(crate) fn sign(
    git: &Git,
    env: &HostEnv,
    commits: &mut [NewCommit],
    edits: &mut [GitEdit],
) -> Result<()> {
    let git = with_user_env(with_user_env(git.clone(), env, SIGN_IN), env, SIGNING);
    let user = git.output(&["var", "GIT_COMMITTER_IDENT"], &[])?;
    let user = identity(&user).map(|[_, address, _]| address);
    let mut signed = HashMap::<String, String>::new();
    for NewCommit { id, .. } in commits {
        let object = git.output(&["cat-file", "commit", id], &[])?;
        let (headers, message) = parts(&object);
        let all = |wanted: &'static str| {
            headers.iter().filter(move |it| it.0 == wanted.as_bytes()).map(|it| it.1)
        };
        let parents: Vec<String> = all("parent").map(text).collect();
        let is_users =
            all("committer").filter_map(identity).any(|[_, address, _]| Some(address) == user);
        let is_signed = headers.iter().any(|(name, _)| name.starts_with(b"gpgsig"));
        // Someone else's commit stays theirs, unless its parent has changed under it.
        if (!is_users || is_signed) && parents.iter().all(|it| !signed.contains_key(it)) {
            continue;
        }
        let damaged = || Error::Refused(format!("the commit {id} is damaged"));
        let [name, address, time] = all("author").find_map(identity).ok_or_else(damaged)?;
        let git = (git.clone().with_env("GIT_AUTHOR_NAME", OsStr::from_bytes(name)))
            .with_env("GIT_AUTHOR_EMAIL", OsStr::from_bytes(address))
            .with_env("GIT_AUTHOR_DATE", format!("@{}", text(time)));
        let tree = all("tree").map(text).next().ok_or_else(damaged)?;
        let mut arguments = vec!["commit-tree", "-S", &tree];
        arguments.extend(parents.iter().flat_map(|it| ["-p", signed.get(it).unwrap_or(it)]));
        let made = git.output(&arguments, message).map_err(|error| {
            Error::Refused(format!(
                "git's configuration has commits signed, and that failed ({error})"
            ))
        })?;
        signed.insert(std::mem::replace(id, text(&made)), text(&made));
    }
    for edit in edits.iter_mut().filter(|it| it.from != it.to) {
        let Some(to) =
            edit.to.as_mut().filter(|_| matches!(edit.item, GitItem::Head | GitItem::Ref(_)))
        else {
            continue;
        };
        if let Some(id) = signed.get(to) {
            to.clone_from(id);
        } else if let Ok(tag) = git.output(&["cat-file", "tag", to], &[])
            && let Some(id) = tag.get(7..7 + to.len()).and_then(|it| signed.get(&text(it)))
        {
            *to =
                text(&git.output(
                    &["mktag"],
                    &[&tag[..7], id.as_bytes(), &tag[7 + to.len()..]].concat(),
                )?);
        }
    }
    Ok(())
}
