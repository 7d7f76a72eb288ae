//! Which files hold secrets.

use memchr::memmem;

use crate::redact::shapes::starts_with_private_key;

const TEMPLATES: [&str; 7] = ["example", "sample", "template", "tmpl", "tpl", "dist", "schema"];
const SOURCE: [&str; 10] = ["js", "mjs", "cjs", "ts", "mts", "py", "rs", "go", "md", "json"];

/// Whether a file name (not a path) is that of an env file with real values: `.env`, `.env.local`,
/// `prod.env`, `.envrc`, `.dev.vars` and their backups, but not `.env.example` and the like.
pub fn is_env_file(name: &str) -> bool {
    let name = name.trim_end_matches('~').to_ascii_lowercase();
    let extends = |stem: &&str| {
        let rest = name.strip_prefix(stem);
        rest.is_some_and(|rest| rest.is_empty() || rest.starts_with(['.', '-', '_']))
    };
    ([".env", ".envrc", ".flaskenv", ".dev.vars"].iter().any(extends) || name.ends_with(".env"))
        && !name.split(['.', '-', '_']).any(|part| TEMPLATES.contains(&part))
        && !name.rsplit('.').next().is_some_and(|extension| SOURCE.contains(&extension))
}

/// Whether a file name (not a path) is enough to tell a private key or a key store. Names ending
/// in `.pem` or `.key` are not, as certificates and slides use them too: see [`is_private_key`].
pub fn is_private_key_file(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    match name.rsplit_once('.') {
        Some((_, extension)) => ["p12", "pfx", "p8", "ppk", "jks", "keystore"].contains(&extension),
        None => {
            ["id_rsa", "id_dsa", "id_ecdsa", "id_ed25519"].iter().any(|it| name.starts_with(it))
        }
    }
}

/// Whether a file's bytes hold a private key that starts a line. The first 16 KiB are enough to
/// get past a certificate chain.
pub fn is_private_key(bytes: &[u8]) -> bool {
    let bytes = bytes.strip_prefix(b"\xEF\xBB\xBF").unwrap_or(bytes);
    bytes.starts_with(b"PuTTY-User-Key-File-")
        || memmem::find_iter(bytes, b"-----BEGIN ").any(|at| {
            // However its lines are wrapped, a header with a line to itself is a key's.
            let header = || bytes[at..].split(|byte| matches!(byte, b'\n' | b'\r')).next();
            matches!(bytes[..at], [] | [.., b'\n' | b'\r'])
                && (header().is_some_and(|it| it.ends_with(b"PRIVATE KEY-----"))
                    || starts_with_private_key(&bytes[at..]))
        })
}
