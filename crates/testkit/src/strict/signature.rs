//! Signs reasoning with a plain hash, so that any server can check what another one signed.

use base64::prelude::{BASE64_STANDARD, Engine};
use ring::digest::{SHA256, digest};

pub(crate) fn hash(text: &str) -> String {
    BASE64_STANDARD.encode(&digest(&SHA256, text.as_bytes()).as_ref()[..12])
}

/// Returns a signature by `maker` that covers `reasoning` and carries `note`.
pub(crate) fn sign(maker: &str, reasoning: &str, note: &str) -> String {
    BASE64_STANDARD.encode(format!("{} {note}", hash(&format!("{maker}\0{note}\0{reasoning}"))))
}

/// Returns the note in `signature`, if `maker` made it for `reasoning`.
pub(super) fn open(maker: &str, reasoning: &str, signature: &str) -> Option<String> {
    let plain = String::from_utf8(BASE64_STANDARD.decode(signature).ok()?).ok()?;
    let (_, note) = plain.split_once(' ')?;
    (sign(maker, reasoning, note) == signature).then(|| note.to_owned())
}
