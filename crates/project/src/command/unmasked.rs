//! Decides which masked files a command sees with their real values.

use escrow_policy::{Grant, Permit};
use escrow_sandbox::Outbound;
use escrow_stage::RelPath;
use escrow_text::secrets::contains_placeholder;

use crate::files::FILE_BYTES;
use crate::project::OpenProject;

/// Returns each file that a `read:` grant names, and the settings of the registries that the command may reach.
pub fn unmasked_files(project: &OpenProject, permit: &Permit) -> Vec<RelPath> {
    let named =
        |grant: &Grant| if let Grant::Read(path) = grant { project.path(path).ok() } else { None };
    let mut files: Vec<RelPath> = permit.access().filter_map(named).collect();
    // An env file is often a symlink, and the mask is on what it leads to.
    let target = |path: &RelPath| project.path(project.root().join(path).canonicalize().ok()?).ok();
    files.extend(files.iter().filter_map(target).collect::<Vec<_>>());
    if permit.access().any(|grant| matches!(grant, Grant::Packages | Grant::Net(_))) {
        let settings = project.files().concealed_files().unwrap_or_default().into_iter();
        let settings = settings.filter(|file| file.is_for_registries).map(|file| file.path);
        files.extend(settings.filter(|path| reaches_its_registry(project, permit, path)));
    }
    files
}

/// A token belongs to the host on its own line, else to any host that the file names, else to the usual registry.
fn reaches_its_registry(project: &OpenProject, permit: &Permit, path: &RelPath) -> bool {
    let Ok(bytes) = project.files().read(path, FILE_BYTES) else { return false };
    let document = escrow_text::decode_even_if_binary(&bytes);
    let with_token = document.text().lines().filter(|line| contains_placeholder(line.as_bytes()));
    let mut hosts: Vec<_> = with_token.flat_map(hosts_in).collect();
    if hosts.is_empty() {
        hosts.extend(hosts_in(document.text()));
    }
    let registries = Outbound::read(project.profile().env());
    let reaches = |&(host, port): &(&str, u16)| {
        permit.access().any(|grant| match grant {
            Grant::Net(rule) => rule.allows(host, port),
            Grant::Packages => registries.has_registry_at(host, port),
            _ => false,
        })
    };
    if hosts.is_empty() { permit.reaches_registries() } else { hosts.iter().any(reaches) }
}

/// Finds each host that follows `//` or netrc's `machine`, or that is a quoted key, as in Composer's file.
fn hosts_in(text: &str) -> impl Iterator<Item = (&str, u16)> {
    let starts = ["//", "machine ", "\""].into_iter().flat_map(|sign| text.split(sign).skip(1));
    starts.filter_map(|rest| {
        let authority = rest
            .split(|it: char| it.is_whitespace() || "/\"'".contains(it))
            .next()?
            .rsplit('@')
            .next()?;
        let (host, port) = authority.split_once(':').unwrap_or((authority, "443"));
        let is_host = host.bytes().all(|it| it.is_ascii_alphanumeric() || b".-".contains(&it));
        (is_host && (host.contains('.') || host == "localhost"))
            .then_some((host, port.parse().ok()?))
    })
}
