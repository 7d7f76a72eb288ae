//! The tokens in a project's package-manager settings. Installs need those files whole, so they get
//! no mask; the redactor learns their values instead.

use std::ffi::OsStr;

use escrow_text::decode;

const FILES: &str = ".npmrc .yarnrc .yarnrc.yml bunfig.toml .bunfig.toml .pypirc pip.conf pip.ini uv.toml \
    auth.toml auth.json credentials credentials.toml gradle.properties .netrc .git-credentials";

/// How the names of secret settings end.
const NAMES: [&str; 7] = ["token", "password", "_auth", "authident", "secret", "apikey", "api_key"];

pub(crate) fn is_credential_file(name: &OsStr) -> bool {
    FILES.split(' ').any(|it| name == it)
}

/// Each value of a secret setting, commented out or not, and each password in a URL. The formats
/// differ only in what stands between a name and its value.
pub(crate) fn credentials_in(bytes: &[u8]) -> Vec<String> {
    let Some(document) = decode(bytes) else { return Vec::new() };
    let text = document.text();
    let mut values: Vec<&str> = text.split("://").skip(1).filter_map(password_in).collect();
    for line in text.lines() {
        let lower = line.to_ascii_lowercase();
        let ends = NAMES.iter().flat_map(|name| lower.match_indices(name));
        values.extend(ends.filter_map(|(at, name)| value_in(line.get(at + name.len()..)?)));
    }
    let is_reference = |value: &&str| value.starts_with('$') || value.starts_with("%(");
    // A short word is more likely prose, and would be struck out wherever it stood.
    let is_word = |value: &&str| value.len() < 12 && value.chars().all(char::is_alphabetic);
    values.into_iter().filter(|it| !is_reference(it) && !is_word(it)).map(Into::into).collect()
}

/// The value at the start of `rest`, which follows a setting's name.
fn value_in(rest: &str) -> Option<&str> {
    let rest = rest.strip_prefix(['"', '\'']).unwrap_or(rest);
    let value = rest.trim_start_matches([' ', '\t', '=', ':']);
    if value.len() == rest.len() {
        return None;
    }
    match value.chars().next()? {
        quote @ ('"' | '\'') => value.split(quote).nth(1),
        _ => value.split_whitespace().next(),
    }
}

/// `rest` follows a URL's scheme. A user's name with no password is a token.
fn password_in(rest: &str) -> Option<&str> {
    let authority = rest.split(|it: char| "/\"'".contains(it) || it.is_whitespace()).next()?;
    let user = authority.rsplit_once('@')?.0;
    Some(user.split_once(':').map_or(user, |(_, password)| password))
}
