//! Decides which parts of one named value are secret.

use super::values::is_like_password;
use std::ops::Range;

use base64::Engine as _;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;

use super::names::{NameKind, kind_of, words};
use super::shapes;
use super::values::{
    is_common_password, is_distinctive, is_no_value, is_number, is_ordinary, is_path, is_random,
};

/// What may stand before a secret in its value, and is no part of it.
const SCHEMES: [&str; 5] = ["Bearer ", "Basic ", "Token ", "token ", "base64:"];

/// How much it takes for a value to count as secret.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Evidence {
    /// A random value is enough. This is for places that exist to hold credentials.
    NameOrRandomness,
    /// The name, or a well-known shape, must say so. Elsewhere most random values are hashes and ids.
    Name,
}

/// A secret inside a text, and the name that stands beside it.
#[derive(Clone, Debug)]
pub(super) struct Part<'a> {
    pub(super) name: &'a str,
    pub(super) range: Range<usize>,
}

impl Part<'_> {
    pub(super) fn shifted(self, offset: usize) -> Self {
        Self { range: self.range.start + offset..self.range.end + offset, ..self }
    }
}

/// A secret for a [`Redactor`](super::Redactor) to look for. Its `Debug` form leaves the value out.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Known {
    pub(super) name: String,
    pub(super) value: String,
}

impl Known {
    /// Returns the value, if it could not be ordinary text.
    pub fn distinctive(&self) -> Option<&str> {
        Some(self.value.as_str()).filter(|value| is_distinctive(value))
    }

    /// Returns the name that stands beside it, which may be empty.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Returns a secret as it is written, and as a program sees it once escapes are decoded.
    pub(super) fn spellings(name: &str, written: &str) -> Vec<Self> {
        let decoded =
            percent_encoding::percent_decode_str(written).decode_utf8_lossy().into_owned();
        let mut values = vec![written.to_owned(), unescape(written), decoded];
        values.sort();
        values.dedup();
        values.retain(|value| !is_common_password(value));
        values.into_iter().map(|value| Self { name: name.to_owned(), value }).collect()
    }
}

impl<T: AsRef<str>> From<T> for Known {
    /// Makes a secret that has no name. It is found only if it could not be ordinary text.
    fn from(value: T) -> Self {
        Self { name: String::new(), value: value.as_ref().trim().to_owned() }
    }
}

impl std::fmt::Debug for Known {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Known").field("name", &self.name).finish_non_exhaustive()
    }
}

/// Returns the secrets in an environment variable or a header, as far as its name or its shape shows them.
pub fn secrets_in_variable(name: &str, value: &str) -> Vec<Known> {
    let kind = kind_of(name);
    // Variables are not program text, so a name such as `MAIL_KEY` is likelier to mean what it says.
    let evidence =
        if kind == NameKind::Doubtful { Evidence::NameOrRandomness } else { Evidence::Name };
    known(value, parts(name, kind, value, evidence))
}

/// Returns the secrets in a variable that the user has granted. It is secret unless it looks like ordinary text.
pub fn secrets_in_granted(name: &str, value: &str) -> Vec<Known> {
    let mut found = known(value, parts(name, kind_of(name), value, Evidence::NameOrRandomness));
    if found.is_empty() && !is_ordinary(value) && !is_no_value(value) {
        found.push(value.into());
    }
    found
}

pub(super) fn known(text: &str, parts: Vec<Part<'_>>) -> Vec<Known> {
    parts.into_iter().flat_map(|part| Known::spellings(part.name, &text[part.range])).collect()
}

/// Returns the secret parts of `value`. They may overlap.
pub(super) fn parts<'a>(
    name: &'a str,
    kind: NameKind,
    value: &'a str,
    evidence: Evidence,
) -> Vec<Part<'a>> {
    // In `${NAME:-default}`, only the default is a value.
    if let Some((head, default)) =
        value.strip_prefix("${").and_then(|it| it.strip_suffix('}')?.split_once(':'))
    {
        let default = default.trim_start_matches('-');
        let is_secret = head.len() < 128 && is_whole_secret(kind, default, evidence);
        let end = value.len() - 1;
        return Vec::from_iter(is_secret.then(|| Part { name, range: end - default.len()..end }));
    }
    if is_no_value(value) || is_public_key(value) {
        return Vec::new();
    }
    let scheme = SCHEMES.iter().find(|it| value.starts_with(**it)).map_or(0, |it| it.len());
    let is_connection_string =
        value.contains(';') && value.matches('=').count() > 1 && pairs(value).count() > 1;
    let is_compound = is_url(value) || is_connection_string || value.starts_with("{\"");
    let mut found =
        embedded(value, evidence, words(name).iter().any(|word| word.ends_with("hook")));
    // An address keeps its host and its options, unless nothing in it explains why its name calls it a secret.
    let may_be_whole = match kind {
        NameKind::Secret => !is_compound || found.is_empty(),
        _ => !is_compound && found.is_empty(),
    };
    if may_be_whole && is_whole_secret(kind, &value[scheme..], evidence) {
        found.push(Part { name, range: scheme..value.len() });
    }
    found
}

fn is_whole_secret(kind: NameKind, value: &str, evidence: Evidence) -> bool {
    let is_token = || (is_random(value) || is_like_password(value)) && !value.contains(' ');
    match kind {
        _ if is_no_value(value) || is_path(value) => false,
        // A page's text for `password` is a sentence, as a passphrase in a credentials file may be.
        NameKind::Secret => {
            evidence == Evidence::NameOrRandomness || !(value.contains(' ') && is_ordinary(value))
        }
        NameKind::Doubtful if evidence == Evidence::Name => is_token(),
        NameKind::Doubtful => {
            !is_number(value) && value.len() >= 8 && (value.len() >= 16 || !is_ordinary(value))
        }
        NameKind::Neutral => evidence == Evidence::NameOrRandomness && is_token(),
        NameKind::Setting => false,
    }
}

/// Whether it is one of the keys that Stripe and Supabase mean for browsers.
fn is_public_key(value: &str) -> bool {
    let is_anonymous = || {
        let claims = URL_SAFE_NO_PAD.decode(value.strip_prefix("eyJ")?.split('.').nth(1)?).ok()?;
        Some(String::from_utf8_lossy(&claims).replace(' ', "").contains(r#""role":"anon""#))
    };
    ["pk_live_", "pk_test_", "sb_publishable_"].iter().any(|it| value.starts_with(it))
        || is_anonymous() == Some(true)
}

fn is_url(value: &str) -> bool {
    let is_scheme = |it: &str| {
        it.bytes().all(|byte| {
            byte.is_ascii_lowercase() || byte.is_ascii_digit() || b"+-.:_".contains(&byte)
        })
    };
    value.split_once("://").is_some_and(|(scheme, _)| is_scheme(scheme))
}

/// Returns the secrets inside a longer text: in its URLs, its `name=value` pairs and its well-known shapes.
pub(super) fn embedded(text: &str, evidence: Evidence, is_webhook: bool) -> Vec<Part<'_>> {
    let mut found: Vec<Part<'_>> =
        shapes::find(text).into_iter().map(|range| Part { name: "", range }).collect();
    let mut urls = text.match_indices("://").map(|(at, _)| at + 3).peekable();
    while let Some(start) = urls.next() {
        let rest = &text[start..urls.peek().copied().unwrap_or(text.len())];
        let url =
            rest.split(|it: char| it.is_whitespace() || "\"<>".contains(it)).next().unwrap_or(rest);
        found.extend(in_url(url, evidence, is_webhook).into_iter().map(|part| part.shifted(start)));
    }
    // Go's MySQL driver takes `user:password@tcp(host)/database`.
    if let Some(at) = text.find("@tcp(").or_else(|| text.find("@unix(")) {
        found.extend(in_userinfo(&text[..at]));
    }
    let named = pairs(text).filter(|(name, range)| {
        let kind = if *name == "sig" { NameKind::Doubtful } else { kind_of(name) };
        let evidence =
            if kind == NameKind::Secret { Evidence::NameOrRandomness } else { Evidence::Name };
        is_whole_secret(kind, &text[range.clone()], evidence)
    });
    found.extend(named.map(|(name, range)| Part { name, range }));
    for scheme in ["bearer ", "basic ", "Bearer ", "Basic "] {
        let Some(start) = text.find(scheme).map(|at| at + scheme.len()) else { continue };
        let token = text[start..].split([' ', '"', '\'']).next().unwrap_or_default();
        found
            .extend(is_random(token).then(|| Part { name: "", range: start..start + token.len() }));
    }
    found
}

/// `url` is what follows the scheme.
fn in_url(url: &str, evidence: Evidence, is_webhook: bool) -> Vec<Part<'_>> {
    // People leave `/`, `#` and `@` unescaped in passwords, so the last `@` counts unless a port comes first.
    let first = url.split(['/', '?', '#']).next().unwrap_or(url);
    let has_password =
        first.split_once(':').is_some_and(|(_, after)| !is_number(after) && !after.ends_with(']'));
    let reach = if has_password {
        url.split('?').next().filter(|it| it.contains('@')).unwrap_or(url)
    } else {
        first
    };
    let userinfo = reach.rfind('@').map_or("", |at| &url[..at]);
    let mut found = Vec::from_iter(in_userinfo(userinfo));

    let is_webhook = is_webhook || url.contains("hook");
    let mut at = userinfo.len();
    for (index, segment) in url[at..].split('?').next().unwrap_or_default().split('/').enumerate() {
        let least = if is_webhook { 16 } else { 24 };
        let may_be_key = is_webhook || evidence == Evidence::NameOrRandomness;
        if index > 0
            && may_be_key
            && segment.len() >= least
            && is_random(segment)
            && !segment.contains('.')
        {
            // An id with dashes, such as a tenant's, is part of an address. A webhook's is its key.
            let is_id = !is_webhook && segment.len() == 36 && segment.matches('-').count() == 4;
            found.extend((!is_id).then(|| Part { name: "", range: at..at + segment.len() }));
        }
        at += segment.len() + 1;
    }
    found
}

/// Finds the password in `user:password`, or a token that stands in the user's place.
fn in_userinfo(userinfo: &str) -> Option<Part<'_>> {
    match userinfo.split_once(':') {
        Some((user, password)) if !is_no_value(password) && password != "x-oauth-basic" => {
            Some(Part { name: user, range: user.len() + 1..userinfo.len() })
        }
        other => {
            let user = other.map_or(userinfo, |(user, _)| user);
            (user.len() >= 16 && is_random(user)).then_some(Part { name: "", range: 0..user.len() })
        }
    }
}

/// Returns each `name=value` of a query, a connection string or a list of options, and each `"name":"value"`.
fn pairs(text: &str) -> impl Iterator<Item = (&str, Range<usize>)> {
    let ends: &[char] = if text.contains(';') && !text.contains("://") {
        &[';']
    } else {
        &['&', ';', ' ', ',', '"', '\'']
    };
    let mut done = 0;
    text.match_indices(['=', ':']).filter_map(move |(at, sign)| {
        let (before, after) = (text.get(done..at)?, text[at + 1..].trim_start());
        let name = if sign == "=" { before } else { before.strip_suffix('"')? };
        let name = name.rsplit(|it: char| !it.is_alphanumeric() && !"_-.".contains(it)).next()?;
        let quote = after.chars().next().filter(|it| "\"'".contains(*it));
        let rest = if sign == "=" && quote.is_none() {
            &text[at + 1..]
        } else {
            &after[quote?.len_utf8()..]
        };
        let length =
            quote.map_or_else(|| rest.find(ends), |quote| rest.find(quote)).unwrap_or(rest.len());
        let start = text.len() - rest.len();
        done = start + length;
        (!name.is_empty() && !rest.starts_with('=')).then_some((name, start..done))
    })
}

fn unescape(value: &str) -> String {
    let mut characters = value.chars();
    std::iter::from_fn(|| match characters.next()? {
        '\\' => characters.next().map(|escaped| match escaped {
            'n' => '\n',
            'r' => '\r',
            't' => '\t',
            other => other,
        }),
        other => Some(other),
    })
    .collect()
}
